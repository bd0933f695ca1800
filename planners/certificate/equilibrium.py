"""Bounds for games in which both players move at once.

Whatever the two strategies are, V* lies between the values of the best responses to them, and each
of those is the optimum of an ordinary problem.
"""

import numpy as np

from planners.certificate.optimum import Optimum, prove_optimum
from planners.certificate.tolerance import Tolerance
from planners.operators.arrays import EPS, Values
from planners.operators.bellman import Operator
from planners.operators.players import fix_player
from planners.operators.policy import Policy
from planners.operators.solver import Solver


def certify_equilibrium(
    T: Operator, V: Values, policy: Policy, tolerance: Tolerance, solver: Solver
) -> Optimum:
    """Proved bounds on |V - V*|, within which each side of ``policy`` also guarantees V."""
    low, high = (
        prove_optimum(fix_player(T, policy, player), tolerance.part(0.1), solver)
        for player in (0, 1)
    )
    bounds = np.maximum(*(np.abs(reply.V - V) + reply.error_bounds for reply in (low, high)))
    scale = np.maximum(np.abs(low.scale), np.abs(high.scale))
    return Optimum(V, policy, bounds * (1 + 2 * EPS), scale, 0, "")
