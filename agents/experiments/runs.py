"""One run of an experiment: train one agent from one seed, and measure it along the way."""

import random
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents import checks, sb3
from agents.core.learner import Learner
from agents.core.loop import Values as Table
from agents.experiments.entrants import Entrant
from agents.experiments.measuring import Scorecard, Yardstick
from agents.experiments.referee import Referee
from agents.language import FineTuner
from agents.storage import archives
from mdp_envs import MDPEnv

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


def train(entrant: Entrant, yardstick: Yardstick, seed: int, checkpoints: Sequence[int]) -> Run:
    """Train a new agent up to the last checkpoint, and measure it at each."""
    if entrant.is_deep:
        sb3.library("torch")  # now, so that _repeatable finds it
    factory, card = entrant.factory, Scorecard(yardstick)
    if isinstance(factory, partial):
        factory = deepcopy(factory)  # or all seeds would share the array given as `memory`

    with nullcontext() if entrant.is_tabular else _repeatable(seed):
        env = _plain(yardstick) if entrant.is_tabular else deepcopy(yardstick.env)
        referee = Referee(env, yardstick.mdp.mask.shape, seed)
        agent = factory(env if entrant.is_tabular else referee, seed=seed)
        if not hasattr(agent, "learn"):
            raise TypeError(f"a factory must return an agent with learn(steps), not {agent!r}")
        if yardstick.mdp.is_game and sb3.is_model(agent):
            raise checks.game_refusal(type(agent).__name__)

        if isinstance(agent, Learner | FineTuner):  # these can stop and go on at any step
            if getattr(agent.env, "unwrapped", None) is not env.unwrapped or agent.num_timesteps:
                raise ValueError("a factory must make a new agent, on the environment it is given")
            for steps in np.diff([0, *checkpoints]):
                agent.learn(steps)
                card.record(agent, getattr(agent, "visits_by_state", None))
        else:
            referee.watch(agent, checkpoints, partial(card.record, agent))

    figures = {metric: np.array(values) for metric, values in card.figures.items()}
    return Run(figures, card.policy, card.regret_by_state(), float(getattr(agent, "gamma", np.nan)))


def _plain(yardstick: Yardstick) -> gym.Env:
    """The model and its time limit, without the features that only a network needs."""
    env = MDPEnv(yardstick.mdp)
    return gym.wrappers.TimeLimit(env, yardstick.limit) if yardstick.limit else env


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
