"""Judging answers: numbers by a tolerance, and policies by their exact value."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import planners
from mdp_envs import MDP
from mdp_envs.policies import as_table, evenly

ROUNDING = 1e-6  # the relative error allowed where no stopping rule applies; float32 nearly fits
NEARLY_OPTIMAL = 0.1  # a loss of less than this share of the largest value


class Wrong(Exception):
    """An answer that earns nothing. The message is the feedback."""


class Mistake(NamedTuple):
    """What a known-wrong implementation returns."""

    name: str
    values: NDArray  # (S,) or (S, A)
    actions: NDArray | None = None  # (S,): for values of states, the action behind each


@dataclass(frozen=True)
class Expected:
    """The right values, how far from them an answer may be, and the usual wrong ones."""

    symbol: str
    values: NDArray
    tolerance: float
    mistakes: Sequence[Mistake] = ()

    @property
    def telling(self) -> bool:
        """Whether every mistake is far from right, and from every other mistake."""
        known = [Mistake("", self.values), *self.mistakes]
        return all(
            np.abs(one.values - other.values).max() > 5 * self.tolerance
            for i, one in enumerate(known)
            for other in known[:i]
            if one.name != other.name
        )

    def judge(self, answer: Any) -> None:
        given = numbers(answer, self.symbol, self.values.shape)
        error = np.abs(given - self.values)
        if error.max(initial=0) <= self.tolerance:
            return
        worst = tuple(map(int, np.unravel_index(error.argmax(), error.shape)))
        entry = self.symbol + "".join(f"[{i}]" for i in worst)
        raise Wrong(
            f"{entry} is {given[worst]:.9g}, but should be {self.values[worst]:.9g} "
            f"to within {self.tolerance:.2g}.{self.diagnosis(given, worst)}"
        )

    def diagnosis(self, given: NDArray, where: tuple[int, ...]) -> str:
        """A sentence on the known mistake that ``given`` matches, with evidence at ``where``."""
        for name, values, actions in self.mistakes:
            if np.abs(given - values).max() <= 2 * self.tolerance:
                action = where[1] if actions is None else actions[where[0]]
                return (
                    f" This is consistent with {name}: at state {where[0]}, action {action}, "
                    f"that mistake gives {values[where]:.6g} too."
                )
        return ""


def rounding(values: NDArray) -> float:
    """The tolerance for numbers of this size, where no stopping rule applies."""
    return ROUNDING * max(1.0, float(np.abs(values).max()))


def numbers(answer: Any, name: str, *shapes: tuple[int, ...]) -> NDArray[np.float64]:
    """``answer`` as a finite array that has one of ``shapes``."""
    wanted = f"{name} should be numbers of shape {' or '.join(map(str, shapes))}"
    try:
        array = np.array(_listed(answer))
    except (ValueError, KeyError, RecursionError):
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise Wrong(f"{wanted}, not {reprlib.repr(answer)}.")
    if array.shape not in shapes:
        raise Wrong(f"{wanted}, not of shape {array.shape}.")
    if not np.isfinite(array).all():
        raise Wrong(f"{name} holds NaN or an infinity.")
    return array.astype(float)


def _listed(answer: Any) -> Any:
    """A dict from 0, 1, 2, ... is as good as a list. Its keys arrive as text."""
    if isinstance(answer, dict):
        answer = [answer[str(i)] for i in range(len(answer))]
    return [_listed(item) for item in answer] if isinstance(answer, list) else answer


def values_and_policy(answer: Any) -> tuple[Any, Any]:
    if not isinstance(answer, list) or len(answer) != 2:
        raise Wrong(f"Return the pair (V, policy), not {reprlib.repr(answer)}.")
    return answer[0], answer[1]


def policy_in(answer: Any, mdp: MDP) -> NDArray[np.float64]:
    """``(S, A)`` probabilities of legal actions, from those or from an action for each state."""
    S, A = mdp.mask.shape
    given = numbers(answer, "The policy", (S,), (S, A))
    given[mdp.terminal] = 0 if given.ndim == 1 else 1 / A  # nothing is chosen there
    try:
        policy = as_table(given, (S, A))  # by shape: students know states by number, not by label
    except ValueError as error:
        raise Wrong(f"{str(error).capitalize()}.") from None
    policy[mdp.terminal] = evenly(mdp.mask)[mdp.terminal]
    for s, a in np.argwhere((policy > 0) & ~mdp.mask)[:1]:
        raise Wrong(
            f"The policy takes an illegal action at state {s}, action {a}. "
            "This is consistent with illegal actions in the max."
        )
    return policy


def losses(mdp: MDP, policy: NDArray, best: NDArray, **objective: Any) -> NDArray[np.float64]:
    """``(S,)``: what ``policy`` loses. In a game, each side faces the best reply to it."""
    if not mdp.is_game:
        return best - planners.evaluate(mdp, policy, **objective).V
    replies = [planners.best_response(mdp, policy, player=side).V for side in (0, 1)]
    return np.abs(np.array(replies) - best).max(axis=0)


def judge_policy(mdp: MDP, answer: Any, best: NDArray, allowed: float, **objective: Any) -> None:
    """Accept any policy that loses at most ``allowed`` from every state."""
    policy = policy_in(answer, mdp)
    loss = losses(mdp, policy, best, **objective)
    if (loss > allowed).any():
        s = loss.argmax()
        raise Wrong(
            f"From state {s}, where it takes action {policy[s].argmax()}, the policy loses "
            f"{loss[s]:.6g} against the optimum; at most {allowed:.2g} is allowed."
        )


def rewards_skill(mdp: MDP, best: NDArray, allowed: float) -> bool:
    """Whether random play is far from optimal."""
    loss = losses(mdp, evenly(mdp.mask), best).max()
    return bool(loss > max(NEARLY_OPTIMAL * np.abs(best).max(), 5 * allowed))
