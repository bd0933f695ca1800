"""Every method below is built from this one step."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from _mdps import TINY, described, numbered_model, own_models, random_values
from _sweeps import Sweeps, illegal_actions, misread_models
from solution import backup  # noqa: F401

from bellman_lab.assignments import Draws, close
from mdp_envs import MDP


def draw(draws: Draws, number: int, states: int, actions: int) -> dict:
    mdp = numbered_model(draws, number, states, actions)
    return with_values(draws, mdp)


def extra(draws: Draws, model: MDP | None, jitter: float) -> list[dict]:
    return [with_values(draws, described(mdp)) for mdp in own_models(draws, model, jitter)]


def with_values(draws: Draws, mdp: dict) -> dict:
    return {name: mdp[name] for name in ("P", "legal", "gamma")} | {"V": random_values(draws, mdp)}


def judge(answer: Any, expected: list) -> None:
    close(answer, expected, name="TV")


def swept(V: np.ndarray, **given: Any) -> np.ndarray:
    return Sweeps(**given).sweep(V)


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    **misread_models(swept),
    **illegal_actions(swept),
    "a max started at 0": lambda **given: swept(**given, floor=0),
    "TV kept in an array of integers": lambda V, **given: swept(V, **given).astype(int),
    "V updated in place": lambda **given: swept(**given, in_place=True),
}

EXAMPLE = TINY | {"V": np.array([2.0, 6.0])}


def worked(P: list, legal: list, gamma: float, V: np.ndarray) -> Iterator[tuple]:
    Q = Sweeps(P, gamma, legal).Q(V)
    for s, actions in enumerate(legal):
        for a in actions:
            yield f"Q({s}, {a})", Q[s, a]
