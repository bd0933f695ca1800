"""The models that questions are set on: drawn afresh, or varied from your own."""

import pickle
import reprlib
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

import planners
from bellman_lab.assignments import Draws, Wrong, close, nearly_optimal
from mdp_envs import MDP

MAX_OUTCOMES = 200_000  # of your own model, which students sweep in plain Python
FLOAT_ERROR = 1e-13  # the relative error allowed to one sum of doubles: some 450 roundings

TINY = {  # the model of the worked examples
    "P": [
        [[(1.0, 0, 1.0, False)], [(0.8, 1, 0.0, False), (0.2, 0, 0.0, False)]],
        [[(0.5, 1, 4.0, False), (0.5, 0, 8.0, True)], [(1.0, 1, 99.0, False)]],
    ],
    "legal": [[0, 1], [0]],
    "gamma": 0.5,
}


def model_from(P: list, gamma: float, legal: list | None = None, **options: Any) -> MDP:
    """The model in which ``P[s][a]`` lists (probability, next state, reward, terminated)."""
    return _model_from(pickle.dumps((P, gamma, legal, options)))


@lru_cache(maxsize=1)  # a judge asks for the same one with each wrong solution
def _model_from(pickled: bytes) -> MDP:
    P, gamma, legal, options = pickle.loads(pickled)
    S, A = len(P), len(P[0])
    entries = [
        (s, a, t, p, r, end) for s, a in product(range(S), range(A)) for p, t, r, end in P[s][a]
    ]
    mask = legal and np.array([[a in actions for a in range(A)] for actions in legal])
    return MDP.from_outcomes((S, A), *zip(*entries, strict=True), gamma=gamma, mask=mask, **options)


def described(mdp: MDP) -> dict:
    """The arguments from which ``model_from`` makes ``mdp`` again."""
    indptr, successor, p, reward, ends = (array.tolist() for array in mdp.outcomes)
    outcomes = list(zip(p, successor, reward, ends, strict=True))
    S, A = mdp.mask.shape
    rows = [outcomes[indptr[row] : indptr[row + 1]] for row in range(S * A)]
    return {
        "P": [rows[s * A : (s + 1) * A] for s in range(S)],
        "legal": [np.flatnonzero(row).tolist() for row in mdp.mask],
        "gamma": mdp.gamma,
        "player": mdp.player.tolist(),
        "terminal": mdp.terminal,
    }


def random_model(
    draws: Draws, S: int, A: int, rising: bool, game: bool = False, settled: int | None = None
) -> MDP:
    """A model on which the usual mistakes change the answer.

    Every action lists one successor twice, and may end in a state that is otherwise live. Since it
    may end, even code that forgets gamma stops, and can be told so. Illegal actions pay well.
    Values rise from 0 or fall from it, except in one state whose toll keeps it below 0.
    Every outcome of the state ``settled`` ends, so that one sweep finds its value.
    """
    toll, *restricted = draws.shuffled(range(S))[: S // 2]
    illegal = {s: draws.integer(0, A - 1) for s in restricted}
    legal = [[a for a in range(A) if a != illegal.get(s)] for s in range(S)]
    player = draws.shuffled(s % 2 * game for s in range(S))

    def outcomes(s: int, a: int) -> list[tuple]:
        twice, once, last = draws.shuffled(range(S))[:3]
        ending = draws.integer(5, 20)
        chances = [*draws.chances(3, 100 - ending), ending / 100]
        mean = (4 if rising else -6) - 40 * (s == toll)
        mean += 0 if a in legal[s] else -8 if player[s] else 8
        rewards = draws.numbers(4, mean - 5, mean + 5)
        ends = [s == settled] * 3 + [True]
        return list(zip(chances, [twice, once, twice, last], rewards, ends, strict=True))

    P = [[outcomes(s, a) for a in range(A)] for s in range(S)]
    return model_from(P, draws.number(0.8, 0.92), legal, player=player)


def numbered_model(
    draws: Draws, number: int, S: int, A: int, game: bool = False, tol: float | None = None
) -> dict:
    """Values fall in odd instances, where the last state settles at once, and rise in even ones.

    Given ``tol``, the second instance has a state that settles to it long after the others.
    """
    rising, slow = number % 2 == 0, tol is not None and number == 2
    mdp = random_model(draws, S, A, rising, game, settled=S // 2 if rising else S - 1)
    given = described(mdp) | {"rising": rising, "slow": slow}
    if slow:
        add_slow_state(given, tol)
    if not rising:
        add_early_exit(given, mdp)
    return given


def decay_for(sweeps: int, tol: float) -> float:
    """The factor by which each sweep shrinks a change of 5, if so many bring it down to ``tol``."""
    return round((tol / 5) ** (1 / sweeps), 4)


def add_slow_state(given: dict, tol: float) -> None:
    """State 1 leads only to itself, and no other leads to it. It takes some 150 sweeps."""
    given["gamma"] = stay = round(decay_for(150, tol) ** 0.5, 2)
    for s, row in enumerate(given["P"]):
        for a, outcomes in enumerate(row):
            if s == 1:
                pay = abs(outcomes[0][2]) % 5 + 3
                row[a] = [(stay, 1, round(pay, 2), False), (round(1 - stay, 2), 0, 0.0, True)]
            else:
                row[a] = [(p, 0 if t == 1 else t, r, end) for p, t, r, end in outcomes]


def long_model(draws: Draws, tol: float, game: bool = False) -> dict:
    """A model that takes some 1,200 sweeps, so that a cap of 1,000 fails.

    It is tiny, so that they are quick. State 0 must leave. State 1 pays a toll for ever.
    """
    tolls = draws.shuffled([draws.number(-6, -5), draws.number(-4.5, -4)])
    leave = [[(1.0, 1, reward, True)] for reward in (9.0, draws.number(-9, -1))]
    P = [leave, [[(1.0, 1, toll, False)] for toll in tolls]]
    return {"P": P, "legal": [[1], [0, 1]], "gamma": decay_for(1200, tol), "player": [0, int(game)]}


def add_early_exit(given: dict, mdp: MDP) -> None:
    """One action now ends at once. It is not the best, but seems so without a discount."""
    best, s = planners.solve(mdp), given["player"].index(0)
    later = best.V[s] - mdp.R[s, best.policy[s]]
    reward = float(best.V[s] + later * (1 / mdp.gamma - 1) / 2)
    other = next(a for a in given["legal"][s] if a != best.policy[s])
    given["P"][s][other] = [(1.0, s, round(reward, 2), True)]


def own_models(draws: Draws, model: MDP | None, jitter: float, game: bool = False) -> list[MDP]:
    """Your model, if it is of this sort, with each reward scaled by up to ``jitter`` either way."""
    if model is None or model.is_game != game:
        return []
    faults = {
        "its discount is 1, and the tolerance tol / (1 - gamma) needs a lower one: "
        "pass --gamma 0.95, or set gamma in model_options": model.gamma == 1,
        f"it has over {MAX_OUTCOMES:,} outcomes": len(model.table.probability) > MAX_OUTCOMES,
        "it has a horizon, and the question is about a discounted sum": bool(model.horizon),
        "the question is not about simultaneous moves": model.joint_actions is not None,
    }
    for fault, present in faults.items():
        if present:
            raise ValueError(f"your model cannot be used: {fault}")
    scales = 1 + jitter * np.array(draws.numbers(model.mask.size, -1, 1))
    outcomes = model.outcomes
    varied = outcomes._replace(reward=outcomes.reward * scales[outcomes.rows()])
    return [MDP(varied, model.mask.shape, **model.options)]


def random_policy(draws: Draws, mdp: dict) -> np.ndarray:
    policy = np.zeros((len(mdp["P"]), len(mdp["P"][0])))
    for s, actions in enumerate(mdp["legal"]):
        some = draws.shuffled(actions)[:10]
        policy[s, some] = draws.chances(len(some))
    return policy


def random_values(draws: Draws, mdp: dict) -> np.ndarray:
    return np.array(draws.numbers(len(mdp["P"]), -10, 10)) * ~mdp["terminal"]


def reward_scale(mdp: MDP, policy: np.ndarray) -> np.ndarray:
    """``(S,)``: the expected discounted sum of |reward| under ``policy``.

    The rounding error of a state's value is relative to this, whatever other states are worth.
    """
    absolute = mdp.outcomes._replace(reward=np.abs(mdp.outcomes.reward))
    return planners.evaluate(MDP(absolute, mdp.mask.shape, **mdp.options), policy).V


def solved(given: dict, tol: float, policy: np.ndarray | None = None) -> dict:
    """The instance, with V* or the value of ``policy`` as ``exact``, and the error ``allowed``.

    If a sweep of either kind changes V by under tol, V is within tol / (1 - gamma) of right. The
    rounding of each sweep adds to tol, and matters only where the rewards are vast.
    """
    given = {"player": None, "terminal": None} | given
    mdp = model_from(
        **{name: given[name] for name in ("P", "gamma", "legal", "player", "terminal")}
    )
    exact = planners.solve(mdp) if policy is None else planners.evaluate(mdp, policy)
    rounding = FLOAT_ERROR * np.abs(mdp.outcomes.reward).max() / (1 - mdp.gamma)
    if rounding > tol / 100:  # then only the rewards that each state meets may count
        rounding = FLOAT_ERROR * reward_scale(mdp, exact.policy if policy is None else policy)
    allowed = (tol + rounding) / (1 - mdp.gamma) + exact.error_bounds
    return given | {"tol": tol, "policy": policy, "exact": exact.V, "allowed": allowed}


def judge_optimum(
    answer: Any,
    P: list,
    gamma: float,
    legal: list,
    player: list | None,
    terminal: np.ndarray | None,
    exact: np.ndarray,
    allowed: np.ndarray,
) -> None:
    """Judge (V, policy). The policy may lose what acting greedily on such a V can lose."""
    V, policy = pair(answer, "(V, policy)")
    close(V, exact, allowed, "V")
    mdp = model_from(P, gamma, legal, player=player, terminal=terminal)
    nearly_optimal(policy, mdp, loss=2 * allowed / (1 - gamma))


def pair(answer: Any, wanted: str) -> list:
    if not isinstance(answer, list) or len(answer) != 2:
        raise Wrong(f"Return the pair {wanted}, not {reprlib.repr(answer)}.")
    return answer
