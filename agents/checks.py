"""Checks of the numbers and problems that agents are given."""

import secrets
from typing import Any

from mdp_envs import MDP
from mdp_envs.options import whole


def seed(value: Any) -> int:
    """``value`` as a seed, or if it is None a fresh one."""
    return secrets.randbits(63) if value is None else whole("seed", value, 0)


def game_refusal(algorithm: str) -> ValueError:
    return ValueError(
        f"{algorithm} is a single-agent algorithm, but this is a two-player game, so it would "
        "play both sides for player 0's reward: use MinimaxQLearning ('minimax_q'), or fix the "
        "opponent as BellmanTicTacToeVsRandom-v0 does"
    )


def takes_turns(algorithm: str, mdp: MDP) -> None:
    if mdp.joint_actions is not None:
        raise ValueError(
            f"{algorithm} needs players who take turns, but here both move at once: "
            "planners.solve finds the mixed optimum of such a game"
        )
