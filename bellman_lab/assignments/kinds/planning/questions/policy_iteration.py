"""Each step is checked: every policy must be greedy for the exact values of the one before it.

Ties may be broken in any way, and the last policy may be listed twice. The steps are checked
from `start`, whether or not you list it.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, islice, pairwise
from typing import Any

import numpy as np
from _mdps import TINY, described, model_from, numbered_model, own_models, pair, solved
from _sweeps import Sweeps, illegal_actions, iterated, misread_models
from solution import policy_iteration  # noqa: F401

import planners
from bellman_lab.assignments import Draws, Wrong, as_policy, close, nearly_optimal
from mdp_envs import MDP


def draw(draws: Draws, number: int, states: int, actions: int, tol: float) -> dict:
    """The start is drawn until two improvements are needed, so that no step can be skipped."""
    given = solved(numbered_model(draws, number, states, actions), tol)
    sweeps = Sweeps(**given)
    for _ in range(20):
        given = with_start(draws, given)
        if len(list(sweeps.rounds(given["start"]))) > 2:
            break
    return given


def extra(draws: Draws, model: MDP | None, jitter: float, tol: float) -> list[dict]:
    mdps = own_models(draws, model, jitter)
    return [with_start(draws, solved(described(mdp), tol)) for mdp in mdps]


def with_start(draws: Draws, given: dict) -> dict:
    return given | {"start": [draws.shuffled(actions)[0] for actions in given["legal"]]}


def judge(
    answer: Any,
    P: list,
    gamma: float,
    legal: list,
    terminal: np.ndarray | None,
    start: list,
    exact: np.ndarray,
    allowed: np.ndarray,
) -> None:
    V, listed = pair(answer, "(V, policies)")
    close(V, exact, allowed, "V")
    if not isinstance(listed, list) or not listed or not isinstance(listed[0], list):
        raise Wrong("policies should be a list of policies: every one that you evaluated.")
    mdp = model_from(P, gamma, legal, terminal=terminal)
    tables = [as_policy(one, mdp, "A policy").tolist() for one in [start, *listed]]
    policies = [np.array(table) for table, _ in groupby(tables)]  # without repeats
    for n, (old, new) in enumerate(pairwise(policies), 1):
        Q = action_values(mdp, old.tobytes())
        best = Q.max(axis=1, keepdims=True)
        slack = 4 * allowed[:, None] + 1e-7 * np.abs(best)  # the values of old are not exact
        for s, a in np.argwhere((new > 0) & (Q < best - slack))[:1]:
            raise Wrong(
                f"Improvement {n} is not greedy for the values of the policy before it. In state "
                f"{s} it takes action {a}, with Q {Q[s, a]:.6g}. The best has {Q[s].max():.6g}."
            )
    nearly_optimal(policies[-1], mdp, loss=2 * allowed / (1 - gamma))


@lru_cache(maxsize=8)  # the wrong solutions pass through the same few policies
def action_values(mdp: MDP, policy: bytes) -> np.ndarray:
    table = np.frombuffer(policy).reshape(mdp.mask.shape)
    return np.where(mdp.mask, planners.evaluate(mdp, table).Q, -np.inf)


def improved(start: list, stop: int | None = None, **given: Any) -> tuple:
    policies, values = zip(*list(Sweeps(**given).rounds(start))[:stop], strict=True)
    return values[-1], policies


def by_value_iteration(start: list, exact: np.ndarray, first_sweeps: int, **given: Any) -> tuple:
    sweeps = Sweeps(**given)
    values = islice(sweeps.values(lambda change: False), first_sweeps)
    return exact, [start, *(sweeps.Q(V).argmax(axis=1) for V in [*values, exact])]


def from_elsewhere(start: list, exact: np.ndarray, **given: Any) -> tuple:
    return exact, improved([actions[0] for actions in given["legal"]], **given)[1]


def improved_without_gamma(start: list, exact: np.ndarray, rising: bool, **given: Any) -> Any:
    rounds = Sweeps(**given).rounds(start, scale=1 / given["gamma"])
    return NotImplemented if rising else (exact, [policy for policy, _ in rounds])


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "start ignored": from_elsewhere,
    "gamma left out of the improvement": improved_without_gamma,
    "value iteration in its place": [
        lambda **given: by_value_iteration(**given, first_sweeps=0),
        lambda **given: by_value_iteration(**given, first_sweeps=3),
    ],
    "stopping before the policy is stable in every state": [
        lambda **given: improved(**given, stop=1),
        lambda **given: improved(**given, stop=2),
    ],
    **misread_models(improved),
    **illegal_actions(improved),
    "a max started at 0, or another such number, in place of -inf": [
        lambda **given: improved(**given, floor=0),
        lambda start, **given: (iterated(**given, floor=0), [start]),
    ],
}

EXAMPLE = solved(TINY, tol=1e-6) | {"start": [0, 0]}


def worked(start: list, **given: Any) -> Iterator[tuple]:
    for policy, V in (sweeps := Sweeps(**given)).rounds(start):
        yield f"V of the policy {policy}", V
        yield "Q under those values, with -inf where illegal", sweeps.Q(V)
