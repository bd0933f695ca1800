"""Sharing a regret out among states, by the performance difference lemma.

regret = sum_s visits(s) * (V*(s) - sum_a pi(a | s) Q*(s, a))
"""

import numpy as np

from planners.arguments import Policies, chains_by_step
from planners.errors import NotConverged
from planners.operators import graph
from planners.operators.arrays import EPS, Flags, Values, difference, finite_part
from planners.operators.bellman import MAX
from planners.operators.policy import Policy
from planners.task import Task
from planners.visits import visits, visits_by_step


def shares_of_regret(
    task: Task, policy: Policy, best: Values, bounds: Values, V: Values, gap: Values, slack: float
) -> Values:
    """The shares with no horizon, from V* with its bounds, the policy's V and the ``gap`` between.

    They are checked to sum to the regret within ``slack``.
    """
    T, start = task.T_all, task.mdp.initial
    chain = T.restrict(policy)
    chain = chain.restrict_actions((chain.live & ~(np.isinf(best) & (best == V)))[:, None])
    times, stuck = visits(chain, start)
    possible = graph.reachable(chain, start > 0) & chain.live
    finite = finite_part(best)
    advantage, error = T.advantages(finite)
    rounding = 4 * EPS * np.abs(finite)
    # Over 1e50 visits, a rare mistake counts and the error in an optimal action's Q must not.
    # So losses within the bounds are first counted, and left out if the shares then do not add up.
    for doubt in np.zeros((1, 1)), bounds[:, None] + T.lookahead_error(finite, bounds):
        sure = np.where(np.abs(advantage) > error + doubt + rounding[:, None], advantage, 0.0)
        loss = -T.replace(R=sure).restrict(policy).R[:, 0]
        if T.reduction is not MAX:
            loss = _without_rounding(loss, rounding, 2 * bounds)
        if np.isinf(best).any():
            # From +inf, or towards -inf, any step out of one's own kind loses infinitely.
            kind = np.where(np.isinf(best), np.sign(best), 0).astype(np.int32)
            loss[kind > 0] = np.where(graph.leaving(chain, kind)[kind > 0, 0], np.inf, 0)
            loss[chain(np.where(kind < 0, -np.inf, 0.0)) == -np.inf] = np.inf
        loss[stuck] = gap[stuck]
        shares = _weighted(times, loss, possible)
        if np.isclose(shares.sum(), task.start_value(gap), 1e-6, slack):
            return shares
    raise NotConverged("episodes are too long to share the regret out among states", shares)


def shares_over_horizon(task: Task, policies: Policies, best: Values, bounds: Values) -> Values:
    """The shares with a horizon, from the ``(H, S)`` optimal values and their bounds."""
    chain_at, total = chains_by_step(task, policies), np.zeros(task.mdp.n_states)
    possible = task.mdp.initial > 0
    for h, present in enumerate(visits_by_step(task, policies)):
        loss = difference(best[h], chain_at(h)(task.after(h, best, bounds)[0]))
        loss = _without_rounding(loss, 4 * EPS * np.abs(finite_part(best[h])), 2 * bounds[h])
        total += _weighted(present, loss, possible)
        possible = chain_at(h).successors(possible)
    return total


def _without_rounding(loss: Values, rounding: Values, bounds: Values) -> Values:
    """An optimal choice loses nothing but rounding, which many visits would make visible."""
    return np.where((loss <= rounding) & (loss >= -bounds - rounding), 0.0, loss)


def _weighted(times: Values, loss: Values, possible: Flags) -> Values:
    """times * loss, where an infinite loss counts however unlikely it is."""
    return np.where(np.isinf(loss) & possible, loss, times * finite_part(loss) + 0.0)
