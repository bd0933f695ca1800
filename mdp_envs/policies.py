"""Policies for one step: ``(S,)`` actions or ``(S, A)`` probabilities, or a dict of either."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdp_envs.checks import SUM_TOLERANCE
from mdp_envs.model import MDP
from mdp_envs.options import check_probability

Policy = ArrayLike | Mapping[Any, Any]  # a mapping is {state: action} or {state: {action: chance}}


class Choices(NamedTuple):
    """What a policy is for."""

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    mask: NDArray[np.bool_]  # (S, A)
    unread: NDArray[np.bool_]  # (S,): the policy chooses nothing here, so anything is accepted

    @classmethod
    def of(cls, like: "Like") -> "Choices":
        if isinstance(like, Choices):
            return like
        if isinstance(like, MDP):
            return cls(like.states, like.actions, like.mask, like.terminal)
        return cls(range(like[0]), range(like[1]), np.ones(like, bool), np.zeros(like[0], bool))

    def first_fault(self, valid: NDArray[np.bool_]) -> int | None:
        return None if (fine := valid | self.unread).all() else int(fine.argmin())


Like = MDP | Choices | tuple[int, ...]  # the last is a shape, (S, A)


def as_probabilities(policy: NDArray, n_actions: int) -> NDArray[np.float64]:
    """A checked policy of either kind, as ``(S, A)`` probabilities."""
    if policy.ndim == 2:
        return policy
    return (policy[:, None] == np.arange(n_actions)).astype(float)


def evenly(allowed: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The policy that is uniform over what each row allows."""
    return allowed / allowed.sum(axis=-1, keepdims=True)


def as_table(policy: Policy, like: Like) -> NDArray[np.float64]:
    """What ``checked`` returns, as ``(S, A)`` probabilities."""
    choices = Choices.of(like)
    return as_probabilities(checked(policy, choices), len(choices.actions))


def checked(policy: Policy, like: Like) -> NDArray:
    """A private copy of a user's policy, as actions or as probabilities.

    >>> checked({1: 0, 0: {0: 0.25, 1: 0.75}}, (2, 2))
    array([[0.25, 0.75],
           [1.  , 0.  ]])
    """
    choices = Choices.of(like)
    (S, A), array = choices.mask.shape, as_array(policy, choices)
    if array.shape == (S,):
        return _actions(array, choices)
    if array.shape == (S, A):
        return _probabilities(array, choices)
    raise ValueError(
        f"a policy has shape {(S,)} for actions or {(S, A)} for probabilities. "
        f"This one has {array.shape}"
    )


def as_array(policy: Policy, like: Like) -> NDArray:
    """The numbers that a policy stands for, with their shape and their values still unchecked."""
    array = (
        _by_name(policy, Choices.of(like)) if isinstance(policy, Mapping) else np.asarray(policy)
    )
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise TypeError(
            "a policy is an array of actions or of probabilities, or a dict from states to "
            f"actions, not {type(policy).__name__}; for an agent, pass "
            "agents.policy_of(agent, env), and for a solution, its `policy`"
        )
    return array


def sums_to_one(chances: NDArray) -> NDArray[np.bool_]:
    """For each row, whether it is a distribution, as nearly as people type one."""
    is_whole = np.abs(np.einsum("sa->s", chances) - 1) <= SUM_TOLERANCE
    return is_whole if chances.min() >= 0 else is_whole & (chances >= 0).all(axis=1)


def completed(chances: NDArray[np.float64], like: Like) -> NDArray[np.float64]:
    """``chances``, with each empty row filled in. Only a state with no choice may have one."""
    choices, missing = Choices.of(like), ~chances.any(axis=1)
    if (s := choices.first_fault(~missing | (choices.mask.sum(axis=1) == 1))) is not None:
        raise ValueError(f"the policy has no action for state {choices.states[s]!r}")
    chances[missing, choices.mask[missing].argmax(axis=1)] = 1
    return chances


def _actions(array: NDArray, choices: Choices) -> NDArray[np.int64]:
    A = len(choices.actions)
    valid = (array >= 0) & (array < A) & (array == np.floor(array))
    if (s := choices.first_fault(valid)) is not None:
        raise ValueError(
            f"the policy takes action {array[s]} in state {choices.states[s]!r}, "
            f"but actions are whole numbers in 0..{A - 1}"
        )
    return np.where(valid, array, 0).astype(np.int64)


def _probabilities(array: NDArray, choices: Choices) -> NDArray[np.float64]:
    chances = np.array(array, dtype=float, order="C")
    valid = sums_to_one(chances)
    if (s := choices.first_fault(valid)) is not None:
        raise ValueError(
            f"the policy's probabilities in state {choices.states[s]!r} are {chances[s]}, which "
            f"sum to {chances[s].sum():.8g}: they must not be negative, and must sum to 1"
        )
    chances[~valid] = 1
    return chances / chances.sum(axis=1, keepdims=True)


def _by_name(policy: Mapping[Any, Any], choices: Choices) -> NDArray:
    state_of, action_of = _finder("state", choices.states), _finder("action", choices.actions)
    chances, named = np.zeros(choices.mask.shape), set()
    for state, choice in policy.items():
        if (s := state_of(state)) in named:
            raise ValueError(f"the policy names state {choices.states[s]!r} twice")
        named.add(s)
        if choice is None and choices.unread[s]:
            continue
        for action, p in choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)]:
            chances[s, action_of(action)] += check_probability("each chance of a policy", p)
    chances = completed(chances, choices)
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
