"""Where the states of a problem lie on a plane, for the problems that have such a picture."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from math import prod
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.spaces import Discrete, Tuple
from numpy.typing import NDArray

from bellman_lab.excerpts import FEW_STATES
from bellman_lab.wording import printable
from mdp_envs import MDP, Cell, Grid, model_of
from mdp_envs.maps import LETTERS, MOVES, Place
from mdp_envs.parts import parts_of
from mdp_envs.product_states import ProductStates

MOST_LABELLED = 250_000  # labels are searched for coordinates only up to this many states
MOST_PANELS = 4
MOST_CATEGORIES = 12  # on an axis whose values are not numbers
ARROWS = {MOVES["up"]: "↑", MOVES["down"]: "↓", MOVES["left"]: "←", MOVES["right"]: "→"}
COMPASS = {"north": "up", "south": "down", "west": "left", "east": "right"}
ORDINALS = "first", "second", "third", "fourth", "fifth", "sixth"
BLACKJACK_OBSERVATIONS = Tuple((Discrete(32), Discrete(11), Discrete(2)))


class Axis(NamedTuple):
    label: str
    ticks: dict[int, str] | None = None  # by default, the numbers of the rows or columns


class Board(NamedTuple):
    """A rectangle of cells, each of which shows one state or none."""

    state: NDArray[np.integer]  # (rows, columns); -1 where no value belongs, as in a wall
    cells: NDArray[np.integer]  # (rows, columns), the kind of each as a `Cell`
    actions: tuple[str, ...] = ()  # their names
    moves: Mapping[int, Place] = MappingProxyType({})  # the actions that point (down, right)
    x: Axis = Axis("column")
    y: Axis = Axis("row")
    titles: Mapping[tuple[int, float], str] = MappingProxyType({})  # by a panel's top and middle
    payoffs: NDArray[np.float64] | None = None  # (rows, columns), what an exit pays
    fences: tuple[Place, ...] = ()  # the cells that have a barrier on their right

    @classmethod
    def plain(cls, state: NDArray[np.integer], **fields: Any) -> "Board":
        """A board that is all floor."""
        return cls(state, np.full(state.shape, Cell.FLOOR), **fields)

    def spread(self, numbers: NDArray) -> NDArray[np.float64]:
        """``(rows, columns)``: the number of each cell's state, or NaN."""
        return np.where(self.state >= 0, numbers[self.state], np.nan)

    @property
    def has_choice(self) -> NDArray[np.bool_]:
        """``(rows, columns)``: where the action matters."""
        return (self.state >= 0) & np.isin(self.cells, [Cell.FLOOR, Cell.START])

    def word(self, place: tuple[int, ...]) -> str:
        """What to call a cell in which there is nothing to choose."""
        kind = Cell(self.cells[place])
        if self.state[place] >= 0:
            return "goal" if kind == Cell.GOAL else "exit"
        if kind != Cell.CLIFF and self.payoffs is not None and self.payoffs[place]:
            return f"{self.payoffs[place]:+g}"
        return "" if kind == Cell.FLOOR else kind.name.lower()


def board_of(problem: Any) -> Board | None:
    """The problem's map if it has one, or else the board of states that are coordinates.

    >>> import gymnasium as gym
    >>> board_of(gym.make("FrozenLake-v1")).state[0]
    array([0, 1, 2, 3])
    """
    if (board := map_of(problem)) is not None:
        return board
    mdp = model_of(problem)
    if mdp.n_states > MOST_LABELLED or mdp.joint_actions is not None or mdp.terminal.all():
        return None
    live = np.flatnonzero(~mdp.terminal)
    if isinstance(mdp.states, ProductStates):
        largest_panel = prod(sorted(mdp.states.sizes)[-2:])
        if len(live) > (MOST_PANELS + 1) * largest_panel:  # no need to list them to see that
            return None
    if mdp.observation_space == BLACKJACK_OBSERVATIONS:
        hands = [_blackjack_hand(mdp, s) for s in live.tolist()]
        return _coordinates(mdp, live, hands, ("player sum", "dealer showing", "hand"))
    if len(parts_of(mdp.states[int(live[0])])) < 2:
        return None
    return _coordinates(
        mdp, live, [parts_of(mdp.states[s]) for s in live.tolist()], mdp.state_parts
    )


def map_of(problem: Any) -> Board | None:
    """The board of a grid world, or of Gymnasium's toy text."""
    mdp, inner = model_of(problem), getattr(problem, "unwrapped", None)
    if isinstance(mdp.states, Grid):
        grid, names = mdp.states, tuple(map(printable, mdp.actions))
        board = _map(grid.cells, mdp.terminal, grid.moves)
        if any(grid.wind):
            board = board._replace(x=Axis("wind", {i: f"↑{n}" for i, n in enumerate(grid.wind)}))
        return board._replace(actions=names, payoffs=grid.payoffs)
    if isinstance(inner, FrozenLakeEnv):
        cells = np.vectorize(LETTERS.get, otypes=[int])(np.asarray(inner.desc, dtype=str))
        return _map(cells, np.isin(cells, [Cell.PIT, Cell.GOAL]), ("left", "down", "right", "up"))
    if isinstance(inner, CliffWalkingEnv):
        cells = np.where(inner._cliff, Cell.CLIFF, Cell.FLOOR)
        cells[-1, 0], cells[-1, -1] = Cell.START, Cell.GOAL
        over = np.isin(cells, [Cell.CLIFF, Cell.GOAL])
        return _map(cells, over, ("up", "right", "down", "left"))
    return _taxi(inner) if isinstance(inner, TaxiEnv) else None


def action_names(problem: Any) -> tuple[str, ...]:
    """A word for each action, as on the problem's map if it has one."""
    board = map_of(problem)
    return tuple(map(printable, model_of(problem).actions)) if board is None else board.actions


def by_parts(label: object, names: Sequence[str] | None) -> str:
    """A label with the name of each of its parts, if it has those parts.

    >>> by_parts((3, "soft"), ("sum", "hand")), by_parts("over", ("sum", "hand"))
    ('sum 3, hand soft', 'over')
    """
    parts = parts_of(label)
    if names is None or len(names) != len(parts):
        return printable(label)
    return ", ".join(f"{printable(n)} {printable(p)}" for n, p in zip(names, parts, strict=True))


def moves_of(names: Sequence[str]) -> dict[int, Place]:
    """The actions that are named for a direction, each with the (down, right) of that."""
    directions = (COMPASS.get(name.lower(), name.lower()) for name in names)
    return {a: MOVES[name] for a, name in enumerate(directions) if name in MOVES}


def are_numbers(labels: Sequence[Hashable]) -> bool:
    """Whether the labels lie on a scale. Flags and the members of an enumeration do not."""
    return isinstance(labels, range) or all(
        isinstance(label, Real) and not isinstance(label, bool) and not hasattr(label, "name")
        for label in labels
    )


def _map(cells: NDArray, over: NDArray, actions: tuple[str, ...]) -> Board:
    """States numbered row by row. ``over`` marks those in which no walker ever has a move."""
    state = np.where(over.ravel(), -1, np.arange(cells.size)).reshape(cells.shape)
    return Board(state, cells, actions, moves_of(actions))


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

    def middles(*names: str) -> dict[int, str]:
        return {pitch * i + 2: name for i, name in enumerate(names)}

    actions = "down", "up", "right", "left", "pick up", "drop off"
    return Board.plain(
        state,
        actions=actions,
        moves=moves_of(actions),
        x=Axis("passenger", middles("red", "green", "yellow", "blue", "in taxi")),
        y=Axis("destination", middles("red", "green", "yellow", "blue")),
        fences=tuple(fences),
    )


def _blackjack_hand(mdp: MDP, state: int) -> tuple[int, int, str]:
    """A state of Gymnasium's Blackjack, as ``BellmanBlackjack-v0`` labels it."""
    total, showing, has_usable_ace = mdp.observations[state]
    is_natural = total == 21 and mdp.initial[state] > 0
    return total, showing, "natural" if is_natural else "soft" if has_usable_ace else "hard"


class Part(NamedTuple):
    """One part of the labels of the live states."""

    name: str
    values: list  # each once: numbers in ascending order, and anything else as it is met
    place: NDArray[np.intp]  # for each live state, where its value is in `values`

    @classmethod
    def of(cls, name: str, column: Sequence[Hashable]) -> "Part":
        values: list = list(dict.fromkeys(column))
        if are_numbers(values) or set(values) == {False, True}:
            values.sort()
        place = {value: i for i, value in enumerate(values)}
        return cls(name, values, np.array([place[value] for value in column]))

    def reversed(self) -> "Part":
        return Part(self.name, self.values[::-1], len(self.values) - 1 - self.place)

    def ticks(self, start: int = 0) -> dict[int, str]:
        return {start + i: _tick(value) for i, value in enumerate(self.values)}


def _tick(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else printable(value)


def _coordinates(
    mdp: MDP, live: NDArray, labels: list[tuple], names: Sequence[str] | None
) -> Board | None:
    """The two parts with the most values are the axes, and the others choose a panel."""
    n_parts = len(labels[0])
    if any(len(label) != n_parts for label in labels) or n_parts > len(ORDINALS):
        return None
    is_named = names is not None and len(names) == n_parts
    if names is None or not is_named:
        names = [f"{ordinal} part of the state" for ordinal in ORDINALS]
    parts = list(map(Part.of, names, zip(*labels, strict=True)))
    largest = sorted(sorted(range(n_parts), key=lambda i: -len(parts[i].values))[:2])
    axes = [parts[i] for i in largest]
    for part in axes:
        fits = are_numbers(part.values) or (is_named and len(part.values) <= MOST_CATEGORIES)
        if not fits or len(part.values) < 2:
            return None

    actions = tuple(map(printable, mdp.actions))
    y, x, moves = _oriented(mdp, live, axes[0], axes[1], moves_of(actions), is_named)
    if mdp.n_states <= FEW_STATES and not (is_named or moves):
        return None
    others = [part for i, part in enumerate(parts) if i not in largest]
    titles = [", ".join(_title(part, i) for part in others) for i in range(len(live))]
    board = _panelled(live, y, x, Part.of("panel", titles))
    return board and board._replace(actions=actions, moves=moves)


def _title(part: Part, i: int) -> str:
    """A panel's value of one part, with the part's name unless the value is a word."""
    value = part.values[part.place[i]]
    return printable(value) if isinstance(value, str) else f"{part.name} = {_tick(value)}"


def _oriented(
    mdp: MDP, live: NDArray, first: Part, second: Part, moves: dict[int, Place], is_named: bool
) -> tuple[Part, Part, dict[int, Place]]:
    """The part that runs down, the part that runs across, and the actions to draw as arrows.

    Named parts are drawn as a graph is, with the first rising upward, unless their names say
    otherwise. But if actions are named for directions, the board is turned so that they hold.
    """
    if first.name.lower() in ("x", "column", "col"):
        first, second = second, first
    if is_named and first.name.lower() not in ("row", "depth"):
        first = first.reversed()
    if not moves:
        return first, second, {}

    def agreement(axes: tuple[Part, Part]) -> float:
        """How far the actions lead in their own directions, for the one that does so least."""
        place = np.zeros((mdp.n_states, 2))
        place[live] = np.column_stack([axes[0].place, axes[1].place])
        to_live = mdp.sparse_P[:, live]
        sources = place.repeat(mdp.n_actions, axis=0) * to_live.sum(axis=1)[:, None]
        steps = (to_live @ place[live] - sources).reshape(*mdp.mask.shape, 2)
        drift = (steps * mdp.mask[..., None]).sum(axis=0)
        return min(drift[a] @ direction for a, direction in moves.items())

    turns = list(product((first, first.reversed()), (second, second.reversed())))
    y, x = max([*turns, *(axes[::-1] for axes in turns)], key=agreement)
    return (y, x, moves) if agreement((y, x)) > 0 else (first, second, {})


def _panelled(live: NDArray, y: Part, x: Part, panel: Part) -> Board | None:
    """Panels side by side, the fullest first. None if they would be many, or mostly empty.

    A last panel of one row, such as Blackjack's naturals, is one more row on the panel before it.
    """
    order = np.argsort(-np.bincount(panel.place), kind="stable")
    titles, which = [panel.values[k] for k in order], np.argsort(order)[panel.place]
    row, y_ticks, last = y.place, y.ticks(), which == len(titles) - 1
    if len(titles) > 2 and np.ptp(row[last]) == 0:
        row, which = np.where(last, 0, row + 1), which - last
        y_ticks = {0: f"{titles.pop()} {y_ticks[y.place[last][0]]}"} | y.ticks(start=1)
    pitch = len(x.values) + 1  # a panel, and the gap after it
    shape = len(y_ticks), pitch * len(titles) - 1
    if len(titles) > MOST_PANELS or shape[0] * shape[1] > 4 * len(live):
        return None
    state = np.full(shape, -1)
    state[row, pitch * which + x.place] = live
    if np.count_nonzero(state >= 0) < len(live):  # some states share a cell
        return None
    x_ticks = {at: tick for k in range(len(titles)) for at, tick in x.ticks(k * pitch).items()}
    return Board.plain(
        state,
        x=Axis(x.name, x_ticks),
        y=Axis(y.name, y_ticks),
        titles={(0, k * pitch + pitch / 2 - 1): title for k, title in enumerate(titles) if title},
    )
