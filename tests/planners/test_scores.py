import gc
import pickle
import weakref

import gymnasium as gym
import numpy as np
import pytest

import planners
from mdp_envs import MDP
from planners.solving import solve_task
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


@pytest.mark.parametrize("sign", [1, -1])
def test_the_same_infinity_from_every_start_has_no_regret_to_give(sign):
    mdp = toy([go(0, sign), go(0, 2 * sign)])
    with pytest.raises(planners.UndefinedValue, match=r"gamma.*horizon.*average_reward") as caught:
        planners.score(mdp, [0])
    assert pickle.loads(pickle.dumps(caught.value)).states.tolist() == [0]
    assert "average_reward" in str(planners.solve(mdp))


def test_a_start_that_is_lost_whatever_one_does_adds_no_regret():
    mdp = toy([go(0, -1), go(0, -2)], [end(1), end(3)], initial=[0.5, 0.5])
    assert planners.score(mdp, [0, 0]).regret == 1


@pytest.mark.parametrize("S", [3, 20_001])
def test_a_small_regret_beside_large_values_does_not_read_zero(S):
    s, a, move = np.ogrid[:S, :2, :3]
    to = np.random.default_rng(0).integers(S, size=(S, 1, 3))
    mdp = MDP.from_outcomes((S, 2), s, a, to, 1 / 3, 1e9 * (1 + s % 3) + a + 0 * move, gamma=0.9)
    result = planners.score(mdp, np.zeros(S, int))
    assert abs(result.regret - 10) <= result.regret_bound < 0.1
    assert planners.score(mdp, np.ones(S, int)).regret == 0


def test_tol_bounds_the_regret():
    mdp, policy = random_model(0, gamma=0.99), np.zeros(8, int)
    truth = (plain.optimum(mdp) - plain.value(mdp, policy)).mean()
    result = planners.score(mdp, policy, tol=1e-3)
    assert abs(result.regret - truth) <= result.regret_bound + 1e-11 <= 1e-3
    with pytest.raises(planners.NotConverged):
        planners.score(mdp, policy, tol=1e-30)


def test_a_solution_may_stand_for_its_policy():
    mdp = toy([end(1), end(0)], [end(0), end(1)])
    for horizon in None, 2:
        best = planners.solve(mdp, horizon=horizon)
        assert planners.score(mdp, best, horizon=horizon).regret == 0


def test_an_illegal_move_is_scored_as_what_really_happens():
    env = gym.make("BellmanTicTacToeVsRandom-v0")
    stubborn = planners.score(env, np.zeros(env.observation_space.n, int))
    assert stubborn.value == pytest.approx(-1)
    assert stubborn.regret_by_state.sum() == pytest.approx(1.99479167)


def test_remembered_optima_are_kept_apart_and_do_not_keep_the_model_alive():
    gc.freeze()  # so that the collection below need not walk what other tests have left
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


def test_where_shapes_coincide_the_numbers_decide_or_it_is_refused():
    mdp, one_hot = random_model(0, S=2, A=2), np.array([[0, 1], [1, 0]])
    for kind in float, bool:
        assert planners.evaluate(mdp, one_hot.astype(kind), horizon=2).policy.shape == (2, 2, 2)
    for kind in float, int:
        by_step = np.array([[1, 1], [1, 0]], kind)
        assert planners.evaluate(mdp, by_step, horizon=2).policy.tolist() == by_step.tolist()
    with pytest.raises(ValueError, match="argmax"):
        planners.evaluate(mdp, one_hot, horizon=2)
    assert planners.evaluate(mdp, one_hot).V == pytest.approx(plain.value(mdp, [1, 0]))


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


def test_a_score_reuses_a_solve_that_is_accurate_enough(monkeypatch):
    solves = []

    def counted(task, tolerance):
        solves.append(tolerance)
        return solve_task(task, tolerance)

    monkeypatch.setattr("planners.scores.solve_task", counted)
    mdp = random_model(3)
    best = planners.solve(mdp)
    best.V[:] = 0  # a copy, which the score must not see
    assert planners.score(mdp, best.policy).regret == 0
    assert planners.score(mdp, best.policy, tol=1e-6).optimal_value == best.start_value
    assert not solves
    planners.solve(mdp, gamma=0.5, tol=0.1)
    assert planners.score(mdp, best.policy, gamma=0.5).optimal_value_bound < 1e-12
    assert len(solves) == 1
