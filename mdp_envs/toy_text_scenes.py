"""The states of Taxi, FrozenLake and CliffWalking, as those environments draw them."""

from copy import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from mdp_envs.labels import Labels, Picture
from mdp_envs.pictures.headless import headless

STANDS = "red", "green", "yellow", "blue"


class ToyTextScenes(Labels):
    """Each state is labelled by its number, as in the environment's table."""

    def __init__(self, env: Any) -> None:
        self._env = copy(env)
        self._env.P = self._env.spec = None
        for name, value in vars(env).items():
            if "pygame" in repr(type(value[0] if isinstance(value, list) and value else value)):
                setattr(self._env, name, None)  # its window and images, which it makes as needed

    def __len__(self) -> int:
        return int(self._env.observation_space.n)

    def label(self, state: int) -> int:
        return state

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ToyTextScenes | range) and range(len(self)) == other

    def __hash__(self) -> int:
        return hash(range(len(self)))

    def text(self, state: int) -> str:
        return f"{self._render(state, 'ansi').strip()}\n{self.words(state)}"

    def picture(self, state: int) -> Picture:
        try:
            return np.array(self._render(state, "rgb_array"))
        except gym.error.DependencyNotInstalled:  # pygame
            from mdp_envs.pictures.words import picture_of_words

            return picture_of_words(self.words(state))

    def words(self, state: int) -> str:
        """A state in one line."""
        if not isinstance(self._env, TaxiEnv):
            width = self._env.ncol if isinstance(self._env, FrozenLakeEnv) else self._env.shape[1]
            return f"row {state // width}, column {state % width}"
        row, column, passenger, destination = self._env.decode(state)
        place = f"at {STANDS[passenger]}" if passenger < len(STANDS) else "on board"
        return f"taxi at ({row}, {column}), passenger {place}, bound for {STANDS[destination]}"

    def _render(self, state: int, mode: str) -> Any:
        env = copy(self._env)
        env.s, env.lastaction, env.taxi_orientation, env.render_mode = state, None, 0, mode
        with headless():
            return env.render()


def scenes_of(env: Any) -> ToyTextScenes | None:
    """The labels of one of Gymnasium's three environments that have a table, or else None."""
    return ToyTextScenes(env) if type(env) in (TaxiEnv, FrozenLakeEnv, CliffWalkingEnv) else None
