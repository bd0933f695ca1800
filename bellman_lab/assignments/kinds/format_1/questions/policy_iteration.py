"""Only the result is judged, and the policy by its exact value: break ties as you like."""

# This is the question as handouts of format 1 set it, so value iteration passes it too. To check
# each step, take this file and its solution from a new assignment of the kind planning.

from _mdps import TINY, described, judge_optimum, numbered_model, own_models, solved
from _sweeps import illegal_actions, misread_models, optimised
from solution import policy_iteration  # noqa: F401

from bellman_lab.assignments import Draws
from mdp_envs import MDP


def draw(draws: Draws, number: int, states: int, actions: int, tol: float) -> dict:
    return solved(numbered_model(draws, number, states, actions), tol)


def extra(draws: Draws, model: MDP | None, jitter: float, tol: float) -> list[dict]:
    return [solved(described(mdp), tol) for mdp in own_models(draws, model, jitter)]


judge = judge_optimum
WRONG_ON_EVERY_INSTANCE = True
WRONG = misread_models(optimised) | illegal_actions(optimised)
EXAMPLE = solved(TINY, tol=1e-6)
