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
FLOAT_ERROR = 1e-13  # the relative error allowed to one sum of doubles: some 450 roundings
NEARLY_OPTIMAL = 0.1  # a loss of less than this share of the value at stake
ILLEGAL = "illegal actions in the max"  # the one known mistake that a policy alone can show

Tolerance = float | NDArray[np.float64]  # for all entries, or for each


class Wrong(Exception):
    """An answer that earns nothing. The message is the feedback.

    Attributes:
        mistake: The name of the known mistake that the answer matches, if any.
    """

    def __init__(self, feedback: str, mistake: str | None = None) -> None:
        super().__init__(feedback)
        self.mistake = mistake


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
    tolerance: Tolerance
    mistakes: Sequence[Mistake] = ()

    @property
    def discriminating(self) -> bool:
        """Whether every mistake is far from right, and from every other mistake."""
        known = [Mistake("", self.values), *self.mistakes]
        return all(
            (np.abs(one.values - other.values) > 5 * self.tolerance).any()
            for i, one in enumerate(known)
            for other in known[:i]
            if one.name != other.name
        )

    def judge(self, answer: Any) -> None:
        """Raise ``Wrong`` unless every entry of ``answer`` is within its tolerance."""
        given = numbers(answer, self.symbol, self.values.shape)
        tolerance = np.broadcast_to(self.tolerance, given.shape)
        excess = np.abs(given - self.values) / tolerance
        if excess.max(initial=0) <= 1:
            return
        worst = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
        entry = self.symbol + "".join(f"[{i}]" for i in worst)
        # Enough digits to show a difference of the tolerance.
        digits = max(9, 2 + int(np.log10(1 + abs(self.values[worst]) / tolerance[worst])))
        fault = (
            f"{entry} is {given[worst]:.{digits}g}, but should be {self.values[worst]:.{digits}g} "
            f"to within {tolerance[worst]:.2g}."
        )
        raise self.diagnosed(fault, given, worst)

    def diagnosed(self, fault: str, given: NDArray, where: tuple[int, ...]) -> Wrong:
        """``fault``, and the known mistake that ``given`` matches, with evidence at ``where``."""
        for name, values, actions in self.mistakes:
            if (np.abs(given - values) <= 2 * self.tolerance).all():
                action = where[1] if actions is None else actions[where[0]]
                return Wrong(
                    f"{fault} This is consistent with {name}: at state {where[0]}, "
                    f"action {action}, that mistake gives {values[where]:.6g} too.",
                    name,
                )
        return Wrong(fault)


def rounding(values: NDArray | float) -> float:
    """One tolerance for numbers of like size, such as we draw. An instructor's may not be."""
    return ROUNDING * max(1.0, float(np.abs(values).max()))


def reward_scale(mdp: MDP, policy: NDArray) -> NDArray[np.float64]:
    """``(S,)``: the expected discounted sum of |reward| under ``policy``.

    The rounding error of a state's value is relative to this, whatever other states are worth.
    """
    outcomes = mdp.outcomes
    absolute = outcomes._replace(reward=np.abs(outcomes.reward))
    return planners.evaluate(MDP(absolute, mdp.mask.shape, **mdp.options), policy).V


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
            f"This is consistent with {ILLEGAL}.",
            ILLEGAL,
        )
    return policy


def losses(mdp: MDP, policy: NDArray, best: NDArray, **objective: Any) -> NDArray[np.float64]:
    """``(S,)``: what ``policy`` provably loses. In a game, each side faces the best reply to it."""
    if not mdp.is_game:
        value = planners.evaluate(mdp, policy, **objective)
        return best - value.V - value.error_bounds
    replies = [planners.best_response(mdp, policy, player=side) for side in (0, 1)]
    return np.max([np.abs(reply.V - best) - reply.error_bounds for reply in replies], axis=0)


def judge_policy(
    mdp: MDP, answer: Any, best: NDArray, allowed: Tolerance, **objective: Any
) -> None:
    """Accept any policy that loses at most ``allowed`` from every state."""
    policy = policy_in(answer, mdp)
    loss, allowed = losses(mdp, policy, best, **objective), np.broadcast_to(allowed, best.shape)
    if (loss > allowed).any():
        s = (loss / allowed).argmax()
        raise Wrong(
            f"From state {s}, where it takes action {policy[s].argmax()}, the policy loses "
            f"{loss[s]:.6g} against the optimum; at most {allowed[s]:.2g} is allowed."
        )


def random_play_fails(mdp: MDP, best: NDArray, at_stake: Tolerance, allowed: Tolerance) -> bool:
    """Whether from some state it loses a good share of ``at_stake``, and far more than allowed."""
    loss = losses(mdp, evenly(mdp.mask), best)
    return bool((loss > np.maximum(NEARLY_OPTIMAL * at_stake, 5 * allowed)).any())
