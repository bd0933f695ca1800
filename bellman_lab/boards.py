"""Where the states of a problem lie on a plane, for the problems that have such a picture."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from numpy.typing import NDArray

from bellman_lab.excerpts import FEW_STATES
from mdp_envs import MDP, Cell, Grid, model_of
from mdp_envs.maps import LETTERS

MOST_LABELLED = 2_000  # labels are searched for coordinates only up to this many states
MOST_PANELS = 4


class Axis(NamedTuple):
    label: str
    ticks: dict[float, str] | None = None  # by default, the numbers of the rows or columns


class Board(NamedTuple):
    """A rectangle of cells, each of which shows one state or none."""

    state: NDArray[np.integer]  # (rows, columns); -1 where no value belongs, as in a wall
    cells: NDArray[np.integer]  # (rows, columns), the kind of each as a `Cell`
    actions: tuple[str, ...]  # their names; those in `MOVES` are drawn as arrows
    x: Axis = Axis("column")
    y: Axis = Axis("row")
    payoffs: NDArray[np.float64] | None = None  # (rows, columns), what an exit pays
    fences: tuple[tuple[int, int], ...] = ()  # the cells that have a barrier on their right

    def spread(self, numbers: NDArray) -> NDArray[np.float64]:
        """``(rows, columns)``: the number of each cell's state, or NaN."""
        return np.where(self.state >= 0, numbers[self.state], np.nan)

    @property
    def has_choice(self) -> NDArray[np.bool_]:
        """``(rows, columns)``: where the action matters."""
        return (self.state >= 0) & (self.cells != Cell.GOAL)

    def word(self, place: tuple[int, ...]) -> str:
        """What to call a cell in which there is nothing to choose."""
        kind = Cell(self.cells[place])
        is_exit = self.state[place] < 0 and kind != Cell.CLIFF
        if is_exit and self.payoffs is not None and self.payoffs[place]:
            return f"{self.payoffs[place]:+g}"
        return "" if kind == Cell.FLOOR else kind.name.lower()


def board_of(problem: Any) -> Board | None:
    """The board of a grid world, of Gymnasium's toy text, or of states named by coordinates.

    >>> import gymnasium as gym
    >>> board_of(gym.make("FrozenLake-v1")).state[0]
    array([0, 1, 2, 3])
    """
    mdp, inner = model_of(problem), getattr(problem, "unwrapped", None)
    if isinstance(mdp.states, Grid):
        grid, actions = mdp.states, tuple(map(str, mdp.actions))
        return _map(grid.cells, mdp.terminal, actions)._replace(payoffs=grid.payoffs)
    if isinstance(inner, FrozenLakeEnv):
        cells = np.vectorize(LETTERS.get, otypes=[int])(np.asarray(inner.desc, dtype=str))
        return _map(cells, np.isin(cells, [Cell.PIT, Cell.GOAL]), ("left", "down", "right", "up"))
    if isinstance(inner, CliffWalkingEnv):
        cells = np.where(inner._cliff, Cell.CLIFF, Cell.FLOOR)
        cells[-1, 0], cells[-1, -1] = Cell.START, Cell.GOAL
        over = np.isin(cells, [Cell.CLIFF, Cell.GOAL])
        return _map(cells, over, ("up", "right", "down", "left"))
    if isinstance(inner, TaxiEnv):
        return _taxi(inner)
    return _coordinates(mdp) if FEW_STATES < mdp.n_states <= MOST_LABELLED else None


def _map(cells: NDArray, over: NDArray, actions: tuple[str, ...]) -> Board:
    """States numbered row by row. ``over`` marks those in which no walker ever has a move."""
    state = np.where(over.ravel(), -1, np.arange(cells.size)).reshape(cells.shape)
    return Board(state, cells, actions)


def _taxi(taxi: TaxiEnv) -> Board:
    """A copy of the 5x5 town for each place of the passenger and each destination."""
    pitch = 6  # a town, and the gap after it
    state, fences = np.full((4 * pitch - 1, 5 * pitch - 1), -1), []
    for s in range(500):
        row, column, passenger, destination = taxi.decode(s)
        if passenger != destination:  # otherwise the episode is over
            place = pitch * destination + row, pitch * passenger + column
            state[place] = s
            if column < 4 and taxi.desc[1 + row, 2 * column + 2] == b"|":
                fences.append(place)

    def middles(*names: str) -> dict[float, str]:
        return {pitch * i + 2: name for i, name in enumerate(names)}

    return Board(
        state,
        np.full(state.shape, Cell.FLOOR),
        ("down", "up", "right", "left", "pick up", "drop off"),
        x=Axis("passenger", middles("red", "green", "yellow", "blue", "in taxi")),
        y=Axis("destination", middles("red", "green", "yellow", "blue")),
        fences=tuple(fences),
    )


def _coordinates(mdp: MDP) -> Board | None:
    """States named ``(i, j)`` lie in row i and column j. ``(i, j, k)`` has a panel for each k."""
    live = np.flatnonzero(~mdp.terminal)
    names: list[Any] = [mdp.states[s] for s in live.tolist()]
    if not names or not all(map(_starts_with_two_integers, names)):
        return None
    rows, row = np.unique([name[0] for name in names], return_inverse=True)
    columns, column = np.unique([name[1] for name in names], return_inverse=True)
    panels = list(dict.fromkeys(name[2:] for name in names))
    pitch = len(columns) + 1  # a panel, and the gap after it
    is_mostly_empty = len(rows) * pitch * len(panels) > 4 * len(live)
    if len(panels) > MOST_PANELS or is_mostly_empty:
        return None
    panel = np.array([panels.index(name[2:]) for name in names])
    state = np.full((len(rows), pitch * len(panels) - 1), -1)
    state[row, pitch * panel + column] = live

    across: dict[float, str] = {}
    for k in range(len(panels)):
        across |= _ticks(columns, start=k * pitch)
    label = "second number of the state"
    if panels != [()]:
        label += f" ({' | '.join(', '.join(map(str, rest)) for rest in panels)})"
    return Board(
        state,
        np.full(state.shape, Cell.FLOOR),
        tuple(map(str, mdp.actions)),
        x=Axis(label, across),
        y=Axis("first number of the state", _ticks(rows)),
    )


def _starts_with_two_integers(name: Any) -> bool:
    return isinstance(name, tuple) and [type(part) for part in name[:2]] == [int, int]


def _ticks(numbers: NDArray, start: int = 0) -> dict[float, str]:
    """At most eight of ``numbers``, by their positions."""
    return {start + i: str(numbers[i]) for i in range(0, len(numbers), 1 + len(numbers) // 8)}
