"""BiCGSTAB, for the equations of a chain."""

from collections.abc import Callable

import numpy as np

from mdp_envs.progress import counted
from planners.operators.arrays import Values

Linear = Callable[[Values], Values]


def bicgstab(
    left_side: Linear, b: Values, precondition: Linear, x: Values, accuracy: float, iterations: int
) -> bool:
    """Improve ``x`` for ``left_side(x) = b`` by van der Vorst's method, and say if to ``accuracy``.

    SciPy's has no test on the largest residual, and its sums depend on the number of threads.
    """

    def dot(u: Values, v: Values) -> float:
        return np.einsum("i,i", u, v)

    r = b - left_side(x)
    if not np.abs(r).max() < np.abs(b).max():
        x[:], r = 0, b.copy()
    size = np.abs(r).max()
    accuracy = max(accuracy, 1e-13 * np.abs(b).max())
    if size <= accuracy:
        return True
    r /= size
    shadow, p = np.random.default_rng(0).random(len(r)), r.copy()
    rho = dot(shadow, r)
    least = 1.0
    for k in counted(iterations, "solving a chain", "iterations"):
        y = precondition(p)
        v = left_side(y)
        alpha = rho / dot(shadow, v)
        if not np.isfinite(alpha):
            break
        x += alpha * size * y
        r -= alpha * v
        del y  # at ten million states, each vector counts
        if size * np.abs(r).max() <= accuracy:
            return True
        z = precondition(r)
        t = left_side(z)
        omega = dot(t, r) / dot(t, t)
        x += omega * size * z
        r -= omega * t
        del z, t
        least = min(least, np.abs(r).max())
        if size * least <= accuracy:
            return True
        if k == iterations // 3 and least > (accuracy / size) ** 0.2:
            break  # at this rate it will not get there
        rho, previous = dot(shadow, r), rho
        p = r + (rho / previous) * (alpha / omega) * (p - omega * v)
    return False
