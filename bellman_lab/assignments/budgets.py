"""Making sure that the budget for training is one on which textbook Q-learning passes.

Settings are fair if each of several textbook learners passes ``TRIALS`` instances in a row.
"""

from collections.abc import Callable
from itertools import chain, count, islice, product
from typing import Any, NamedTuple

import numpy as np

from agents import QLearning
from bellman_lab.assignments.answers import Wrong
from bellman_lab.assignments.cases import Case, Source
from bellman_lab.assignments.course import Course, Questions
from bellman_lab.assignments.draws import Draws
from bellman_lab.assignments.kinds.learning import train
from bellman_lab.assignments.public_checks import as_issued


def falling(n: int) -> float:
    """The step size for the n-th update of a state and action."""
    return 10 / (9 + n)


class Learner(NamedTuple):
    """The settings of a textbook Q-learner."""

    alpha: float | Callable[[int], float]
    epsilon: float
    optimistic: bool = False  # Q starts at an upper bound, and not at 0


TRIALS = 100
FALLING = [Learner(falling, 0.3), Learner(falling, 0.5)]
ALL = [Learner(0.1, 0.1), Learner(0.2, 0.2), Learner(0.2, 0.1, optimistic=True), *FALLING]
BUDGETS = [  # short episodes restart more often, and so explore more
    {"steps": steps, "episode_steps": length}
    for steps in (10_000, 20_000, 50_000, 100_000)  # more may not fit Gradescope's ten minutes
    for length in (30, 3)
]
LOOSER_REGRETS = 0.2, 0.3

CONSTANT_PASSES = "Q-learning from `Q = 0` passes with a step size and an exploration rate of 0.1."
FALLING_PASSES = (
    "A constant step size may fail. Q-learning from `Q = 0` passes at an exploration rate of\n"
    "0.3 or 0.5, if the n-th update of a state and action has step size `10 / (9 + n)`."
)


def promise(course: Course) -> str:
    """The learner that the handout may name, or a refusal of settings that are unfair.

    A constant step size never settles where moves are random, so it need not pass on a model
    where none of ``BUDGETS`` would let it.
    """
    # The trials are not repeated for problems that have passed them: a budget is chosen to be
    # only just enough, and a library's new random numbers must not undo a course under way.
    if _has_issued_problems(course) and (issued := _issued_promise(course)):
        return issued
    is_stock = not course.settings.problems.model_dump(exclude_defaults=True)
    if is_stock or _is_fair(course, ALL, {}):
        return CONSTANT_PASSES
    if _is_fair(course, FALLING, {}) and not any(
        _is_fair(course, ALL, budget) for budget in BUDGETS
    ):
        return FALLING_PASSES
    remedy = ", ".join(f"{name} = {value}" for name, value in smallest_fair_budget(course).items())
    raise ValueError(
        f"textbook Q-learning can lose marks on train: set {remedy} in assignment.toml, "
        "or let `new` choose them"
    )


def require_kept_promise(course: Course) -> None:
    """Refuse to grade training that is unfair, or harder than the handout says."""
    if "train" not in course.settings.stock:
        return
    if promise(course) == FALLING_PASSES and _issued_promise(course) == CONSTANT_PASSES:
        raise ValueError(
            "the handout says that a constant step size passes train, and now it may fail: "
            "undo your change to assignment.toml, or run `bellman assignment issue` again"
        )


def _issued_promise(course: Course) -> str | None:
    path = course.folder.parent / "student" / "handout.md"
    text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
    return next((words for words in (CONSTANT_PASSES, FALLING_PASSES) if words in text), None)


def _has_issued_problems(course: Course) -> bool:
    """Whether [problems] and the model's file are still those that students were given."""
    issued, problems = as_issued(course), course.settings.problems
    if issued is None or issued.problems.model_dump() != problems.model_dump():
        return False
    if problems.model is None:
        return True
    copy = course.folder.parent / "student" / problems.model
    return copy.is_file() and copy.read_bytes() == (course.folder / problems.model).read_bytes()


def smallest_fair_budget(questions: Questions) -> dict[str, float]:
    """The first settings that are fair, with ``seconds`` that give a step a millisecond.

    More steps are tried first, then only falling step sizes, and a looser ``regret`` last.
    """
    regret = questions.settings.problems.regret
    regrets = [{}, *({"regret": looser} for looser in LOOSER_REGRETS if looser > regret)]
    for loosened, learners, budget in product(regrets, (ALL, FALLING), BUDGETS):
        if _is_fair(questions, learners, budget | loosened):
            seconds = max(questions.settings.limits.seconds, budget["steps"] // 1000)
            return {**budget, **loosened, "seconds": round(seconds)}
    raise ValueError(
        f"textbook Q-learning can lose marks on train even in {BUDGETS[-1]['steps']:,} steps: "
        "use a model that is smaller, or less random"
    )


def _is_fair(questions: Questions, learners: list[Learner], changes: dict[str, Any]) -> bool:
    """Whether each learner passes every trial, both with half of the steps and with all."""
    problems = questions.settings.problems.model_copy(update=changes)
    source = Source(Draws("trials"), problems, questions.model, questions.settings.format)
    trials = islice(chain.from_iterable(train(source) for _ in count()), TRIALS)
    return all(
        _passes(case, seed, learner) for seed, case in enumerate(trials) for learner in learners
    )


def _passes(case: Case, seed: int, learner: Learner) -> bool:
    alpha, epsilon, optimistic = learner
    env: Any = case.env
    mdp, steps = env.unwrapped.mdp, case.arguments["steps"]
    start = max(mdp.R.max(), 0) / (1 - mdp.gamma) if optimistic else 0
    agent = QLearning(env, seed=seed, alpha=alpha, epsilon=epsilon, initial_value=start)
    agent.Q -= 1e-9 * np.arange(mdp.n_actions)  # like argmax, it takes the first of tied actions
    try:
        for half in steps // 2, steps - steps // 2:
            case.judge(agent.learn(half).policy.tolist())
    except Wrong:
        return False
    return True
