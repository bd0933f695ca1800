"""``solve``: the optimum of any problem, by the fastest method."""

from typing import Unpack

from planners.games.shapley import solve_simultaneous
from planners.horizon import solve_horizon
from planners.proofs.optimum import optimum_of
from planners.results import Solution, accepted
from planners.task import Keywords, Problem, Task, task_of


def solve(problem: Problem, *, tol: float | None = None, **objective: Unpack[Keywords]) -> Solution:
    """V*, Q* and an optimal policy, with a proof that ``max |V - V*| <= error_bound <= tol``.

    By default ``tol`` is 1e-8 of the largest finite value or reward, and models of up to 20,000
    states are solved until only rounding is left. A game gets its minimax values.
    Raises ``NotConverged`` if the bound cannot be proved.

    >>> from mdp_envs import MDP
    >>> P = [[[0.8, 0.2], [0.2, 0.8]], [[0.5, 0.5], [0.3, 0.7]]]
    >>> solve(MDP.from_arrays(P, [[5, 10], [2, 8]], gamma=0.9)).V.round(6)
    array([86.788991, 84.954128])
    """
    return solve_task(task_of(problem, **objective), tol)


def solve_task(task: Task, tol: float | None = None) -> Solution:
    tolerance = task.tolerance(tol)
    if task.objective.horizon is not None:
        return solve_horizon(task, tolerance)
    if task.mdp.joint_actions is not None:
        return solve_simultaneous(task, tolerance, accelerated=True)
    found = optimum_of(task.table, tolerance, task.name)
    return accepted(Solution(task, *found), tolerance.required(found.V))
