"""Iterative policy evaluation: value iteration where the policy makes every choice."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from mdp_envs.policies import Policy
from planners.evaluation import evaluate_task
from planners.horizon import as_history
from planners.policies import policy_for
from planners.results import Evaluation, NotConverged, Solution
from planners.tables.derived import follow
from planners.task import Keywords, Problem, task_of
from planners.textbook.stops import Stop, Watch
from planners.textbook.value_iteration import iterate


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
    """V <- R^pi + gamma * P^pi V, with the options of ``value_iteration``.

    ``evaluate`` solves the same equation directly.
    """
    task, stop = task_of(problem, **objective), Stop(tol, until_change, sweeps)
    rules = policy_for(task, policy)
    if task.objective.horizon is not None and not (stop.is_textbook or in_place or np.any(V0)):
        found = evaluate_task(task, rules, tol)
        return replace(found, history=as_history(found.V)) if history else found
    chain = follow(task.playable, rules[0])
    if not np.isfinite(chain.R).all():
        raise ValueError("the policy's KL from the reference is infinite: use planners.evaluate")

    def of_policy(found: Solution) -> Evaluation:
        proof = found.error_bound, found.iterations, found.method
        return Evaluation(task, found.V, rules[0], *proof, history=found.history)

    watch = Watch("iterative evaluation", task, chain, stop, history)
    try:
        return of_policy(iterate(watch, V0, in_place))
    except NotConverged as error:
        raise NotConverged(str(error), of_policy(error.solution)) from None
