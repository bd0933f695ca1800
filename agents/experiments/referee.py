"""Measuring an agent in the middle of its own training loop, from inside its environment."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.reading.observations import observers, state_attribute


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
        self._shows_states = not observers(env)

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
        if not self._shows_states:
            observation = getattr(self.unwrapped, state_attribute(self))
        self._state = int(observation)
