"""The reduction for simultaneous moves: the value of a matrix game in each state."""

from typing import NamedTuple

import numpy as np

from mdp_envs import MDP
from planners.games import simplex
from planners.tables.table import EPS, Flags, Values, largest

DOUBTFUL = 1e-12  # a gap between the two guarantees, as a share of the spread of the payoffs


class Equilibria(NamedTuple):
    value: Values  # (S,)
    policy: Values  # (S, m * n), the product of the two players' mixed strategies
    error: float  # proved: no game's true value is further than this from `value`


def legal_moves(mdp: MDP) -> tuple[Flags, Flags]:
    """Each player's own legal actions, ``(S, m)`` and ``(S, n)``."""
    mask = mdp.mask.reshape(-1, *mdp.joint_actions or ())
    if mask.all():
        return np.ones(mask.shape[:2], dtype=bool), np.ones(mask.shape[::2], dtype=bool)
    rows, columns = np.asarray(mask.any(axis=2)), np.asarray(mask.any(axis=1))
    tangled = (mask != rows[:, :, None] & columns[:, None, :]).any(axis=(1, 2))
    if tangled.any():
        raise ValueError(
            f"in {mdp.describe(int(tangled.argmax()))}, what is legal for one player depends on "
            "the other's move, which is unknown when both move at once"
        )
    return rows, columns


def equilibria(mdp: MDP, Q: Values) -> Equilibria:
    """max_x min_y x' Q(s) y, for every state."""
    rows, columns = legal_moves(mdp)
    (S, m), n = rows.shape, columns.shape[1]
    legal = Q[np.arange(S), mdp.mask.argmax(axis=1)]  # stands in for what is illegal
    payoff = np.asfortranarray(np.where(mdp.mask, Q, legal[:, None]))  # quicker to reduce by row
    if not np.abs(payoff).max() < 1e300:  # so that their spread is finite too
        raise ValueError("a matrix game needs finite values, within ±1e300")
    least = payoff.min(axis=1, keepdims=True)
    spread = payoff.max(axis=1, keepdims=True) - least
    scaled = (1 + (payoff - least) / np.where(spread > 0, spread, 1)).reshape(S, m, n)
    payoff, scaled = payoff.reshape(S, m, n), np.ascontiguousarray(scaled)

    x, y = map(_normalised, simplex.in_floats(scaled, rows, columns))
    floor, ceiling = _guarantees(payoff, rows, columns, x, y)
    rounding = 2 * (m + n + 2) * EPS * largest(payoff)
    hard = ~(ceiling - floor <= DOUBTFUL * spread[:, 0] + rounding)
    if hard.any():
        careful = simplex.in_decimals(scaled[hard], rows[hard], columns[hard])
        x[hard], y[hard] = map(_normalised, careful)
        floor, ceiling = _guarantees(payoff, rows, columns, x, y)
    error = np.abs(ceiling - floor).max() / 2 + rounding
    joint = (x[:, :, None] * y[:, None, :]).reshape(S, m * n)
    return Equilibria((floor + ceiling) / 2, joint, float(error))


def _guarantees(
    payoff: Values, rows: Flags, columns: Flags, x: Values, y: Values
) -> tuple[Values, Values]:
    """The least that x earns, and the most that y concedes. The game's value lies between."""
    floor = np.where(columns.T, np.einsum("si,sij->js", x, payoff), np.inf).copy().min(axis=0)
    ceiling = np.where(rows.T, np.einsum("sij,sj->is", payoff, y), -np.inf).copy().max(axis=0)
    return floor, ceiling


def _normalised(weights: Values) -> Values:
    return weights / np.einsum("sa->s", weights)[:, None]
