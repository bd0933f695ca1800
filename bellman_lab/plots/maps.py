"""A number and a choice for each state, drawn on a board. x is the column, and y the row."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, to_rgba_array
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bellman_lab.boards import Board
from bellman_lab.plots.axes import INFINITIES, Limits, finite_range, literal, room
from bellman_lab.wording import listed, number
from mdp_envs import Cell
from mdp_envs.maps import MOVES
from mdp_envs.pictures.canvas import INK, PAPER
from mdp_envs.pictures.grid import COLOURS

ROOM_FOR_NUMBERS, ROOM_FOR_ARROWS = 21, 7  # the side of a cell, in points
IN_CELLS: dict = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "xy"}
ARROWHEAD: dict = {"headwidth": 4, "headlength": 3.6, "headaxislength": 3.3, "minshaft": 1.6}


def heat_map(
    ax: Axes, board: Board, numbers: NDArray, label: str, colours: Colormap, limits: Limits | None
) -> None:
    """Colour each cell by its state's number, and write the number where there is room."""
    shown, side = board.spread(numbers), _side(ax, board)
    low, high = limits or finite_range(shown)

    # The ground shows wherever the number is NaN or infinite.
    palette = _bytes([PAPER if kind == Cell.FLOOR else COLOURS[kind] for kind in Cell])
    ground = palette[board.cells]
    for value, infinity in INFINITIES.items():
        if value in shown:
            ground[shown == value] = _bytes([infinity.colour])
            label += f"\n({infinity.colour_name}: {value:+})"
    ax.imshow(ground, interpolation="nearest")
    image = ax.imshow(shown, cmap=colours, vmin=low, vmax=high, interpolation="nearest")
    _colour_bar(ax, image, shown, label)
    _frame(ax, board)
    if side >= ROOM_FOR_NUMBERS:
        _write_cells(ax, board, shown, side)


def policy(ax: Axes, board: Board, chances: NDArray) -> None:
    """An arrow for each move, shorter as it is less likely, and a letter for any other action.

    Where the cells are too small for arrows, only every few rows and columns have one.
    """
    side = _side(ax, board)
    stride = 1 if side >= ROOM_FOR_ARROWS else int(np.ceil(2 * ROOM_FOR_ARROWS / side))
    sampled = np.zeros_like(board.has_choice)
    sampled[stride // 2 :: stride, stride // 2 :: stride] = True
    y, x = np.nonzero(board.has_choice & sampled)
    chances = chances[board.state[y, x]]
    if side >= ROOM_FOR_NUMBERS:  # below the number
        centres, length, font = np.column_stack([x, y + 0.2]), 0.36, side
    else:
        centres, length, font = np.column_stack([x, y]), 0.75 * stride, 2.2 * side * stride
    _arrows(ax, board, centres, chances, length)
    _letters(ax, board, centres, chances, font)


def rings(ax: Axes, board: Board, states: list[int]) -> None:
    """Ring ``states``, if their cells are so small that the eye would miss them."""
    if states and _side(ax, board) < ROOM_FOR_ARROWS:
        y, x = np.nonzero(np.isin(board.state, states))
        ax.scatter(x, y, s=80, facecolors="none", edgecolors=INK, linewidths=0.8, clip_on=False)
        ax.set_xlabel(f"{ax.get_xlabel()}\nrings: the worst {len(states)}")


def _arrows(ax: Axes, board: Board, centres: NDArray, chances: NDArray, length: float) -> None:
    moves = np.array([MOVES.get(name, (0, 0)) for name in board.actions])[:, ::-1]  # (A, 2): x, y
    shafts = (chances / chances.max(axis=1, keepdims=True))[..., None] * moves  # (cells, A, 2)
    cell, action = np.nonzero(np.abs(shafts).sum(axis=2) > 0.1)
    if len(cell) == 0:
        return
    # A cell's arrows share one tail. Fit the box around them to `length`, and centre it.
    low, high = shafts.min(axis=1, initial=0), shafts.max(axis=1, initial=0)
    scale = length / (high - low).max(axis=1, keepdims=True, initial=1)
    tails = centres - scale * (low + high) / 2
    (x, y), (dx, dy) = tails[cell].T, (scale[cell] * shafts[cell, action]).T
    ax.quiver(x, y, dx, dy, width=0.085 * length, color=INK, **IN_CELLS, **ARROWHEAD)


def _letters(ax: Axes, board: Board, centres: NDArray, chances: NDArray, side: float) -> None:
    names = {a: name for a, name in enumerate(board.actions) if name not in MOVES}
    if not names:
        return
    letters = _abbreviations(names)
    for (x, y), likeliest in zip(centres, chances.argmax(axis=1), strict=True):
        if likeliest in letters:
            _write(ax, x, y, letters[likeliest], side)
    key = [f"{letters[a]}: {literal(name, 16)}" for a, name in names.items() if letters[a] != name]
    ax.set_xlabel(f"{ax.get_xlabel()}\n{listed(key, 6) or 'each cell shows its action'}")


def _abbreviations(names: dict[int, str]) -> dict[int, str]:
    """The names if they are tiny, or else their initials if those differ, or else numbers."""
    if all(len(name) <= 2 for name in names.values()):
        return {a: literal(name) for a, name in names.items()}
    initials = {a: literal(name[:1].upper()) for a, name in names.items()}
    return initials if len(set(initials.values())) == len(names) else {a: str(a) for a in names}


def _colour_bar(ax: Axes, image: AxesImage, shown: NDArray, label: str) -> None:
    """The scale, pointed at an end that some number lies beyond."""
    low, high = image.get_clim()
    share = (shown[np.isfinite(shown)] - low) / (high - low)
    below, above = (share < -1e-6).any(), (share > 1 + 1e-6).any()
    extend = "both" if below and above else "min" if below else "max" if above else "neither"
    gap = 0.03 * max(1, shown.shape[0] / shown.shape[1])
    ax.figure.colorbar(image, ax.inset_axes((1 + gap, 0, 1.3 * gap, 1)), label=label, extend=extend)


def _write_cells(ax: Axes, board: Board, shown: NDArray, side: float) -> None:
    rows, columns = shown.shape
    ax.hlines(np.arange(1, rows) - 0.5, -0.5, columns - 0.5, color=PAPER, linewidth=1.5)
    ax.vlines(np.arange(1, columns) - 0.5, -0.5, rows - 0.5, color=PAPER, linewidth=1.5)
    for y, x in np.ndindex(rows, columns):
        kind = board.cells[y, x]
        if board.state[y, x] < 0:
            is_dark = kind in (Cell.WALL, Cell.PIT, Cell.GOAL)
            _write(ax, x, y, board.word((y, x)), side, PAPER if is_dark else INK)
            continue
        _write(ax, x, y - 0.22, number(shown.item(y, x), 3), side)
        if kind == Cell.GOAL:
            _write(ax, x, y + 0.2, "goal", side)
        if kind == Cell.START:
            _write(ax, x - 0.37, y + 0.36, "S", 0.75 * side)


def _frame(ax: Axes, board: Board) -> None:
    fences = [[(x + 0.5, y - 0.5), (x + 0.5, y + 0.5)] for y, x in board.fences]
    ax.add_collection(LineCollection(fences, color=INK, linewidth=1.2, zorder=3), autolim=False)
    for axis, (label, ticks) in (ax.xaxis, board.x), (ax.yaxis, board.y):
        axis.set_label_text(literal(label))
        if ticks is None:
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        else:
            axis.set_ticks(list(ticks), list(ticks.values()))
    rows, columns = board.state.shape
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def _side(ax: Axes, board: Board) -> float:
    """The side of a cell, in points."""
    (width, height), (rows, columns) = room(ax), board.state.shape
    return min(0.9 * width / columns, height / rows)


def _write(ax: Axes, x: float, y: float, text: str, side: float, colour: str = INK) -> None:
    """Write ``text`` small enough for a cell of this side."""
    size = min(11, 0.3 * side, 1.3 * side / max(len(text), 1))
    ax.text(x, y, text, size=size, color=colour, ha="center", va="center", in_layout=False)


def _bytes(colours: list) -> NDArray[np.uint8]:
    return (255 * to_rgba_array(colours)).astype(np.uint8)
