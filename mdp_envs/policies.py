"""Policies for one step: ``(S,)`` actions or ``(S, A)`` probabilities."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdp_envs.checks import SUM_TOLERANCE
from mdp_envs.model import MDP
from mdp_envs.options import chance

Policy = ArrayLike | Mapping[Any, Any]  # a mapping is {state: action} or {state: {action: chance}}


def as_probabilities(policy: NDArray, n_actions: int) -> NDArray[np.float64]:
    """A checked policy of either kind, as ``(S, A)`` probabilities."""
    if policy.ndim == 2:
        return policy
    return (policy[:, None] == np.arange(n_actions)).astype(float)


def evenly(allowed: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The policy that is uniform over what each row allows."""
    return allowed / allowed.sum(axis=1, keepdims=True)


def as_table(policy: Policy, like: MDP | tuple[int, ...]) -> NDArray[np.float64]:
    """What ``checked`` returns, as ``(S, A)`` probabilities."""
    return as_probabilities(checked(policy, like), _shape(like)[1])


def checked(policy: Policy, like: MDP | tuple[int, ...]) -> NDArray:
    """A private copy of a user's policy for a model, or for a shape ``(S, A)``.

    Nothing is chosen in a terminal state, so whatever stands there is accepted.

    >>> checked({1: 0, 0: {0: 0.25, 1: 0.75}}, (2, 2))
    array([[0.25, 0.75],
           [1.  , 0.  ]])
    """
    (S, A), array = _shape(like), as_array(policy, like)
    if array.shape == (S,):
        valid = (array >= 0) & (array < A) & (array == np.floor(array))
        if not valid.all():
            s = _first_fault(valid, like)
            if s is not None:
                raise ValueError(
                    f"the policy takes action {array[s]} in {_describe(like, s)}, "
                    f"but actions are whole numbers in 0..{A - 1}"
                )
            array = np.where(valid, array, 0)
        return array.astype(np.int64)
    if array.shape != (S, A):
        raise ValueError(
            f"a policy has shape {(S,)} for actions or {(S, A)} for probabilities. "
            f"This one has {array.shape}"
        )
    chances = np.array(array, dtype=float, order="C")
    valid = sums_to_one(chances)
    if (s := _first_fault(valid, like)) is not None:
        raise ValueError(
            f"the policy's probabilities in {_describe(like, s)} are {chances[s]}, which sum "
            f"to {chances[s].sum():.8g}: they must not be negative, and must sum to 1"
        )
    chances[~valid] = 1
    return chances / chances.sum(axis=1, keepdims=True)


def sums_to_one(chances: NDArray) -> NDArray[np.bool_]:
    """For each row, whether it is a distribution, as nearly as people type one."""
    with np.errstate(invalid="ignore"):
        return (chances >= 0).all(axis=1) & (np.abs(chances.sum(axis=1) - 1) <= SUM_TOLERANCE)


def as_array(policy: Policy, like: MDP | tuple[int, ...]) -> NDArray:
    """The numbers that a policy stands for, with their shape and their values still unchecked."""
    array = _by_name(policy, like) if isinstance(policy, Mapping) else np.asarray(policy)
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise TypeError(
            "a policy is an array of actions or of probabilities, or a dict from states to "
            f"actions, not {type(policy).__name__}; for an agent, pass "
            "agents.policy_of(agent, env), and for a solution, its `policy`"
        )
    return array


def completed(chances: NDArray[np.float64], mdp: MDP) -> NDArray[np.float64]:
    """``chances``, with each empty row filled in. Only a state with no choice may have one."""
    missing = ~chances.any(axis=1)
    if (undecided := missing & ~mdp.terminal & (mdp.mask.sum(axis=1) > 1)).any():
        raise ValueError(f"the policy has no action for {mdp.describe(int(undecided.argmax()))}")
    chances[missing, mdp.mask[missing].argmax(axis=1)] = 1
    return chances


def _by_name(policy: Mapping[Any, Any], like: MDP | tuple[int, ...]) -> NDArray:
    S, A = _shape(like)
    state_of = _finder("state", like.states if isinstance(like, MDP) else range(S))
    action_of = _finder("action", like.actions if isinstance(like, MDP) else range(A))
    chances = np.zeros((S, A))
    for state, choice in policy.items():
        s = state_of(state)
        if chances[s].any():
            raise ValueError(f"the policy names {_describe(like, s)} twice")
        for action, p in choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)]:
            chances[s, action_of(action)] += chance(f"the chance of {action!r} in {state!r}", p)
    chances = completed(chances, like) if isinstance(like, MDP) else chances
    is_certain = (np.count_nonzero(chances, axis=1) == 1) & (chances.max(axis=1) == 1)
    return chances.argmax(axis=1) if is_certain.all() else chances


def _finder(kind: str, labels: Sequence[Hashable]) -> Callable[[Any], int]:
    """From a label to its index. An integer is an index itself, unless some label is a number."""
    index = {label: i for i, label in enumerate(labels)}
    is_named = not any(isinstance(label, Real) for label in index)

    def find(label: Any) -> int:
        if is_named and isinstance(label, Integral) and 0 <= int(label) < len(labels):
            return int(label)
        try:
            return index[label]
        except (KeyError, TypeError):
            examples = ", ".join(map(repr, labels[:4])) + ", ..." * (len(labels) > 4)
            raise ValueError(
                f"the policy names the {kind} {label!r}, but the {kind}s are {examples}"
            ) from None

    return find


def _shape(like: MDP | tuple[int, ...]) -> tuple[int, ...]:
    return like.mask.shape if isinstance(like, MDP) else like


def _describe(like: MDP | tuple[int, ...], state: int) -> str:
    return like.describe(state) if isinstance(like, MDP) else f"state {state}"


def _first_fault(valid: NDArray[np.bool_], like: MDP | tuple[int, ...]) -> int | None:
    fine = valid | like.terminal if isinstance(like, MDP) else valid
    return None if fine.all() else int(fine.argmin())
