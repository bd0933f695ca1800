"""Pictures of a number for each state and action: a policy, and Q."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from bellman_lab.boards import Axis, Board, board_of
from bellman_lab.excerpts import is_bandit, worth_listing
from bellman_lab.plots import board_cells, charts, heat_maps, keys, number_lines, policy_marks
from bellman_lab.plots.arguments import by_action, chances_of
from bellman_lab.plots.axes import CHANCE_COLOURS, VALUE_COLOURS, Limits, Scale, Size, panels, room
from bellman_lab.wording import printable
from mdp_envs import MDP, model_of
from mdp_envs.lookup import NUMERAL
from mdp_envs.options import check_int
from mdp_envs.policies import PolicyLike
from planners.printing import sides

MOST_TRIANGLES = 10_000
MOST_TILES = 12


def policy(
    problem: Any, policy: PolicyLike, *, ax: Axes | None = None, states: Sequence[int] | None = None
) -> Axes:
    """Draw a policy alone.

    On a map it is arrows. Where states are coordinates, as in car rental and Blackjack, each
    action has a region of its own colour. On a number line it is the action against the state.
    Elsewhere it is a table of chances.

    Args:
        problem: An ``MDP`` or an environment.
        policy: ``(S,)`` actions, ``(S, A)`` probabilities, a dict, or a solution's
            ``optimal_actions``, which shows every tie. With a horizon choose a step.
        ax: The axes to draw on; by default new ones.
        states: The numbers of the states to draw, as a table.

    Returns:
        The axes.

    Raises:
        ValueError: If the policy does not fit the problem.

    Example:
        >>> import gymnasium as gym, planners
        >>> gambler = gym.make("BellmanGambler-v0")
        >>> ax = policy(gambler, planners.solve(gambler).optimal_actions)
        >>> ax.get_xlabel(), ax.get_ylabel()
        ('capital', 'stake')
    """
    mdp = model_of(problem)
    chances = chances_of(policy, mdp)
    if states is None and (board := board_of(problem)) is not None:
        ax = ax or panels(size=board_cells.panel_size(board, cell=0.3))[1]
        policy_marks.alone(ax, mdp, board, chances)
        return ax
    if states is None and (line := number_lines.line_of(mdp)) is not None:
        ax = ax or panels()[1]
        number_lines.policy(ax, mdp, line, chances)
        return ax
    rows = _rows(mdp, states, chances)
    if mdp.joint_actions is None:
        names = list(map(printable, mdp.actions))
        chances = np.where(mdp.mask | (chances > 0), chances, np.nan)
    else:  # each player's own mix
        mixes = sides(mdp, chances)
        names = [printable(action) for _, actions in mixes for action in actions]
        chances = np.hstack([mix for mix, _ in mixes])
    scale = Scale("chance of the action", CHANCE_COLOURS, limits=(0, 1))
    return _table(ax, mdp, rows, names, chances.round(2), scale)


def q_values(
    problem: Any,
    Q: ArrayLike,
    *,
    ax: Axes | None = None,
    label: str = "action value",
    limits: Limits | None = None,
    decimals: int | None = None,
    states: Sequence[int] | None = None,
) -> Axes:
    """Draw a value for each state and legal action.

    On a map each cell has four triangles, and its best numbers are bold. Where states are
    coordinates there is a heat map for each action, and on a number line a curve for each. A bandit
    has bars. Elsewhere it is a table, with a box around each best action.

    Args:
        problem: An ``MDP`` or an environment.
        Q: ``(S, A)``, such as a solution's or a learner's.
        ax: The axes to draw on; by default new ones.
        label: What the scale is called.
        limits: The least and greatest value of the scale, for plots that are to be compared.
        decimals: How many to write; by default enough to tell the values apart.
        states: The numbers of the states to draw, as a table.

    Returns:
        The axes.

    Raises:
        ValueError: If ``Q`` has another shape, or is NaN for a legal action.

    Example:
        >>> import gymnasium as gym, planners
        >>> grid = gym.make("BellmanGrid-v0", size=2)
        >>> ax = q_values(grid, planners.solve(grid).Q)
        >>> [text.get_text() for text in ax.texts if text.get_weight() == "bold"]
        ['79.1', '79.1', '89.0', '89.0']
    """
    mdp, board = model_of(problem), board_of(problem) if states is None else None
    Q = by_action("Q", Q, mdp)
    decimals = None if decimals is None else check_int("decimals", decimals, 0, 15)
    scale, is_best = Scale(label, VALUE_COLOURS, limits, decimals), _best(mdp, Q)
    if board is not None and _has_triangles(mdp, board):
        ax = ax or panels(size=board_cells.panel_size(board, cell=1.1))[1]
        heat_maps.triangles(ax, board, Q, is_best, scale)
    elif board is not None and mdp.n_actions <= MOST_TILES:
        tiles = _tiled(board, _action_titles(mdp, board), room(ax) if ax else (16, 10))
        ax = ax or panels(size=board_cells.panel_size(tiles))[1]
        heat_maps.heat_map(ax, tiles, Q.ravel(), scale)
    elif states is None and (line := number_lines.line_of(mdp)) is not None:
        ax = ax or panels()[1]
        if mdp.n_actions <= keys.MOST_COLOURS:
            number_lines.action_values(ax, mdp, line, Q, label, limits)
        else:
            heat_maps.heat_map(ax, _action_by_state(mdp, line), Q.ravel(), scale)
    else:
        rows = _rows(mdp, states, is_best)
        ax = _table(ax, mdp, rows, list(map(printable, mdp.actions)), Q, scale, is_best)
    return ax


def _best(mdp: MDP, Q: NDArray) -> NDArray[np.bool_]:
    """``(S, A)``: the mover's best actions, up to rounding. Where both move at once, none is."""
    own = np.where(mdp.player[:, None] == 1, -Q, Q)
    most = np.where(np.isnan(own), -np.inf, own).max(axis=1, keepdims=True)
    return np.isclose(own, most, rtol=1e-7, atol=0) & (mdp.joint_actions is None)


def _has_triangles(mdp: MDP, board: Board) -> bool:
    """Whether the four moves are all that there is to choose from, on a map of modest size."""
    legal = mdp.mask[board.state[board.has_choice]]
    has_only_moves = not np.delete(legal, list(board.moves), axis=1).any()
    has_four = len(board.moves) == len(set(board.moves.values())) == 4
    return has_four and has_only_moves and 4 * len(legal) <= MOST_TRIANGLES


def _rows(mdp: MDP, states: Sequence[int] | None, policy: NDArray) -> list[int]:
    """The states of a table: those that were asked for, or those that ``policy`` meets first."""
    if states is None:
        states = worth_listing(mdp, policy if policy.any() else None)
    if not (rows := [int(s) for s in states if not mdp.terminal[s]]):
        raise ValueError("there is no action to draw: every one of the states is terminal")
    return rows


def _table(
    ax: Axes | None,
    mdp: MDP,
    rows: list[int],
    names: list[str],
    numbers: NDArray,
    scale: Scale,
    is_best: NDArray | None = None,
) -> Axes:
    """A row for each state and a column for each action, or for a bandit a bar for each action."""
    if is_bandit(mdp):
        ax = ax or panels()[1]
        charts.action_bars(ax, keys.action_label(mdp), names, numbers[rows[0]], scale)
        return ax
    used = np.flatnonzero(~np.isnan(numbers[rows]).all(axis=0))
    shown = numbers[rows][:, used]
    board = Board.plain(
        np.arange(shown.size).reshape(shown.shape),
        x=Axis(keys.action_label(mdp), {i: names[a] for i, a in enumerate(used)}),
        y=Axis(charts.rows_label(mdp, rows), dict(enumerate(charts.row_names(mdp, rows)))),
    )
    board.state[np.isnan(shown)] = -1
    inches = min(3.4 + 0.7 * len(used), 12), min(1.8 + 0.3 * len(rows), 9)
    ax = ax or panels(size=(max(inches[0], 5.6), max(inches[1], 3)))[1]
    heat_maps.heat_map(ax, board, shown.ravel(), scale)
    if is_best is not None:
        board_cells.box(ax, board, is_best[rows][:, used])
    return ax


def _action_by_state(mdp: MDP, line: number_lines.NumberLine) -> Board:
    """The cells of ``Q.ravel()``, with the line across and the actions rising upward."""
    actions = np.argsort(-keys.action_positions(mdp))
    return Board.plain(
        mdp.n_actions * line.states + actions[:, None],
        x=Axis(keys.state_label(mdp), {i: f"{x:.12g}" for i, x in enumerate(line.labels)}),
        y=Axis(keys.action_label(mdp), dict(enumerate(printable(mdp.actions[a]) for a in actions))),
    )


def _action_titles(mdp: MDP, board: Board) -> list[str]:
    """Each action's name. A bare number would not say what it is."""
    what = ", ".join(mdp.action_parts or ["action"])
    return [f"{what} = {name}" if NUMERAL.fullmatch(name) else name for name in board.actions]


def _tiled(board: Board, names: list[str], space: Size) -> Board:
    """The cells of ``Q.ravel()``: a copy of the board for each action, to fill ``space``."""
    A, (rows, columns) = len(names), board.state.shape
    down, across = rows + 1 + rows // 6, columns + 1 + columns // 10  # a copy, and the gap after it

    def cell_side(in_a_row: int) -> float:
        return min(space[0] / (in_a_row * across), space[1] / (math.ceil(A / in_a_row) * down))

    wide = max(range(1, A + 1), key=cell_side)
    corners = [(down * (a // wide), across * (a % wide)) for a in range(A)]
    state = np.full((corners[-1][0] + rows, across * (wide - 1) + columns), -1)
    kinds, titles = np.zeros_like(state), {}
    for a, (top, left) in enumerate(corners):
        tile = np.s_[top : top + rows, left : left + columns]
        state[tile], kinds[tile] = np.where(board.state >= 0, A * board.state + a, -1), board.cells
        for (_, middle), title in (board.titles or {(0, (columns - 1) / 2): ""}).items():
            titles[top, left + middle] = ", ".join(filter(None, [title, names[a]]))

    def repeated(axis: Axis, size: int, starts: set[int]) -> Axis:
        ticks = axis.ticks or {i: str(i) for i in range(size)}
        every = {start + at: tick for start in sorted(starts) for at, tick in ticks.items()}
        return Axis(axis.label, every)

    tops, lefts = map(set, zip(*corners, strict=True))
    x, y = repeated(board.x, columns, lefts), repeated(board.y, rows, tops)
    return Board(state, kinds, x=x, y=y, titles=titles)
