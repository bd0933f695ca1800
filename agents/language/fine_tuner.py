"""A softmax policy with a logit for each prefix and token, and the loop that trains it.

Every method moves the logits along

    mean over responses of  sum_t  weight_t * grad log pi(y_t | x, y_<t)

and they differ only in the weight that they give each sampled token.
"""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, InitVar, dataclass, fields
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from agents import checks
from agents.core import agent_files
from agents.core.agent_files import SavedAgent, State
from agents.core.spaces import state_showing
from agents.core.wrapper_effects import needs_stepping
from agents.language.batches import Batch, choose, draw, replay
from agents.language.token_task import Floats, Problem, TokenTask, log
from mdp_envs import model_of
from mdp_envs.options import check_float, check_int, check_positive
from mdp_envs.policies import PolicyLike, as_probabilities


@dataclass(eq=False, repr=False)
class FineTuner(ABC):
    """A learner on a token task. A subclass supplies ``weights``.

    The optimiser is AdaGrad with one step size for each prefix. So ``learning_rate`` is the
    length of a prefix's first step, whatever the scale of the rewards, and rare prefixes keep up.

    Args:
        env: ``BellmanTokens-v0``, or its model. Wrappers that watch it see every response.
        seed: For all its random numbers. By default a fresh one.
        temperature: Beta, the price of a nat of KL from the reference.
        group_size: The responses to each prompt.
        batch_size: The prompts in each update.
        learning_rate: AdaGrad's, in logits.
        start: The ``(S, A)`` policy to begin from. By default the reference.

    Attributes:
        logits: ``(S, A)``, kept normalised, so that they are log pi(a | s).
        num_timesteps: The tokens that it has learned from.

    Example:
        >>> import gymnasium as gym
        >>> class Imitate(FineTuner):
        ...     def weights(self, batch):
        ...         return batch.spread(batch.reward)
        >>> agent = Imitate(gym.make("BellmanTokens-v0"), seed=0).learn(1000)
        >>> agent.policy.shape == agent.gradient().shape
        True
    """

    env: Problem
    _: KW_ONLY
    seed: int | None = None
    temperature: float = 0.1
    group_size: int = 8
    batch_size: int = 16
    learning_rate: float = 1.0
    start: InitVar[PolicyLike | None] = None

    smallest_group: ClassVar[int] = 2

    def __post_init__(self, start: PolicyLike | None) -> None:
        self._task = task = TokenTask(self.env)
        self.seed = checks.seed(self.seed)
        self._check_options()
        self.log_reference = log(task.reference)
        self.logits: Floats = log(task.reference if start is None else task.table(start))
        if self.temperature > 0 and np.any((self.policy > 0) & (task.reference == 0)):
            raise ValueError("`start` allows a token that the reference does not: KL is infinite")
        self.num_timesteps = 0
        self._asked = 0  # the tokens that all calls of `learn` have asked for
        self._squares = np.zeros(len(self.logits))  # of each prefix's gradients so far
        self._rng, self._predict_rng = np.random.default_rng(self.seed).spawn(2)

    @abstractmethod
    def weights(self, batch: Batch) -> Floats:
        """``(N,)``: how much to raise the log-probability of each token of ``batch``."""

    def learn(self, steps: int) -> Self:
        """Learn from ``steps`` more sampled tokens, going on from where the last call stopped.

        A batch is always finished, and the tokens in excess count towards the next call.
        """
        self._follow_changes()
        self._asked = min(self._asked, self.num_timesteps) + check_int("steps", steps, 0)
        env = checks.environment(self.env)
        is_watched = needs_stepping(env)
        while self.num_timesteps < self._asked:
            batch = self.sample()
            if is_watched:
                replay(batch, env)
            self._ascend(batch)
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

    def predict(self, observation: Any, deterministic: bool = True) -> tuple[int, None]:
        """``(token, None)``: the likeliest token, or with ``deterministic=False`` a drawn one."""
        logits = self.logits[state_showing(observation, self._task.mdp)]
        return int(logits.argmax() if deterministic else choose(logits, self._predict_rng)), None

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that it was made with, but for ``start``."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "env"}

    def save(self, path: str | PathLike) -> None:
        """Write all that is needed to go on learning, as an ``.npz`` file without pickles."""
        agent = SavedAgent(type(self).__name__, self.options, self.get_state())
        agent_files.write(path, agent_files.FINE_TUNER, agent)

    @classmethod
    def load(cls, path: str | PathLike, env: Problem, **changes: Any) -> Self:
        """The learner saved at ``path``, on ``env``, with any ``changes`` to its keywords."""
        with agent_files.reading(path, agent_files.FINE_TUNER) as (name, options, state):
            if cls is FineTuner:
                cls = agent_files.find_class(cls, name)
            elif name != cls.__name__:
                raise ValueError(f"it holds a {name}: use {name}.load")
            agent = cls(env, **options | changes)
            agent.set_state(state, generators="seed" not in changes)
        return agent

    def get_state(self) -> State:
        """A copy of all that it has learned and counted, which ``set_state`` takes back."""
        values = {
            "steps": [self.num_timesteps, self._asked],
            "generators": [rng.bit_generator.state for rng in (self._rng, self._predict_rng)],
            "words": self._task.words,
        }
        tables = {
            "logits": self.logits,
            "squares": self._squares,
            "reference": self._task.reference,
        }
        return State(values, {name: table.copy() for name, table in tables.items()})

    def set_state(self, state: State, *, generators: bool = True) -> None:
        """Take over another's state, and with ``generators`` its random numbers too."""
        values, tables = state
        self._task.check_like(values["words"], tables["reference"])
        self.logits, self._squares = tables["logits"].copy(), tables["squares"].copy()
        self.num_timesteps, self._asked = values["steps"]
        if generators:
            states = values["generators"]
            self._rng.bit_generator.state, self._predict_rng.bit_generator.state = states

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"{name}({self.num_timesteps:,} tokens, temperature={self.temperature:g})"

    def _check_options(self) -> None:
        self.temperature = check_float("temperature", self.temperature, 0)
        self.group_size = check_int("group_size", self.group_size, self.smallest_group)
        self.batch_size = check_int("batch_size", self.batch_size)
        self.learning_rate = check_positive("learning_rate", self.learning_rate)

    def _follow_changes(self) -> None:
        """Take in whatever has been assigned since the last call of ``learn``."""
        self._check_options()
        if model_of(self.env) is not self._task.mdp:
            task = TokenTask(self.env)
            task.check_like(self._task.words, self._task.reference)
            self._task = task

    def _draw(self, logits: Floats) -> Batch:
        return draw(self._task, logits, self.batch_size, self.group_size, self._rng)

    def _gradient_rows(self, batch: Batch) -> tuple[NDArray[np.intp], Floats]:
        """The prefixes in ``batch``, and the gradient's row for each. The other rows are 0.

        d log pi(a | s) / d logit(s, b) = [a = b] - pi(b | s)
        """
        prefixes, row = np.unique(batch.state, return_inverse=True)
        sums = np.zeros((len(prefixes), self.logits.shape[1]))
        np.add.at(sums, (row, batch.token), self.weights(batch) / batch.reward.size)
        if not np.isfinite(sums).all():
            raise FloatingPointError(f"{type(self).__name__}.weights gave a token inf or NaN")
        return prefixes, sums - sums.sum(axis=1, keepdims=True) * np.exp(self.logits[prefixes])

    def _ascend(self, batch: Batch) -> None:
        prefixes, gradient = self._gradient_rows(batch)
        self._squares[prefixes] += np.sum(gradient**2, axis=1)
        # AdaGrad's epsilon keeps it from scaling rounding errors up to whole steps. It shrinks
        # with the rewards, so that tiny ones are learned too.
        epsilon = 1e-12 * (min(1.0, np.abs(batch.reward).max() + self.temperature) or 1.0)
        step = self.learning_rate * gradient / (np.sqrt(self._squares[prefixes, None]) + epsilon)
        self.logits[prefixes] = log_softmax(self.logits[prefixes] + step, axis=1)
