"""Models that reach the fast paths, held against a solver in extended precision."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy.special import softmax

import planners
from mdp_envs import MDP, model_of
from tests.planners.extended import arrays, awkward_model, distance, improved, value
from tests.planners.plain import end, go, toy

SIZES = 30, 120


def solvable(seeds):
    for seed in seeds:
        mdp = awkward_model(seed, SIZES)
        try:
            if np.isfinite(planners.solve(mdp).V).all():
                yield mdp
        except ValueError as error:
            assert "can go on for ever" in str(error)


def test_bounds_are_true_and_policies_attain_them():
    models = list(solvable(range(60)))
    assert len(models) > 40
    for mdp in models:
        P, R = arrays(mdp)
        truth = improved(mdp, P, R, planners.solve(mdp).policy)
        for tol in None, 0.01 * np.abs(mdp.R).max() + 1e-9:
            best = planners.solve(mdp, tol=tol)
            assert distance(best.V, truth) <= best.error_bound
            assert distance(best.V, value(P, R, best.policy)) <= best.error_bound


@pytest.mark.parametrize("seed", [72, 177])
def test_rounding_in_one_players_ties_does_not_stop_strategy_iteration(seed):
    game = awkward_model(seed, SIZES)
    best = planners.policy_iteration(game)
    assert distance(best.V, improved(game, *arrays(game), best.policy)) <= best.error_bound


@pytest.mark.parametrize("sharpness", [5, 15])
@pytest.mark.parametrize("name", ["CliffWalking-v1", "FrozenLake8x8-v1", "Taxi-v4"])
def test_a_softmax_policy_that_all_but_never_finishes_is_scored(name, sharpness):
    mdp = model_of(gym.make(name))
    policy = softmax(sharpness * np.random.default_rng(0).normal(size=mdp.mask.shape), axis=1)
    P, R = arrays(mdp)
    found, result = planners.evaluate(mdp, policy), planners.score(mdp, policy)
    assert distance(found.V, value(P, R, policy)) <= found.error_bound
    assert result.regret_by_state.sum() == pytest.approx(result.regret)
    steps = mdp.initial @ value(P, np.outer(~mdp.terminal, np.ones(mdp.n_actions)), policy)
    assert planners.occupancy(mdp, policy).sum() == pytest.approx(float(steps), rel=1e-10)
    assert planners.stopping(mdp, policy).probability == pytest.approx(1)


@pytest.mark.parametrize("seed", [19, 23, 41, 52, 76, 262])
def test_values_and_visits_of_very_long_episodes(seed):
    mdp, rng = awkward_model(seed, SIZES), np.random.default_rng(seed)
    policy = mdp.mask * np.exp(25 * rng.normal(size=mdp.mask.shape))
    policy /= policy.sum(axis=1, keepdims=True)
    (P, R), found = arrays(mdp), planners.evaluate(mdp, policy)
    assert distance(found.V, value(P, R, policy)) <= found.error_bound
    steps = value(P, np.ones_like(R), policy)[0]
    assert planners.occupancy(mdp, policy).sum() == pytest.approx(float(steps), rel=1e-10)


def test_a_rare_mistake_is_charged_where_it_is_made():
    """Waiting is free, and the fatal action is as rare as the winning one."""
    mdp = toy([go(1), end(0), go(0)], [go(0), go(1), end(0.3)])
    policy = [[1, 1e-40, 0], [1, 0, 1e-40]]
    assert planners.score(mdp, policy).regret_by_state == pytest.approx([0.15, 0])


@pytest.mark.parametrize("seed", [7, 21, 50, 102, 165])
def test_high_temperatures_are_proved_without_a_discount(seed):
    mdp, rng = awkward_model(seed, SIZES), np.random.default_rng(seed)
    reference = mdp.mask * rng.dirichlet(np.ones(mdp.n_actions), mdp.n_states)
    reference /= reference.sum(axis=1, keepdims=True)
    for temperature in 1e2, 1e5:
        best = planners.solve(mdp, temperature=temperature, reference=reference)
        truth = value(*arrays(mdp), best.policy, reference + ~mdp.mask, temperature)
        assert best.V == pytest.approx(truth.astype(float), abs=1e-8 * np.abs(best.V).max())


@pytest.mark.parametrize(
    ("size", "success", "seed"),
    [(20, 0.8, 2), (24, 1 / 3, 5), (28, 0.8, 5), (20, 0.95, 4), (28, 0.8, 4)],
)
def test_a_lake_on_which_tied_actions_can_go_on_for_1e30_steps(size, success, seed):
    desc = generate_random_map(size, 0.9, seed)
    mdp = model_of(gym.make("FrozenLake-v1", desc=desc, success_rate=success))
    best = planners.solve(mdp)
    assert distance(best.V, value(*arrays(mdp), best.policy)) <= best.error_bound <= 1e-8
    assert (planners.solve(mdp, gamma=1 - 1e-9).V <= best.V + 1e-8).all()


def test_following_the_reference_for_ever_costs_nothing():
    grid = gym.make("BellmanSlipGrid-v0", gamma=1, goal_reward=0)
    for seed in range(40):
        soft = {"temperature": 1, "reference": np.random.default_rng(seed).dirichlet([1] * 4, 25)}
        assert planners.score(grid, planners.solve(grid, **soft).policy, **soft).regret == 0


@pytest.mark.parametrize("trap", [False, True])
def test_a_long_corridor_of_small_loops(trap):
    """A fair walk that can also turn round for free. Each loop is found only after the last."""
    n = 20_000
    s, a, side = np.ogrid[:n, :2, :2]
    to = np.where(a == 0, s ^ 1, s + 4 * side - 2)
    to = np.where((s < 2) & trap, s ^ 1, to)
    ends = (to < 0) | (to >= n)
    reward = np.where(trap, -1.0, to >= n)
    mdp = MDP.from_outcomes((n, 2), s, a, to.clip(0, n - 1), 0.5, reward, ends, gamma=1)
    expected = np.full(n, -np.inf) if trap else (np.arange(n) // 2 + 1) / (n / 2 + 1)
    assert planners.solve(mdp).V == pytest.approx(expected)


@pytest.mark.parametrize("method", [planners.value_iteration, planners.modified_policy_iteration])
def test_a_rough_textbook_answer_has_a_policy_that_attains_it(method):
    """Seen from values that are nearly right, dawdling at a small cost looks best."""
    mdp = toy([end(1), [(1 - 1e-6, 0, -1e-4), (1e-6, 0, 0, True)]])
    best = method(mdp, V0=1.005, tol=0.01)
    assert abs(planners.evaluate(mdp, best.policy).start_value - 1) <= 2 * best.error_bound


def test_sweeps_towards_infinity_give_up_early_and_say_why():
    with pytest.raises(planners.NotConverged, match="infinite at state 0") as caught:
        planners.value_iteration(toy([go(0, 1), end(0)]), until_change=1e-6)
    assert caught.value.solution.iterations <= 10_000


def test_a_regret_that_reads_zero_is_within_the_bound():
    for gap in np.geomspace(1e-16, 1e-12, 200):
        mdp = toy([end(1), end(1 - gap)])
        result = planners.score(mdp, [1])
        assert abs(result.regret - (1 - mdp.R[0, 1])) <= result.error_bound


@pytest.mark.parametrize("temperature", [0, 0.01])
def test_news_does_not_crawl_up_a_long_river(temperature):
    n = 6000
    s, a, move = np.ogrid[:n, :2, :3]
    to = np.where(a == 0, s - 1, s + move - 1).clip(0, n - 1)
    reward = a * (s == n - 1) + 0.005 * (1 - a) * (s == 0)
    p = np.array([0.05, 0.6, 0.35])[move]
    river = MDP.from_outcomes((n, 2), s, a, to, p, reward, gamma=0.99999)
    best = planners.solve(river, temperature=temperature)
    assert best.iterations < 100
    assert planners.bellman(river, best.V, temperature=temperature) == pytest.approx(best.V, 1e-13)


@pytest.mark.parametrize("escape", [1e-15, 1e-50])
def test_a_vast_loss_in_one_state_does_not_hide_the_regret_at_the_start(escape):
    mdp = toy([end(1), end(0.5)], [end(0), go(1, -1)])
    result = planners.score(mdp, [[0, 1], [escape, 1 - escape]])
    assert result.regret == pytest.approx(0.5)
    assert result.regret_by_state == pytest.approx([0.5, 0])


def test_an_episode_too_long_for_floats_is_refused_with_a_remedy():
    mdp = toy([go(0, -1), go(1, -1)], [go(0, -1), end(0)])
    with pytest.raises(planners.NotConverged, match="gamma below 1"):
        planners.evaluate(mdp, [[1, 1e-200]] * 2)
