"""`policy` is an array with a row of probabilities for each state. Illegal actions have 0.

Put no cap on the number of sweeps: one instance needs over 1,000.
"""

from typing import Any

import numpy as np
from _mdps import TINY, described, long_model, numbered_model, own_models, random_policy, solved
from _sweeps import iterated, misread_models, worked_sweeps, wrong_loops
from solution import evaluate_policy  # noqa: F401

from bellman_lab.assignments import Draws, close
from mdp_envs import MDP


def draw(draws: Draws, number: int, states: int, actions: int, tol: float) -> dict:
    mdp = numbered_model(draws, number, states, actions, tol=tol)
    return solved(mdp, tol, random_policy(draws, mdp))


def extra(draws: Draws, model: MDP | None, jitter: float, tol: float) -> list[dict]:
    mdps = [long_model(draws, tol), *map(described, own_models(draws, model, jitter))]
    return [solved(mdp, tol, random_policy(draws, mdp)) for mdp in mdps]


def judge(answer: Any, exact: np.ndarray, allowed: np.ndarray) -> None:
    close(answer, exact, allowed, "V")


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    **misread_models(iterated),
    **wrong_loops(iterated),
    "only the likeliest action followed": lambda policy, **given: iterated(
        **given, policy=np.eye(policy.shape[1])[policy.argmax(axis=1)]
    ),
}

EXAMPLE = solved(TINY, tol=1e-6, policy=np.array([[0.5, 0.5], [1.0, 0.0]]))
worked = worked_sweeps
