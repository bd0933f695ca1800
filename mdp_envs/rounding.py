"""How far rounding may have moved the probabilities that a user gives."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

EPS = float(np.finfo(float).eps)
SUM_TOLERANCE = 1e-5  # room for typed probabilities, such as three of 0.333333
DOUBLE_REMAINDER = 1e-12  # 1 less the sum of thousands of doubles can be this far below 0
SINGLE_REMAINDER = 1e-6  # the same for a few numbers of single precision


def without_remainders(chances: NDArray[np.float64], total: ArrayLike = 1.0) -> NDArray[np.float64]:
    """``chances``, with 0 for each that is negative only by rounding, as 1 - 0.8 - 0.2 is.

    The wider allowance is for numbers that single precision holds exactly, as its own results
    are and typed ones are not. ``total`` is the sum from which the remainder was left.

    >>> without_remainders(np.array([1 - 0.8 - 0.2, -1e-7, 0.5])).tolist()
    [0.0, -1e-07, 0.5]
    """
    if chances.min(initial=0) >= 0:
        return chances
    with np.errstate(over="ignore"):
        is_single = chances.astype(np.float32) == chances
    allowance = np.where(is_single, SINGLE_REMAINDER, DOUBLE_REMAINDER) * total
    return np.where((-allowance <= chances) & (chances < 0), 0.0, chances)


def is_impossible(chance: float) -> bool:
    """Whether one probability is 0, or is negative only by rounding."""
    return chance == 0 or (chance < 0 and without_remainders(np.array([chance]))[0] == 0)


def row_precision(width: int) -> float:
    """Bounds the relative error of a row of ``width`` probabilities, and of a sum over it.

    Normalised probabilities are off by up to 1.5 * width * EPS, and a sum adds 0.5 * width * EPS.
    """
    return (2 * width + 4) * EPS
