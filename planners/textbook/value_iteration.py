"""Value iteration: apply the Bellman operator until the values stop changing."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from planners.horizon import solve_horizon
from planners.results import Solution
from planners.tables.backups import backups, backups_in_place
from planners.task import Keywords, Problem, task_of
from planners.textbook.stops import Stop, Watch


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
    return iterate(Watch("value iteration", task, task.table, stop, history), V0, in_place)


def iterate(watch: Watch, V0: ArrayLike, in_place: bool) -> Solution:
    """The whole algorithm. T is ``backup`` in tables/kernels.py, applied to every state."""
    T = backups_in_place if in_place else backups
    with watch:
        V = watch.start(V0)
        while not watch.is_done(V):
            V = T(watch.table, V)
    return watch.result(V)
