"""Numbers on a board: one in each cell, or one for each of its four moves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from numpy.typing import NDArray

from bellman_lab.boards import Board
from bellman_lab.plots import board_cells, keys
from bellman_lab.plots.axes import INFINITIES, Scale, finite_range
from mdp_envs import Cell
from mdp_envs.pictures.canvas import INK, PAPER
from mdp_envs.pictures.precision import one_precision

SQUARE = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) / 2


def heat_map(
    ax: Axes,
    board: Board,
    numbers: NDArray,
    scale: Scale,
    has_policy: bool = False,
    zeros: bool = True,
) -> bool:
    """Colour each cell by its state's number. Write the numbers if they fit, and say if they did.

    With ``has_policy`` they leave room below for the action. Without ``zeros``, 0 is not written.
    """
    shown = board.spread(numbers)
    ground = board_cells.ground(board, PAPER)  # it shows wherever the number is NaN or infinite
    for value, infinity in INFINITIES.items():
        ground[shown == value] = board_cells.rgba([infinity.colour])
    ax.imshow(ground, interpolation="nearest")
    _colour_bar(ax, ax.imshow(shown, cmap=scale.colours, interpolation="nearest"), shown, scale)
    board_cells.frame(ax, board)

    y, x = np.nonzero((board.state >= 0) & ((shown != 0) | zeros))
    raised = has_policy | ~board.has_choice[y, x]
    write = one_precision(shown, scale.decimals)
    longest = list(map(write, finite_range(shown)))
    size = board_cells.font_size(
        board_cells.cell_size(ax, board), longest, 2 if raised.any() else 1
    )
    fits = size >= board_cells.SMALLEST_FONT
    if fits or board.moves:
        board_cells.name_cells(ax, board, under_numbers=True)
    if fits:
        board_cells.write(ax, x, y - 0.22 * raised, map(write, shown[y, x]), size)
    return fits


def triangles(ax: Axes, board: Board, Q: NDArray, is_best: NDArray, scale: Scale) -> None:
    """Cut each cell into a triangle for each move, and write its best numbers in bold.

    A cell with nothing to choose is left whole.
    """
    moves = np.array(list(board.moves.values()))[:, ::-1]  # (4, 2): x, y
    sideways = moves[:, ::-1]
    wedges = np.stack([0 * moves, moves + sideways, moves - sideways], axis=1) / 2  # (4, 3, 2)
    is_whole = (board.state >= 0) & ~board.has_choice
    cut, whole = (np.argwhere(chosen)[:, None, ::-1] for chosen in (board.has_choice, is_whole))
    pairs = board.state[board.has_choice][:, None], list(board.moves)
    shapes = [*(cut[:, None] + wedges).reshape(-1, 3, 2), *(whole + SQUARE)]
    shown = np.append(Q[pairs], np.nanmax(Q[board.state[is_whole]], axis=1))

    side, _ = board_cells.cell_size(ax, board)
    edges: dict = {"edgecolors": PAPER, "linewidths": min(side / 50, 0.8)}
    ax.imshow(board_cells.ground(board, PAPER), interpolation="nearest")
    painted = PolyCollection(shapes, array=shown, cmap=scale.colours, **edges)
    ax.add_collection(painted)
    for value, infinity in INFINITIES.items():
        if infinite := [shapes[i] for i in np.flatnonzero(shown == value)]:
            ax.add_collection(PolyCollection(infinite, facecolors=infinity.colour, **edges))
    _colour_bar(ax, painted, shown, scale)
    board_cells.frame(ax, board)
    unmarked = np.where(board.cells == Cell.START, Cell.FLOOR, board.cells)  # S would not fit
    board_cells.name_cells(ax, board._replace(cells=unmarked), under_numbers=True)

    texts = np.array(list(map(one_precision(shown, scale.decimals), shown)))
    size = min(10, 0.7 * side / max(3, *map(len, texts)))
    if size >= board_cells.SMALLEST_FONT:
        at = np.vstack([(cut + moves * [0.28, 0.34]).reshape(-1, 2), whole[:, 0] - [0, 0.12]])
        is_bold = np.append(is_best[pairs], np.zeros(len(whole), dtype=bool))
        for weight, chosen in ("bold", is_bold), ("normal", ~is_bold & ~np.isnan(shown)):
            board_cells.write(ax, at[chosen, 0], at[chosen, 1], texts[chosen], size, weight=weight)


def rings(ax: Axes, board: Board, states: list[int]) -> None:
    """Ring ``states``, if their cells are so small that the eye would miss them."""
    if states and min(board_cells.cell_size(ax, board)) < board_cells.ROOM_FOR_ARROWS:
        y, x = np.nonzero(np.isin(board.state, states))
        ax.scatter(x, y, s=80, facecolors="none", edgecolors=INK, linewidths=0.8, clip_on=False)
        ax.set_xlabel(f"{ax.get_xlabel()}\nrings: the worst {len(states)}")


def _colour_bar(ax: Axes, painted: ScalarMappable, shown: NDArray, scale: Scale) -> None:
    """The scale, pointed at an end that some number lies beyond."""
    low, high = scale.limits or finite_range(shown)
    painted.set_clim(low, high)
    share = (shown[np.isfinite(shown)] - low) / (high - low)
    below, above = (share < -1e-6).any(), (share > 1 + 1e-6).any()
    extend = "both" if below and above else "min" if below else "max" if above else "neither"
    notes = [f"\n({c.colour_name}: {value:+})" for value, c in INFINITIES.items() if value in shown]
    keys.colour_bar(ax, painted, scale.label + "".join(notes), extend)
