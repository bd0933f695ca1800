"""Two ways to the best occupancy within the budgets. Neither is proved: the caller does that."""

from typing import NamedTuple

import numpy as np

from planners import highs
from planners.chains import visits
from planners.progress import counted
from planners.proofs.optimum import Tolerance, optimum_of
from planners.proofs.undiscounted import core_of
from planners.results import NotConverged
from planners.tables.derived import follow
from planners.tables.table import ZEROS, Actions, Table, Values
from planners.task import Task

POLICIES_PER_BUDGET = 200
DEAREST = 1e6  # what a unit of overspending costs a mixture, where rewards and costs are about 1


class Infeasible(ValueError):
    """No policy keeps within the budgets."""


class Plan(NamedTuple):
    occupancy: Values  # (S, A)
    multipliers: Values  # (K,)
    method: str


def by_program(task: Task, C: Values, limits: Values) -> Plan:
    """One linear program, with a variable for each pair and an equation for each state."""
    table = task.table
    pairs, d = table.available, np.zeros(table.R.shape)
    unit, units = _units(table, C)
    boost = 1024 if table.probability.min(initial=1) < 1e-8 else 1  # HiGHS drops entries below 1e-9
    try:
        result = highs.minimise(
            -table.R[pairs] / unit,
            A_ub=C[:, pairs] / units[:, None],
            b_ub=limits / units,
            A_eq=boost * highs.flow_matrix(table).T,
            b_eq=boost * task.mdp.initial[table.live],
        )
    except highs.NoSolution as error:
        # HiGHS's word is no proof. It is taken only where endless play can defeat `_is_beyond`.
        if error.infeasible and core_of(table, task.name).repair:
            raise _infeasible(table, limits) from None
        raise _lost(str(error)) from None
    d[pairs] = np.maximum(result.x, 0)
    multipliers = np.maximum(-result.ineqlin.marginals, 0) * unit / units
    return Plan(d, multipliers, "linear program over occupancies")


def by_mixing(task: Task, C: Values, limits: Values, tolerance: Tolerance) -> Plan:
    """Dantzig and Wolfe's decomposition of that program, which is far quicker on a large model.

    A small program finds the best mixture of the policies so far, and prices the budgets. The
    best policy at those prices joins them, until it is no better than the mixture.
    """
    table, start, K = task.table, task.mdp.initial, len(limits)
    unit, units = _units(table, C)
    earnings = np.concatenate([[np.where(table.available, table.R, 0)], C])  # then each cost
    states, prices, worth = np.arange(len(start)), np.zeros(K), -np.inf
    policies: list[tuple[Actions, Values]] = []  # each with its visits
    totals, weights = [], np.zeros(0)
    for _ in counted(POLICIES_PER_BUDGET * K, "mixing policies", "policies"):
        priced = table.but(R=table.R - np.tensordot(prices, C, 1))
        try:
            best = optimum_of(priced, tolerance.tenth(), task.name)
        except ValueError as error:  # at these prices, some endless play has no value
            raise _lost(str(error)) from None
        times, stuck = visits(follow(table, best.policy), start)
        if stuck.any():
            raise _lost("a policy never finishes")
        total = np.einsum("ks,s->k", earnings[:, states, best.policy], times)
        if total[0] - prices @ (total[1:] - limits) <= worth + tolerance.required(best.V) / 100:
            break
        if any(np.array_equal(best.policy, policy) for policy, _ in policies):
            break
        policies.append((best.policy, times))
        totals.append(total / np.append(unit, units))
        weights, worth, prices = _best_mixture(np.array(totals), limits / units)
        worth, prices = worth * unit, prices * unit / units

    if (prices * units / unit).max() > DEAREST / 2 and _is_beyond(task, C, limits, prices):
        raise _infeasible(table, limits)
    d = np.zeros(table.R.shape)
    for weight, (policy, times) in zip(np.maximum(weights, 0), policies, strict=True):
        d[states, policy] += weight * times
    return Plan(d, prices, "mixture of policies")


def _is_beyond(task: Task, C: Values, limits: Values, prices: Values) -> bool:
    """Whether, at these prices, even the thriftiest policy spends more than the budgets."""
    table, bill = task.table, np.tensordot(prices, C, 1)
    tolerance = Tolerance(None, float(prices @ _units(table, C)[1]))
    thrifty = table.but(R=np.where(table.available, -bill, table.R), noise=ZEROS)
    best = optimum_of(thrifty, tolerance, task.name)
    excess = -task.start_value(best.V) - prices @ limits
    return bool(excess > best.error_bound + tolerance.required(best.V))


def _best_mixture(totals: Values, limits: Values) -> tuple[Values, float, Values]:
    """The weights, the worth and the prices, from each policy's reward and costs."""
    (n, K), last = totals[:, 1:].shape, totals[-1]
    totals = totals - last  # late policies differ in their last digits, which HiGHS must see
    try:
        result = highs.minimise(
            np.append(-totals[:, 0], np.full(K, DEAREST)),
            A_ub=np.hstack([totals[:, 1:].T, -np.eye(K)]),
            b_ub=limits - last[1:],
            A_eq=np.append(np.ones(n), np.zeros(K))[None],
            b_eq=[1],
        )
    except highs.NoSolution as error:
        raise _lost(str(error)) from None
    return result.x[:n], last[0] - result.fun, np.maximum(-result.ineqlin.marginals, 0)


def _units(table: Table, C: Values) -> tuple[float, Values]:
    """The sizes of the reward and of each cost. HiGHS's tolerances assume numbers of about 1."""
    sizes = np.abs(C).max(axis=(1, 2))
    return np.abs(table.R[table.available]).max() or 1.0, np.where(sizes > 0, sizes, 1.0)


def _infeasible(table: Table, limits: Values) -> Infeasible:
    policy = "policy" if table.gamma < 1 else "policy that finishes"
    return Infeasible(f"infeasible: no {policy} keeps its costs within {limits}")


def _lost(cause: str) -> NotConverged:
    return NotConverged(cause, None)
