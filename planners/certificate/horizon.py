"""Bounds on the rounding of backward induction, which has no other error."""

from collections.abc import Callable

import numpy as np

from planners.certificate.tolerance import RELATIVE_TOL, Tolerance
from planners.operator.arrays import EPS, UNDERFLOW, Values, difference, finite_part
from planners.operator.bellman import Operator

OperatorAt = Callable[[int], Operator]  # from a step to its operator


def bound_rounding(T_at: OperatorAt, V: Values, tolerance: Tolerance) -> tuple[Values, bool]:
    """Proved bounds on the ``(H, S)`` values, and whether they pass ``tolerance``.

    ``V`` has a last row of terminal values, and ``V[h]`` was computed as ``T_at(h)(V[h + 1])``.
    """
    by_step = _by_step(T_at, V)
    if all(bound <= tolerance.strictest(values) for bound, values in zip(by_step, V, strict=False)):
        return np.broadcast_to(by_step[:, None], V[:-1].shape), True
    bounds, precision = _by_state(T_at, V)
    if tolerance.tol is None and 16 * len(bounds) * precision <= tolerance.share * RELATIVE_TOL:
        return bounds, True  # each step rounds by a few times `precision` of a state's own scale
    return bounds, tolerance.accepts(bounds, V[:-1])


def _by_step(T_at: OperatorAt, V: Values) -> Values:
    """One bound for each step: a backup shrinks the error by gamma, and adds its rounding."""
    sizes = np.maximum(V.max(axis=1), -V.min(axis=1)).tolist()
    bounds, T = np.zeros(len(V)), None
    for h in reversed(range(len(V) - 1)):
        previous, T = T, T_at(h)
        if T is not previous:
            reward = float(T.reward_size.max())
        if not np.isfinite(T.reduction.rounding + sizes[h + 1]):
            return np.full(len(V) - 1, np.inf)
        size = 2 * reward + sizes[h + 1]  # once for the error in R, and once for the sum
        rounding = T.reduction.rounding * T.precision * size + UNDERFLOW * (size > 0)
        bounds[h] = (T.gamma * bounds[h + 1] + rounding) * (1 + 4 * EPS)
    return bounds[:-1]


def _by_state(T_at: OperatorAt, V: Values) -> tuple[Values, float]:
    """A bound for each state, by interval arithmetic, and the worst precision of any step."""
    bounds, precision = np.zeros(V.shape), 0.0
    for h in reversed(range(len(V) - 1)):
        T = T_at(h)
        Q, error = T.lookahead(V[h + 1]), T.lookahead_error(V[h + 1], bounds[h + 1])
        low, high = T.enclose(Q, error + EPS * np.abs(finite_part(Q)))
        apart = np.maximum(difference(high, V[h]), difference(V[h], low))
        bounds[h] = (apart + UNDERFLOW) * (1 + 4 * EPS) * (T.live & np.isfinite(V[h]))
        precision = max(precision, T.precision * min(T.reduction.rounding, 1e4))
    return bounds[:-1], precision
