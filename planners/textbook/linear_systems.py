"""Solving (I - gamma * P) V = R with SciPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from planners.operators.arrays import HUGE, Values
from planners.operators.bellman import Operator

SMALL = 1000  # states that can all reach each other; so few are soon factorized
QUICK = 150  # iterations
REFINEMENTS = 8  # each gains ten digits or more, and values may span 1e-30 to 1e30


def factorized(matrix: Any) -> Callable[[Values], Values]:
    """The function from b to the x with ``matrix @ x = b``. It gives 0 if there is none in floats.

    A sparse LU fills in where every state is close to every other. Those are the chains on which
    BiCGSTAB converges at once, so a large chain uses that if it does, and all others the LU.
    """
    S = matrix.shape[0]
    matrix.sum_duplicates()
    if (
        S > SMALL
        and _largest_component(matrix) > SMALL
        and _bicgstab(matrix, np.random.default_rng(0).random(S), QUICK)[1]
    ):
        return lambda b: _bicgstab(matrix, b, 4 * QUICK)[0]
    try:
        # With pivots on the diagonal, no state picks up the rounding of one that it cannot reach.
        factors = scipy.sparse.linalg.splu(matrix.tocsc(), diag_pivot_thresh=0)
    except RuntimeError:  # singular, as the policy takes too long to end
        return np.zeros_like
    return lambda b: _finite(factors.solve(b))


def refined(V: Values, solve: Callable[[Values], Values], T_pi: Operator) -> Values:
    """Iterative refinement: what V still lacks solves the same system, with the residual for R."""
    residual = T_pi.advantages(V)[0][:, 0]
    for _ in range(REFINEMENTS):
        V = V + solve(residual)
        residual = T_pi.residual(V)
        if not residual.any():
            break
    return V


def _largest_component(matrix: Any) -> int:
    label = scipy.sparse.csgraph.connected_components(matrix, connection="strong")[1]
    return int(np.bincount(label).max())


def _bicgstab(matrix: Any, b: Values, iterations: int) -> tuple[Values, bool]:
    size = np.abs(b).max() or 1.0  # SciPy's tests for a breakdown assume numbers of about 1
    with np.errstate(all="ignore"):
        x, _ = scipy.sparse.linalg.bicgstab(matrix, b / size, rtol=1e-11, maxiter=iterations)
        return _finite(size * x), bool(np.abs(matrix @ x - b / size).max() < 1e-8)


def _finite(x: Values) -> Values:
    return x if np.abs(x).max() < HUGE else np.zeros_like(x)
