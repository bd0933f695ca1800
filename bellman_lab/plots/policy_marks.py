"""A policy on a board: arrows for moves, and named regions for other actions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import ndimage

from bellman_lab.boards import Board
from bellman_lab.plots import board_cells, keys
from bellman_lab.plots.axes import literal
from bellman_lab.wording import listed
from mdp_envs import MDP
from mdp_envs.lookup import NUMERAL
from mdp_envs.pictures.canvas import INK, PANEL

IN_CELLS: dict = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "xy"}
ARROWHEAD: dict = {"headwidth": 4, "headlength": 3.6, "headaxislength": 3.3, "minshaft": 1.6}
MOST_REGIONS = 30  # a policy that is more ragged is easier to read cell by cell


class Region(NamedTuple):
    """Neighbouring cells with the same action, by the one that lies deepest inside."""

    action: int
    x: int
    y: int
    depth: float  # the distance from there to a cell outside, in points
    width: float  # the room there for a name, in points


def alone(ax: Axes, mdp: MDP, board: Board, chances: NDArray) -> None:
    """Draw the board and the policy. Without moves, a cell has its likeliest action's colour."""
    ground = board_cells.ground(board, PANEL)
    picture = ax.imshow(ground, interpolation="nearest")
    board_cells.frame(ax, board)
    over(ax, board, chances, under_numbers=False)
    if board.moves:
        board_cells.name_cells(ax, board, under_numbers=False)
        return
    mixes = chances[board.state[board.has_choice]]
    likeliest, certainty = mixes.argmax(axis=1), mixes.max(axis=1, keepdims=True)
    if certainty.min() < 0.99:
        ax.set_xlabel(f"{ax.get_xlabel()}\nthe likeliest action, paler where it is less likely")
    colours = keys.action_colours(ax, mdp, np.unique(likeliest).tolist(), paleness=0.4)
    ground[board.has_choice, :3] = 255 * (1 - certainty * (1 - colours[likeliest]))
    picture.set_data(ground)


def over(ax: Axes, board: Board, chances: NDArray, under_numbers: bool) -> None:
    """Draw the policy on a board that is there already."""
    if board.moves:
        _arrows(ax, board, chances, under_numbers)
    likeliest = np.where(board.has_choice, board.spread(chances.argmax(axis=1)), np.nan)
    likeliest[np.isin(likeliest, list(board.moves))] = np.nan
    if np.isnan(likeliest).all():
        return
    regions = [] if board.moves or under_numbers else _regions(ax, board, likeliest)
    has_room = min(board_cells.cell_size(ax, board)) >= board_cells.ROOM_FOR_ARROWS
    if has_room and not 0 < len(regions) <= MOST_REGIONS:
        _name_each_cell(ax, board, likeliest, under_numbers)
    elif not board.moves:
        board_cells.separate(ax, likeliest)
        _name_each_region(ax, board, regions)


def _arrows(ax: Axes, board: Board, chances: NDArray, under_numbers: bool) -> None:
    """An arrow for each move, shorter as it is less likely. Of small cells, every few have one."""
    side, _ = board_cells.cell_size(ax, board)
    stride = (
        1
        if side >= board_cells.ROOM_FOR_ARROWS
        else int(np.ceil(2 * board_cells.ROOM_FOR_ARROWS / side))
    )
    top, left = np.minimum(stride, board.state.shape) // 2
    sampled = np.zeros_like(board.has_choice)
    sampled[top::stride, left::stride] = True
    y, x = np.nonzero(board.has_choice & sampled)
    centres = np.column_stack([x, y + 0.2 * under_numbers])
    length = 0.36 if under_numbers else 0.56 if side >= 30 else 0.7 * stride

    chances = chances[board.state[y, x]]
    moves = np.array([board.moves.get(a, (0, 0)) for a in range(chances.shape[1])])[:, ::-1]
    shafts = (chances / chances.max(axis=1, keepdims=True))[..., None] * moves  # (cells, A, 2)
    cell, action = np.nonzero(np.abs(shafts).sum(axis=2) > 0.1)
    if len(cell) == 0:
        return
    # A cell's arrows share one tail. Fit the box around them to `length`, and centre it.
    low, high = shafts.min(axis=1, initial=0), shafts.max(axis=1, initial=0)
    scale = length / (high - low).max(axis=1, keepdims=True, initial=1)
    tails = centres - scale * (low + high) / 2
    (x, y), (dx, dy) = tails[cell].T, (scale[cell] * shafts[cell, action]).T
    width = min(0.085 * length, 2.2 / side)
    ax.quiver(x, y, dx, dy, width=width, color=INK, **IN_CELLS, **ARROWHEAD)


def _name_each_cell(ax: Axes, board: Board, action: NDArray, under_numbers: bool) -> None:
    cell, (y, x) = board_cells.cell_size(ax, board), np.nonzero(~np.isnan(action))
    texts = _names(ax, board, action[y, x].astype(int).tolist(), [cell[0]] * len(x))
    size = board_cells.font_size(cell, texts, 2 if under_numbers else 1)
    board_cells.write(ax, x, y + 0.2 * under_numbers, texts, size)


def _regions(ax: Axes, board: Board, action: NDArray) -> list[Region]:
    width, height = board_cells.cell_size(ax, board)
    found = []
    for a in np.unique(action[~np.isnan(action)]).astype(int).tolist():
        regions, count = ndimage.label(np.pad(action == a, 1), structure=np.ones((3, 3)))
        depth = ndimage.distance_transform_edt(regions, sampling=(height, width))
        across = ndimage.distance_transform_edt(regions, sampling=(1e9, 1))  # in cells of one row
        central = ndimage.uniform_filter(depth, 7, mode="constant") / 100  # it breaks ties
        for y, x in ndimage.maximum_position(depth + central, regions, range(1, count + 1)):
            found.append(Region(a, x - 1, y - 1, depth[y, x], (2 * across[y, x] - 1) * width))
    return found


def _name_each_region(ax: Axes, board: Board, regions: list[Region]) -> None:
    if roomy := [region for region in regions if region.depth >= board_cells.ROOM_FOR_ARROWS]:
        actions, x, y, depths, widths = zip(*roomy, strict=True)
        board_cells.write(ax, x, y, _names(ax, board, actions, widths), min(11, 0.85 * min(depths)))


def _names(ax: Axes, board: Board, actions: Sequence[int], spaces: Sequence[float]) -> list[str]:
    """Each action's name if it fits its space in points, or else a short form, with a key."""
    names = {a: name for a, name in enumerate(board.actions) if a not in board.moves}
    short = _short_forms(names)
    fitting = [len(names[a]) <= space / 5.5 for a, space in zip(actions, spaces, strict=True)]
    cut = sorted({a for a, fits in zip(actions, fitting, strict=True) if not fits})
    if key := [literal(f"{short[a]}: {names[a]}", 24) for a in cut if short[a] != names[a]]:
        ax.set_xlabel(f"{ax.get_xlabel()}\n{listed(key, 6)}")
    return [literal(short[a] if a in cut else names[a]) for a in actions]


def _short_forms(names: dict[int, str]) -> dict[int, str]:
    """The names if they are short, or else the shortest beginnings that differ, or else numbers."""
    if all(len(name) <= 2 or NUMERAL.fullmatch(name) for name in names.values()):
        return names
    for length in range(1, 5):
        short = {a: name[:length].capitalize() for a, name in names.items()}
        if len(set(short.values())) == len(names):
            return short
    return {a: str(a) for a in names}
