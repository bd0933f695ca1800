"""What an agent sees in each state of a model, and which states look alike."""

from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import ArrayLike, NDArray

CHECKED = 1000  # so many of the observations that a user gives are held against their space


class Observations(Sequence[Any]):
    """``observations[s]`` is what an agent sees in state ``s``, as a copy that it may change.

    Args:
        space: The Gymnasium space of the observations.
        values: An observation for each state. The sequence may compute them on demand.
        rows: ``(S,)``. If given, state ``s`` shows ``values[rows[s]]``.

    Example:
        >>> seen = Observations(spaces.Discrete(9), [7, 2, 7])
        >>> seen[2], seen.distinct, seen.ids.tolist()
        (7, [7, 2], [0, 1, 0])
    """

    def __init__(self, space: spaces.Space, values: Any, rows: ArrayLike | None = None) -> None:
        self.space = space
        self._values = values
        self._rows = None if rows is None else np.asarray(rows)

    @property
    def are_state_numbers(self) -> bool:
        """Whether each state shows its own number, as it does by default."""
        return isinstance(self._values, range) and self._rows is None

    @property
    def distinct(self) -> Sequence[Any]:
        """Each observation once. These are shared, so do not change them."""
        return self._groups[0]

    @property
    def ids(self) -> NDArray[np.intp]:
        """``(S,)``: state ``s`` shows ``distinct[ids[s]]``. States that look alike share an id."""
        return self._groups[1]

    def id_of(self, observation: Any) -> int:
        """The place of an observation in ``distinct``. Raises KeyError if no state shows it."""
        return self._id_by_key[observation_key(observation)]

    def any_alike(self, states: NDArray[np.intp]) -> bool:
        """Whether two of ``states`` show the same. It computes no more of them than it must."""
        if self.are_state_numbers or "_groups" in vars(self):
            return bool(np.bincount(self.ids[states]).max(initial=0) > 1)
        seen = set()
        for row in (states if self._rows is None else self._rows[states]).tolist():
            if (key := observation_key(self._values[row])) in seen:
                return True
            seen.add(key)
        return False

    def batch(self, states: ArrayLike) -> Any:
        """The observations of ``states``, stacked as a vector environment stacks them."""
        states = np.asarray(states, dtype=np.int64)
        rows = states if self._rows is None else self._rows[states]
        if isinstance(self._values, range):
            return rows.astype(np.int64)
        if isinstance(self._values, np.ndarray):
            return self._values[rows]
        chosen = [self._values[row] for row in rows.tolist()]
        out: Any = create_empty_array(self.space, len(chosen))
        return concatenate(self.space, chosen, out)

    def take(self, states: ArrayLike) -> "Observations":
        """The observations of a model whose state ``i`` looks like ``states[i]`` of this one."""
        states = np.asarray(states)
        rows = states if self._rows is None else self._rows[states]
        return Observations(self.space, self._values, rows)

    def __len__(self) -> int:
        return len(self._values if self._rows is None else self._rows)

    def __getitem__(self, state: Any) -> Any:
        if isinstance(state, slice):
            return [self[s] for s in range(len(self))[state]]
        value = self._values[state if self._rows is None else self._rows[state]]
        return value.copy() if isinstance(value, np.ndarray) else deepcopy(value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Observations):
            return NotImplemented
        if self is other or (self.are_state_numbers and other.are_state_numbers):
            return len(self) == len(other)
        mine, theirs = list(self._id_by_key), list(other._id_by_key)
        return [mine[i] for i in self.ids] == [theirs[i] for i in other.ids]

    def __repr__(self) -> str:
        return f"Observations({len(self):,} states, in {self.space})"

    def __reduce__(self) -> tuple:
        if isinstance(self._values, range | np.ndarray):
            return Observations, (self.space, self._values, self._rows)
        return Observations, (self.space, self.distinct, self.ids)  # no function comes along

    @cached_property
    def _groups(self) -> tuple[Sequence[Any], NDArray[np.intp]]:
        if isinstance(self._values, range):
            distinct, ids = self._values, np.arange(len(self._values))
        else:
            distinct, ids = _group(self._values)
        ids = ids if self._rows is None else ids[self._rows]
        ids.flags.writeable = False
        return distinct, ids

    @cached_property
    def _id_by_key(self) -> dict[Hashable, int]:
        return {observation_key(value): i for i, value in enumerate(self.distinct)}


def _group(values: Sequence[Any]) -> tuple[Any, NDArray[np.intp]]:
    """The distinct values in the order in which they come, and the place of each among them."""
    id_by_key: dict[Hashable, int] = {}
    distinct: list[Any] = []
    ids = np.empty(len(values), dtype=np.intp)
    for row, value in enumerate(values):
        ids[row] = id_by_key.setdefault(observation_key(value), len(id_by_key))
        if len(id_by_key) > len(distinct):
            distinct.append(value)
    return distinct, ids


def observation_key(observation: Any) -> Hashable:
    """A hashable form of an observation of any space. Equal observations have equal keys.

    >>> observation_key({"cell": np.int64(3)}) == observation_key({"cell": 3})
    True
    """
    if isinstance(observation, np.ndarray):
        if observation.ndim == 0 or observation.dtype == object:
            return observation_key(observation.tolist())
        return observation.dtype.char, observation.shape, observation.tobytes()
    if isinstance(observation, tuple | list):
        return tuple(map(observation_key, observation))
    if isinstance(observation, int | float | str) or not isinstance(observation, Mapping):
        return observation
    return frozenset((name, observation_key(part)) for name, part in observation.items())


def as_observations(given: Any, space: spaces.Space | None, n_states: int) -> Observations:
    """A model's own ``Observations``, from its keywords ``observations`` and ``observation_space``.

    Whole numbers from 0 need no space. With no observations, each state shows its number.
    """
    if given is None:
        given = range(n_states)
    if len(given) != n_states:
        raise ValueError(f"observations must have one for each of {n_states} states: {len(given)}")
    if isinstance(given, Observations) and space in (None, given.space):
        return given
    if isinstance(given, range) and given == range(n_states):
        return Observations(spaces.Discrete(n_states) if space is None else space, given)
    values = np.array(given) if isinstance(given, np.ndarray) else deepcopy(list(given))
    if space is None:
        if not all(isinstance(value, int | np.integer) and value >= 0 for value in values):
            raise ValueError("observations that are not whole numbers need an `observation_space`")
        space = spaces.Discrete(int(max(values)) + 1)
    for state in range(0, n_states, n_states // CHECKED + 1):
        if values[state] not in space:
            raise ValueError(f"what state {state} shows is not in {space}: {values[state]!r:.200}")
    if isinstance(space, spaces.Discrete) and np.array_equal(values, np.arange(n_states)):
        return Observations(space, range(n_states))
    return Observations(space, values)
