"""Whether a grid's goal is near enough to matter under a discount and a time limit."""

import math
from typing import NamedTuple

import numpy as np

from mdp_envs.grid_states import Grid
from mdp_envs.maps import Cell
from mdp_envs.model import MDP

MIN_DISCOUNT = 0.01  # a goal that is discounted below this share of its worth hardly matters


class GoalWarning(NamedTuple):
    """Why a goal is out of reach, and the option that would bring it within reach."""

    cause: str
    option: str | None = None  # "gamma" or "time_limit"; None if no path leads to the goal
    value: float | None = None

    def __str__(self) -> str:
        if self.option == "gamma":
            return f"{self.cause}: try gamma={self.value:.15g}."
        return f"{self.cause}: try a limit of {self.value}." if self.option else f"{self.cause}."


def steps_to_goal(mdp: MDP) -> float | None:
    """The fewest steps, with the best luck, from a start to a goal of a grid world.

    It is ``inf`` if no goal can be reached, and None if the model is no grid or has no goal.
    """
    from scipy.sparse import csgraph, csr_array

    goals = _goals(mdp)
    if len(goals) == 0:
        return None
    S, table = mdp.n_states, mdp.table
    moves = csr_array((table.probability, table.next_state, table.indptr[:: mdp.n_actions]), (S, S))
    starts = np.flatnonzero(mdp.initial)
    steps = csgraph.dijkstra(moves.copy(), indices=starts, unweighted=True, min_only=True)
    return float(steps[goals].min())


def goal_warnings(
    mdp: MDP, *, gamma: float | None = None, time_limit: int | None = None
) -> list[str]:
    """A sentence, with the remedy, for each thing that puts a grid's goal out of reach.

    Args:
        mdp: Any model. Only a grid world with a goal has warnings.
        gamma: The discount; by default the model's.
        time_limit: The steps after which episodes stop, if they do.

    Returns:
        The sentences. The list is empty if all is well.

    Example:
        >>> from mdp_envs.problems.grid import grid
        >>> goal_warnings(grid(size=60, gamma=0.999), time_limit=100)
        ['The goal is at least 118 steps away, but episodes stop after 100: try a limit of 472.']
    """
    return list(map(str, check_goal(mdp, gamma, time_limit)))


def check_goal(mdp: MDP, gamma: float | None, time_limit: int | None) -> list[GoalWarning]:
    """What ``goal_warnings`` says, in fields from which a command can word the remedy."""
    steps = steps_to_goal(mdp)
    if steps is None:
        return []
    if steps == math.inf:
        return [GoalWarning("No path leads from the start to the goal")]
    gamma = mdp.gamma if gamma is None else gamma
    away, warnings = f"The goal is at least {steps:,.0f} steps away", []
    if gamma**steps < MIN_DISCOUNT:
        cause = f"{away}, and a discount of {gamma:g} leaves under {MIN_DISCOUNT:.0%} of its worth"
        warnings.append(GoalWarning(cause, "gamma", 1 - 10.0 ** -math.ceil(math.log10(steps + 1))))
    pays_on_entry = mdp.terminal[_goals(mdp)].any()  # otherwise it first pays one step later
    if time_limit is not None and steps + (not pays_on_entry) > time_limit:
        cause = f"{away}, but episodes stop after {time_limit:,}"
        warnings.append(GoalWarning(cause, "time_limit", 4 * int(steps)))
    return warnings


def _goals(mdp: MDP) -> np.ndarray:
    return np.flatnonzero(mdp.states.cells == Cell.GOAL if isinstance(mdp.states, Grid) else [])
