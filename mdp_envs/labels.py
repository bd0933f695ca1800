"""State labels that are computed on demand, and that know what their state looks like."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]  # (height, width, 3)


class Labels(Sequence[Hashable]):
    """Pass one as a model's ``states``, and every environment on that model renders with it.

    The drawing travels with the model, so it survives ``replace``, ``versus`` and pickling.
    """

    @abstractmethod
    def label(self, state: int) -> Hashable:
        """The name of a state."""

    @abstractmethod
    def text(self, state: int) -> str:
        """The state for a terminal."""

    @abstractmethod
    def picture(self, state: int) -> Picture:
        """The state for a slide. Every state's picture has the same size."""

    def __iter__(self) -> Iterator[Hashable]:
        return map(self.label, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        states = range(len(self))[index]
        return tuple(map(self.label, states)) if isinstance(states, range) else self.label(states)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self):,} states, from {self[0]!r} to {self[-1]!r})"
