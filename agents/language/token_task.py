"""A token MDP seen two ways: token by token, and as one choice among whole responses."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from mdp_envs import MDP, model_of
from mdp_envs.foreign import time_limit
from mdp_envs.policies import PolicyLike, as_table
from mdp_envs.problems.tokens import Tree

Floats = NDArray[np.float64]
Problem = MDP | gym.Env


class TokenTask:
    """The tree of a token MDP, with X prompts that have Y complete responses each."""

    def __init__(self, problem: Problem) -> None:
        self.mdp = mdp = model_of(problem)
        self.tree = tree = _tree_of(problem, mdp)
        self.reference = self.table(mdp.reference)
        self.next_prefix = mdp.outcomes.next_state.reshape(mdp.mask.shape)  # (S, A)

        states = np.arange(mdp.n_states).reshape(len(tree.prompts), tree.size)
        self.roots = states[:, 0]  # (X,)
        self.leaves = states[:, tree.unfinished :]  # (X, Y)
        self.prompt_chances = mdp.initial[self.roots]  # (X,)
        if np.count_nonzero(self.prompt_chances) < np.count_nonzero(mdp.initial):
            raise ValueError("episodes must start at a prompt, before any token is written")

        self.levels: list[NDArray] = [self.roots]  # the unfinished states, by tokens written
        for _ in range(tree.length - 1):
            self.levels.append(self.next_prefix[self.levels[-1], :-1].ravel())
        self.rewards = self.along_paths(mdp.R)[self.leaves]  # (X, Y)

    @property
    def words(self) -> list:
        """The prompts, the vocabulary and the length, which give a table its meaning."""
        return [list(self.tree.prompts), list(self.tree.vocabulary), self.tree.length]

    def check_like(self, words: list, reference: Floats) -> None:
        """Refuse logits that were trained on other ``words``, or against another ``reference``."""
        if words != self.words:
            raise ValueError(
                "the agent was trained with other prompts, tokens or length than these"
            )
        if not np.allclose(reference, self.reference, rtol=1e-9, atol=0):
            raise ValueError(
                "the agent was trained with another reference: keep it on its own task, "
                "and pass its policy to a new learner as `start`"
            )

    def table(self, policy: Any) -> Floats:
        """``policy``, checked, as ``(S, A)`` probabilities."""
        if not isinstance(policy, Mapping) and np.ndim(policy) == 0:
            raise TypeError(
                f"a policy is a table, such as agent.policy or reference_of(env), not {policy!r}"
            )
        return as_table(policy, self.mdp)

    def along_paths(self, by_token: Floats) -> Floats:
        """``(S,)``: the sum of an ``(S, A)`` table over the tokens that lead to each state."""
        totals = np.zeros(self.mdp.n_states)
        for level in self.levels:
            totals[self.next_prefix[level]] = totals[level, None] + by_token[level]
        return totals

    def log_chances(self, policy: PolicyLike) -> Floats:
        """``(X, Y)``: log pi(y | x) = sum_t log pi(y_t | x, y_<t)."""
        return self.along_paths(log(self.table(policy)))[self.leaves]

    def policy_from(self, log_chances: Floats) -> Floats:
        """The inverse of ``log_chances``. After a prefix that is never written it is the reference.

        pi(a | s) = (chance of the responses that begin with s a) / (of those that begin with s)
        """
        below, policy = np.zeros(self.mdp.n_states), self.reference.copy()
        below[self.leaves] = log_chances
        for level in reversed(self.levels):
            below[level] = logsumexp(below[self.next_prefix[level]], axis=1)
            written = level[below[level] > -np.inf]
            policy[written] = np.exp(below[self.next_prefix[written]] - below[written, None])
        return policy

    def mean(self, by_prompt: Floats) -> float:
        """The mean over the prompts that can be drawn."""
        drawn = self.prompt_chances > 0
        return float(self.prompt_chances[drawn] @ by_prompt[drawn])

    def prompt_number(self, prompt: str) -> int:
        """The place of a prompt among the task's."""
        if prompt not in self.tree.prompts:
            raise ValueError(f"{prompt!r} is not a prompt; they begin {self.tree.prompts[:5]}")
        return self.tree.prompts.index(prompt)

    def summary(self, by_prompt: Floats, prompt: str | None) -> float:
        """The entry of one prompt, or without one the mean."""
        if prompt is None:
            return self.mean(by_prompt)
        return float(by_prompt[self.prompt_number(prompt)])


def log(chances: Floats) -> Floats:
    """The logarithm, which is -inf at 0 without a warning."""
    with np.errstate(divide="ignore"):
        return np.log(chances)


def _tree_of(problem: Problem, mdp: MDP) -> Tree:
    if not isinstance(mdp.states, Tree):
        raise TypeError(
            f"{mdp} is not a tree of tokens: use gym.make('BellmanTokens-v0', ...), "
            "which takes your own vocabulary, prompts, reward and reference"
        )
    if mdp.gamma != 1:
        raise ValueError(
            f"fine-tuning scores whole responses, so gamma must be 1, not {mdp.gamma:g}: "
            "put a price on length into the reward instead"
        )
    if mdp.reference is None or not mdp.mask.all() or mdp.is_game:
        raise ValueError(
            "fine-tuning needs one player, a reference policy and no mask: "
            "to forbid a token, give it weight 0 in the reference"
        )
    if mdp.reward_weights is not None or mdp.is_aliased:
        raise ValueError("fine-tuning needs a policy that sees its prefix, and no reward_weights")
    limit = time_limit(problem)
    if limit is not None and limit < mdp.states.length:
        raise ValueError(f"the time limit would cut responses short: pass length={limit} instead")
    return mdp.states
