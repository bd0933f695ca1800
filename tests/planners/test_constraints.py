import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy import sparse
from scipy.optimize import linprog, minimize_scalar

import planners
from mdp_envs import MDP, model_of
from tests.planners import plain
from tests.planners.plain import corridor, end, go, random_model, toy


def with_reward(mdp, R):
    return MDP.from_arrays(mdp.P, R, gamma=mdp.gamma)


@pytest.mark.parametrize("seed", range(4))
def test_the_optimum_is_the_least_lagrangian(seed):
    mdp, cost = random_model(seed, gamma=0.7), np.random.default_rng(seed).random((8, 3))
    cheapest = -plain.optimum(with_reward(mdp, -cost)).mean()
    budget = (cheapest + plain.value(with_reward(mdp, cost), planners.solve(mdp).policy).mean()) / 2
    best = planners.constrained(mdp, cost, budget)

    def lagrangian(price):
        return plain.optimum(with_reward(mdp, mdp.R - price * cost)).mean() + price * budget

    dual = minimize_scalar(lagrangian, bounds=(0, 50), options={"xatol": 1e-9})
    assert best.start_value == pytest.approx(dual.fun, abs=1e-6)
    assert best.multipliers == pytest.approx([dual.x], abs=1e-5)
    assert plain.value(mdp, best.policy).mean() == pytest.approx(best.start_value)
    assert plain.value(with_reward(mdp, cost), best.policy).mean() == pytest.approx(budget)
    assert (best.policy.max(axis=1) < 1 - 1e-9).sum() == 1  # one budget randomises one state


def test_a_slack_budget_has_no_price():
    bandit = toy([end(0), end(1), end(3)])
    best = planners.constrained(bandit, [[[0, 1, 1]], [[0, 0, 1]]], [5, 0.25])
    assert best.policy[0] == pytest.approx([0, 0.75, 0.25])
    assert best.multipliers == pytest.approx([0, 2])
    assert "multipliers" in repr(best)


def test_an_impossible_budget_is_called_infeasible():
    with pytest.raises(planners.Infeasible, match="infeasible"):
        planners.constrained(random_model(0), np.ones((8, 3)), 9.9)


def test_a_budget_over_a_horizon():
    best = planners.constrained(toy([go(0), go(0, 2)]), [[0, 1]], 1.5, horizon=4)
    assert (best.start_value, best.policy.shape) == (pytest.approx(3), (4, 1, 2))


def test_undiscounted_budgets_need_play_to_finish():
    cliff = model_of(gym.make("CliffWalking-v1"))
    beside_the_edge = np.zeros((48, 4))
    beside_the_edge[25:35] = 1
    assert planners.constrained(cliff, beside_the_edge, 0).start_value == pytest.approx(-15)
    with pytest.raises(ValueError, match="never ends"):
        planners.constrained(toy([go(0), end(1)]), [[0, 1]], 0.5)


def test_a_budget_of_steps_on_a_lake_where_play_can_idle():
    lake, steps = gym.make("FrozenLake-v1"), np.ones((16, 4))
    best = planners.constrained(lake, steps, 20)
    walked = planners.stopping(lake, best.policy)
    assert (walked.start_time, walked.place[15]) == pytest.approx((20, best.start_value))
    assert best.start_value == pytest.approx(
        planners.constrained(lake, steps, 20, gamma=1 - 1e-9).start_value, abs=1e-6
    )


def test_a_budget_is_met_where_many_transitions_are_very_unlikely():
    rng = np.random.default_rng(0)
    P = np.where(
        np.arange(100) < 3, rng.dirichlet([1] * 3, (100, 2)).repeat(34, 2)[..., :100], 9e-10
    )
    mdp = MDP.from_arrays(P / P.sum(2, keepdims=True), np.tile([0, 1], (100, 1)), gamma=0.99)
    assert planners.constrained(mdp, mdp.R, 30).start_value == pytest.approx(30)


@pytest.mark.parametrize("K", [1, 3])
def test_a_large_model_is_solved_by_mixing_policies(K):
    mdp = model_of(gym.make("BellmanSlipGrid-v0", size=30, gamma=0.97))
    (S, A), rng = mdp.mask.shape, np.random.default_rng(K)
    costs = rng.random((K, S, A)) * 10.0 ** np.arange(K)[:, None, None]
    budgets = 0.9 * (costs * planners.occupancy(mdp, planners.solve(mdp).policy)).sum(axis=(1, 2))
    best = planners.constrained(mdp, costs, budgets)
    flow = np.eye(S).repeat(A, axis=1) - 0.97 * mdp.sparse_P.T
    whole = linprog(-mdp.R.ravel(), costs.reshape(K, -1), budgets, flow, mdp.initial)
    assert best.method == "mixture of policies"
    assert best.start_value == pytest.approx(-whole.fun, abs=1e-5)
    assert best.multipliers == pytest.approx(-whole.ineqlin.marginals, rel=1e-3, abs=1e-6)
    with pytest.raises(planners.Infeasible):
        planners.constrained(mdp, costs, budgets / 100)


def test_infeasible_is_said_where_one_program_gives_up():
    mdp = model_of(gym.make("BellmanRandom-v0", n_states=300, gamma=0.9999))
    costs = np.random.default_rng(0).random((3, *mdp.mask.shape))
    with pytest.raises(planners.Infeasible):
        planners.constrained(mdp, costs, [2000] * 3)


@pytest.mark.parametrize("seed", range(10))
def test_the_only_policy_meets_a_budget_of_its_own_cost(seed):
    """HiGHS calls some of these infeasible."""
    mdp = random_model(seed, S=3, A=1, gamma=1 - 1e-7)
    cost = np.random.default_rng(seed).random((3, 1))
    budget = planners.solve(with_reward(mdp, cost)).start_value
    assert planners.constrained(mdp, cost, budget).costs == pytest.approx([budget])


def test_infeasible_is_said_where_dawdling_for_ever_would_be_free():
    with pytest.raises(planners.Infeasible, match="policy that finishes"):
        planners.constrained(toy([go(0, -1), end(0)]), [[0, 1]], 0.5)


def test_an_unreachable_bound_raises_with_the_best_solution():
    with pytest.raises(planners.NotConverged) as caught:
        planners.constrained(random_model(0), np.ones((8, 3)), 11, tol=1e-30)
    assert caught.value.solution.error_bound < 1e-9


@pytest.mark.parametrize("small", [1e-9, 1e-15, 1e-30])
@pytest.mark.parametrize("share", [0, 0.25])
def test_a_small_cost_beside_a_large_one_still_counts(small, share):
    best = planners.constrained(toy([end(0), end(1), end(2)]), [[0, small, 1]], share * small)
    assert best.policy[0] == pytest.approx([1 - share, share, 0], abs=1e-15)
    with pytest.raises(planners.Infeasible):
        planners.constrained(toy([end(1), end(2)]), [[small, 1]], share * small)


def whole_program(mdp, costs, budgets):
    live = np.flatnonzero(~mdp.terminal)
    pairs = (live[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()
    leaving = sparse.kron(sparse.eye(mdp.n_states), np.ones((1, mdp.n_actions)))
    flow = (leaving - mdp.gamma * mdp.sparse_P.T).tocsr()[live][:, pairs]
    C = np.reshape(costs, (np.size(budgets), -1))[:, pairs]
    return -linprog(-mdp.R.ravel()[pairs], C, budgets, flow, mdp.initial[live]).fun


def test_a_budget_on_a_long_corridor():
    mdp, costs = corridor(900, 0.9), np.tile([0.0, 1.0], (900, 1))
    best = planners.constrained(mdp, costs, 1130)
    assert best.start_value == pytest.approx(whole_program(mdp, costs, [1130]))


@pytest.mark.parametrize("step_reward", [-1, 0])
@pytest.mark.parametrize("seed", range(2))
def test_a_binding_budget_on_an_undiscounted_slippery_maze(seed, step_reward):
    lake = gym.make(
        "FrozenLake-v1",
        desc=generate_random_map(30, 0.95, seed),
        success_rate=0.8,
        reward_schedule=(10, 100 * step_reward, step_reward),
    )
    mdp = model_of(lake)
    costs = 0.1 + np.random.default_rng(seed).random(mdp.mask.shape)
    taken = planners.occupancy(mdp, planners.solve(mdp).policy)
    budget = 0.9 * min((costs * taken).sum(), 100)
    best = planners.constrained(mdp, costs, budget)
    assert best.multipliers[0] > 0
    assert best.start_value == pytest.approx(whole_program(mdp, costs, [budget]), 1e-6)


@pytest.mark.parametrize("K", [5, 25])
def test_many_budgets(K):
    mdp, costs = random_model(K, S=40, A=4), np.random.default_rng(K).random((K, 40, 4))
    budgets = (costs * planners.occupancy(mdp, plain.uniform(mdp))).sum(axis=(1, 2))
    best = planners.constrained(mdp, costs, budgets)
    assert best.start_value == pytest.approx(whole_program(mdp, costs, budgets))


def test_a_budget_can_tame_a_loop_that_would_gain_for_ever():
    mdp = toy([go(0, 1), end(0), end(10)])
    assert planners.constrained(mdp, [[1, 0, 2]], 1).start_value == pytest.approx(5)


def test_a_goal_that_absorbs_for_free_counts_as_the_end():
    best = planners.constrained(toy([go(1, 1), go(1, 3)], [go(1), go(1)]), [[0, 1], [0, 0]], 0.5)
    assert best.start_value == pytest.approx(2)


def test_terminal_values_are_part_of_the_reward():
    mdp = toy([go(0), go(1)], [go(1), go(1)], gamma=0.5)
    best = planners.constrained(mdp, [[0, 1], [0, 0]], 0.25, horizon=2, terminal_values=[0, 8])
    assert best.start_value == pytest.approx(0.5 * 8 * 0.5**2)  # moving late costs 0.5


def test_an_empty_list_of_budgets_is_refused():
    with pytest.raises(ValueError, match="no budgets"):
        planners.constrained(random_model(0), np.ones((0, 8, 3)), [])
