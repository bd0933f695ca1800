"""Value iteration: apply the Bellman operator until the values stop changing."""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from mdp_envs.options import positive, whole
from mdp_envs.policies import Policy
from planners.evaluation import evaluate_task
from planners.horizon import as_history, solve_horizon
from planners.policies import policy_for, values_for
from planners.progress import Progress
from planners.results import Evaluation, NotConverged, Solution
from planners.tables import kernels
from planners.tables.backups import backups
from planners.tables.derived import follow
from planners.tables.table import Table, Values
from planners.task import Keywords, Problem, Task, task_of
from planners.textbook.referee import Referee

MAX_SWEEPS = 1_000_000
MAX_SWEEPS_TO_INFINITY = 2_000  # where some value is infinite, the change may never shrink


def value_iteration(
    problem: Problem,
    *,
    tol: float | None = None,
    until_change: float | None = None,
    sweeps: int | None = None,
    V0: ArrayLike = 0,
    in_place: bool = False,
    history: bool = False,
    **objective: Unpack[Keywords],
) -> Solution:
    """V <- T V, where (T V)(s) = max_a R(s, a) + gamma * sum_s' P(s' | s, a) V(s').

    It stops once ``max |V - V*| <= tol`` is proved. Or it stops as the textbook does, when a
    sweep changes no value by ``until_change`` or after so many ``sweeps``, and reports the bound
    that it reached. ``in_place`` uses each new value at once. ``history`` keeps every iterate.
    With a horizon, this is backward induction.

    >>> from mdp_envs import MDP
    >>> loop = MDP.from_arrays([[[1.0]]], [1], gamma=0.5)
    >>> value_iteration(loop, sweeps=3, history=True).history.ravel()
    array([0.  , 1.  , 1.5 , 1.75])
    """
    task, stop = task_of(problem, **objective), Stop(tol, until_change, sweeps)
    task.refuse("value_iteration", "simultaneous moves", remedy="planners.shapley_iteration")
    if task.objective.horizon is not None and not (stop.is_textbook or in_place or np.any(V0)):
        return solve_horizon(task, task.tolerance(tol), history)
    return _iterate(task, task.table, "value iteration", stop, V0, in_place, history)


def iterative_evaluation(
    problem: Problem,
    policy: Policy,
    *,
    tol: float | None = None,
    until_change: float | None = None,
    sweeps: int | None = None,
    V0: ArrayLike = 0,
    in_place: bool = False,
    history: bool = False,
    **objective: Unpack[Keywords],
) -> Evaluation:
    """V <- T^pi V: value iteration on a policy's chain. ``evaluate`` is the direct method."""
    task, stop = task_of(problem, **objective), Stop(tol, until_change, sweeps)
    rules = policy_for(task, policy)
    if task.objective.horizon is not None and not (stop.is_textbook or in_place or np.any(V0)):
        found = evaluate_task(task, rules, tol)
        return replace(found, history=as_history(found.V)) if history else found
    rule = rules[0]
    chain = follow(task.playable, rule)
    if not np.isfinite(chain.R).all():
        raise ValueError("the policy's KL from the reference is infinite: use planners.evaluate")

    def of_policy(found: Solution) -> Evaluation:
        proof = found.error_bound, found.iterations, found.method
        return Evaluation(task, found.V, rule, *proof, history=found.history)

    try:
        return of_policy(_iterate(task, chain, "iterative evaluation", stop, V0, in_place, history))
    except NotConverged as error:
        raise NotConverged(str(error), of_policy(error.solution)) from None


def sweep(table: Table, V: Values, in_place: bool) -> Values:
    """T V; or, in place, the same with each state seeing the new values of those before it."""
    if not in_place:
        return backups(table, V)
    V = V.copy()
    kernels.fill_backups(table, V, V, 0, len(V))
    return V


def _iterate(
    task: Task,
    table: Table,
    method: str,
    stop: "Stop",
    V0: ArrayLike,
    in_place: bool,
    history: bool,
) -> Solution:
    task.refuse(f"{method} with these options", "a horizon", remedy="planners.solve or evaluate")
    referee = Referee(task, table, stop.tol, history, whole=stop.is_textbook)
    V = referee.start(values_for(task, "V0", V0, (task.mdp.n_states,)))
    infinite = referee.infinite & stop.is_textbook
    limit = MAX_SWEEPS_TO_INFINITY if infinite.any() else MAX_SWEEPS
    with Progress(method, "sweeps", stop.sweeps) as progress:
        for k in range(1, (limit if stop.sweeps is None else stop.sweeps) + 1):
            previous, V = V, sweep(referee.table, V, in_place)
            change = float(np.abs(V - previous).max())
            referee.record(V)
            progress.advance(change=change)
            if stop.is_textbook and change < (stop.until_change or 0):
                return referee.result(V, k, method)
            if not stop.is_textbook and referee.should_stop(V, change):
                return referee.accepted(referee.result(V, k, method))
    if stop.sweeps is not None:
        return referee.result(V, stop.sweeps, method)
    cause = f", as the value is infinite at {task.name(infinite)}" if infinite.any() else ""
    raise NotConverged(
        f"{method} was still changing by {change:.3g} after {limit:,} sweeps{cause}: "
        "planners.solve and planners.evaluate do not depend on sweeps",
        referee.result(V, limit, method),
    )


@dataclass(frozen=True)
class Stop:
    """When to stop: at a proved bound, or by the textbook's rules, whichever comes first."""

    tol: float | None
    until_change: float | None
    sweeps: int | None

    def __post_init__(self) -> None:
        if self.tol is not None and self.is_textbook:
            raise ValueError("give either `tol`, or the textbook's `until_change` and `sweeps`")
        if self.until_change is not None:
            positive("until_change", self.until_change)
        if self.sweeps is not None:
            whole("sweeps", self.sweeps, low=0)

    @property
    def is_textbook(self) -> bool:
        return self.until_change is not None or self.sweeps is not None
