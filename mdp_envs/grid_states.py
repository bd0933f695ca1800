"""The states of a grid world: its map, which also labels and draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdp_envs.labels import Labels, Picture
from mdp_envs.maps import MOVES, Cell, Place
from mdp_envs.options import check_float, check_int
from mdp_envs.outcomes import frozen


@dataclass(frozen=True, eq=False, repr=False)
class Grid(Labels):
    """The map of a grid world. It is the model's ``states``, and the environment's ``grid``.

    State ``s`` is the cell ``divmod(s, columns)``, so ``V.reshape(grid.shape)`` is a heat map.
    Action ``a`` points along ``directions[a]``. No action matters where ``mdp.terminal`` is true
    or the cell is a goal, so those need no arrow.

    Attributes:
        cells: ``(rows, columns)``: the kind of each cell, as a ``Cell``.
        payoffs: ``(rows, columns)``: what a goal, pit, prize or cliff pays.
        wind: For each column, how many cells it pushes upward.
        jumps: From a cell to where it leads and what it pays.
        moves: The names of the four moves, in the order of the actions.

    Example:
        >>> import gymnasium as gym
        >>> grid = gym.make("BellmanCliff-v0").unwrapped.grid
        >>> grid.shape, grid[13], grid.directions[0].tolist()
        ((4, 12), (1, 1), [-1, 0])
    """

    cells: NDArray[np.int8]
    payoffs: NDArray[np.float64]
    wind: tuple[int, ...]
    jumps: Mapping[Place, tuple[Place, float]]
    moves: tuple[str, ...] = tuple(MOVES)

    @classmethod
    def checked(
        cls, cells: NDArray, payoffs: NDArray, wind: Any, jumps: Any, moves: Any = tuple(MOVES)
    ) -> "Grid":
        """A read-only map, whose parts fit together."""
        if sorted(map(str, moves)) != sorted(MOVES):
            raise ValueError(f"actions must list {', '.join(MOVES)} in some order, not {moves!r}")
        is_map = cells.ndim == 2 and cells.dtype == np.int8 and payoffs.shape == cells.shape
        if not (is_map and 0 <= cells.min() <= cells.max() < len(Cell)):
            raise ValueError("a map needs a kind of cell and a payoff for each row and column")
        wind, jumps = _wind(wind, cells), _jumps(jumps, cells)
        return cls(frozen(cells), frozen(payoffs), wind, jumps, tuple(map(str, moves)))

    def __reduce__(self) -> tuple:  # unpickled arrays are writable
        return Grid.checked, (self.cells, self.payoffs, self.wind, self.jumps, self.moves)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.cells.shape[0], self.cells.shape[1]

    @property
    def directions(self) -> NDArray[np.int64]:
        """``(4, 2)``: the rows down and the columns right that each action moves."""
        return np.array([MOVES[move] for move in self.moves])

    def __len__(self) -> int:
        return self.cells.size

    def label(self, state: int) -> Place:
        """The row and column of a state."""
        return divmod(state, self.shape[1])

    def text(self, state: int) -> str:
        """The map in its letters, with @ for the walker."""
        from mdp_envs.pictures.grid import grid_text

        return grid_text(self, self.label(state))

    def picture(self, state: int) -> Picture:
        """The map with the walker on it, as ``(height, width, 3)`` bytes."""
        from mdp_envs.pictures.grid import grid_picture

        return grid_picture(self, self.label(state))


def _wind(wind: Sequence[int] | None, cells: NDArray) -> tuple[int, ...]:
    rows, columns = cells.shape
    if wind is None:
        return (0,) * columns
    if np.shape(wind) != (columns,):
        raise ValueError(f"wind must list a strength for each of the {columns} columns: {wind!r}")
    return tuple(check_int("each wind", strength, 0, rows) for strength in wind)


def _jumps(jumps: Mapping | None, cells: NDArray) -> dict[Place, tuple[Place, float]]:
    def floor(place: Place) -> Place:
        row = check_int("a jump's row", place[0], 0, cells.shape[0] - 1)
        column = check_int("a jump's column", place[1], 0, cells.shape[1] - 1)
        if cells[row, column] not in (Cell.FLOOR, Cell.START):
            raise ValueError(f"a jump must lead from floor to floor, and {place} is not floor")
        return row, column

    try:
        return {
            floor(source): (floor(destination), check_float("a jump's reward", reward))
            for source, (destination, reward) in (jumps or {}).items()
        }
    except (TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"jumps must look like {{(0, 1): ((4, 1), 10)}}: {error}") from None
