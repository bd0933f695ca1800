"""Backward induction: one backup for each step, from the last to the first."""

from typing import Unpack

from planners.horizon import solve_horizon
from planners.results import Solution
from planners.task import Keywords, Problem, task_of


def backward_induction(
    problem: Problem,
    *,
    tol: float | None = None,
    history: bool = False,
    **objective: Unpack[Keywords],
) -> Solution:
    """The optimum over ``horizon`` steps: V_H = 0, and V_h = T V_(h+1).

    ``problem`` may be a list of models, one for each step. ``V`` has shape ``(H, S)``;
    ``Q`` and ``policy`` are computed only if they are read. ``history`` runs from V_H to V_0.
    """
    task = task_of(problem, **objective)
    if task.objective.horizon is None:
        raise ValueError("backward_induction needs a `horizon`, or a list of models by step")
    return solve_horizon(task, task.tolerance(tol), history)
