"""A grid world with its walker."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from mdp_envs.labels import Picture
from mdp_envs.maps import Cell, Place
from mdp_envs.pictures import canvas as c

COLOURS = {
    Cell.FLOOR: c.PANEL,
    Cell.START: c.PALE_BLUE,
    Cell.GOAL: c.GREEN,
    Cell.WALL: "#46525f",
    Cell.PIT: c.RED,
    Cell.PRIZE: c.GOLD,
    Cell.CLIFF: c.PALE_RED,
}
SYMBOLS = ".SG#H$C"  # in the order of Cell
DETAILED = 40  # the longest side on which cells are drawn one by one
WINDOW = 40  # text shows this many rows and columns around the walker
MARGIN = 12


class Map(Protocol):
    """The parts of a ``Grid`` that are drawn. Its own file imports this one."""

    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def cells(self) -> NDArray[np.int8]: ...
    @property
    def payoffs(self) -> NDArray[np.float64]: ...
    @property
    def wind(self) -> tuple[int, ...]: ...
    @property
    def jumps(self) -> Mapping[Place, tuple[Place, float]]: ...
    def __hash__(self) -> int: ...


def grid_text(grid: Map, walker: Place) -> str:
    """The map in its own letters, with @ for the walker."""
    top, left = np.clip(
        np.subtract(walker, WINDOW // 2), 0, np.maximum(grid.shape, WINDOW) - WINDOW
    )
    symbols = np.array(list(SYMBOLS))[grid.cells[top : top + WINDOW, left : left + WINDOW]]
    symbols[walker[0] - top, walker[1] - left] = "@"
    lines = [" ".join(row) for row in symbols]
    if any(grid.wind):
        lines.append(" ".join(map(str, grid.wind[left : left + WINDOW])) + "  wind")
    lines += [f"{a} jumps to {b} for {reward:+g}" for a, (b, reward) in grid.jumps.items()]
    if symbols.shape != grid.shape:
        lines.append(f"at {walker} of a {grid.shape[0]} x {grid.shape[1]} grid")
    return "\n".join([*lines, ""])


def grid_picture(grid: Map, walker: Place) -> Picture:
    side = min(88, 880 / max(grid.shape))  # of a cell
    if max(grid.shape) <= DETAILED:
        picture, side = _tiles(grid, int(side)).copy(), int(side)
    else:
        picture = _overview(grid, side)
    # Only the walker changes between frames, so it alone is drawn, and blended in.
    x, y = _centre(walker, side)
    radius = max(0.28 * side, 6)
    near = np.s_[
        int(y - radius - 3) : int(y + radius + 4), int(x - radius - 3) : int(x + radius + 4)
    ]
    rows, columns = np.ogrid[near]
    distance = np.hypot(rows + 0.5 - y, columns + 0.5 - x)[..., None]
    for colour, reach in (c.PAPER, radius + 2), (c.BLUE, radius):
        cover = np.clip(reach - distance + 0.5, 0, 1)
        picture[near] = (cover * ImageColor.getrgb(colour) + (1 - cover) * picture[near]).round()
    return picture


@lru_cache(maxsize=8)
def _tiles(grid: Map, side: int) -> Picture:
    rows, columns = grid.shape
    canvas = c.Canvas(*(n * side + 2 * MARGIN for n in (columns, rows)))
    for place in np.ndindex(rows, columns):
        kind, (x, y) = Cell(grid.cells.item(place)), _centre(place, side)
        canvas.box((x, y), (0.94 * side, 0.94 * side), COLOURS[kind], radius=side / 10)
        ink = c.PAPER if kind in (Cell.GOAL, Cell.PIT) else c.INK
        if kind in (Cell.START, Cell.GOAL) and not grid.payoffs[place]:
            canvas.write((x, y), kind.name.lower(), side / 4, ink)
        elif kind not in (Cell.FLOOR, Cell.WALL):
            canvas.write((x, y + 0.35 * side), kind.name.lower(), side / 6.5, ink)
        if grid.payoffs[place]:
            canvas.write((x, y), f"{grid.payoffs[place]:+g}", side / 3.4, ink, room=0.8 * side)
        gusts = min(grid.wind[place[1]], 4) if kind == Cell.FLOOR else 0
        for shift in (np.arange(gusts) - (gusts - 1) / 2) * side / 4.5:
            canvas.arrow((x + shift, y + side / 5), (x + shift, y - side / 5), c.MUTED, side / 36)
    for source, (destination, reward) in grid.jumps.items():
        canvas.arrow(_centre(source, side), _centre(destination, side), c.ORANGE, side / 20)
        canvas.disc(_centre(source, side), 0.34 * side, c.GOLD)
        canvas.write(_centre(source, side), f"{reward:+g}", side / 4, room=0.6 * side)
    return canvas.pixels()


def _overview(grid: Map, side: float) -> Picture:
    """A large grid as plain colours. A goal shows even where it is smaller than a pixel."""
    rows, columns = (
        (np.arange(max(n * side, 1)) / side).astype(int).clip(0, n - 1) for n in grid.shape
    )
    cells = grid.cells[np.ix_(rows, columns)]
    for y, x in (np.argwhere(grid.cells == Cell.GOAL)[:100] * side).astype(int) if side < 8 else ():
        cells[max(y - 8, 0) : y + 8, max(x - 8, 0) : x + 8] = Cell.GOAL
    palette = np.array([ImageColor.getrgb(COLOURS[kind]) for kind in Cell], dtype=np.uint8)
    return np.pad(palette[cells], [(MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)], constant_values=255)


def _centre(place: tuple[int, ...], side: float) -> c.Point:
    return MARGIN + (place[1] + 0.5) * side, MARGIN + (place[0] + 0.5) * side
