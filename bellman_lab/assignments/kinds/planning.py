"""Questions on a known model: the backup, evaluation, the two iterations and minimax.

Each is set on models drawn to expose every known mistake, and then on the instructor's own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import planners
from bellman_lab.assignments import answers, known_mistakes
from bellman_lab.assignments.answers import Expected, Mistake
from bellman_lab.assignments.cases import Case, Source
from bellman_lab.assignments.random_models import (
    LARGEST_GIVEN,
    arguments_for,
    jittered_model,
    random_model,
)
from mdp_envs import MDP


@dataclass(frozen=True)
class Instance:
    """A model, with all that a question about it may pass to a function."""

    mdp: MDP
    given: dict[str, Any]
    is_drawn: bool  # otherwise it is the instructor's, which need not expose any mistake
    rising: bool = False  # whether the values of a drawn model rise from 0, or fall

    def arguments(self, *names: str) -> dict[str, Any]:
        if unknown := [name for name in names if name not in self.given]:
            choices = ", ".join(self.given)
            raise ValueError(f"there is no argument {unknown[0]!r}: choose from {choices}")
        return {name: self.given[name] for name in names}


def backup(source: Source) -> list[Case]:
    def case(instance: Instance) -> Case:
        mdp, V = instance.mdp, instance.given["V"]
        TV = planners.bellman(mdp, V)
        if instance.is_drawn:
            expected = Expected("V", TV, answers.rounding(TV), known_mistakes.in_one_backup(mdp, V))
        else:
            expected = Expected("V", TV, answers.ROUNDING * np.maximum(np.abs(TV), LARGEST_GIVEN))
        arguments = instance.arguments("P", "legal", "gamma", "V")
        return Case(arguments, expected.judge, expected.discriminating)

    return on_models(source, case)


def evaluate_policy(source: Source) -> list[Case]:
    def case(instance: Instance) -> Case:
        mdp, policy, tol = instance.mdp, instance.given["policy"], instance.given["tol"]
        wrong: list[Mistake] = []
        if instance.is_drawn:
            wrong = known_mistakes.in_iteration(mdp, tol, policy, instance.rising)
        exact = planners.evaluate(mdp, policy)
        expected = Expected("V", exact.V, _tolerance(instance, exact, policy), wrong)
        arguments = instance.arguments("P", "policy", "gamma", "tol")
        return Case(arguments, expected.judge, expected.discriminating)

    return on_models(source, case)


def value_iteration(source: Source) -> list[Case]:
    return on_models(source, partial(_optimum, source, ["P", "legal", "gamma", "tol"]))


def policy_iteration(source: Source) -> list[Case]:
    names = ["P", "legal", "gamma", "tol"]
    return on_models(source, partial(_optimum, source, names, by_improvement=True))


def minimax(source: Source) -> list[Case]:
    names = ["P", "legal", "player", "gamma", "tol"]
    return on_models(source, partial(_optimum, source, names), game=True)


def _optimum(
    source: Source, names: list[str], instance: Instance, by_improvement: bool = False
) -> Case:
    """A case whose answer is (V, policy), found by value iteration or by policy improvement."""
    mdp, tol = instance.mdp, instance.given["tol"]
    if not instance.is_drawn:
        wrong = []
    elif by_improvement:
        wrong = [*known_mistakes.in_iteration(mdp, tol), known_mistakes.in_improvement(mdp, tol)]
    else:
        wrong = known_mistakes.in_iteration(mdp, tol, rising=instance.rising)
    best = planners.solve(mdp)
    expected = Expected("V", best.V, _tolerance(instance, best, best.policy), wrong)
    allowed = 2 * expected.tolerance / (1 - mdp.gamma)  # what acting greedily on such a V can lose

    def judge(answer: Any) -> None:
        V, policy = answers.values_and_policy(answer)
        expected.judge(V)
        answers.judge_policy(mdp, policy, best.V, allowed)

    at_stake = np.abs(best.V).max() if instance.is_drawn or source.format == 1 else np.abs(best.V)
    is_hard = expected.discriminating and answers.random_play_fails(mdp, best.V, at_stake, allowed)
    return Case(instance.arguments(*names), judge, is_hard)


def _tolerance(
    instance: Instance, exact: planners.Evaluation, policy: NDArray
) -> answers.Tolerance:
    """How far a right answer may be from ``exact.V``, which is the value of ``policy``.

    If a sweep of either kind changes V by under tol, V is within tol / (1 - gamma) of right. The
    rounding of each sweep adds to tol, and matters only where the instructor's numbers are vast.
    """
    mdp, tol = instance.mdp, instance.given["tol"]
    if not instance.is_drawn:
        tol = tol + answers.FLOAT_ERROR * answers.reward_scale(mdp, policy)
    return tol / (1 - mdp.gamma) + exact.error_bounds


def on_models(source: Source, make: Callable[[Instance], Case], game: bool = False) -> list[Case]:
    """Cases on drawn models whose values fall and rise in turn, then one on the instructor's."""

    def drawn(rising: bool) -> Case:
        mdp = random_model(source, rising, game)
        return make(Instance(mdp, arguments_for(source, mdp), is_drawn=True, rising=rising))

    def instructors(model: MDP) -> Case:
        mdp = jittered_model(source, model)
        return make(Instance(mdp, arguments_for(source, mdp), is_drawn=False))

    draws = [partial(drawn, i % 2 == 1) for i in range(source.problems.instances)]
    if source.model and source.model.is_game == game:
        draws.append(partial(instructors, source.model))
    return [source.first_discriminating(draw) for draw in draws]
