"""The exact value of a policy."""

from collections.abc import Callable
from functools import lru_cache
from typing import Unpack

import numpy as np

from mdp_envs.policies import Policy
from planners.horizon import backwards
from planners.policies import at_step, policy_for
from planners.proofs.optimum import Optimum, Tolerance, optimum_of
from planners.results import Evaluation, accepted
from planners.tables import graph, loops
from planners.tables.derived import follow
from planners.tables.table import Table
from planners.task import Keywords, Problem, Task, task_of


def evaluate(
    problem: Problem, policy: Policy, *, tol: float | None = None, **objective: Unpack[Keywords]
) -> Evaluation:
    """V^pi = R^pi + gamma * P^pi V^pi, with a proved ``error_bound``.

    ``policy`` is ``(S,)`` actions or ``(S, A)`` probabilities, and with a horizon it may have a
    leading step axis. At a temperature, its value includes its entropy or the price of its KL.

    >>> from mdp_envs import MDP
    >>> evaluate(MDP.from_arrays([[[1.0], [1.0]]], [[1, 3]], gamma=0.5), [[0.5, 0.5]]).V
    array([4.])
    """
    task = task_of(problem, **objective)
    return evaluate_task(task, policy_for(task, policy), tol)


def evaluate_task(task: Task, policy: np.ndarray, tol: float | None = None) -> Evaluation:
    tolerance, H = task.tolerance(tol), task.objective.horizon
    if H is None:
        found = values_of(task, follow(task.playable, policy[0]), tolerance)
        V, result = found.V, Evaluation(task, *found._replace(policy=policy[0]))
    else:
        V, bound = backwards(task, chains_by_step(task, policy))
        steps = np.broadcast_to(policy, (H, *policy.shape[1:]))
        result = Evaluation(task, V, steps, bound, H, "backward induction")
    return accepted(result, tolerance.required(V))


def chains_by_step(task: Task, policy: np.ndarray) -> Callable[[int], Table]:
    """From a step to the Markov chain that the policy follows at it."""
    return by_step(task, policy, lambda step, rule: follow(step.playable, rule))


def by_step(
    task: Task, policy: np.ndarray, derive: Callable[[Task, np.ndarray], Table]
) -> Callable[[int], Table]:
    """From a step to ``derive(its task, its rule)``, made once if nothing changes over time."""
    changes = bool(task.steps) or len(policy) > 1

    @lru_cache(maxsize=1)
    def made(step: int) -> Table:
        return derive(task.at(step), at_step(policy, step))

    return lambda step: made(step if changes else 0)


def values_of(task: Task, chain: Table, tolerance: Tolerance) -> Optimum:
    """The values of a policy's chain, whose KL, and so reward, may be infinite."""
    if task.objective.temperature == 0 or np.isfinite(chain.R).all():
        return optimum_of(chain, tolerance, task.name)
    finite = optimum_of(
        chain.but(R=np.where(np.isinf(chain.R), 0.0, chain.R)), tolerance, task.name
    )
    into, everything = graph.sources(chain), np.ones(chain.R.shape, dtype=bool)
    V = finite.V
    with np.errstate(invalid="ignore"):
        for infinity in -np.inf, np.inf:
            V[loops.can_reach(chain, into, everything, chain.R[:, 0] == infinity)] += infinity
    if np.isnan(V).any():
        raise ValueError(f"the value is inf - inf at {task.name(np.isnan(V))}")
    return finite
