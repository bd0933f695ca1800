"""Proved values for the operators of a task. Here alone does its horizon choose the method."""

from planners.arguments import Policies
from planners.certificate.horizon import OperatorAt
from planners.certificate.optimum import prove_optimum
from planners.certificate.tolerance import Tolerance
from planners.fast.search import search
from planners.operators.arrays import Values
from planners.results import Result, accepted
from planners.task import Task
from planners.textbook.backward_induction import proved_backwards
from planners.textbook.policy_iteration import plain_solver


def proved(
    kind: type[Result],
    task: Task,
    T_at: OperatorAt,
    tolerance: Tolerance,
    policies: Policies | None = None,
    V0: Values | None = None,
) -> Result:
    """The solution of V_h = T_h V_(h+1), or with no horizon of V = T V, as a result of ``kind``.

    Its policy is an optimal one, unless the operators are those of given ``policies``.
    """
    if task.objective.horizon is not None:
        return proved_backwards(kind, task, T_at, tolerance, policies)
    T = T_at(0)
    found = prove_optimum(T, tolerance, search if T.is_compiled else plain_solver, V0)
    if policies is not None:
        found = found._replace(policy=policies[0])
    return accepted(kind._of(task, found), found, tolerance)
