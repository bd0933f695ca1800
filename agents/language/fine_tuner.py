"""A softmax policy with a logit for each prefix and token, and the loop that trains it.

Every method moves the logits along

    mean over responses of  sum_t  weight_t * grad log pi(y_t | x, y_<t)

and they differ only in the weight that they give each sampled token.
"""

from abc import ABC, abstractmethod
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from agents import checks
from agents.language.batches import Batch, choose, draw
from agents.language.task import Floats, Problem, TokenTask, log
from agents.storage import archives
from mdp_envs.options import check_float, check_int, check_positive
from mdp_envs.policies import Policy, as_probabilities

KIND = "fine-tuned policy"


class FineTuner(ABC):
    """A learner on a token task. A subclass supplies ``weights``.

    ``temperature`` is beta, the price of a nat of KL from the reference. Each update draws
    ``batch_size`` prompts and ``group_size`` responses to each. The policy begins as ``start``,
    by default the reference.

    The optimiser is AdaGrad with one step size for each prefix. So ``learning_rate`` is the
    length of a prefix's first step, whatever the scale of the rewards, and rare prefixes keep up.
    """

    smallest_group: ClassVar[int] = 2
    logits: Floats  # (S, A), kept normalised, so that they are log pi(a | s)

    def __init__(
        self,
        env: Problem,
        *,
        seed: int | None = None,
        temperature: float = 0.1,
        group_size: int = 8,
        batch_size: int = 16,
        learning_rate: float = 1.0,
        start: Policy | None = None,
    ) -> None:
        self.env = env
        self._task = task = TokenTask(env)
        self.seed = checks.seed(seed)
        self.temperature = check_float("temperature", temperature, 0)
        self.group_size = check_int("group_size", group_size, self.smallest_group)
        self.batch_size = check_int("batch_size", batch_size)
        self.learning_rate = check_positive("learning_rate", learning_rate)

        self.log_reference = log(task.reference)
        self.logits = log(task.reference if start is None else task.table(start))
        if self.temperature > 0 and np.any((self.policy > 0) & (task.reference == 0)):
            raise ValueError("`start` allows a token that the reference does not: KL is infinite")
        self.num_timesteps = 0  # the tokens learnt from
        self._asked = 0
        self._squares = np.zeros(len(self.logits))  # of each prefix's gradients so far
        self._rng, self._predict_rng = np.random.default_rng(self.seed).spawn(2)

    @abstractmethod
    def weights(self, batch: Batch) -> Floats:
        """``(N,)``: how much to raise the log-probability of each token of ``batch``."""

    def learn(self, steps: int) -> Self:
        """Learn from ``steps`` more sampled tokens, going on from where the last call stopped.

        A batch is always finished, and the tokens in excess count towards the next call.
        """
        self._asked = min(self._asked, self.num_timesteps) + check_int("steps", steps, 0)
        while self.num_timesteps < self._asked:
            batch = self.sample()
            self._ascend(*self._gradient_rows(batch))
            self.num_timesteps += len(batch.token)
        return self

    def sample(self) -> Batch:
        """A fresh batch, of the kind that it learns from."""
        return self._draw(self.logits)

    def gradient(self, batch: Batch | None = None) -> Floats:
        """``(S, A)``: the direction that ``batch``, or a fresh one, would move the logits in."""
        prefixes, rows = self._gradient_rows(self.sample() if batch is None else batch)
        gradient = np.zeros_like(self.logits)
        gradient[prefixes] = rows
        return gradient

    def log_ratio(self, batch: Batch) -> Floats:
        """``(N,)``: log(pi / ref) of each token."""
        return batch.at_tokens(self.logits) - batch.at_tokens(self.log_reference)

    @property
    def policy(self) -> Floats:
        """``(S, A)``: the chance of each token after each prefix."""
        return np.exp(self.logits)

    def probabilities(self, deterministic: bool = True) -> Floats:
        """``(S, A)``: the chance that ``predict`` returns each token."""
        greedy = as_probabilities(self.logits.argmax(axis=1), self.logits.shape[1])
        return greedy if deterministic else self.policy

    def predict(self, observation: int, deterministic: bool = True) -> tuple[int, None]:
        """``(token, None)``: the likeliest token, or with ``deterministic=False`` a drawn one."""
        logits = self.logits[check_int("observation", observation, 0, len(self.logits) - 1)]
        return int(logits.argmax() if deterministic else choose(logits, self._predict_rng)), None

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that it was made with, but for ``start``."""
        names = "seed", "temperature", "group_size", "batch_size", "learning_rate"
        return {name: getattr(self, name) for name in names}

    def save(self, path: str | PathLike) -> None:
        """Write all that is needed to go on learning, as an ``.npz`` file without pickles."""
        header = {
            "class": type(self).__name__,
            "options": self.options,
            "steps": [self.num_timesteps, self._asked],
            "generators": [rng.bit_generator.state for rng in (self._rng, self._predict_rng)],
            "words": self._words(),
        }
        tables = {"logits": self.logits, "squares": self._squares}
        archives.write(path, KIND, header, tables | {"reference": self._task.reference})

    @classmethod
    def load(cls, path: str | PathLike, env: Problem, **changes: Any) -> Self:
        """The learner saved at ``path``, on ``env``, with any ``changes`` to its keywords."""
        header, tables = archives.read(path, KIND)
        if cls is FineTuner:
            return archives.saved_class(cls, header["class"], path).load(path, env, **changes)
        if header["class"] != cls.__name__:
            raise ValueError(f"{path} holds a {header['class']}: use {header['class']}.load")
        agent = cls(env, **header["options"] | changes)
        if header["words"] != agent._words():
            raise ValueError(f"{path} was trained with other prompts, tokens or length than these")
        if not np.allclose(tables["reference"], agent._task.reference, rtol=1e-9, atol=0):
            raise ValueError(
                f"{path} was trained with another reference: load it on its own task, "
                "and pass its policy to a new learner as `start`"
            )
        agent.logits, agent._squares = tables["logits"], tables["squares"]
        agent.num_timesteps, agent._asked = header["steps"]
        if "seed" not in changes:
            states = header["generators"]
            agent._rng.bit_generator.state, agent._predict_rng.bit_generator.state = states
        return agent

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"{name}({self.num_timesteps:,} tokens, temperature={self.temperature:g})"

    def _draw(self, logits: Floats) -> Batch:
        return draw(self._task, logits, self.batch_size, self.group_size, self._rng)

    def _gradient_rows(self, batch: Batch) -> tuple[NDArray[np.intp], Floats]:
        """The prefixes in ``batch``, and the gradient's row for each. The other rows are 0.

        d log pi(a | s) / d logit(s, b) = [a = b] - pi(b | s)
        """
        prefixes, row = np.unique(batch.state, return_inverse=True)
        pushes = np.zeros((len(prefixes), self.logits.shape[1]))
        np.add.at(pushes, (row, batch.token), self.weights(batch) / batch.reward.size)
        if not np.isfinite(pushes).all():
            raise FloatingPointError(f"{type(self).__name__}.weights gave a token inf or NaN")
        return prefixes, pushes - pushes.sum(axis=1, keepdims=True) * np.exp(self.logits[prefixes])

    def _ascend(self, prefixes: NDArray[np.intp], gradient: Floats) -> None:
        self._squares[prefixes] += np.sum(gradient**2, axis=1)
        step = self.learning_rate * gradient / (np.sqrt(self._squares[prefixes, None]) + 1e-12)
        self.logits[prefixes] = log_softmax(self.logits[prefixes] + step, axis=1)

    def _words(self) -> list:
        tree = self._task.tree
        return [list(tree.prompts), list(tree.vocabulary), tree.length]
