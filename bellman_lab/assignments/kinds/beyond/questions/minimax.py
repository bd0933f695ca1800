"""Each side of your policy is judged against the best reply to it, so break ties as you like.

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
from solution import minimax  # noqa: F401

from bellman_lab.assignments import Draws
from mdp_envs import MDP


def draw(draws: Draws, number: int, states: int, actions: int, tol: float) -> dict:
    return solved(numbered_model(draws, number, states, actions, game=True, tol=tol), tol)


def extra(draws: Draws, model: MDP | None, jitter: float, tol: float) -> list[dict]:
    own = own_models(draws, model, jitter, game=True)
    return [solved(game, tol) for game in [long_model(draws, tol, game=True), *map(described, own)]]


judge = judge_optimum

WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "both players maximising": lambda player, **given: optimised(**given),
    "the players swapped": lambda player, **given: optimised(
        **given, player=[1 - who for who in player]
    ),
    "gamma left out in choosing the actions": chosen_without_gamma,
    **misread_models(optimised),
    **illegal_actions(optimised),
    **wrong_loops(optimised),
}

EXAMPLE = solved(TINY | {"player": [1, 0]}, tol=1e-6)
worked = worked_sweeps
