"""Enumerating chance: a call is replayed once for each way in which its draws can fall.

This is how enumerating probabilistic languages run a program. Each draw asks the ``Script`` to
pick one of finitely many options. The picks of one run are a path in a tree, the product of their
chances is the path's probability, and the script walks that tree depth first.
"""

import math
import operator
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from numbers import Real
from random import Random
from typing import Any, NoReturn

import numpy as np

MAX_DRAWS = 128  # in one call; only a loop that draws until it succeeds goes this deep
WAYS_BEFORE_ESTIMATE = 1000  # a call with more ways than this has their number estimated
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
# A count without a bound is listed until the chance of a larger one is this small: the first
# figure, or if the simulator still tells larger ones apart there, the second.
TAILS = 1e-18, 1e-100


class Unexplorable(BaseException):
    """The simulator has no exact finite model. ``MDP.from_env`` turns this into a ValueError.

    It passes through the simulator's own code, whose ``except Exception`` must not catch it.
    """


class Script:
    """Answers the draws of a call, and says how likely those answers were.

    >>> script = Script(max_ways=100)
    >>> [(script.pick(2) and script.pick(2) + 1, script.probability) for _ in script.ways()]
    [(0, 0.5), (1, 0.25), (2, 0.25)]
    """

    def __init__(self, max_ways: int) -> None:
        self.max_ways = max_ways
        self.probability = 1.0
        self.refusal: Unexplorable | None = None  # kept, in case the simulator swallows it
        self.tail = TAILS[0]
        self.met_tail = False  # whether this call has drawn the last listed value of a count
        self._stretches_tail = False
        self._picks: list[int] = []
        self._widths: list[int] = []  # the number of options of each pick
        self._depth = 0
        self._sampler = Random(0)
        self._sampling = self._evenly = False

    def ways(self) -> Iterator[None]:
        """Make the same call once in each round of this loop, to see every way that it can go."""
        self._picks, self._widths, self._sampling = [], [], False
        picks, widths = self._picks, self._widths
        for _ in range(self.max_ways):
            self.probability, self._depth, self.met_tail = 1.0, 0, False
            yield
            if self._depth < len(picks):
                self._refuse_unrepeatable()
            while picks and picks[-1] + 1 == widths[-1]:
                picks.pop()
                widths.pop()
            if not picks:
                return
            picks[-1] += 1
        self.refuse_too_many()

    def sample(self, evenly: bool = False) -> None:
        """Let the next call go one way: drawn with its true chance, or evenly at each pick."""
        self._picks, self._widths, self._sampling, self._evenly = [], [], True, evenly
        self.probability, self._depth = 1.0, 0

    @property
    def breadth(self) -> int:
        """The number of ways of the last call, if every way had the same draws as this one."""
        return math.prod(self._widths)

    def estimate_ways(self, call: Callable[[], Any]) -> None:
        """Refuse now if ``call``, which is being enumerated, would pass ``max_ways`` later.

        A path whose picks are made evenly has a chance of 1 / breadth. If that is below
        1 / max_ways for each of several, then there are about that many paths or more.
        """
        paused = self._picks, self._widths, self._depth
        for _ in range(10):
            self.sample(evenly=True)
            call()
            if self.breadth <= self.max_ways:
                break
        else:
            self.refuse_too_many()
        (self._picks, self._widths, self._depth), self._sampling = paused, False

    def pick(self, n: int, chances: Sequence[float] | None = None) -> int:
        """One of ``range(n)``: equally likely, or with the given chances, which are positive."""
        if n == 1:
            return 0
        depth = self._depth
        self._depth += 1
        if depth == len(self._picks):
            self._extend(n, chances)
        elif self._widths[depth] != n:
            self._refuse_unrepeatable()
        option = self._picks[depth]
        self.probability *= 1 / n if chances is None else chances[option]
        return option

    def pick_weighted(self, weights: Sequence[float]) -> int:
        """An index of ``weights``, with a chance in proportion to its weight, which may be 0."""
        possible = [i for i, weight in enumerate(weights) if weight > 0]
        total = math.fsum(weights)
        return possible[self.pick(len(possible), [weights[i] / total for i in possible])]

    def pick_count(self, family: str, *parameters: float) -> int:
        """A draw from a distribution of ``scipy.stats`` that has no largest value.

        The last value that is listed stands for all that are larger. That is exact where the
        simulator caps the count, which ``stretching_tail`` is there to test.
        """
        listed = list_counts(family, parameters, self.tail, self.max_ways)
        if listed is None:
            self.refuse_too_many()
        values, chances = listed
        count = values[self.pick(len(values), chances)]
        if count != values[-1] or len(values) == 1:
            return count
        self.met_tail = True
        return 10 * count + 1 if self._stretches_tail else count

    @contextmanager
    def stretching_tail(self) -> Iterator[None]:
        """Within this, the last call goes the same way again, but with far larger last counts."""
        paused = self._picks[:], self._widths[:], self._depth
        self._depth, self._stretches_tail = 0, True
        try:
            yield
        finally:
            self._picks[:], self._widths[:], self._depth = paused
            self._stretches_tail = False

    def refuse(self, cause: str) -> NoReturn:
        self.refusal = Unexplorable(cause)
        raise self.refusal

    def refuse_too_many(self) -> NoReturn:
        self.refuse(
            f"its draws can fall in more than {self.max_ways:,} ways. Draw each thing only when "
            "it is needed, or raise `max_states`"
        )

    def _extend(self, n: int, chances: Sequence[float] | None) -> None:
        if n > self.max_ways:
            self.refuse_too_many()
        if len(self._picks) == MAX_DRAWS:
            self.refuse(
                f"it draws over {MAX_DRAWS} times in one call. If that is a rejection loop, which "
                "draws until it succeeds, draw once with `choice` among the values that would do"
            )
        weights = None if self._evenly else chances
        self._picks.append(self._sampler.choices(range(n), weights)[0] if self._sampling else 0)
        self._widths.append(n)

    def _refuse_unrepeatable(self) -> NoReturn:
        self.refuse(
            "the same draws from the same state led to different things, so some of its chance "
            "or memory is out of reach. Draw from `self.np_random`, and keep state in attributes"
        )

    def __deepcopy__(self, memo: dict) -> "Script":
        return self


@lru_cache(maxsize=1024)
def list_counts(
    family: str, parameters: tuple[float, ...], tail: float, most: int
) -> tuple[list[int], list[float]] | None:
    """The values of a count and their chances, or None if there would be more than ``most``.

    The last value has the chance of all from there on, which is below ``tail``.

    >>> values, chances = list_counts("geom", (0.5,), tail=0.2, most=100)
    >>> values, np.round(chances, 9).tolist()
    ([1, 2, 3, 4], [0.5, 0.25, 0.125, 0.125])
    """
    from scipy import stats

    law = getattr(stats, family)
    if not law.sf(most, *parameters) < tail:
        return None
    last = 1 + bisect_left(range(most), True, key=lambda k: law.sf(k, *parameters) < tail)
    chances = np.append(law.pmf(np.arange(last), *parameters), law.sf(last - 1, *parameters))
    return np.flatnonzero(chances).tolist(), chances[chances > 0].tolist()


class Uniform:
    """A uniform draw whose value is never fixed: a comparison splits its interval instead.

    It stands for ``scale * u + shift``, where ``u`` is known to lie in ``interval``. Sums and
    multiples of one draw share that list, so that each learns what the others were told.

    >>> script = Script(max_ways=100)
    >>> [(10 * Uniform(script) < 2, script.probability) for _ in script.ways()]
    [(True, 0.2), (False, 0.8)]
    """

    __slots__ = ("interval", "scale", "script", "shift")

    def __init__(
        self,
        script: Script,
        scale: float = 1.0,
        shift: float = 0.0,
        interval: list[float] | None = None,
    ) -> None:
        self.script, self.scale, self.shift = script, scale, shift
        self.interval = interval or [0.0, 1.0]

    def __lt__(self, other: Any) -> Any:
        return self._compare(other, operator.lt)

    def __gt__(self, other: Any) -> Any:
        return self._compare(other, operator.gt)

    __le__, __ge__ = __lt__, __gt__  # a tie has no chance

    def _compare(self, other: Any, compare: Callable[[Any, Any], Any]) -> Any:
        if isinstance(other, Uniform) and other.interval is self.interval:
            return compare(self._affine(self.scale - other.scale, self.shift - other.shift), 0)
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

    def __add__(self, other: Any) -> "Uniform":
        return Uniform(self.script, self.scale, self.shift + self._number(other), self.interval)

    def __mul__(self, other: Any) -> "Uniform | float":
        factor = self._number(other)
        return self._affine(self.scale * factor, self.shift * factor)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> "Uniform":
        return self + -self._number(other)

    def __rsub__(self, other: Any) -> "Uniform":
        return -self + other

    def __truediv__(self, other: Any) -> "Uniform | float":
        return self * (1 / self._number(other))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy's operators come here, as in ``array > draw``."""
        if method != "__call__" or options or ufunc.__name__ not in OPERATORS | ROUNDERS:
            self.refuse()
        if ufunc.__name__ in ROUNDERS:
            return np.float64(ROUNDERS[ufunc.__name__](self))
        forward, reflected = OPERATORS[ufunc.__name__]
        left, right = inputs
        return getattr(self, forward)(right) if left is self else getattr(self, reflected)(left)

    def _affine(self, scale: float, shift: float) -> "Uniform | float":
        return Uniform(self.script, scale, shift, self.interval) if scale else shift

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

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name in ("dtype", "shape", "ndim", "size"):
            raise AttributeError(name)
        self.refuse()  # NumPy looks for methods such as `log` on an object
