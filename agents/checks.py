"""Checks of the seeds and problems that agents are given, and errors that several files raise."""

import secrets
from typing import Any

import gymnasium as gym

from mdp_envs import MDP, MDPEnv
from mdp_envs.options import check_int


def seed(value: Any) -> int:
    """``value`` as a seed, or if it is None a fresh one."""
    return secrets.randbits(63) if value is None else check_int("seed", value, 0)


def environment(env: Any) -> gym.Env:
    """``env``, or if it is a model, an environment on it."""
    if isinstance(env, MDP):
        return MDPEnv(env)
    if not isinstance(env, gym.Env):
        raise TypeError(f"expected an MDP or one environment, as gym.make returns, not {env!r}")
    return env


def game_refusal(algorithm: str) -> ValueError:
    """The error for a single-agent algorithm that was given a two-player game."""
    return ValueError(
        f"{algorithm} is a single-agent algorithm, but this is a two-player game, so it would "
        "play both sides for player 0's reward: use MinimaxQLearning ('minimax_q'), or fix the "
        "opponent as BellmanTicTacToeVsRandom-v0 does"
    )


def takes_turns(algorithm: str, mdp: MDP) -> None:
    """Refuse a game in which both players move at once."""
    if mdp.joint_actions is not None:
        raise ValueError(
            f"{algorithm} needs players who take turns, but here both move at once: "
            "`bellman solve` finds the mixed optimum of such a game, as planners.solve does"
        )


class UnknownChances(TypeError):
    """An agent does not show how it samples actions.

    Attributes:
        agent: The name of its class.
    """

    def __init__(self, agent: str) -> None:
        super().__init__(agent)
        self.agent = agent

    def __str__(self) -> str:
        return (
            f"the chances with which {self.agent} samples actions are unknown: "
            "use deterministic=True, or pass a function that returns them"
        )
