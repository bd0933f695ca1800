"""Values and losses by state, in whichever picture suits the problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from bellman_lab.boards import are_numbers, board_of
from bellman_lab.excerpts import costliest, worth_listing
from bellman_lab.plots import board_cells, charts, heat_maps, keys, number_lines, policy_marks
from bellman_lab.plots.arguments import by_state, chances_of
from bellman_lab.plots.axes import LOSS_COLOURS, VALUE_COLOURS, Limits, Scale, finite_range, panels
from mdp_envs import model_of
from mdp_envs.options import check_int
from mdp_envs.pictures.precision import decimals_for
from mdp_envs.policies import PolicyLike

WORST_STATES = 15


def values(
    problem: Any,
    V: ArrayLike,
    policy: PolicyLike | None = None,
    *,
    ax: Axes | None = None,
    label: str = "value",
    limits: Limits | None = None,
    decimals: int | None = None,
    states: Sequence[int] | None = None,
) -> Axes:
    """Draw a value for each state, and what a policy does there.

    A grid is a heat map with arrows, as are FrozenLake, CliffWalking and Taxi when ``problem`` is
    the environment. So are states that are coordinates, as in car rental and Blackjack. Many
    states that are numbers lie on a line. Any other problem has a bar for each state, or, if there
    are many, for those that the policy meets first.

    Args:
        problem: An ``MDP`` or an environment.
        V: ``(S,)``. With a horizon choose a step, as in ``V[0]``.
        policy: ``(S,)`` actions, ``(S, A)`` probabilities, a dict, or a solution's
            ``optimal_actions``. By default none is drawn.
        ax: The axes to draw on; by default new ones.
        label: What the scale is called.
        limits: The least and greatest value of the scale, for plots that are to be compared.
        decimals: How many to write; by default enough to tell the values apart.
        states: The numbers of the states to draw, as bars.

    Returns:
        The axes.

    Raises:
        ValueError: If ``V`` has another shape or a NaN, or the policy does not fit the problem.

    Example:
        >>> import gymnasium as gym, planners
        >>> lake = gym.make("FrozenLake-v1")
        >>> best = planners.solve(lake)
        >>> values(lake, best.V, best.policy).get_xlabel()
        'column'
    """
    mdp, board = model_of(problem), board_of(problem) if states is None else None
    V = by_state("V", V, mdp)
    chances = None if policy is None else chances_of(policy, mdp)
    decimals = None if decimals is None else check_int("decimals", decimals, 0, 15)
    scale = Scale(label, VALUE_COLOURS, limits, decimals)
    ax = ax or panels(size=board_cells.panel_size(board))[1]
    if board is not None:
        has_numbers = heat_maps.heat_map(ax, board, V, scale, has_policy=chances is not None)
        if chances is not None:
            policy_marks.over(ax, board, chances, under_numbers=has_numbers)
            if not board.moves and are_numbers(mdp.actions):  # or they could be taken for values
                where = "under each value" if has_numbers else "numbers on the map"
                ax.set_xlabel(f"{ax.get_xlabel()}\n{where}: {keys.action_label(mdp)}")
    elif states is None and (line := number_lines.line_of(mdp)) is not None:
        number_lines.values(ax, mdp, line, V, chances, label, limits)
    else:
        states = worth_listing(mdp, chances) if states is None else states
        charts.bars(ax, mdp, states, V, chances, scale)
    return ax


def regret_map(problem: Any, regret_by_state: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw where a policy loses: a heat map, or without a map, bars for the costliest states.

    Args:
        problem: An ``MDP`` or an environment.
        regret_by_state: ``(S,)``, as a score has it. It sums to the regret.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Example:
        >>> import gymnasium as gym, planners
        >>> lake = gym.make("FrozenLake-v1")
        >>> regret_map(lake, planners.score(lake, [1] * 16).regret_by_state).get_ylabel()
        'row'
    """
    mdp, board, label = model_of(problem), board_of(problem), "regret lost in the state"
    lost = by_state("regret_by_state", regret_by_state, mdp)
    ax = ax or panels(size=board_cells.panel_size(board))[1]
    worst = costliest(lost, WORST_STATES)
    if board is not None:
        scale = Scale(label, LOSS_COLOURS, finite_range(np.append(lost, 0)))
        heat_maps.heat_map(ax, board, lost, scale, zeros=False)
        heat_maps.rings(ax, board, worst)
    else:
        charts.bars(ax, mdp, worst, lost, None, Scale(label, LOSS_COLOURS))
        if not lost.any():
            ax.set(ylabel="state", xticks=[0])
    if not lost.any():
        ax.text(0.5, 0.5, "nothing is lost", ha="center", transform=ax.transAxes)
    return ax


def common_view(problem: Any, V: NDArray, policy: NDArray) -> dict[str, Any]:
    """Keywords for ``values`` that give every row of ``V`` the same scale, decimals and states."""
    mdp, view = model_of(problem), {}
    if (board := board_of(problem)) is not None:
        V = V[:, board.state[board.state >= 0]]
    elif (line := number_lines.line_of(mdp)) is not None:
        V = V[:, line.states]
    else:
        view["states"] = worth_listing(mdp, policy)
        V = V[:, view["states"]]
    return view | {"limits": finite_range(V), "decimals": decimals_for(V)}
