"""Any turn-based game through PettingZoo's agent-environment-cycle interface."""

from typing import Any, cast

import gymnasium as gym
import numpy as np

from mdp_envs.env import MDPEnv
from mdp_envs.foreign import model_of

try:
    from pettingzoo import AECEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "the two-player interface needs PettingZoo: pip install pettingzoo, "
        'or in a clone, pip install ".[pettingzoo]"'
    ) from error

PLAYERS = ("player_0", "player_1")


class AECGame(AECEnv):
    """A turn-based ``game``, a model or an environment, with an agent for each side.

    An agent observes ``{"observation": state, "action_mask": its legal actions}``. Unlike
    everywhere else, each receives its own reward: player 1's is minus player 0's.
    """

    metadata = MDPEnv.metadata | {"name": "bellman_game_v0", "is_parallelizable": False}

    def __init__(self, game: Any, render_mode: str | None = None) -> None:
        super().__init__()
        self.mdp, self.render_mode = model_of(game), render_mode
        self._env = MDPEnv(self.mdp, render_mode)
        if not self._env.takes_turns:
            raise ValueError(f"{self.mdp} is not a game in which two players take turns")
        S, A = self.mdp.mask.shape
        self.possible_agents = list(PLAYERS)
        self.action_spaces = {agent: gym.spaces.Discrete(A) for agent in PLAYERS}
        self.observation_spaces = {
            agent: gym.spaces.Dict(
                observation=gym.spaces.Discrete(S), action_mask=gym.spaces.Box(0, 1, (A,), np.int8)
            )
            for agent in PLAYERS
        }

    def observation_space(self, agent: str) -> gym.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> None:
        """Draw a start, or with ``options={"state": s}`` start in ``s``."""
        known = {key: value for key, value in (options or {}).items() if key == "state"}
        _, info = self._env.reset(seed=seed, options=known)  # PettingZoo wants others ignored
        self.agents = list(PLAYERS)
        self.agent_selection = PLAYERS[info["player"]]
        self.rewards = dict.fromkeys(PLAYERS, 0.0)
        self._cumulative_rewards = dict.fromkeys(PLAYERS, 0.0)
        self.terminations = dict.fromkeys(PLAYERS, False)
        self.truncations = dict.fromkeys(PLAYERS, False)
        self.infos: dict[str, dict] = {agent: {} for agent in PLAYERS}

    def observe(self, agent: str) -> dict[str, Any]:
        legal = self._env.action_masks() & (agent == self.agent_selection)
        state = np.int64(cast(int, self._env.state))  # action_masks has checked that there is one
        return {"observation": state, "action_mask": legal.astype(np.int8)}

    def step(self, action: Any) -> None:
        if self._env.state is not None and self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        _, reward, terminated, _, info = self._env.step(action)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self.rewards = dict(zip(PLAYERS, (reward, 0 - reward), strict=True))
        self._accumulate_rewards()
        self.terminations = dict.fromkeys(PLAYERS, terminated)
        self.agent_selection = PLAYERS[info["player"]]

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()
