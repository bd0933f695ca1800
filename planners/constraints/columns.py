"""The best occupancy within the budgets, by Dantzig and Wolfe's column generation.

Every occupancy is a mixture of those of deterministic policies. A small master problem finds the
best mixture of the policies so far, and prices the budgets. The best policy at those prices joins
them, until it is no better than the mixture. Nothing here is proved: the caller does that.
"""

from decimal import Decimal, localcontext
from typing import NamedTuple

import numpy as np

from mdp_envs.progress import counted
from planners.certificate.optimum import prove_finite_optimum
from planners.certificate.shortest_path import reduce_to_shortest_path
from planners.certificate.tolerance import Tolerance
from planners.errors import NotConverged, Remedy
from planners.fast.search import search
from planners.operators import highs, simplex
from planners.operators.arrays import EPS, Indices, Values, finite_part
from planners.operators.bellman import Operator
from planners.operators.end_components import end_components
from planners.operators.policy import Policy
from planners.visits import visits

COLUMNS_PER_BUDGET = 200
KEPT_PER_BUDGET = 8  # the latest columns stay in the master even if they are not in the mixture
FEW_BUDGETS = 3  # with more, the columns needed cost more than one whole program on a small model
FEW_PAIRS = 1000  # for each budget; that is what "small" means here
FINE = 1e30  # for overspending, in units of all the reward: far above any price
STEEP = 100  # in the same units, a price at which rewards still break the ties
SLACK = 1e-9  # a policy that overspends by this share of its own costs is within the budget


class Column(NamedTuple):
    """The occupancy of one policy."""

    pairs: Indices  # s * A + a, for each pair that it takes
    times: Values  # how often it takes each
    reward: float
    reward_size: float  # the same for |reward|
    overspend: Values  # (K,): its costs, less the budgets


def priced(T: Operator, C: Values, prices: Values) -> Operator:
    """The ordinary problem whose rewards are R - prices . C."""
    bill = np.tensordot(prices, np.abs(C), 1)
    error = (len(C) + 2) * EPS * (np.abs(finite_part(T.R)) + bill) * (bill > 0)
    return T.replace(R=T.R - np.tensordot(prices, C, 1), R_error=T.full(T.R_error) + error)


def costs_alone(T: Operator, C: Values, prices: Values) -> Operator:
    """The problem of spending least, with the costs weighted by ``prices / prices.max()``."""
    return priced(T.without_rewards(), C, prices / prices.max())


def best_mixture(
    T: Operator, C: Values, budgets: Values, start: Values, tolerance: Tolerance
) -> tuple[Values, Values, bool]:
    """The best ``(S, A)`` occupancy, the ``(K,)`` prices, and whether it is within the budgets.

    If none is, it is the one that is nearest to them.
    """
    K, columns = len(budgets), []
    prices, weights, is_feasible = np.zeros(K), np.ones(1), False

    def column_of(occupancy: Values) -> Column:
        pairs = np.flatnonzero(occupancy)
        times, costs = occupancy.take(pairs), C.reshape(K, -1)[:, pairs]
        overspend = np.sum(costs * times, axis=1) - budgets
        overspend[(overspend > 0) & (overspend <= SLACK * np.sum(abs(costs) * times, axis=1))] = 0
        reward, size = (float(np.sum(x.take(pairs) * times)) for x in (T.R, T.reward_size))
        return Column(pairs, times, reward, size, overspend)

    def thriftier(overspend: Values) -> Column:
        """While the mixture overspends, prices are fines, beside which rewards round away."""
        steep = prices * (STEEP / FINE)
        column = column_of(_best_occupancy(priced(T, C, steep), start, tolerance))
        if steep @ column.overspend < steep @ overspend / 2:
            return column
        costs = costs_alone(T, C, prices)
        return column_of(_best_occupancy(costs, start, Tolerance.default(costs.R)))

    if _needs_first_prices(T, K) and (guess := _whole_program(T, C, budgets, start)):
        columns = [column_of(guess[0])]
        weights, prices, is_feasible = _solve_master(columns)
        prices = guess[1] if is_feasible else prices

    for _ in counted(COLUMNS_PER_BUDGET * K, "mixing policies", "policies"):
        if columns and not is_feasible:
            column = thriftier(weights @ [old.overspend for old in columns])
        else:
            column = column_of(_best_occupancy(priced(T, C, prices), start, tolerance))
        if is_feasible:
            worth, size = weights @ [(old.reward, old.reward_size) for old in columns]
            if column.reward - prices @ column.overspend <= worth + tolerance.allowed(size) / 100:
                break
        if any(
            np.array_equal(column.overspend, old.overspend) and column.reward == old.reward
            for old in columns
        ):
            break
        recent = len(columns) - KEPT_PER_BUDGET * K
        columns = [old for i, old in enumerate(columns) if weights[i] > 0 or i >= recent] + [column]
        weights, prices, is_feasible = _solve_master(columns)

    occupancy = np.zeros(T.R.shape)
    for weight, column in zip(weights, columns, strict=True):
        occupancy.flat[column.pairs] += weight * column.times
    return occupancy, prices, bool(is_feasible)


def _needs_first_prices(T: Operator, K: int) -> bool:
    """Whether prices of 0 are a poor start: they are far off, or some loop would gain for ever."""
    if K > FEW_BUDGETS and np.count_nonzero(T.available) <= FEW_PAIRS * K:
        return True
    return T.gamma == 1 and bool((T.R[end_components(T, T.available)[1]] > 0).any())


def _best_occupancy(T: Operator, start: Values, tolerance: Tolerance) -> Values:
    """The occupancy of the best policy that ends, or at gamma < 1 of the best policy."""
    reduced = reduce_to_shortest_path(T, search, must_end=True)
    policy = reduced.policy(prove_finite_optimum(reduced.T, tolerance.part(0.01), search).policy)
    times, stuck = visits(T.restrict(policy), start)
    if stuck.any():
        raise NotConverged("the best policy never finishes", None, Remedy.DISCOUNT, Remedy.HORIZON)
    return times[:, None] * policy.probabilities(T.R.shape[1])


def _solve_master(columns: list[Column]) -> tuple[Values, Values, bool]:
    """The weights of the best mixture, the prices, and whether it is within the budgets.

    It is a matrix game. One player picks a column, and the other picks a budget whose overspending
    is fined, or none. With a fine far above any price, the fined share of the second player's
    strategy gives the prices. It is played in long decimals, so costs of any sizes are told apart.
    """
    with localcontext(simplex.DECIMALS):
        exact = np.frompyfunc(Decimal, 1, 1)
        rewards = exact(np.array([column.reward for column in columns]))
        overspend = np.array([column.overspend for column in columns])
        sizes = np.where(overspend != 0, np.abs(overspend), np.inf).min(axis=0)
        units = exact(np.where(sizes < np.inf, sizes, 1.0))
        fines = Decimal(FINE) * (np.abs(rewards).max() or 1) / units
        # A hair more budget picks the least of the prices that would do.
        fined = rewards[:, None] - fines * (exact(overspend) - Decimal("1e-60") * units)
        payoff = np.column_stack([rewards, fined])[None]
        [x], [y] = simplex.in_decimals(payoff, *(np.ones((1, n), bool) for n in payoff.shape[1:]))
        weights, prices = x.astype(float), (y[1:] * fines).astype(float)
    return np.where(weights > 1e-50, weights, 0.0), prices, y[0] > 0


def _whole_program(
    T: Operator, C: Values, budgets: Values, start: Values
) -> tuple[Values, Values] | None:
    """A first column and first prices, from one linear program over all occupancies."""
    pairs, occupancy = T.available, np.zeros(T.R.shape)
    units = np.array(
        [np.median(x[x > 0]) if x.any() else 1.0 for x in abs(np.r_[[T.R], C][:, pairs])]
    )
    result = highs.minimise(
        -T.R[pairs] / units[0],  # HiGHS's tolerances assume numbers of about 1
        A_ub=C[:, pairs] / units[1:, None],
        b_ub=budgets / units[1:],
        A_eq=1024 * highs.flow_matrix(T).T,  # it drops the entries below 1e-9
        b_eq=1024 * start[T.live],
    )
    if not result.success:
        return None
    occupancy[pairs] = np.maximum(result.x, 0)
    policy = policy_of_occupancy(occupancy, T.greedy(T.R))
    times, stuck = visits(T.restrict(policy), start)  # its flows balance only to HiGHS's tolerance
    prices = np.maximum(-result.ineqlin.marginals, 0) * units[0] / units[1:]
    return None if stuck.any() else (times[:, None] * policy.array, prices)


def policy_of_occupancy(occupancy: Values, unvisited: Policy) -> Policy:
    """pi(a | s) = d(s, a) / sum_a d(s, a), which has the occupancy d."""
    times, elsewhere = (
        occupancy.sum(axis=1, keepdims=True),
        unvisited.probabilities(occupancy.shape[1]),
    )
    return Policy(np.divide(occupancy, times, out=elsewhere.copy(), where=times > 0))
