"""The policy is judged by its exact value, so break ties as you like.

Put no cap on the number of sweeps: one instance needs over 1,000.
"""

from _mdps import TINY, described, judge_optimum, long_model, numbered_model, own_models, solved
from _sweeps import (
    chosen_without_gamma,
    illegal_actions,
    misread_models,
    optimised,
    worked_sweeps,
    wrong_loops,
)
from solution import value_iteration  # noqa: F401

from bellman_lab.assignments import Draws
from mdp_envs import MDP


def draw(draws: Draws, number: int, states: int, actions: int, tol: float) -> dict:
    return solved(numbered_model(draws, number, states, actions, tol=tol), tol)


def extra(draws: Draws, model: MDP | None, jitter: float, tol: float) -> list[dict]:
    mdps = [long_model(draws, tol), *map(described, own_models(draws, model, jitter))]
    return [solved(mdp, tol) for mdp in mdps]


judge = judge_optimum

WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "the best immediate reward as the policy": lambda exact, **given: (
        exact,
        optimised(**given | {"gamma": 0})[1],
    ),
    "gamma left out in choosing the actions": chosen_without_gamma,
    **misread_models(optimised),
    **illegal_actions(optimised),
    **wrong_loops(optimised),
    "a max started at 0": lambda **given: optimised(**given, floor=0),
}

EXAMPLE = solved(TINY, tol=1e-6)
worked = worked_sweeps
