"""Values, policies and losses by state, in whichever picture suits the problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from bellman_lab.boards import board_of
from bellman_lab.excerpts import FEW_STATES, worth_listing
from bellman_lab.plots import charts, maps
from bellman_lab.plots.axes import LOSS_COLOURS, VALUE_COLOURS, Limits, finite_range, panels
from mdp_envs import MDP, model_of
from mdp_envs.policies import PolicyLike, as_table, evenly

WORST_STATES = 15
ROUNDING = 1e-12  # so small a share of every reward is drawn as 0


def values(
    problem: Any,
    V: ArrayLike,
    policy: PolicyLike | None = None,
    *,
    ax: Axes | None = None,
    label: str = "value",
    limits: Limits | None = None,
    states: Sequence[int] | None = None,
) -> Axes:
    """Draw a value for each state, and what a policy does there.

    A grid is a heat map with arrows, as are FrozenLake, CliffWalking and Taxi when ``problem`` is
    the environment. Many numbered states are dots. Any other problem has a bar for each state,
    or, if there are many, for those that the policy meets first.

    Args:
        problem: An ``MDP`` or an environment.
        V: ``(S,)``. With a horizon choose a step, as in ``V[0]``.
        policy: ``(S,)`` actions, ``(S, A)`` probabilities, a dict, or a solution's
            ``optimal_actions``. By default none is drawn.
        ax: The axes to draw on; by default new ones.
        label: What the scale is called.
        limits: The least and greatest value of the scale, for plots that are to be compared.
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
    mdp, board = model_of(problem), board_of(problem)
    V = _by_state("V", V, mdp)
    chances = None if policy is None else _chances(policy, mdp)
    ax = ax or panels()[1]
    if states is None and board is not None:
        maps.heat_map(ax, board, V, label, VALUE_COLOURS, limits)
        if chances is not None:
            maps.policy(ax, board, chances)
    elif states is None and _has_dots(mdp):
        charts.dots(ax, mdp, V, chances, label, limits)
    else:
        states = worth_listing(mdp, chances) if states is None else states
        charts.bars(ax, mdp, states, V, chances, label, VALUE_COLOURS, limits)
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
    lost = _by_state("regret_by_state", regret_by_state, mdp)
    ax = ax or panels()[1]
    worst = [s for s in np.argsort(-lost, kind="stable")[:WORST_STATES].tolist() if lost[s] > 0]
    if board is not None:
        maps.heat_map(ax, board, lost, label, LOSS_COLOURS, finite_range(np.append(lost, 0)))
        maps.rings(ax, board, worst)
    else:
        charts.bars(ax, mdp, worst, lost, None, label, LOSS_COLOURS, None)
        if not lost.any():
            ax.text(0.5, 0.5, "nothing is lost", ha="center", transform=ax.transAxes)
            ax.set(ylabel="state", xticks=[0])
    return ax


def common_view(problem: Any, V: NDArray, policy: NDArray) -> dict[str, Any]:
    """Keywords for ``values`` that give every row of ``V`` the same scale and states."""
    mdp, board = model_of(problem), board_of(problem)
    if board is not None:
        return {"limits": finite_range(V[:, board.state[board.state >= 0]])}
    states = None if _has_dots(mdp) else worth_listing(mdp, policy)
    return {"limits": finite_range(V if states is None else V[:, states]), "states": states}


def _has_dots(mdp: MDP) -> bool:
    return mdp.n_states > FEW_STATES and mdp.states == range(mdp.n_states)


def _by_state(name: str, numbers: ArrayLike, mdp: MDP) -> NDArray[np.float64]:
    array = np.asarray(numbers, dtype=float)
    if array.shape != (mdp.n_states,):
        has_extra_axis = array.shape[1:] == (mdp.n_states,)
        remedy = f": choose one step or seed, as in {name}[0]" if has_extra_axis else ""
        raise ValueError(f"{name} must have shape ({mdp.n_states},), not {array.shape}{remedy}")
    if np.isnan(array).any():
        raise ValueError(f"{name} is NaN in {mdp.describe(int(np.isnan(array).argmax()))}")
    return np.where(np.abs(array) < ROUNDING * _smallest_reward(mdp), 0.0, array)


def _smallest_reward(mdp: MDP) -> float:
    """The least |reward| that is not 0. Unlike the largest, no vast penalty or prize moves it."""
    sizes = np.abs(mdp.R[mdp.R != 0])
    return float(sizes.min()) if sizes.size else 0.0


def _chances(policy: PolicyLike, mdp: MDP) -> NDArray[np.float64]:
    if isinstance(policy, np.ndarray) and policy.dtype == bool and policy.shape == mdp.mask.shape:
        policy = evenly(policy | mdp.terminal[:, None])  # optimal_actions: show every tie
    return as_table(policy, mdp)
