"""Bounds on the rounding of backward induction, which has no other error."""

from collections.abc import Callable

import numpy as np

from planners.certificate.scale import scale_one_step_back
from planners.certificate.tolerance import Tolerance
from planners.operators.arrays import EPS, UNDERFLOW, Values, difference, finite_part
from planners.operators.bellman import Operator

OperatorAt = Callable[[int], Operator]  # from a step to its operator


def bound_rounding(T_at: OperatorAt, V: Values, tolerance: Tolerance) -> tuple[Values, bool]:
    """Proved bounds on the ``(H, S)`` values, and whether they pass ``tolerance``.

    ``V`` has a last row of terminal values, and ``V[h]`` was computed as ``T_at(h)(V[h + 1])``.
    """
    by_step = _by_step(T_at, V)
    if all(bound <= tolerance.strictest(values) for bound, values in zip(by_step, V, strict=False)):
        return np.broadcast_to(by_step[:, None], V[:-1].shape), True
    bounds = _by_state(T_at, V)
    passes = tolerance.accepts(bounds, V)
    return bounds[:-1], passes or _within_scale(T_at, V, bounds, tolerance)


def _by_step(T_at: OperatorAt, V: Values) -> Values:
    """One bound for each step: a backup shrinks the error by gamma, and adds its rounding."""
    sizes = np.maximum(V.max(axis=1), -V.min(axis=1)).tolist()
    bounds, T = np.zeros(len(V)), None
    for h in reversed(range(len(V) - 1)):
        previous, T = T, T_at(h)
        if T is not previous:
            reward = float(T.reward_size.max())
        if not np.isfinite(T.reduction.rounding_factor + sizes[h + 1]):
            return np.full(len(V) - 1, np.inf)
        size = 2 * reward + sizes[h + 1]  # once for the error in R, and once for the sum
        rounding = T.reduction.rounding_factor * T.precision * size + UNDERFLOW * (size > 0)
        bounds[h] = (T.gamma * bounds[h + 1] + rounding) * (1 + 4 * EPS)
    return bounds[:-1]


def _by_state(T_at: OperatorAt, V: Values) -> Values:
    """A bound for each state and step, by interval arithmetic."""
    bounds = np.zeros(V.shape)
    for h in reversed(range(len(V) - 1)):
        T = T_at(h)
        Q, error = T.lookahead(V[h + 1]), T.lookahead_error(V[h + 1], bounds[h + 1])
        low, high = T.enclose(Q, error + EPS * np.abs(finite_part(Q)))
        apart = np.maximum(difference(high, V[h]), difference(V[h], low))
        bounds[h] = np.where(T.live & np.isfinite(V[h]), (apart + UNDERFLOW) * (1 + 4 * EPS), 0.0)
    return bounds


def _within_scale(T_at: OperatorAt, V: Values, bounds: Values, tolerance: Tolerance) -> bool:
    """Whether the bounds pass against the states' scales, where gains and losses cancel in V."""
    scale = np.abs(finite_part(V[-1]))
    for h in reversed(range(len(V) - 1)):
        T = T_at(h)
        error = T.lookahead_error(V[h + 1], bounds[h + 1]) + bounds[h][:, None]
        scale = scale_one_step_back(T, V[h], T.lookahead(V[h + 1]), error, scale)
        if not tolerance.accepts(bounds[h], np.maximum(scale, np.abs(V[h]))):
            return False
    return True
