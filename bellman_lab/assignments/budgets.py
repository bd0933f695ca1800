"""Making sure that the budget for training is one on which textbook Q-learning passes."""

from itertools import chain, count, islice
from typing import Any

import numpy as np

from bellman_lab.assignments.answers import Wrong
from bellman_lab.assignments.cases import Case, Source
from bellman_lab.assignments.course import Questions
from bellman_lab.assignments.draws import Draws
from bellman_lab.assignments.kinds.learning import train
from bellman_lab.assignments.settings import Problems

TRIALS = 100
# Each learner is alpha, epsilon, and whether Q starts at an upper bound rather than at 0.
FALLING = [(None, 0.3, False), (None, 0.5, False)]  # None is the schedule in `advice`
CONSTANT = [(0.1, 0.1, False), (0.2, 0.2, False), (0.2, 0.1, True)]
BUDGETS = [  # short episodes restart more often, and so explore more
    {"steps": steps, "episode_steps": length}
    for steps in (10_000, 20_000, 50_000, 100_000)  # more may not fit Gradescope's ten minutes
    for length in (30, 3)
]


def advice(problems: Problems) -> str:
    """What the handout may promise, once the budget is known to be enough."""
    opening = "With the whole budget, Q-learning from `Q = 0` passes"
    if not problems.falling_step_size:
        return f"{opening} with a step size and an exploration rate of 0.1.\n"
    return (
        f"A constant step size may fail. {opening}\n"
        "at an exploration rate of 0.3 or 0.5, if the n-th update of a state and action has\n"
        "step size `H / (H + n - 1)`, where `H = min(1 / (1 - gamma), 100)`.\n"
    )


def require_enough(questions: Questions) -> None:
    """Refuse settings under which a textbook learner can lose marks. The stock ones are fair."""
    is_changed = questions.settings.problems.model_dump(exclude_defaults=True)
    if "train" in questions.settings.stock and is_changed and not _is_enough(questions, {}):
        budget = ", ".join(f"{name} = {value}" for name, value in least_enough(questions).items())
        raise ValueError(
            f"textbook Q-learning can lose marks on train: in assignment.toml, set {budget}"
        )


def least_enough(questions: Questions) -> dict[str, float]:
    """The first of ``BUDGETS`` that is enough, and ``seconds`` that give a step a millisecond."""
    for budget in BUDGETS:
        if _is_enough(questions, budget):
            seconds = max(questions.settings.limits.seconds, budget["steps"] // 1000)
            return {**budget, "seconds": round(seconds)}
    remedy = (
        "use a smaller model, or raise `regret`"
        if questions.settings.problems.falling_step_size
        else "a constant step size never settles where moves are random, so set "
        "falling_step_size=true, which tells students so; or use a smaller model"
    )
    raise ValueError(
        f"textbook Q-learning can lose marks on train even in {BUDGETS[-1]['steps']:,} steps: "
        + remedy
    )


def _is_enough(questions: Questions, changes: dict[str, int]) -> bool:
    """Whether each learner passes every trial, both with half of the steps and with all."""
    problems = questions.settings.problems.model_copy(update=changes)
    source = Source(Draws("trials"), problems, questions.model)
    trials = islice(chain.from_iterable(train(source) for _ in count()), TRIALS)
    learners = FALLING if problems.falling_step_size else CONSTANT + FALLING
    return all(
        _passes(case, seed, *learner) for seed, case in enumerate(trials) for learner in learners
    )


def _passes(case: Case, seed: int, alpha: float | None, epsilon: float, optimistic: bool) -> bool:
    from agents import QLearning  # only now, since most assignments have nothing to train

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
