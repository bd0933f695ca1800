"""Any turn-based game through PettingZoo's agent-environment-cycle interface."""

from copy import deepcopy
from typing import Any, cast

import gymnasium as gym
import numpy as np

from mdp_envs import extras
from mdp_envs.env import MDPEnv
from mdp_envs.foreign import model_of, time_limit
from mdp_envs.options import check_int

extras.require("pettingzoo", "the two-player interface")
from pettingzoo import AECEnv  # noqa: E402

PLAYERS = ("player_0", "player_1")


class AECGame(AECEnv):
    """A turn-based game as a PettingZoo environment, with an agent for each side.

    An agent observes ``{"observation": the state's, "action_mask": its legal actions}``. Unlike
    everywhere else, each receives its own reward: player 1's is minus player 0's.

    Args:
        game: A model, or an environment, whose time limit and render mode are then kept.
        render_mode: ``"ansi"``, ``"rgb_array"`` or ``"human"``; by default the environment's.
        max_episode_steps: The number of turns, of both players together, after which the game
            is truncated; by default the environment's time limit.

    Example:
        >>> table = AECGame(gym.make("BellmanNim-v0"))
        >>> table.reset(seed=0)
        >>> table.step(0)
        >>> table.agent_selection
        'player_1'
    """

    metadata = MDPEnv.metadata | {
        "name": "bellman_game_v0",
        "is_parallelizable": False,
        "render_modes": ["ansi", "rgb_array", "human"],
    }

    def __init__(
        self, game: Any, render_mode: str | None = None, max_episode_steps: int | None = None
    ) -> None:
        super().__init__()
        self.mdp = model_of(game)
        mode = render_mode or getattr(game, "render_mode", None)
        self.render_mode = mode and mode.removesuffix("_list")  # PettingZoo collects no frames
        self._game = MDPEnv(self.mdp, "rgb_array" if mode == "human" else self.render_mode)
        if not self._game.takes_turns:
            raise ValueError(f"{self.mdp} is not a game in which two players take turns")
        self._env: gym.Env = self._game
        limit = time_limit(game) if max_episode_steps is None else max_episode_steps
        if limit is not None:
            self._env = gym.wrappers.TimeLimit(self._env, check_int("max_episode_steps", limit))
        if mode == "human":
            self._env = gym.wrappers.HumanRendering(self._env)
        A = self.mdp.n_actions
        self.possible_agents = list(PLAYERS)
        self.action_spaces = {agent: gym.spaces.Discrete(A) for agent in PLAYERS}
        self.observation_spaces = {
            agent: gym.spaces.Dict(
                observation=deepcopy(self.mdp.observation_space),
                action_mask=gym.spaces.Box(0, 1, (A,), np.int8),
            )
            for agent in PLAYERS
        }

    def observation_space(self, agent: str) -> gym.Space:
        """The space of what ``observe`` returns."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space:
        """``Discrete(A)``, for either player."""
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
        """The observation and the action mask, which is all 0 unless it is the agent's turn."""
        legal = self._game.action_masks() & (agent == self.agent_selection)
        seen = self.mdp.observations[cast(int, self._game.state)]  # action_masks needed one too
        seen = np.int64(seen) if isinstance(seen, int) else seen
        return {"observation": seen, "action_mask": legal.astype(np.int8)}

    def step(self, action: Any) -> None:
        """Make the selected agent's move. Once the game is over, each agent's action is None."""
        if self._game.state is not None and self._is_over(self.agent_selection):
            self._was_dead_step(action)
            return
        _, paid, terminated, truncated, info = self._env.step(action)
        reward = float(paid)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self.rewards = dict(zip(PLAYERS, (reward, 0 - reward), strict=True))
        self._accumulate_rewards()
        self.terminations = dict.fromkeys(PLAYERS, terminated)
        self.truncations = dict.fromkeys(PLAYERS, truncated)
        self.agent_selection = PLAYERS[info["player"]]

    def render(self) -> Any:
        """The position as text or as a picture. In the mode "human" each move is shown."""
        return self._env.render()

    def close(self) -> None:
        """Close the window, if there is one."""
        self._env.close()

    def _is_over(self, agent: str) -> bool:
        return self.terminations[agent] or self.truncations[agent]
