"""A continuous draw with finitely many consequences: one that is only compared or rounded."""

import math
import operator
from collections.abc import Callable
from itertools import pairwise
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from mdp_envs.simulators.chance import Script

ROUNDING = 1e-13  # a running sum of chances may fall short of 1 by this much (Taxi's: 4e-15)
OPERATORS = {  # for each of NumPy's: the method of a draw on its left, and of one on its right
    "less": ("__lt__", "__gt__"),
    "less_equal": ("__lt__", "__gt__"),
    "greater": ("__gt__", "__lt__"),
    "greater_equal": ("__gt__", "__lt__"),
    "add": ("__add__", "__add__"),
    "subtract": ("__sub__", "__rsub__"),
    "multiply": ("__mul__", "__mul__"),
    "divide": ("__truediv__", "refuse"),
}
ROUNDERS: dict[str, Any] = {"floor": math.floor, "ceil": math.ceil, "rint": round, "trunc": int}


class Uniform:
    """A uniform draw whose value is never fixed: a comparison splits its interval instead.

    It stands for ``scale * u + shift``, where ``u`` is known to lie in ``interval``. Sums and
    multiples of one draw share that list, so that each learns what the others were told.
    ``is_numpy`` says that the real draw would be a NumPy number. Its comparisons then give NumPy's
    booleans, on which ``+`` and ``~`` do not act as they do on Python's.

    >>> script = Script(max_ways=100)
    >>> [(10 * Uniform(script) < 2, script.probability) for _ in script.ways()]
    [(True, 0.2), (False, 0.8)]
    """

    __slots__ = ("interval", "is_numpy", "scale", "script", "shift")

    def __init__(
        self,
        script: Script,
        scale: float = 1.0,
        shift: float = 0.0,
        interval: list[float] | None = None,
        is_numpy: bool = False,
    ) -> None:
        self.script, self.scale, self.shift = script, scale, shift
        self.interval = interval or [0.0, 1.0]
        self.is_numpy = is_numpy

    def __lt__(self, other: Any) -> Any:
        return self._compare(other, operator.lt)

    def __gt__(self, other: Any) -> Any:
        return self._compare(other, operator.gt)

    __le__, __ge__ = __lt__, __gt__  # a tie has no chance

    def _compare(self, other: Any, compare: Callable[[Any, Any], Any]) -> Any:
        if isinstance(other, Uniform) and other.interval is self.interval:
            difference = self._affine(self.scale - other.scale, self.shift - other.shift, other)
            return compare(difference, 0)
        if isinstance(other, np.ndarray) and other.dtype != object:
            cuts = (other.astype(float) - self.shift) / self.scale
            self._split(cuts.ravel().tolist())
        else:
            cuts = (self._number(other) - self.shift) / self.scale
            self._split([cuts])
        # No cut is left inside the interval, so any point of it answers for all.
        low, high = self.interval
        middle = (low + high) / 2 if high - low > ROUNDING else low
        is_below = middle < cuts
        if self.is_numpy or isinstance(other, np.generic):
            is_below = np.bool_(is_below)
        return is_below if (compare is operator.lt) == (self.scale > 0) else is_below ^ True

    def _split(self, cuts: list[float]) -> None:
        """Narrow the interval to one of the pieces into which ``cuts`` divide it."""
        low, high = self.interval
        top = min(high, 1 - ROUNDING)
        if inside := {cut for cut in cuts if low < cut < top}:
            edges = [low, *sorted(inside), high]
            chances = [(right - left) / (high - low) for left, right in pairwise(edges)]
            piece = self.script.pick(len(chances), chances)
            self.interval[:] = edges[piece : piece + 2]

    def __floor__(self) -> int:
        least, most = sorted(self.scale * end + self.shift for end in self.interval)
        if most - least > self.script.max_ways:
            self.script.refuse_too_many()
        whole_numbers = range(math.ceil(least), math.ceil(most))
        self._split([(whole - self.shift) / self.scale for whole in whole_numbers])
        return math.floor(self.scale * sum(self.interval) / 2 + self.shift)

    def __int__(self) -> int:
        below = math.floor(self)
        return below + (below < 0)

    def __ceil__(self) -> int:
        return math.floor(self) + 1

    def __round__(self, digits: int | None = None) -> float:
        if digits is None:
            return math.floor(self + 0.5)
        return round(math.floor(self * 10.0**digits + 0.5) / 10.0**digits, digits)

    def __floordiv__(self, other: Any) -> float:
        return float(math.floor(self / other))

    def __abs__(self) -> Any:
        return self if self > 0 else -self

    def __add__(self, other: Any) -> Any:
        return self._affine(self.scale, self.shift + self._number(other), other)

    def __mul__(self, other: Any) -> "Uniform | float":
        factor = self._number(other)
        return self._affine(self.scale * factor, self.shift * factor, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self._affine(self.scale, self.shift - self._number(other), other)

    def __rsub__(self, other: Any) -> "Uniform":
        return -self + other

    def __truediv__(self, other: Any) -> "Uniform | float":
        divisor = self._number(other)
        return self._affine(self.scale / divisor, self.shift / divisor, other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy's operators come here, as in ``array > draw``."""
        if method != "__call__" or options or ufunc.__name__ not in OPERATORS | ROUNDERS:
            self.refuse()
        if ufunc.__name__ in ROUNDERS:
            return np.float64(ROUNDERS[ufunc.__name__](self))
        forward, reflected = OPERATORS[ufunc.__name__]
        left, right = inputs
        return getattr(self, forward)(right) if left is self else getattr(self, reflected)(left)

    def _affine(self, scale: float, shift: float, operand: Any) -> "Uniform | float":
        is_numpy = self.is_numpy or isinstance(operand, np.generic | np.ndarray)
        return Uniform(self.script, scale, shift, self.interval, is_numpy) if scale else shift

    def _number(self, other: Any) -> float:
        other = other[()] if isinstance(other, np.ndarray) else other
        if not isinstance(other, float | int | Real | np.bool_):
            self.refuse()
        return float(other)

    def refuse(self, *arguments: Any) -> NoReturn:
        self.script.refuse(
            "it uses a continuous draw as a number, so its states or rewards are continuous. "
            "A uniform draw may only be rounded or compared with thresholds, and not passed to "
            "`float`; draw other values with `integers` or `choice`"
        )

    __float__ = __pow__ = __rpow__ = __rtruediv__ = __mod__ = __reduce_ex__ = refuse

    def __format__(self, specification: str) -> str:
        return self.refuse() if specification else repr(self)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name in ("dtype", "shape", "ndim", "size"):
            raise AttributeError(name)
        self.refuse()  # NumPy looks for methods such as `log` on an object
