"""The reduction for simultaneous moves: the value of a matrix game in each state.

V(s) = max over x of min over y of  x' Q(s) y
"""

from dataclasses import dataclass

import numpy as np

from planners.operators import simplex
from planners.operators.arrays import EPS, HUGE, Flags, Values
from planners.operators.bellman import Operator, Reduction
from planners.operators.policy import Policy

LARGEST_GAP = 1e-12  # between what the two strategies guarantee, as a share of the mean |payoff|


def joint_policy(x: Values, y: Values) -> Policy:
    """The chance of each pair of moves, when player 0 draws from ``x`` and player 1 from ``y``."""
    return Policy((x[:, :, None] * y[:, None, :]).reshape(len(x), x.shape[1] * y.shape[1]))


@dataclass(frozen=True, eq=False)
class MatrixGame(Reduction):
    """Player 0 picks a row ``i`` as player 1 picks a column ``j``. That is action ``i * n + j``."""

    rows: Flags  # (S, m), player 0's legal actions
    columns: Flags  # (S, n), player 1's

    rounding_factor = np.inf  # only the strategies that were found can tell: see `enclose`

    def value(self, Q: Values) -> Values:
        """Midway between what the two optimal strategies guarantee."""
        payoff = self._payoff(Q)
        floor, ceiling = self._guarantees(payoff, payoff, *self._strategies(payoff))
        return (floor + ceiling) / 2

    def policy(self, Q: Values, ties: Policy | None, error: Values | float) -> Policy:
        """The product of the two optimal strategies."""
        return joint_policy(*self._strategies(self._payoff(Q)))

    def enclose(self, T: Operator, Q: Values, error: Values) -> tuple[Values, Values]:
        """Whatever x and y are, the value lies between what they guarantee."""
        payoff = self._payoff(Q)
        error = error.reshape(payoff.shape) + (sum(payoff.shape[1:]) + 4) * EPS * np.abs(payoff)
        return self._guarantees(payoff - error, payoff + error, *self._strategies(payoff))

    def strategy(self, policy: Policy, player: int) -> Values:
        """The chance of each of a player's own actions, from a policy over joint actions."""
        m, n = self.rows.shape[1], self.columns.shape[1]
        return policy.probabilities(m * n).reshape(-1, m, n).sum(axis=2 - player)

    def replies(self, policy: Policy, Q: Values) -> Values:
        """``(S, m + n)``: the mean Q of each action of either player, against the other's mix."""
        x, y, payoff = self.strategy(policy, 0), self.strategy(policy, 1), self._payoff(Q)
        return np.hstack([np.einsum("sij,sj->si", payoff, y), np.einsum("si,sij->sj", x, payoff)])

    def _payoff(self, Q: Values) -> Values:
        """``(S, m, n)``, with 0 for what is illegal."""
        legal = self.rows[:, :, None] & self.columns[:, None, :]
        payoff = np.where(legal, Q.reshape(legal.shape), 0.0)
        if not np.abs(payoff).max() < HUGE:  # so that their spread is finite too
            raise ValueError(f"a matrix game needs finite values, within ±{HUGE:g}")
        return payoff

    def _strategies(self, payoff: Values) -> tuple[Values, Values]:
        """Optimal x and y: in floats, and again in long decimals where the duality gap is wide."""
        x, y = simplex.in_floats(payoff, self.rows, self.columns)
        floor, ceiling = self._guarantees(payoff, payoff, x, y)
        size = np.einsum("si,sij,sj->s", x, np.abs(payoff), y)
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
