"""Training functions in an experiment: the problem behind an id, and their results as agents."""

import inspect
import pickle
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents import checks, sb3
from agents.core.horizons import longest_episode
from agents.reading.functions import RandomAnswers
from agents.reading.trained import Functions, accepts, call, is_training
from agents.sb3 import vectors
from agents.sb3.flattening import as_vectors
from mdp_envs import MDP, MDPEnv

# gym.make imports the module that an id names, so this reaches any subprocess that has sys.path.
MODULE = """import pickle
from {here} import register
register(__name__, __file__, *pickle.loads({problem!r}))
"""


def is_training_function(agent: Any) -> bool:
    """Whether ``agent`` is ``train(env_id, gamma, steps, seed)`` rather than a factory."""
    if isinstance(agent, type) or not is_training(agent):
        return False
    return not accepts(agent, "env", seed=0) or "env_id" in inspect.signature(agent).parameters


class Retrained:
    """An agent that a training function makes anew for each number of steps.

    Args:
        train: ``train(env_id, gamma, steps, seed)``.
        mdp: The problem.
        time_limit: Its time limit, if it has one.
        gamma: The discount to train with.

    Attributes:
        mdp: The problem as the function sees it, with float32 vectors for observations.
    """

    def __init__(self, train: Any, mdp: MDP, time_limit: int | None, gamma: float) -> None:
        self._train, self.mdp, self.gamma = train, as_vectors(mdp), gamma
        self._time_limit = time_limit or longest_episode(MDPEnv(mdp), gamma)
        self.Q: NDArray[np.float64] | None = None  # (S, A)

    def train(self, steps: int, seed: int) -> None:
        """Train from scratch, and read what was learnt into tables."""
        mdp = self.mdp
        with _registered(mdp, self._time_limit) as (env_id, mask_ignored):
            trained = call(self._train, env_id, self.gamma, steps, seed)
            functions = Functions(trained, mdp.n_actions)
            legal = mdp.defined if mask_ignored.exists() else mdp.mask
        if "Q" not in functions and "policy" not in functions:
            raise ValueError('"V" alone has no policy to score: return "policy" or "Q" too')

        def table(function: Any) -> NDArray[np.float64]:
            return np.array([function(x) for x in mdp.observations.distinct])[mdp.observations.ids]

        is_rescaled = sb3.is_model(trained) and vectors.normalizes(trained.get_env())
        self.Q = table(functions.Q) if "Q" in functions and not is_rescaled else None
        read = functions.probabilities if "policy" in functions else functions.Q
        if np.isnan(scores := table(read)).any():
            raise ValueError(f"after {steps:,} steps from seed {seed}, the learner answers NaN")
        if not np.array_equal(scores, table(read)):
            raise RandomAnswers
        self._greedy = np.where(legal, scores, -np.inf).argmax(axis=1)
        self._chances = None
        if "policy" in functions:
            weights = legal * np.maximum(scores, 1e-300)  # it may give all legal actions 0
            self._chances = weights / weights.sum(axis=1, keepdims=True)

    def probabilities(self, deterministic: bool) -> NDArray[np.float64]:
        """``(S, A)``: the greedy policy, or the one that was returned."""
        if deterministic:
            return np.eye(self.mdp.n_actions)[self._greedy]
        if self._chances is None:
            raise checks.UnknownChances("a training function that returns only Q")
        return self._chances


@contextmanager
def _registered(mdp: MDP, time_limit: int) -> Iterator[tuple[str, Path]]:
    """An id for ``mdp``, and a file that exists once any process has taken a barred action."""
    name = f"problem_{uuid.uuid4().hex}"
    with TemporaryDirectory() as folder:
        file = Path(folder, f"{name}.py")
        file.write_text(MODULE.format(here=__name__, problem=pickle.dumps((mdp, time_limit))))
        sys.path.append(folder)
        try:
            import_module(name)
            yield f"{name}:{name}-v0", _marker(file)
        finally:
            sys.path.remove(folder)
            sys.modules.pop(name, None)
            gym.registry.pop(f"{name}-v0", None)


def register(name: str, file: str, mdp: MDP, time_limit: int) -> None:
    """What the module behind an id does."""
    make: Any = partial(_Watched, mdp, _marker(Path(file)))
    gym.register(f"{name}-v0", make, max_episode_steps=time_limit, disable_env_checker=True)


def _marker(module: Path) -> Path:
    return module.with_name("mask_ignored")


class _Watched(MDPEnv):
    """Creates ``marker`` when a barred action is first taken."""

    def __init__(self, mdp: MDP, marker: Path, render_mode: str | None = None) -> None:
        super().__init__(mdp, render_mode)
        self._marker: Path | None = marker

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        state, result = self.state, super().step(action)
        if self._marker and not (self.mdp.mask[state, action] or self.mdp.terminal[state]):
            self._marker.touch()
            self._marker = None
        return result
