"""Questions on a known model: the backup, evaluation, the two iterations and minimax.

Each is set on models drawn to expose every known mistake, and then on the instructor's own.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import planners
from bellman_lab.assignments import answers, mistakes
from bellman_lab.assignments.answers import Expected
from bellman_lab.assignments.cases import Case, Source
from bellman_lab.assignments.tables import arguments_for, awkward_model, varied_model
from mdp_envs import MDP

# Makes a case from a model, the arguments on offer, and whether values rise from 0.
# That is None for the instructor's model, which need not expose any mistake.
Maker = Callable[[MDP, dict[str, Any], bool | None], Case]


def backup(source: Source) -> list[Case]:
    def case(mdp: MDP, given: dict[str, Any], rising: bool | None) -> Case:
        V = planners.bellman(mdp, given["V"])
        wrong = [] if rising is None else mistakes.in_one_backup(mdp, given["V"])
        expected = Expected("V", V, answers.rounding(V), wrong)
        return Case(chosen(given, "P", "legal", "gamma", "V"), expected.judge, expected.telling)

    return on_models(source, case)


def evaluate_policy(source: Source) -> list[Case]:
    def case(mdp: MDP, given: dict[str, Any], rising: bool | None) -> Case:
        policy, tol = given["policy"], given["tol"]
        wrong = [] if rising is None else mistakes.in_iteration(mdp, tol, policy, rising)
        expected = _within_stopping_rule(mdp, planners.evaluate(mdp, policy), tol, wrong)
        return Case(chosen(given, "P", "policy", "gamma", "tol"), expected.judge, expected.telling)

    return on_models(source, case)


def value_iteration(source: Source) -> list[Case]:
    return on_models(source, partial(_optimum, ["P", "legal", "gamma", "tol"], True))


def policy_iteration(source: Source) -> list[Case]:
    return on_models(source, partial(_optimum, ["P", "legal", "gamma", "tol"], False))


def minimax(source: Source) -> list[Case]:
    names = ["P", "legal", "player", "gamma", "tol"]
    return on_models(source, partial(_optimum, names, True), game=True)


def _optimum(
    names: list[str], from_zero: bool, mdp: MDP, given: dict[str, Any], rising: bool | None
) -> Case:
    """A case whose answer is (V, policy). ``from_zero`` is false for policy iteration."""
    tol, path = given["tol"], rising if from_zero else None
    wrong = [] if rising is None else mistakes.in_iteration(mdp, tol, rising=path)
    if wrong and not from_zero:
        wrong.append(mistakes.in_improvement(mdp, tol))
    expected = _within_stopping_rule(mdp, planners.solve(mdp), tol, wrong)
    allowed = 2 * expected.tolerance / (1 - mdp.gamma)  # what acting greedily on such a V can lose

    def judge(answer: Any) -> None:
        V, policy = answers.values_and_policy(answer)
        expected.judge(V)
        answers.judge_policy(mdp, policy, expected.values, allowed)

    telling = expected.telling and answers.rewards_skill(mdp, expected.values, allowed)
    return Case(chosen(given, *names), judge, telling)


def _within_stopping_rule(
    mdp: MDP, exact: planners.Evaluation, tol: float, wrong: list[answers.Mistake]
) -> Expected:
    """If a sweep of either kind changes V by under tol, V is within tol / (1 - gamma) of right."""
    return Expected("V", exact.V, tol / (1 - mdp.gamma) + exact.error_bound, wrong)


def on_models(source: Source, make: Maker, game: bool = False) -> list[Case]:
    """Cases on drawn models whose values fall and rise in turn, then one on the instructor's."""

    def case(rising: bool | None, own: MDP | None = None) -> Case:
        mdp = varied_model(source, own) if own else awkward_model(source, bool(rising), game)
        return make(mdp, arguments_for(source, mdp), rising)

    cases = [source.telling(partial(case, i % 2 == 1)) for i in range(source.problems.instances)]
    if source.model and source.model.is_game == game:
        cases.append(source.telling(partial(case, None, source.model)))
    return cases


def chosen(given: dict[str, Any], *names: str) -> dict[str, Any]:
    if unknown := [name for name in names if name not in given]:
        raise ValueError(f"there is no argument {unknown[0]!r}: choose from {', '.join(given)}")
    return {name: given[name] for name in names}
