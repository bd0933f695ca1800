"""Optimal strategies for many small matrix games, by the simplex method.

With payoffs scaled into [1, 2], player 1's strategy y, divided by the game's value, is the v that
solves

    maximise  sum v   subject to   payoff v <= 1,  v >= 0

and player 0's comes from the multipliers. Where two actions all but coincide, floats lose most of
their digits, here as in HiGHS. The same lines then run as Python, on long decimals.
"""

import decimal
from typing import Any

import numpy as np
from numba.extending import register_jitable

from planners.compiling import compiled
from planners.tables.table import Flags, Values


def in_floats(payoff: Values, rows: Flags, columns: Flags) -> tuple[Values, Values]:
    """Unnormalised x, ``(S, m)``, and y, ``(S, n)``, on the legal ``rows`` and ``columns``."""
    return _compiled_strategies(payoff, rows, columns, 1e-13)


def in_decimals(payoff: Values, rows: Flags, columns: Flags) -> tuple[Values, Values]:
    """The same to the last digit of a float, but slowly."""
    with decimal.localcontext(decimal.Context(prec=100)):
        exact = np.frompyfunc(decimal.Decimal, 1, 1)(payoff)
        x, y = _strategies(exact, rows, columns, decimal.Decimal("1e-30"))
    return x.astype(float), y.astype(float)


def _strategies(payoff: Any, rows: Flags, columns: Flags, tiny: Any) -> tuple[Any, Any]:
    """Anything less than ``tiny`` is taken for rounding."""
    S, m, n = payoff.shape
    x, y = np.zeros((S, m), payoff.dtype), np.zeros((S, n), payoff.dtype)
    tableau = np.empty((m + 1, n + 1), payoff.dtype)  # with the objective and the right side
    basic, free = np.empty(m, np.int64), np.empty(n, np.int64)  # v_j is j, and slack i is n + i
    for s in range(S):
        for i in range(m):
            basic[i], tableau[i, n] = n + i, 1
            for j in range(n):
                tableau[i, j] = payoff[s, i, j] if rows[s, i] and columns[s, j] else 0
        for j in range(n):
            free[j], tableau[m, j] = j, -1 if columns[s, j] else 0
        tableau[m, n] = 0

        for _ in range(100 * (m + n)):
            j = _entering(tableau, tiny)
            i = _leaving(tableau, j, tiny) if j >= 0 else -1
            if i < 0:
                break
            _pivot(tableau, i, j)
            basic[i], free[j] = free[j], basic[i]

        for i in range(m):
            if basic[i] < n:
                y[s, basic[i]] = max(tableau[i, n], 0)
        for j in range(n):
            if free[j] >= n:
                x[s, free[j] - n] = max(tableau[m, j], 0)
    return x, y


_compiled_strategies = compiled(_strategies)


@register_jitable
def _entering(tableau: Any, tiny: Any) -> int:
    """The column that raises the objective fastest, or -1 at the optimum."""
    column, steepest = -1, -tiny
    for j in range(tableau.shape[1] - 1):
        if tableau[-1, j] < steepest:
            column, steepest = j, tableau[-1, j]
    return column


@register_jitable
def _leaving(tableau: Any, j: int, tiny: Any) -> int:
    """The row that stops column j first. Of those that tie, the largest pivot rounds least."""
    step = 1 / tiny**2
    for i in range(len(tableau) - 1):
        if tableau[i, j] > tiny:
            step = min(step, (max(tableau[i, -1], 0) + tiny) / tableau[i, j])
    row, pivot = -1, tiny
    for i in range(len(tableau) - 1):
        if tableau[i, j] > pivot and tableau[i, -1] <= step * tableau[i, j]:
            row, pivot = i, tableau[i, j]
    return row


@register_jitable
def _pivot(tableau: Any, row: int, column: int) -> None:
    """Exchange the variables of a row and a column."""
    scale, tableau[row, column] = 1 / tableau[row, column], 1
    tableau[row, -1] = max(tableau[row, -1], 0)
    for j in range(tableau.shape[1]):
        tableau[row, j] *= scale
    for i in range(len(tableau)):
        if i != row:
            factor, tableau[i, column] = tableau[i, column], 0
            for j in range(tableau.shape[1]):
                tableau[i, j] -= factor * tableau[row, j]
