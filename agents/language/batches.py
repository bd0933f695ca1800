"""Drawing groups of responses. This is all that a learner sees of its task."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.language.token_task import Floats, TokenTask


class Batch(NamedTuple):
    """B prompts with G responses to each, which have N tokens between them.

    Attributes:
        reward: ``(B, G)``, of each response.
        response: ``(N,)``, the response that each token belongs to, as ``b * G + g``.
        state: ``(N,)``, the prefix that the token follows.
        token: ``(N,)``, the token itself.

    Example:
        >>> batch = Batch(np.array([[1.0, 5.0]]), *np.array([[0, 1, 1], [0, 0, 1], [2, 0, 2]]))
        >>> batch.lengths, batch.spread(batch.reward)
        (array([[1., 2.]]), array([1., 5., 5.]))
    """

    reward: Floats
    response: NDArray[np.intp]
    state: NDArray[np.intp]
    token: NDArray[np.intp]

    def at_tokens(self, table: Floats) -> Floats:
        """``(N,)``: the entry of an ``(S, A)`` table for each token."""
        return table[self.state, self.token]

    def totals(self, by_token: Floats) -> Floats:
        """``(B, G)``: the sum over each response's tokens."""
        return np.asarray(np.bincount(self.response, by_token), float).reshape(self.reward.shape)

    def spread(self, by_response: Floats) -> Floats:
        """``(N,)``: for each token, the entry of its response."""
        return by_response.ravel()[self.response]

    @property
    def lengths(self) -> Floats:
        """``(B, G)``: the number of tokens, the end token included."""
        return self.totals(np.ones(len(self.token)))


def draw(task: TokenTask, logits: Floats, B: int, G: int, rng: np.random.Generator) -> Batch:
    """Draw B prompts, and write G responses to each, all of them a token at a time."""
    state = rng.choice(task.roots, B, p=task.prompt_chances).repeat(G)
    response, reward, written = np.arange(B * G), np.zeros(B * G), []
    while len(state):
        token = choose(logits[state], rng)
        written.append((response, state, token))
        reward[response] += task.mdp.R[state, token]
        state = task.next_prefix[state, token]
        unfinished = ~task.mdp.terminal[state]
        response, state = response[unfinished], state[unfinished]
    return Batch(reward.reshape(B, G), *map(np.concatenate, zip(*written, strict=True)))


def replay(batch: Batch, env: gym.Env) -> None:
    """Write each response of ``batch`` as an episode of ``env``, for its wrappers to see."""
    current = None
    for i in np.argsort(batch.response, kind="stable").tolist():
        if batch.response[i] != current:
            current = batch.response[i]
            env.reset(options={"state": int(batch.state[i])})
        env.step(int(batch.token[i]))


def choose(logits: Floats, rng: np.random.Generator) -> NDArray[np.intp]:
    """A draw from the softmax of each row: the greatest logit, after Gumbel noise is added."""
    return np.argmax(logits + rng.gumbel(size=logits.shape), axis=-1)


def centred(by_response: Floats) -> Floats:
    """``(B, G)``: each entry less the mean of its group. A group of equals gives exactly 0."""
    shifted = by_response - by_response[:, :1]  # the mean of equal floats may differ from them
    return shifted - shifted.mean(axis=1, keepdims=True)
