import gc
import pickle
import weakref

import gymnasium as gym
import numpy as np
import pytest

import planners
from tests.planners import plain
from tests.planners.plain import end, go, random_model, toy, uniform


def test_every_figure_matches_the_plain_solver():
    mdp, policy = random_model(0), np.arange(8) % 3
    best, V, random = plain.optimum(mdp), plain.value(mdp, policy), plain.value(mdp, uniform(mdp))
    result = planners.score(mdp, policy)
    assert (result.value, result.optimal_value) == pytest.approx((V.mean(), best.mean()))
    assert result.worst_regret == pytest.approx((best - V).max())
    assert result.normalized == pytest.approx((V - random).mean() / (best - random).mean())
    assert pickle.loads(pickle.dumps(result)).regret == result.regret


def test_worst_regret_ignores_states_that_cannot_be_reached():
    mdp = toy([end(2), go(1)], [end(0), end(1)], [end(0), end(100)])
    for horizon in None, 3:
        result = planners.score(mdp, [0, 0, 0], horizon=horizon)
        assert (result.regret, result.worst_regret) == (0, 1)


@pytest.mark.parametrize(("cost", "lost"), [(0, 5), (-1, np.inf)])
def test_a_policy_that_never_finishes_is_charged_where_it_is_stuck(cost, lost):
    mdp = toy([go(1)], [go(1, cost), end(5)])
    assert planners.score(mdp, [0, 0]).regret_by_state.tolist() == [0, lost]


def test_equal_infinities_have_no_regret():
    result = planners.score(toy([go(0, 1), go(0, 2)]), [0])
    assert (result.value, result.regret) == (np.inf, 0)
    assert np.isnan(result.normalized)


def test_an_illegal_move_is_scored_as_what_really_happens():
    env = gym.make("BellmanTicTacToeVsRandom-v0")
    stubborn = planners.score(env, np.zeros(env.observation_space.n, int))
    assert stubborn.value == pytest.approx(-1)
    assert stubborn.regret_by_state.sum() == pytest.approx(1.99479167)


def test_remembered_optima_are_kept_apart_and_do_not_keep_the_model_alive():
    mdp = random_model(0)
    objectives = [{}, {"gamma": 0.5}, {"horizon": 3}, {"temperature": 1}]
    objectives += [{"temperature": 1, "reference": [1, 1, w]} for w in range(2, 12)]
    for objective in objectives * 2:
        remembered = planners.score(mdp, uniform(mdp), **objective).optimal_value
        assert remembered == planners.solve(mdp, **objective).start_value
    alive = weakref.ref(mdp)
    del mdp
    gc.collect()
    assert alive() is None


def test_integers_are_actions_and_floats_are_probabilities():
    mdp, table = random_model(0, S=2, A=2), np.array([[0, 1], [1, 0]])
    assert planners.evaluate(mdp, table, horizon=2).policy.shape == (2, 2)
    assert planners.evaluate(mdp, 1.0 * table, horizon=2).policy.shape == (2, 2, 2)
    assert planners.evaluate(mdp, table).V == pytest.approx(plain.value(mdp, [1, 0]))


@pytest.mark.parametrize(
    ("policy", "objective", "message"),
    [
        ([0], {}, r"shape \(2,\)"),
        ([[0, 0]] * 3, {}, "needs `horizon`"),
        ([0, 2], {}, "action 2 in state 1"),
        ([0.5, 0], {}, "action 0.5 in state 0"),
        ([np.nan, 0], {}, "action nan in state 0"),
        ([[0.5, 0.6], [1, 0]], {}, "state 0.*sum to 1"),
        ([[1.5, -0.5], [1, 0]], {}, "state 0.*negative"),
        ([0, 1], {}, "state 1, action 1, which has no outcome"),
        (print, {}, "policy_of"),
        ([0, 0], {"gamma": 1.5}, "gamma"),
        ([0, 0], {"horizon": 0}, "horizon must be at least 1"),
        ([0, 0], {"horizon": 2.5}, "must be an integer"),
        ([0, 0], {"temperature": -1}, "temperature"),
        ([0, 0], {"temperature": 1, "reference": [1, -1]}, "negative"),
        ([0, 0], {"discount": 0.5}, "'discount'"),
    ],
)
def test_bad_input_names_the_cause(policy, objective, message):
    with pytest.raises((TypeError, ValueError), match=message):
        planners.score(toy([end(1), go(1)], [end(0)]), policy, **objective)
