"""Measuring an agent in the middle of its own training loop, from inside its environment."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.reading.problems import declared
from mdp_envs import MDP, MDPEnv
from mdp_envs.actions import actions_of, as_label


class OutOfSteps(BaseException):
    """Stops an agent that would train past its budget, as PPO does to fill a last batch."""


class StepCounter(gym.Wrapper):
    """Counts the actions of any agent, and pauses it at each checkpoint to be measured.

    So an agent trains in one call of ``learn``, as its schedules expect, and needs no hooks.

    Attributes:
        visits: ``(S, A)``, how often each action was taken in each state of the model. It is None
            where the state cannot be told from outside the environment.
    """

    preserves_model = True

    def __init__(self, env: gym.Env, mdp: MDP, seed: int) -> None:
        super().__init__(env)
        self._mdp, self._first_seed = mdp, seed
        self._samples_model = isinstance(env.unwrapped, MDPEnv) and declared(env) is not None
        is_told = self._samples_model or not mdp.is_aliased
        self.visits: NDArray | None = np.zeros(mdp.mask.shape, np.int64) if is_told else None
        self._action_by_label = {as_label(a): i for i, a in enumerate(actions_of(env.action_space))}
        self._is_discrete = isinstance(env.action_space, gym.spaces.Discrete)
        live = np.flatnonzero(~mdp.terminal).tolist()
        self._state_by_id = dict(zip(mdp.observations.ids[live].tolist(), live, strict=True))
        self._state: int | None = None
        self._steps, self._was_reset = 0, False
        self._checkpoints: list[int] = []  # those still to come
        self._record: Callable[[NDArray[np.int64] | None], None] | None = None

    def train(self, agent: Any, checkpoints: Sequence[int], record: Callable) -> None:
        """Train ``agent``, calling ``record(visits)`` at each checkpoint."""
        self._checkpoints, self._record = list(checkpoints), record
        with suppress(OutOfSteps):
            agent.learn(checkpoints[-1])
            self._measure_if_due()
            raise ValueError(
                f"learn({checkpoints[-1]}) took {self._steps} steps in the environment that the "
                "factory was given: the agent must train on that one, for as long as it is asked"
            )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        """Reset the environment, the first time with the run's seed unless another is given."""
        seed = self._first_seed if seed is None and not self._was_reset else seed
        self._was_reset = True
        observation, info = self.env.reset(seed=seed, options=options)
        self._state = self._state_behind(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        """Step the environment, and count the step."""
        self._measure_if_due()
        result = self.env.step(action)
        if self.visits is not None and self._state is not None:
            label = int(action) if self._is_discrete else as_label(action)
            self.visits[self._state, self._action_by_label[label]] += 1
        self._steps += 1
        self._state = self._state_behind(result[0])
        return result

    def _measure_if_due(self) -> None:
        """At a checkpoint, measure: by now the agent has learned from every step so far."""
        while self._record is not None and self._steps >= self._checkpoints[0]:
            self._record(self.visits)
            if len(self._checkpoints) == 1:
                raise OutOfSteps
            del self._checkpoints[0]

    def _state_behind(self, observation: Any) -> int | None:
        if self._samples_model:
            return self.unwrapped.state  # type: ignore[attr-defined]
        if self.visits is not None:
            with suppress(KeyError):  # what an episode ends with need not be a state
                return self._state_by_id[self._mdp.observations.id_of(observation)]
        return None

    def __deepcopy__(self, memo: dict) -> gym.Env:
        return deepcopy(self.env, memo)  # a copy is made to be explored, and must not be counted
