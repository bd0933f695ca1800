"""Constrained problems: the most reward within budgets on expected costs."""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

import mdp_envs
from mdp_envs import checks
from mdp_envs.policies import as_probabilities
from planners import highs
from planners.proofs.optimum import RELATIVE_TOL, Optimum, Tolerance, optimum_of
from planners.proofs.undiscounted import core_of
from planners.results import NotConverged, accepted
from planners.tables.derived import follow
from planners.tables.table import EPS, ZEROS, Table, Values, largest
from planners.task import Keywords, Objective, Problem, Task, task_of


class Infeasible(ValueError):
    """No policy keeps within the budgets."""


@dataclass(frozen=True, repr=False, eq=False)
class ConstrainedSolution:
    objective: Objective
    policy: Values  # (S, A) probabilities; with a horizon, (H, S, A)
    start_value: float  # the policy's expected reward
    costs: Values  # (K,), its expected costs
    multipliers: Values  # (K,), the reward that one more unit of each budget would buy
    error_bound: float  # proved: no policy within the budgets earns this much more
    method: str = "linear program over occupancies"

    def __repr__(self) -> str:
        return (
            f"ConstrainedSolution for {self.objective}\n"
            f"  start value  {self.start_value:.8g}\n"
            f"  costs        {self.costs}\n"
            f"  multipliers  {self.multipliers}\n"
            f"  error bound  {self.error_bound:.1e}"
        )


def constrained(
    problem: Problem,
    costs: ArrayLike,
    budgets: ArrayLike,
    *,
    tol: float | None = None,
    **objective: Unpack[Keywords],
) -> ConstrainedSolution:
    """The best policy, in general randomised, whose expected costs keep within ``budgets``.

    ``costs`` is ``(S, A)`` with one budget, or ``(K, S, A)`` with K. They are discounted as the
    rewards are, from the model's start. Budgets are met to 1e-8 of their scale. The optimum also
    solves the ordinary problem with rewards R - multipliers . costs, which is what proves it.

    >>> from mdp_envs import MDP
    >>> bandit = MDP.from_arrays([[[1.0], [1.0]]], [[0, 1]], gamma=0)
    >>> constrained(bandit, costs=[[0, 4]], budgets=1).policy
    array([[0.75, 0.25]])
    """
    task = task_of(problem, **objective)
    task.refuse("constrained", "a game", "a temperature", remedy="one player at temperature 0")
    (S, A), H = task.mdp.mask.shape, task.objective.horizon
    limits = np.atleast_1d(checks.numbers("budgets", budgets))
    C = checks.numbers("costs", costs)
    C = checks.numbers("costs", C[None] if C.ndim == 2 else C, (limits.size, S, A))
    if limits.ndim > 1 or not (np.isfinite(C).all() and np.isfinite(limits).all()):
        raise ValueError("costs and budgets must be finite, with one budget for each cost")
    if H is None:
        return _solve(task, C, limits, task.tolerance(tol))

    timed = mdp_envs.with_horizon([task.at(h).mdp for h in range(H)], H)
    C = np.tile(C, (1, H + 1, 1))[:, : timed.n_states]
    found = _solve(task_of(timed, gamma=task.objective.gamma), C, limits, task.tolerance(tol))
    return replace(found, objective=task.objective, policy=found.policy[: H * S].reshape(H, S, A))


def _solve(task: Task, C: Values, limits: Values, tolerance: Tolerance) -> ConstrainedSolution:
    """The program knows only policies that finish. The proof covers all, or else it fails."""
    core, C = core_of(task.table, task.name), C * task.table.available
    endless = (core.table.live != task.table.live).any() or core.merged
    try:
        return _best_that_finishes(task, C, limits, tolerance)
    except (ValueError, NotConverged) as error:
        if not (endless or (core.repair and C.min() < 0)):
            raise
        raise ValueError(
            "at gamma=1, some play here never ends and yet might be worth choosing: "
            "use gamma below 1, or a horizon"
        ) from error


def _best_that_finishes(
    task: Task, C: Values, limits: Values, tolerance: Tolerance
) -> ConstrainedSolution:
    table = task.table
    d, multipliers = _occupancy(table, task.mdp.initial, C, limits)

    def solved(table: Table) -> Optimum:
        return optimum_of(table, tolerance.tenth(), task.name)

    size = np.abs(task.mdp.R) + np.tensordot(multipliers, np.abs(C), 1)
    noise = table.full(table.noise) + (len(C) + 2) * EPS * size
    relaxed = solved(table.but(R=table.R - np.tensordot(multipliers, C, 1), noise=noise))
    times, unvisited = d.sum(axis=1, keepdims=True), as_probabilities(relaxed.policy, d.shape[1])
    policy = np.divide(d, times, out=unvisited, where=times > 0)

    earned = solved(follow(table, policy))
    spent = np.array([solved(follow(table.but(R=cost, noise=ZEROS), policy)).V for cost in C])
    value, used = task.start_value(earned.V), np.array([task.start_value(V) for V in spent])
    if not np.isfinite([value, *used]).all():
        raise NotConverged("the policy found never finishes", None)
    ceiling = task.start_value(relaxed.V) + multipliers @ limits  # by weak duality
    sizes = largest(relaxed.V) + largest(earned.V) + multipliers @ np.abs(limits)
    rounding = (len(C) + 64) * EPS * sizes  # NumPy sums in pairs
    bound = float(abs(ceiling - value) + relaxed.error_bound + earned.error_bound + rounding)
    solution = ConstrainedSolution(task.objective, policy, value, used, multipliers, bound)
    scales = np.maximum(np.abs(C).max(axis=(1, 2)), [largest(V) for V in spent])
    if not (used <= limits + RELATIVE_TOL * scales).all():
        raise NotConverged(f"the policy found spends {used}, over the budgets {limits}", solution)
    return accepted(solution, tolerance.required(earned.V), "HiGHS got no closer")


def _occupancy(table: Table, start: Values, C: Values, limits: Values) -> tuple[Values, Values]:
    """The best occupancy within the budgets, ``(S, A)``, and the budgets' multipliers."""
    pairs, d = table.available, np.zeros(table.R.shape)
    if not pairs.any():
        raise ValueError("every state is terminal, so there is nothing to choose")
    R, C = table.R[pairs], C[:, pairs]
    unit, units = np.abs(R).max() or 1.0, np.where(C.any(axis=1), np.abs(C).max(axis=1), 1.0)
    flow = highs.flow_matrix(table).T
    boost = 1024 if table.probability.min(initial=1) < 1e-8 else 1  # HiGHS drops entries below 1e-9
    try:
        result = highs.minimise(
            -R / unit,
            A_ub=C / units[:, None],
            b_ub=limits / units,
            A_eq=boost * flow,
            b_eq=boost * start[table.live],
        )
    except highs.NoSolution as error:
        if not error.infeasible:
            raise NotConverged(str(error), None) from None
        policy = "policy" if table.gamma < 1 else "policy that finishes"
        raise Infeasible(f"infeasible: no {policy} keeps its costs within {limits}") from None
    d[pairs] = np.maximum(result.x, 0)
    return d, np.maximum(-result.ineqlin.marginals, 0) * unit / units
