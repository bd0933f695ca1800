"""The KL-regularised optimum of a tiny language model."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

import planners
from bellman_lab.assignments import answers, known_mistakes
from bellman_lab.assignments.answers import Expected, Mistake, Wrong
from bellman_lab.assignments.cases import Case, Source
from bellman_lab.assignments.random_models import Outcome, Transitions, model_from
from mdp_envs import MDP
from mdp_envs.policies import evenly

LENGTH = 3


def soft_optimum(source: Source) -> list[Case]:
    return source.instances(_case)


def _case(source: Source) -> Case:
    draws, P = source.draws, _tree(source)
    mdp = model_from(P, gamma=1.0)
    reference = np.array([draws.chances(mdp.n_actions) for _ in P])
    beta = draws.number(0.3, 0.7)
    objective: dict[str, Any] = {"temperature": beta, "reference": reference}
    best = planners.solve(mdp, **objective)

    # The mistake may be in the exponent alone, or in the factor before the log as well.
    inverted = [_inverted(mdp, reference, beta, factor) for factor in (beta, 1 / beta)]
    wrong = [
        Mistake(known_mistakes.BETA_INVERTED, V, policy.argmax(axis=1)) for V, policy in inverted
    ]
    values = Expected("V", best.V, answers.rounding(best.V), wrong)
    wrong_policy = Mistake(known_mistakes.BETA_INVERTED, _tilted(reference, beta * best.Q)[1])
    chances = Expected("policy", best.policy, answers.ROUNDING, [wrong_policy])

    def judge(answer: Any) -> None:
        V, policy = answers.values_and_policy(answer)
        values.judge(V)
        given = answers.policy_in(policy, mdp)
        try:
            answers.judge_policy(mdp, policy, best.V, values.tolerance, **objective)
        except Wrong as loss:
            worst = divmod(int(np.abs(given - best.policy).argmax()), mdp.n_actions)
            raise chances.diagnosed(str(loss), given, worst) from None

    least_loss = min(
        answers.losses(mdp, policy, best.V, **objective).max()
        for policy in (evenly(mdp.mask), reference, wrong_policy.values)
    )
    discriminating = (
        values.discriminating and least_loss > answers.NEARLY_OPTIMAL * np.abs(best.V).max()
    )
    return Case({"P": P, "reference": reference, "beta": beta}, judge, bool(discriminating))


def _tree(source: Source) -> Transitions:
    """A state for each unfinished text, shortest first. Token 0, or the last token, ends it."""
    tokens = range(source.problems.actions)
    texts = [text for length in range(LENGTH) for text in product(tokens[1:], repeat=length)]
    number = {text: s for s, text in enumerate(texts)}

    def outcome(text: tuple[int, ...], token: int) -> Outcome:
        if (*text, token) in number:
            return 1.0, number[*text, token], 0.0, False
        return 1.0, number[text], source.draws.number(-3, 3), True

    return [[[outcome(text, token)] for token in tokens] for text in texts]


def _inverted(mdp: MDP, reference: NDArray, beta: float, factor: float) -> tuple[NDArray, NDArray]:
    """V and the policy of the wrong backup V(s) = factor * log sum_a reference * exp(beta * Q)."""
    V = np.zeros(mdp.n_states)
    for _ in range(LENGTH):
        log_total, policy = _tilted(reference, beta * planners.lookahead(mdp, V))
        V = factor * log_total
    return V, policy


def _tilted(reference: NDArray, exponents: NDArray) -> tuple[NDArray, NDArray]:
    """``(log Z, reference * exp(exponents) / Z)``, where Z makes each row sum to 1."""
    weights = reference * np.exp(exponents)
    return np.log(weights.sum(axis=1)), weights / weights.sum(axis=1, keepdims=True)
