"""Numbering observations, so that they can index a table."""

import hashlib
import math
import operator
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from mdp_envs import MDP
from mdp_envs.observations import Observations
from mdp_envs.outcomes import MAX_PAIRS

UNSEEN = -1  # the row of an observation that has none yet
KEY_BYTES = 16


class Numbering:
    """Numbers from 0 for a ``Discrete`` space, a ``MultiDiscrete`` one, or a tuple of the first.

    >>> hands = Numbering(spaces.Tuple([spaces.Discrete(3, start=5), spaces.Discrete(2)]))
    >>> hands.size, hands.number((7, 1)), hands.item(5)
    (6, 5, (7, 1))
    """

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        parts: Any = space.spaces if isinstance(space, spaces.Tuple) else [space]
        if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
            parts = [space[i] for i in range(len(space))]
        if not all(isinstance(part, spaces.Discrete) for part in parts):
            raise TypeError(f"{space} is not made of Discrete spaces")
        self.ranges = [range(int(part.start), int(part.start + part.n)) for part in parts]
        self.size = math.prod(map(len, self.ranges))
        self.plain = isinstance(space, spaces.Discrete)

    def number(self, item: Any) -> int:
        """The number of one item."""
        number = 0
        try:
            for part, values in zip([item] if self.plain else item, self.ranges, strict=True):
                number = number * len(values) + values.index(operator.index(part))
        except (TypeError, ValueError):
            raise ValueError(f"the observation {item!r} is not in {self.space}") from None
        return number

    def item(self, number: int) -> Any:
        """The item that has this number."""
        if self.plain:
            return self.ranges[0][number]
        places = np.unravel_index(number, [len(values) for values in self.ranges])
        item = tuple(values[i] for values, i in zip(self.ranges, places, strict=True))
        return item if isinstance(self.space, spaces.Tuple) else np.array(item)


class ObservationIndex:
    """The row of a table that stands for each observation.

    A space that `Numbering` can list has a row for each of its items. In any other, such as
    pictures or dicts, the observations get rows in the order in which they are added.

    >>> index = ObservationIndex(spaces.Box(0, 9, (2,), int), n_actions=4)
    >>> index.add([7, 7]), index.add([1, 2]), index.find([7, 7]), index.find([0, 0]), len(index)
    (0, 1, 0, -1, 2)
    """

    def __init__(self, space: spaces.Space, n_actions: int) -> None:
        self.space = space
        self._row_by_key: dict[bytes, int] = {}
        try:
            numbering = Numbering(space)
        except TypeError:
            numbering = None
        fits = numbering is not None and numbering.size * n_actions <= MAX_PAIRS
        self._numbering = numbering if fits else None

    @property
    def grows(self) -> bool:
        """Whether rows are given out as observations are added."""
        return self._numbering is None

    def __len__(self) -> int:
        return len(self._row_by_key) if self._numbering is None else self._numbering.size

    def find(self, observation: Any) -> int:
        """The row of an observation, or ``UNSEEN``."""
        if self._numbering is not None:
            return self._numbering.number(observation)
        return self._row_by_key.get(self._key(observation), UNSEEN)

    def add(self, observation: Any) -> int:
        """The row of an observation, which is a new one if it has none."""
        if self._numbering is not None:
            return self._numbering.number(observation)
        return self._row_by_key.setdefault(self._key(observation), len(self._row_by_key))

    def rows(self, observations: Sequence[Any], add: bool = False) -> NDArray[np.intp]:
        """``(N,)``: what ``find``, or ``add``, gives for each."""
        if isinstance(observations, Observations):
            return self.rows(observations.distinct, add)[observations.ids]
        if isinstance(observations, range) and self._are_rows(observations):
            return np.arange(len(observations))
        return np.fromiter(map(self.add if add else self.find, observations), dtype=np.intp)

    @property
    def keys(self) -> NDArray[np.uint8]:
        """``(rows added, 16)``: a digest of each observation, the same on every machine."""
        return np.frombuffer(b"".join(self._row_by_key), np.uint8).reshape(-1, KEY_BYTES)

    @keys.setter
    def keys(self, keys: NDArray[np.uint8]) -> None:
        self._row_by_key = {key.tobytes(): row for row, key in enumerate(keys)}

    def _are_rows(self, numbers: range) -> bool:
        is_plain = isinstance(self.space, spaces.Discrete) and self.space.start == 0
        return is_plain and not self.grows and numbers == range(len(self))[: len(numbers)]

    def _key(self, observation: Any) -> bytes:
        try:
            return hashlib.sha256(encoded(observation, self.space)).digest()[:KEY_BYTES]
        except (TypeError, ValueError, LookupError, OverflowError) as error:
            raise ValueError(f"{observation!r} is not in {self.space}: {error}") from None


def encoded(value: Any, space: spaces.Space | None = None) -> bytes:
    """Bytes that are equal just where observations are, whatever types they were given in."""
    if isinstance(space, spaces.Dict):  # wrappers often add parts that the space does not declare
        names = sorted({*space.keys(), *value.keys()})
        return _joined([encoded(value[name], space.spaces.get(name)) for name in names])
    if isinstance(space, spaces.Tuple):
        return _joined([encoded(*part) for part in zip(value, space.spaces, strict=True)])
    if isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        value = np.reshape(value, space.shape)
        array = value.astype(space.dtype, copy=False)
        if array.dtype.kind == "f":
            return (array + 0).tobytes()  # -0.0 + 0 is 0.0
        if array is value or np.array_equal(array, value):  # or else the declared type is too small
            return array.tobytes()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping | Set):
        items = value.items() if isinstance(value, Mapping) else value
        return _joined(sorted(map(encoded, items)))
    if isinstance(value, tuple | list):
        return _joined(list(map(encoded, value)))
    if type(value).__repr__ is object.__repr__:  # that shows an address, and not the content
        return encoded((type(value).__name__, vars(value)))
    is_whole = isinstance(value, bool) or (isinstance(value, float) and value.is_integer())
    return repr(int(value) if is_whole else value).encode()


def _joined(parts: list[bytes]) -> bytes:
    return b"(" + b"".join(b"%d:%b" % (len(part), part) for part in parts) + b")"


def outline(space: spaces.Space) -> str:
    """The structure of a space, as text that a file can keep.

    >>> outline(spaces.Dict(view=spaces.Box(0, 255, (7, 7), np.uint8), facing=spaces.Discrete(4)))
    '{facing: Discrete(4), view: uint8(7, 7)}'
    """
    if isinstance(space, spaces.Dict):
        return "{" + ", ".join(f"{k}: {outline(space[k])}" for k in sorted(space.keys())) + "}"
    if isinstance(space, spaces.Tuple):
        return "(" + ", ".join(map(outline, space.spaces)) + ")"
    if isinstance(space, spaces.Discrete):
        return f"Discrete({space.n}{f', start={space.start}' if space.start else ''})"
    if isinstance(space, spaces.MultiDiscrete):
        return f"MultiDiscrete({space.nvec.tolist()}, start={space.start.tolist()})"
    return type(space).__name__ if space.shape is None else f"{space.dtype}{space.shape}"


def state_showing(observation: Any, mdp: MDP) -> int:
    """The one state that shows ``observation``, for an agent that acts on the state itself."""
    seen = mdp.observations
    if seen.are_state_numbers:
        return Numbering(spaces.Discrete(mdp.n_states)).number(observation)
    try:
        shows = seen.ids == seen.id_of(observation)
    except KeyError:
        raise ValueError(f"no state shows the observation {observation!r}") from None
    states = np.flatnonzero(shows & ~mdp.terminal)
    if len(states) > 1:
        raise ValueError(
            f"{len(states):,} states show this observation, and this agent needs the state itself: "
            "use `policy`, which has a move for each"
        )
    return int(states[0] if len(states) else shows.argmax())
