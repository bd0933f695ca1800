"""States that are all the tuples of a few small integers, and so need not be listed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdp_envs.options import check_int


@dataclass(frozen=True)
class ProductStates(Sequence[tuple[int, ...]]):
    """Every tuple of ints whose part ``i`` is in ``range(sizes[i])``. The last varies fastest.

    That is NumPy's order, so ``V.reshape(mdp.states.sizes)[label]`` is the value of ``label``.
    Indexing, ``index`` and ``in`` take the same time however many states there are.

    Attributes:
        sizes: How many values each part can take.

    Example:
        >>> states = ProductStates((2, 3))
        >>> len(states), states[4], states.index((1, 1)), (2, 0) in states
        (6, (1, 1), 4, False)
    """

    sizes: tuple[int, ...]

    def __post_init__(self) -> None:
        sizes = tuple(check_int("the size of each part", size, 1) for size in self.sizes)
        if not sizes:
            raise ValueError("a state needs at least one part")
        object.__setattr__(self, "sizes", sizes)

    def __len__(self) -> int:
        return math.prod(self.sizes)

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return product(*map(range, self.sizes))

    def __getitem__(self, index: Any) -> Any:
        number = range(len(self))[index]
        if isinstance(number, range):
            return tuple(self[s] for s in number)
        parts = []
        for size in reversed(self.sizes):
            number, part = divmod(number, size)
            parts.append(part)
        return tuple(reversed(parts))

    def __contains__(self, label: object) -> bool:
        return (
            isinstance(label, tuple)
            and len(label) == len(self.sizes)
            and all(map(is_index, label, self.sizes))
        )

    def index(self, label: Any, start: int = 0, stop: int | None = None) -> int:
        """The number of the state ``label``. It raises ``ValueError`` if there is none."""
        if label in self:
            number = 0
            for part, size in zip(label, self.sizes, strict=True):
                number = number * size + int(part)
            if number in range(len(self))[start:stop]:
                return number
        raise ValueError(f"{label!r} is not among the states, whose parts have sizes {self.sizes}")

    def columns(self) -> tuple[NDArray[np.int64], ...]:
        """For each part, ``(S,)``: its value in every state.

        Example:
            >>> ProductStates((2, 3)).columns()
            (array([0, 0, 0, 1, 1, 1]), array([0, 1, 2, 0, 1, 2]))
        """
        return tuple(np.indices(self.sizes).reshape(len(self.sizes), -1))


def is_index(value: Any, size: int) -> bool:
    """Whether ``value in range(size)``, which Python answers by a search unless it is an int."""
    try:
        return bool(value == int(value) and 0 <= value < size)
    except (TypeError, ValueError, OverflowError):
        return False
