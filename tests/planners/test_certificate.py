"""Nothing that a search returns can make a bound false, and anyone's V can be certified."""

from functools import cache

import gymnasium as gym
import numpy as np
import pytest

import planners
from mdp_envs import model_of
from planners.fast.search import search
from planners.operators.policy import Policy
from tests.planners import plain
from tests.planners.exact import UNDEFINED, Exact, assert_within, tiny_model
from tests.planners.plain import end, go, toy


def one_wrong_state(found, rng):
    V = found.V.copy()
    V[rng.integers(len(V))] += rng.choice([1e-6, -1.0]) * (np.abs(V).max() or 1)
    return found._replace(V=V)


CORRUPTIONS = {
    "a shift": lambda found, rng: found._replace(V=found.V + 5),
    "a shift of the live states": lambda found, rng: found._replace(V=found.V + 5 * (found.V != 0)),
    "one wrong state": one_wrong_state,
    "shrunk": lambda found, rng: found._replace(V=0.5 * found.V),
    "zeros": lambda found, rng: found._replace(V=0 * found.V),
    "not a number": lambda found, rng: found._replace(V=np.nan * found.V),
    "in single precision": lambda found, rng: found._replace(V=found.V.astype(np.float32)),
    "all but overflowing": lambda found, rng: found._replace(
        V=1e308 * rng.choice([-1, 1], len(found.V))
    ),
    "a mixed policy": lambda found, rng: found._replace(
        policy=Policy(0.6 * found.policy.probabilities(4) + 0.1)
    ),
    "a bad policy": lambda found, rng: found._replace(policy=Policy(0 * found.policy.actions)),
    "a policy out of range": lambda found, rng: found._replace(
        policy=Policy(found.policy.actions + 7)
    ),
}
# The certificate asks for an envelope with a limit on the rounds, and for an optimum without.
CALLS = {
    "every call": lambda count, is_envelope: True,
    "the first call": lambda count, is_envelope: count == 0,
    "envelopes": lambda count, is_envelope: is_envelope,
}


@cache
def brute_force(seed):
    """It remembers each policy's value, so all the corruptions share one."""
    return Exact(tiny_model(seed, game=seed % 4 == 0))


@pytest.mark.parametrize("calls", CALLS)
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_a_corrupt_search_gives_true_bounds_or_none(corruption, calls, monkeypatch):
    rng = np.random.default_rng(0)
    count = corrupted = answered = refused = 0

    def corrupt(T, goal, policy=None, max_rounds=None, V0=None):
        nonlocal count, corrupted
        found, count = search(T, goal, policy, max_rounds, V0), count + 1
        is_hit = CALLS[calls](count - 1, max_rounds is not None)
        corrupted += is_hit
        return CORRUPTIONS[corruption](found, rng) if is_hit else found

    monkeypatch.setattr("planners.proving.search", corrupt)
    for seed in range(60):
        mdp, count = tiny_model(seed, game=seed % 4 == 0), 0
        exact = brute_force(seed)
        if UNDEFINED in (truth := exact.optimum()):
            continue
        try:
            best, answered = planners.solve(mdp), answered + 1
        except planners.UndefinedValue:
            continue
        except planners.NotConverged as error:
            best, refused = error.solution, refused + 1
        if best is not None and best.error_bound < np.inf:
            assert mdp.mask[np.arange(mdp.n_states), best.policy].all()
            assert_within(best.V, truth, best.error_bounds)
            assert_within(best.V, exact.optimum(best.policy, 0), best.error_bounds)
    assert answered + refused > 45 and corrupted > 5
    assert answered > 40 or calls != "the first call"  # refinement mends one bad answer


def test_a_search_can_neither_overwrite_its_answer_nor_set_its_own_tolerance(monkeypatch):
    buffer = np.zeros(1)

    def reusing(*arguments):
        found = search(*arguments)
        buffer[:] = found.V
        return found._replace(V=buffer)

    monkeypatch.setattr("planners.proving.search", reusing)
    assert planners.solve(toy([end(1), end(-100)])).start_value == 1

    def boasting(T, *arguments):
        found = search(T, *arguments)
        return found._replace(V=np.full(1, 1e12 * np.isinf(T.R).any()))  # only the scale has -inf

    monkeypatch.setattr("planners.proving.search", boasting)
    with pytest.raises(planners.NotConverged):
        planners.solve(toy([go(0, 3), go(0, -100)], gamma=0.5))


def test_a_search_that_is_off_by_five_is_caught(monkeypatch):
    def shifted(*arguments, **keywords):
        found = search(*arguments, **keywords)
        return found._replace(V=found.V + 5)

    monkeypatch.setattr("planners.proving.search", shifted)
    with pytest.raises(planners.NotConverged) as caught:
        planners.solve(gym.make("BellmanSlipGrid-v0"))
    wrong = caught.value.solution
    assert 4.9 < abs(wrong.start_value - 29.97083255) <= wrong.start_value_bound + 1e-8


@pytest.mark.parametrize("objective", [{}, {"gamma": 0.9}, {"temperature": 0.1, "gamma": 0.9}])
def test_anyones_values_get_a_tight_bound(objective):
    lake = model_of(gym.make("FrozenLake-v1"))
    soft = {"temperature": objective.get("temperature", 0)}
    truth = plain.optimum(lake.replace(gamma=objective.get("gamma", 1)), **soft)
    error = np.random.default_rng(0).normal(size=16) * 1e-3
    proof = planners.certify(lake, truth + error, **objective)
    assert proof.error_bounds == pytest.approx(np.abs(error), abs=1e-11)
    assert proof == proof.error_bound == proof.error_bounds.max()


def test_a_fixed_point_that_is_not_the_optimum_is_not_certified():
    idling = toy([go(0), end(-3)])
    assert planners.bellman(idling, [7]) == [7]
    assert planners.certify(idling, [7]) == pytest.approx(7)
    assert planners.certify(toy([go(0, 1)]), [1e9]) == np.inf


def test_values_over_a_horizon_may_be_of_every_step_or_of_the_first():
    loop = toy([go(0, 1)])
    assert planners.certify(loop, [[3], [2.5], [1]], horizon=3) == pytest.approx(0.5)
    assert planners.certify(loop, [3], horizon=3) < 1e-12
