"""Backward induction: one backup for each step, from the last to the first."""

import numpy as np
from numpy.typing import ArrayLike

from mdp_envs.progress import Progress
from planners.arguments import Policies
from planners.certificate.horizon import OperatorAt, bound_rounding
from planners.certificate.tolerance import Tolerance
from planners.errors import UndefinedValue
from planners.operators.arrays import Values
from planners.results import Result, Solution, fail
from planners.task import Problem, Task, task_of

MAX_BYTES = 2**33  # for the results of every step


def backward_values(T_at: OperatorAt, H: int, terminal_values: Values) -> Values:
    """``(H + 1, S)``: V_H is given, and V_h = T_h V_(h+1)."""
    V = np.empty((H + 1, len(terminal_values)))
    V[H] = terminal_values
    with Progress("backward induction", "steps", H) as progress:
        for h in reversed(range(H)):
            V[h] = T_at(h)(V[h + 1])  # max_a R_h + gamma * P_h V_(h+1)
            progress.advance()
    return V


def backward_induction(
    problem: Problem,
    *,
    tol: float | None = None,
    history: bool = False,
    gamma: float | None = None,
    horizon: int | None = None,
    temperature: float = 0.0,
    reference: ArrayLike | None = None,
    terminal_values: ArrayLike | None = None,
) -> Solution:
    """The optimum over `horizon` steps: `V_H = terminal_values`, and `V_h = T V_(h+1)`.

    Args:
        problem: An `MDP`, an environment that has a model, or a list of models, one a step.
        tol: The error bound to prove in every state. By default, 1e-8 of each state's own scale.
        history: Whether to keep the values in the order found, from `V_H` to `V_0`.
        gamma: The discount. By default the model's.
        horizon: The number of steps. By default the model's own, if it has one.
        temperature: The weight of entropy, or the price of KL from `reference`.
        reference: `(S, A)` or `(A,)` weights. By default the model's own, or all 1.
        terminal_values: `(S,)`: with a horizon, the value of each state after the last step.

    Returns:
        `V` of shape `(H, S)`, exact but for rounding. `Q` and `policy` are computed when read.

    Example:
        >>> from mdp_envs import MDP
        >>> loop = MDP.from_arrays([[[1.0]]], [1], gamma=1)
        >>> backward_induction(loop, horizon=3, terminal_values=[10]).V.ravel()
        array([13., 12., 11.])
    """
    task = task_of(problem, gamma, horizon, temperature, reference, terminal_values)
    task = task.plain_if_small()
    if task.objective.horizon is None:
        raise ValueError("backward_induction needs a `horizon`, or a list of models by step")
    return proved_backwards(Solution, task, task.T_at, task.tolerance(tol), history=history)


def proved_backwards(
    kind: type[Result],
    task: Task,
    T_at: OperatorAt,
    tolerance: Tolerance,
    policies: Policies | None = None,
    history: bool = False,
) -> Result:
    """Backward induction on ``T_at``, as a result of some ``kind`` with its bounds."""
    H = task.objective.horizon or 0
    _check_size(task, H)
    with np.errstate(invalid="ignore"):
        V = backward_values(T_at, H, task.terminal_values)
    if np.isnan(V.max()):
        undefined = np.isnan(V.max(axis=0))
        raise UndefinedValue(f"the value is inf - inf at {task.name(undefined)}", undefined)
    bounds, passes = bound_rounding(T_at, V, tolerance)
    kept = V[::-1].copy() if history else None
    result = kind(task, V[:H], policies, bounds, H, "backward induction", history=kept)
    if not passes:
        fail(result, result.method, bounds, tolerance.allowed(V[:H]))
    return result


def _check_size(task: Task, H: int) -> None:
    """Refuse a horizon whose results would not fit. Simultaneous moves keep a policy too."""
    S, A = task.mdp.mask.shape
    size = 8 * H * S * (1 if task.mdp.joint_actions is None else 1 + 2 * A)
    if size > MAX_BYTES:
        raise ValueError(
            f"the results for {S:,} states at {H:,} steps would take {size / 2**30:,.0f} GiB; "
            f"the limit is {MAX_BYTES // 2**30} GiB. Use a shorter horizon, or none"
        )
