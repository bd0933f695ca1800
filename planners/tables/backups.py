"""The compiled operator, applied to every state of a table."""

import numpy as np

from planners.tables import kernels
from planners.tables.table import Table, Values
from planners.tables.threads import over_states


def lookaheads(table: Table, V: Values) -> Values:
    """Q = R + gamma * P V, ``(S, A)``."""
    Q = np.empty(table.R.shape)
    over_states(kernels.fill_lookaheads, table, V, Q)
    return Q


def reductions(table: Table, Q: Values) -> Values:
    """V from Q, ``(S,)``."""
    V = np.empty(len(Q))
    over_states(kernels.fill_reductions, table, Q, V)
    return V


def backups(table: Table, V: Values) -> Values:
    """T V, ``(S,)``."""
    TV = np.empty(len(V))
    over_states(kernels.fill_backups, table, V, TV)
    return TV


def backups_in_place(table: Table, V: Values) -> Values:
    """As ``backups``, but each state sees the new values of those before it."""
    V = V.copy()
    kernels.fill_backups(table, V, V, 0, len(V))
    return V


def advantages(table: Table, V: Values) -> tuple[Values, Values]:
    """Q - V and a bound on its error, both ``(S, A)``. ``V`` must be finite."""
    gain, error = np.empty(table.R.shape), np.empty(table.R.shape)
    over_states(kernels.fill_advantages, table, V, gain, error)
    return gain, error


def best_policy(table: Table, Q: Values) -> np.ndarray:
    """The policy that attains the reduction of Q: actions, or probabilities at a temperature.

    pi(a | s) is proportional to ref(a | s) exp(Q(s, a) / beta)
    """
    wanted = np.where(table.sign[:, None] < 0, -Q, Q)
    # An available action goes before an unavailable one, even if it too is worth -inf.
    wanted = np.where(np.isfinite(table.R), np.fmax(wanted, -1e300), -np.inf)
    if table.temperature == 0:
        return wanted.argmax(axis=1)
    wanted = np.minimum(wanted, 1e300)
    with np.errstate(over="ignore"):
        behind = (wanted - wanted.max(axis=1, keepdims=True)) / table.temperature
    weights = table.reference * np.exp(behind)
    return weights / weights.sum(axis=1, keepdims=True)
