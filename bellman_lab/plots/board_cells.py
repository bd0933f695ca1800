"""A board on the axes: its frame, the size of its cells, and writing in them.

x is the column, and y the row.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bellman_lab.boards import Board
from bellman_lab.plots.axes import Size, literal, room, round_step
from mdp_envs import Cell
from mdp_envs.pictures.canvas import INK, PAPER
from mdp_envs.pictures.grid import COLOURS

ROOM_FOR_WORDS, ROOM_FOR_ARROWS = 18, 7  # the side of a cell, in points
SMALLEST_FONT = 6


def panel_size(board: Board | None, cell: float = 0.45) -> Size:
    """A size of panel, in inches, in which the cells have about this side, within reason."""
    if board is None:
        return 5.6, 4.4
    rows, columns = board.state.shape
    tallest = 7 if board.moves else 5
    side = min(max(cell, 3.6 / max(rows, columns)), 10.5 / columns, tallest / rows)
    width = side * columns if _has_square_cells(board) else min(cell * columns, 9.2)
    return max(width + 1.8, 5.6), max(side * rows + 1.2, 2.6 if board.moves else 4.4)


def cell_size(ax: Axes, board: Board) -> Size:
    """The width and height of a cell, in points. On a map they are equal."""
    (width, height), (rows, columns) = room(ax), board.state.shape
    width, height = 0.95 * width / columns, height / rows
    side = min(width, height)
    if _has_square_cells(board):
        return side, side
    return min(width, max(side, 80)), min(height, max(side, 40))


def ground(board: Board, floor: str) -> NDArray[np.uint8]:
    """``(rows, columns, 4)``: the colour of each kind of cell. A gap between panels is blank."""
    picture = rgba([floor if kind == Cell.FLOOR else COLOURS[kind] for kind in Cell])[board.cells]
    picture[(board.state < 0) & (board.cells == Cell.FLOOR)] = rgba([PAPER])
    return picture


def rgba(colours: list[str]) -> NDArray[np.uint8]:
    return (255 * to_rgba_array(colours)).astype(np.uint8)


def frame(ax: Axes, board: Board) -> None:
    """Draw the axes' names and ticks, the panels' titles and the fences."""
    (rows, columns), (width, height) = board.state.shape, cell_size(ax, board)
    _lines(ax, beside=board.fences, above=())
    for axis, (label, ticks), cell in (ax.xaxis, board.x, width), (ax.yaxis, board.y, height):
        axis.set_label_text("\n".join(map(literal, label.splitlines())))
        _ticks(axis, ticks, cell)
    above: dict = {"xytext": (0, 3), "textcoords": "offset points", "annotation_clip": False}
    side_by_side = sum(top == 0 for top, _ in board.titles)
    for (top, middle), title in board.titles.items():
        size = min(10, 1.7 * width * columns / side_by_side / len(title))
        ax.annotate(literal(title, 40), (middle, top - 0.5), size=size, ha="center", **above)
    headroom = 16 / height if board.titles else 0  # so that the axes' own title is above those
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5 - headroom), aspect=height / width)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def name_cells(ax: Axes, board: Board, under_numbers: bool) -> None:
    """Draw lines between the cells, mark the starts, and name the cells that offer no choice."""
    (rows, columns), cell = board.state.shape, cell_size(ax, board)
    if min(cell) < ROOM_FOR_WORDS:
        return
    ax.hlines(np.arange(1, rows) - 0.5, -0.5, columns - 0.5, color=PAPER, linewidth=1.5)
    ax.vlines(np.arange(1, columns) - 0.5, -0.5, rows - 0.5, color=PAPER, linewidth=1.5)
    for y, x in np.argwhere(~np.isin(board.cells, [Cell.FLOOR, Cell.WALL])).tolist():
        kind, has_number = board.cells[y, x], under_numbers and board.state[y, x] >= 0
        if kind == Cell.START:
            write(ax, [x - 0.39], [y + 0.38], ["S"], min(10, 0.22 * cell[0]))
        else:
            word = [board.word((y, x))]
            ink = PAPER if kind in (Cell.PIT, Cell.GOAL) and not has_number else INK
            write(ax, [x], [y + 0.2 * has_number], word, font_size(cell, word, 2), color=ink)


def box(ax: Axes, board: Board, chosen: NDArray[np.bool_]) -> None:
    """Draw a box inside each of the ``chosen`` cells."""
    size = 1 - 5 / np.maximum(cell_size(ax, board), 10)
    boxes = [Rectangle(centre - size / 2, *size) for centre in np.argwhere(chosen)[:, ::-1]]
    ax.add_collection(PatchCollection(boxes, facecolor="none", edgecolor=INK), autolim=False)


def separate(ax: Axes, region: NDArray) -> None:
    """Draw a line between neighbours of different regions. NaN is no region."""
    beside, above = (np.argwhere(np.abs(np.diff(region, axis=i)) > 0) for i in (1, 0))
    _lines(ax, beside, above)


def font_size(cell: Size, texts: Sequence[str], lines: int) -> float:
    """A size at which so many lines, as long as the longest of ``texts``, fit in a cell."""
    longest = max(map(len, texts), default=1)
    return min(11, (0.3 if lines == 2 else 0.66) * cell[1], 1.4 * cell[0] / max(longest, 2))


def write(ax: Axes, xs: Any, ys: Any, texts: Any, size: float, **look: Any) -> None:
    look.setdefault("color", INK)
    for x, y, text in zip(xs, ys, texts, strict=True):
        ax.text(x, y, text, size=size, ha="center", va="center", in_layout=False, **look)


def _lines(ax: Axes, beside: Any, above: Any) -> None:
    """A line on the right of each cell of ``beside``, and below each of ``above``."""
    lines = [[(x + 0.5, y - 0.5), (x + 0.5, y + 0.5)] for y, x in beside]
    lines += [[(x - 0.5, y + 0.5), (x + 0.5, y + 0.5)] for y, x in above]
    look: dict = {"color": INK, "linewidth": 1.1, "capstyle": "round", "clip_on": False}
    ax.add_collection(LineCollection(lines, zorder=2.5, in_layout=False, **look), autolim=False)


def _has_square_cells(board: Board) -> bool:
    return bool(board.moves) or board.state.shape[0] == board.state.shape[1]


def _ticks(axis: Any, ticks: dict[int, str] | None, cell: float) -> None:
    """As many of the ticks as fit. Long names across are slanted."""
    if ticks is None:
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        return
    names = {at: literal(name, 28) for at, name in ticks.items()}
    gap = cell * min(np.diff(sorted(names)), default=100)  # between two ticks, in points
    needed = 4 + 6 * max(map(len, names.values())) if axis.axis_name == "x" else 11
    if needed > max(gap, 40):
        axis.set_tick_params(labelrotation=45, labelrotation_mode="xtick")
        needed = 14
    names = _thinned(names, needed / gap)
    axis.set_ticks(list(names), list(names.values()))


def _thinned(ticks: dict[int, str], crowding: float) -> dict[int, str]:
    """Every so many of the ticks, at round numbers if they count by one."""
    step = round_step(crowding)
    numbers = {at: int(name) for at, name in ticks.items() if name.removeprefix("-").isdecimal()}
    counts_by_one = any(abs(numbers.get(at + 1, n) - n) == 1 for at, n in numbers.items())
    if counts_by_one and any(n % step == 0 for n in numbers.values()):
        return {at: name for at, name in ticks.items() if numbers.get(at, 0) % step == 0}
    return dict(list(ticks.items())[::step])
