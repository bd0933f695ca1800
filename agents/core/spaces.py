"""Numbering the items of a finite Gymnasium space, so that they can index a table."""

import math
import operator
from typing import Any

import numpy as np
from gymnasium import spaces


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
            raise TypeError(
                f"a table needs Discrete or MultiDiscrete spaces, or tuples of Discrete ones, not "
                f"{space}: bin it with Gymnasium's DiscretizeObservation or DiscretizeAction"
            )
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
            raise ValueError(f"{item!r} is not in {self.space}") from None
        return number

    def item(self, number: int) -> Any:
        """The item that has this number."""
        if self.plain:
            return self.ranges[0][number]
        places = np.unravel_index(number, [len(values) for values in self.ranges])
        item = tuple(values[i] for values, i in zip(self.ranges, places, strict=True))
        return item if isinstance(self.space, spaces.Tuple) else np.array(item)
