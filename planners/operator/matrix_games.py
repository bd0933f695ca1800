"""The reduction for simultaneous moves: the value of a matrix game in each state.

V(s) = max over x of min over y of  x' Q(s) y
"""

from dataclasses import dataclass

import numpy as np

from planners.operator import simplex
from planners.operator.arrays import EPS, Flags, Values
from planners.operator.bellman import Max, Operator
from planners.operator.policy import Policy

LARGEST_GAP = 1e-12  # between what the two strategies guarantee, as a share of the payoffs in play


@dataclass(frozen=True, eq=False)
class MatrixGame(Max):
    """Player 0 picks a row ``i`` as player 1 picks a column ``j``. That is action ``i * n + j``."""

    rows: Flags  # (S, m), player 0's legal actions
    columns: Flags  # (S, n), player 1's

    rounding = np.inf  # only the strategies that were found can tell: see `enclose`

    def value(self, Q: Values) -> Values:
        """Midway between what the two optimal strategies guarantee."""
        payoff = self._payoff(Q)
        floor, ceiling = self._guarantees(payoff, payoff, *self._strategies(payoff))
        return (floor + ceiling) / 2

    def policy(self, Q: Values) -> Policy:
        """The product of the two optimal strategies."""
        x, y = self._strategies(self._payoff(Q))
        return Policy((x[:, :, None] * y[:, None, :]).reshape(Q.shape))

    def enclose(self, T: Operator, Q: Values, error: Values) -> tuple[Values, Values]:
        """Whatever x and y are, the value lies between what they guarantee."""
        payoff = self._payoff(Q)
        error = error.reshape(payoff.shape) + (sum(payoff.shape[1:]) + 4) * EPS * np.abs(payoff)
        return self._guarantees(payoff - error, payoff + error, *self._strategies(payoff))

    def _payoff(self, Q: Values) -> Values:
        """``(S, m, n)``, with 0 for what is illegal."""
        legal = self.rows[:, :, None] & self.columns[:, None, :]
        payoff = np.where(legal, Q.reshape(legal.shape), 0.0)
        if not np.abs(payoff).max() < 1e300:  # so that their spread is finite too
            raise ValueError("a matrix game needs finite values, within ±1e300")
        return payoff

    def _strategies(self, payoff: Values) -> tuple[Values, Values]:
        """Optimal x and y: in floats, and again in long decimals where the duality gap is wide."""
        x, y = simplex.in_floats(payoff, self.rows, self.columns)
        floor, ceiling = self._guarantees(payoff, payoff, x, y)
        in_play = (x[:, :, None] > 0) & (y[:, None, :] > 0)
        size = np.abs(payoff * in_play).reshape(len(payoff), -1).max(axis=1)
        hard = ~(ceiling - floor <= LARGEST_GAP * size)
        if hard.any():
            exact = simplex.in_decimals(payoff[hard], self.rows[hard], self.columns[hard])
            x[hard], y[hard] = (strategy.astype(float) for strategy in exact)
        return x, y

    def _guarantees(self, low: Values, high: Values, x: Values, y: Values) -> tuple[Values, Values]:
        """The least that x earns of ``low``, and the most that y concedes of ``high``."""
        earned = np.where(self.columns.T, np.einsum("si,sij->js", x, low), np.inf)
        conceded = np.where(self.rows.T, np.einsum("sij,sj->is", high, y), -np.inf)
        return earned.copy().min(axis=0), conceded.copy().max(axis=0)  # copies reduce faster
