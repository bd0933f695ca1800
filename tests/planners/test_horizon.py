import tracemalloc
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import planners
from mdp_envs import MDP, with_horizon
from tests.planners import plain
from tests.planners.plain import go, random_model, toy, uniform


def test_forest_has_its_published_values():
    best = planners.backward_induction(gym.make("BellmanForest-v0"), gamma=0.9, horizon=3)
    assert best.V[0] == pytest.approx([2.6973, 5.9373, 9.9373])
    assert best.V.shape == best.policy.shape == (3, 3)
    assert best.Q.shape == best.optimal_actions.shape == (3, 3, 2)
    assert (best.Q.max(axis=2) == best.V).all()


@pytest.mark.parametrize("soft", [{}, {"temperature": 0.3}])
@pytest.mark.parametrize("game", [False, True])
def test_the_model_may_differ_by_step(game, soft):
    steps = [random_model(h, game=game) for h in range(4)]
    V = np.zeros(8)
    for mdp in reversed(steps):
        V = plain.backup(mdp, V, **soft)
    best = planners.solve(steps, **soft)
    assert best.V[0] == pytest.approx(V)
    assert planners.evaluate(steps, best.policy, **soft).V == pytest.approx(best.V)
    assert planners.solve(with_horizon(steps), **soft).start_value == pytest.approx(
        best.start_value
    )


def test_a_stationary_policy_falls_short_of_the_time_limited_optimum():
    lake = gym.make("FrozenLake-v1")
    result = planners.score(lake, planners.solve(lake, gamma=0.99).policy, horizon=100)
    assert (result.value, result.optimal_value) == pytest.approx((0.740165, 0.744190), abs=1e-6)
    assert result.regret_by_state.sum() == pytest.approx(result.regret)
    assert result.worst_regret > result.regret


def test_a_long_horizon_needs_no_table_of_steps_states_and_actions():
    S, A, H = 50, 200, 400
    mdp = random_model(0, S, A)
    planners.score(mdp, uniform(mdp), horizon=2, temperature=1).regret_by_state  # noqa: B018
    tracemalloc.start()
    best = planners.solve(mdp, horizon=H)
    result = planners.score(mdp, np.zeros(S, int), horizon=H)
    assert result.regret_by_state.sum() == pytest.approx(best.start_value - result.value)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * H * S * A / 10


def test_a_horizon_too_long_for_memory_is_refused():
    with pytest.raises(ValueError, match="GiB"):
        planners.solve(random_model(0), horizon=10**12)


@pytest.mark.parametrize(
    "method",
    [
        planners.backward_induction,
        planners.value_iteration,
        partial(planners.iterative_evaluation, policy=[0]),
    ],
)
def test_the_history_of_a_horizon_runs_from_its_last_step(method):
    found = method(toy([go(0, 1)], gamma=0.5), horizon=3, history=True)
    assert found.history.ravel().tolist() == [0, 1, 1.5, 1.75]


def test_backward_induction_mixes_where_both_players_move_at_once():
    pennies = toy([go(0, 3), go(0, 0), go(0, 0), go(0, 1)], joint_actions=(2, 2))
    assert planners.backward_induction(pennies, horizon=4).start_value == pytest.approx(4 * 3 / 4)


@pytest.mark.parametrize("soft", [{}, {"temperature": 0.3}])
@pytest.mark.parametrize("game", [False, True])
def test_terminal_values_follow_the_last_step(game, soft):
    mdp, last = random_model(0, game=game), np.arange(8.0)
    objective, V = {"horizon": 3, "terminal_values": last, **soft}, last
    for _ in range(3):
        V = plain.backup(mdp, V, **soft)
    for method in planners.solve, planners.backward_induction, planners.value_iteration:
        best = method(mdp, **objective)
        assert best.V[0] == pytest.approx(V)
    assert best.Q[2] == pytest.approx(mdp.R + 0.9 * mdp.P @ last)
    assert planners.evaluate(mdp, best.policy, **objective).V == pytest.approx(best.V)
    if game:
        assert planners.exploitability(mdp, best.policy, **objective) == 0
    else:
        result = planners.score(mdp, np.zeros(8, int), **objective)
        assert result.optimal_value == pytest.approx(V.mean())
        assert result.regret_by_state.sum() == pytest.approx(result.regret)
        assert planners.score(mdp, best.policy, horizon=3, **soft).regret > 0


def test_a_final_state_can_be_forbidden():
    mdp = toy([go(0), go(1, 5)], [go(1, 5), go(0)])
    best = planners.solve(mdp, horizon=3, terminal_values=[0, -np.inf])
    assert (best.start_value, best.policy[2].tolist()) == (10, [0, 1])
    assert best.error_bound < 1e-12


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        ({"terminal_values": [1, 0]}, "need a `horizon`"),
        ({"horizon": 2, "terminal_values": [1, 1]}, "not 0 at state 1"),
        ({"horizon": 2, "terminal_values": [np.nan, 0]}, "nan at state 0"),
        ({"horizon": 2, "terminal_values": [np.inf, -np.inf]}, "not both"),
        ({"horizon": 2, "terminal_values": [1]}, "shape"),
    ],
)
def test_bad_terminal_values_are_refused(objective, message):
    with pytest.raises(ValueError, match=message):
        planners.solve(toy([go(0), go(1)], []), **objective)


@pytest.mark.parametrize("soft", [{}, {"temperature": 0.3}])
def test_a_model_may_carry_its_horizon_and_a_weight_for_each_steps_reward(soft):
    plain_model, weights = random_model(0), [1, 0.5, 0, 2]
    mdp = plain_model.replace(horizon=4, reward_weights=weights)
    steps = [MDP.from_arrays(mdp.P, w * mdp.R, gamma=0.9) for w in weights]
    assert planners.solve(mdp, **soft).V == pytest.approx(planners.solve(steps, **soft).V)
    got, want = (planners.score(problem, uniform(mdp), **soft) for problem in (mdp, steps))
    assert got.regret_by_state == pytest.approx(want.regret_by_state)
    with pytest.raises(ValueError, match="ends after 4 steps"):
        planners.solve(mdp, horizon=5)
