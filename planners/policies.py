"""Reading the policies and values that users pass in."""

import numpy as np
from numpy.typing import ArrayLike

from mdp_envs import MDP, checks
from mdp_envs.policies import Policy, as_array, as_probabilities, checked
from planners.tables.table import Values
from planners.task import Task


def policy_for(task: Task, policy: Policy) -> np.ndarray:
    """A checked copy of a policy, with a leading step axis that has length 1 if it is stationary.

    Integers are actions, ``(steps, S)``, and floats are probabilities, ``(steps, S, A)``.
    """
    (S, A), H = task.mdp.mask.shape, task.objective.horizon
    table = as_array(policy, task.mdp)
    is_actions, is_chances = table.shape in ((S,), (H, S)), table.shape in ((S, A), (H, S, A))
    if not is_actions and not is_chances:
        by_step = f", or by step {(H, S)} or {(H, S, A)}" if H else "; a step axis needs `horizon`"
        raise ValueError(
            f"a policy has shape {(S,)} for actions or {(S, A)} for probabilities{by_step}. "
            f"This one has {table.shape}"
        )
    rule = (S,) if is_actions and (not is_chances or table.dtype.kind in "iu") else (S, A)
    rules = np.stack([checked(step, task.mdp) for step in table.reshape(-1, *rule)])
    for h in range(max(len(rules), len(task.steps))):
        _check_defined(task.at(h).mdp, at_step(rules, h))
    return rules


def at_step(policy: np.ndarray, step: int) -> np.ndarray:
    """The rule that a checked policy follows at one step."""
    return policy[min(step, len(policy) - 1)]


def _check_defined(mdp: MDP, policy: np.ndarray) -> None:
    if mdp.defined.all():
        return
    missing = (as_probabilities(policy, mdp.n_actions) > 0) & ~mdp.defined
    if missing.any():
        raise ValueError(
            f"the policy may choose {mdp.describe(*np.argwhere(missing)[0])}, which has no "
            "outcome in this model: keep the policy within `mdp.mask`"
        )


def values_for(task: Task, name: str, values: ArrayLike, shape: tuple[int, ...]) -> Values:
    """A checked copy of a V or a Q. A single number fills it."""
    array = checks.numbers(name, np.full(shape, values) if np.ndim(values) == 0 else values, shape)
    if np.isnan(array).any():
        raise ValueError(f"{name} is NaN at {task.mdp.describe(*np.argwhere(np.isnan(array))[0])}")
    return array
