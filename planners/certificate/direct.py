"""A chain's values and visits by one exact elimination, however long its episodes are.

A softmax policy that mostly walks into a wall may take 1e50 steps to finish. No residual can vouch
for its value then, but elimination never subtracts, so its relative error is known in advance.
"""

from typing import NamedTuple

import numpy as np
import scipy

from planners.operators import elimination
from planners.operators.arrays import EPS, HUGE, UNDERFLOW, Indices, Values
from planners.operators.bellman import Operator
from planners.operators.compiling import in_form_of

EFFORT = 3000  # steps for each transition; by then, their rounding is too much to be of use


class Factorization(NamedTuple):
    """I - gamma * P of a Markov chain, as L U."""

    chain: Operator
    states: Indices  # the live ones, in the order of elimination
    factors: elimination.Factors

    def total(self, b: Values) -> Values:
        """From each state, the expected discounted sum of ``b``."""
        x = np.zeros(len(b))
        x[self.states] = in_form_of(self.chain, elimination.substitute)(
            self.factors, b[self.states]
        )
        return x

    def visits(self, start: Values) -> Values:
        """The expected discounted visits to each state."""
        x = np.zeros(len(start))
        x[self.states] = elimination.substitute_transposed(self.factors, start[self.states])
        return x

    def values(self) -> tuple[Values, Values]:
        """V, and a proved bound on the error of each entry, which docs/bounds.md derives."""
        chain, (lower, upper, _) = self.chain, self.factors
        widths = np.diff(upper.indptr).astype(float)
        roundings = np.sum(widths[lower.next_state[: lower.indptr[-1]]] + 6) + np.sum(
            3 * widths + 8
        )
        drift = 2 * (roundings * EPS / 2 + 2 * len(widths) * chain.precision)
        with np.errstate(all="ignore"):
            gains, losses = (self.total(np.maximum(side * chain.R[:, 0], 0)) for side in (1, -1))
            size, steps = gains + losses, self.total(np.ones(len(gains))).max()
            error = np.expm1(drift) * size + np.exp(drift) * self.total(
                chain.full(chain.R_error)[:, 0]
            )
            bounds = (error + UNDERFLOW * steps * (1 + size.max())) * (1 + 8 * EPS)
        if not (steps < HUGE and bounds.max() < np.inf):
            return np.zeros(len(bounds)), np.full(len(bounds), np.inf)
        return gains - losses, bounds


def factorize(chain: Operator) -> Factorization | None:
    """The factors of a chain that surely ends or is discounted; None if they would fill in."""
    S = len(chain.sign)
    order = scipy.sparse.csgraph.reverse_cuthill_mckee(chain.P.copy()).astype(np.int32)
    states, scratch = order[chain.live[order]], np.full(S, -1, dtype=np.int32)
    with np.errstate(all="ignore"):
        block = in_form_of(chain, elimination.block_of)(chain.arrays, np.zeros(S), states, scratch)
        factors = in_form_of(chain, elimination.factor)(block, 0.0, 0.0, EFFORT)
    return Factorization(chain, states, factors) if len(factors.scale) == len(states) else None
