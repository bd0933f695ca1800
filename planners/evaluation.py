"""The exact value of a policy."""

from numpy.typing import ArrayLike

from mdp_envs.policies import PolicyLike
from planners.arguments import Policies, chains_by_step, policies_for
from planners.certificate.tolerance import Tolerance
from planners.proving import proved
from planners.results import Evaluation
from planners.task import Problem, Task, task_of


def evaluate(
    problem: Problem,
    policy: PolicyLike,
    *,
    tol: float | None = None,
    gamma: float | None = None,
    horizon: int | None = None,
    temperature: float = 0.0,
    reference: ArrayLike | None = None,
    terminal_values: ArrayLike | None = None,
) -> Evaluation:
    """The values of a policy, `V = R^pi + gamma * P^pi V`, with a proved bound in every state.

    At a temperature, a policy's value includes its entropy or the price of its KL.

    Args:
        problem: An `MDP`, an environment that has a model, or a list of models, one a step.
        policy: `(S,)` actions, `(S, A)` probabilities or a dict of labels. With a horizon,
            an array may have a leading axis of steps.
        tol: The error bound to prove in every state. By default, 1e-8 of each state's own scale.
        gamma: The discount. By default the model's.
        horizon: The number of steps. By default the model's own, if it has one.
        temperature: The weight of entropy, or the price of KL from `reference`.
        reference: `(S, A)` or `(A,)` weights. By default the model's own, or all 1.
        terminal_values: `(S,)`: with a horizon, the value of each state after the last step.

    Returns:
        The policy's `V`, `Q`, `start_value` and `error_bounds`.

    Raises:
        NotConverged: If the bound cannot be proved.
        UndefinedValue: If some total is inf - inf.

    Example:
        >>> from mdp_envs import MDP
        >>> evaluate(MDP.from_arrays([[[1.0], [1.0]]], [[1, 3]], gamma=0.5), [[0.5, 0.5]]).V
        array([4.])
    """
    task = task_of(problem, gamma, horizon, temperature, reference, terminal_values).for_policies()
    return evaluate_task(task, policies_for(task, policy), task.tolerance(tol))


def evaluate_task(task: Task, policies: Policies, tolerance: Tolerance) -> Evaluation:
    """A policy's value is the optimum of its operator, which has one action."""
    return proved(Evaluation, task, chains_by_step(task, policies), tolerance, policies)
