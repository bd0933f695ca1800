"""One run of an experiment: train one agent from one seed, and measure it along the way."""

import random
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents import checks, sb3
from agents.core.learner import Learner
from agents.core.loop import Table
from agents.experiments.measuring import Yardstick
from agents.language import FineTuner
from agents.reading.observations import observers, state_attribute
from agents.reading.policies import policy_of
from agents.storage import archives
from mdp_envs import MDPEnv

Factory = Callable[..., Any]  # factory(env, seed=seed) returns an agent with learn(steps)

KIND = "run"
_global_generators = threading.Lock()


class Run(NamedTuple):
    """What one agent did from one seed."""

    figures: dict[str, NDArray[np.float64]]  # for each metric, a value at each checkpoint
    policy: Table  # (S, A), at the end
    regret_by_state: NDArray[np.float64]  # (S,), of that policy; NaN in a game
    training_gamma: float  # NaN if the agent does not say

    def save(self, path: Path) -> None:
        figures = {name: values.tolist() for name, values in self.figures.items()}
        header = {"figures": figures, "training_gamma": self.training_gamma}
        archives.write(path, KIND, header, {"policy": self.policy, "lost": self.regret_by_state})

    @classmethod
    def load(cls, path: Path) -> "Run":
        header, arrays = archives.read(path, KIND)
        figures = {name: np.array(values) for name, values in header["figures"].items()}
        return cls(figures, arrays["policy"], arrays["lost"], header["training_gamma"])


def train(
    factory: Factory, tabular: bool, yardstick: Yardstick, seed: int, checkpoints: Sequence[int]
) -> Run:
    """Train a new agent up to the last checkpoint. A ``tabular`` one needs only the model."""
    records: list[dict[str, float]] = []

    def record(visits: NDArray[np.int64] | None) -> None:
        records.append(yardstick.measure(agent, visits))

    with nullcontext() if tabular else _repeatable(seed):
        if tabular:
            env: gym.Env = MDPEnv(yardstick.mdp)
            env = gym.wrappers.TimeLimit(env, yardstick.limit) if yardstick.limit else env
        else:
            env = deepcopy(yardstick.env)
        referee = Referee(env, yardstick.mdp.mask.shape, seed)
        if isinstance(factory, partial):
            factory = deepcopy(factory)  # or all seeds would share the array given as `memory`
        agent = factory(referee, seed=seed)
        if not hasattr(agent, "learn"):
            raise TypeError(f"a factory must return an agent with learn(steps), not {agent!r}")
        if yardstick.mdp.is_game and sb3.is_model(agent):
            raise checks.game_refusal(type(agent).__name__)

        if isinstance(agent, Learner | FineTuner):  # these can stop and go on at any step
            if getattr(agent.env, "unwrapped", None) is not env.unwrapped or agent.num_timesteps:
                raise ValueError("a factory must make a new agent, on the environment it is given")
            visits = None
            if isinstance(agent, Learner):
                visits = agent.visits if agent.compiled else referee.visits
            for steps in np.diff([0, *checkpoints]):
                agent.learn(steps)
                record(visits)
        else:
            referee.watch(agent, checkpoints, record)
        policy = policy_of(agent, yardstick.env)

    figures = {name: np.array([record[name] for record in records]) for name in records[0]}
    gamma = float(getattr(agent, "gamma", np.nan))
    return Run(figures, policy, yardstick.regret_by_state(policy), gamma)


class OutOfSteps(BaseException):
    """Stops an agent that would train past its budget, as PPO does to fill a last batch."""


class Referee(gym.Wrapper):
    """Counts the actions of any agent, and pauses it at each checkpoint to be measured.

    So an agent trains in one call of ``learn``, as its schedules expect, and needs no hooks.
    """

    preserves_model = True

    def __init__(self, env: gym.Env, shape: tuple[int, ...], seed: int) -> None:
        super().__init__(env)
        self.visits = np.zeros(shape, dtype=np.int64)
        self._state, self._steps, self._seed = 0, 0, seed
        self._waiting: list[int] = []
        self._record: Callable[[NDArray[np.int64]], None] | None = None
        self._fresh = True

    def watch(self, agent: Any, checkpoints: Sequence[int], record: Callable) -> None:
        """Train ``agent``, calling ``record(visits)`` at each checkpoint."""
        self._waiting, self._record = list(checkpoints), record
        with suppress(OutOfSteps):
            agent.learn(checkpoints[-1])
            self._pause()
            raise ValueError(
                f"learn({checkpoints[-1]}) took {self._steps} steps in the environment that the "
                "factory was given: the agent must train on that one, for as long as it is asked"
            )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        seed = self._seed if seed is None and self._fresh else seed
        self._fresh = False
        observation, info = self.env.reset(seed=seed, options=options)
        self._note(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        self._pause()
        result = self.env.step(action)
        self.visits[self._state, action] += 1
        self._steps += 1
        self._note(result[0])
        return result

    def _pause(self) -> None:
        """At a checkpoint, measure: by now the agent has learned from every step so far."""
        while self._record is not None and self._steps >= self._waiting[0]:
            self._record(self.visits)
            if len(self._waiting) == 1:
                raise OutOfSteps
            del self._waiting[0]

    def _note(self, observation: Any) -> None:
        if observers(self.env):
            observation = getattr(self.unwrapped, state_attribute(self))
        self._state = int(observation)


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """Seed the global generators, which deep agents use, and put them back afterwards.

    Runs in one process take turns, and torch keeps to one thread, because the sums of several
    round differently. So a run gives the same result on any worker.
    """
    with _global_generators:
        torch = sys.modules.get("torch")
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        if torch is not None:
            threads, torch_state = torch.get_num_threads(), torch.get_rng_state()
            torch.set_num_threads(1)
            torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
            if torch is not None:
                torch.set_num_threads(threads)
                torch.set_rng_state(torch_state)
