from fractions import Fraction
from itertools import product

import gymnasium as gym
import numpy as np
import pytest

import planners
from mdp_envs import MDP
from tests.planners import plain
from tests.planners.exact import Exact, assert_within, random_policy, tiny_model
from tests.planners.plain import go, toy


def limit(P):
    """The long-run mean of the powers of P. Lingering first removes any period."""
    P = (np.eye(len(P)) + P) / 2
    for _ in range(60):
        P = P @ P
        P /= P.sum(axis=1, keepdims=True)
    return P


def with_the_end_as_a_state(P, R):
    P = np.pad(P, (0, 1))
    P[:, -1] = np.round(1 - P.sum(axis=1), 12)
    return P, np.append(R, 0)


def check_gain(seed):
    mdp = tiny_model(seed)
    size, S = np.abs(mdp.outcomes.reward).max(), mdp.n_states

    def long_run(policy):
        P, R = with_the_end_as_a_state(*plain.chain(mdp, np.array(policy)))
        return P, R, limit(P)

    def gains(policy):
        _, R, star = long_run(policy)
        return (star @ R)[:S]

    truth = np.max([gains(policy) for policy in product(*map(np.flatnonzero, mdp.mask))], axis=0)
    given = random_policy(mdp, seed)
    for found, true in (
        (planners.average_reward(mdp), truth),
        (planners.average_reward(mdp, given), gains(given)),
    ):
        assert found.gains == pytest.approx(true, abs=found.error_bound + 1e-11 * size)
        assert found.gains == pytest.approx(
            gains(found.policy), abs=found.error_bound + 1e-11 * size
        )
        assert found.gain == pytest.approx(mdp.initial @ true, abs=found.gain_bound + 1e-11 * size)
        (P, R, star), h = long_run(found.policy), np.append(found.bias, 0)
        assert found.gains + h[:S] == pytest.approx((R + P @ h)[:S], 1e-14, 1e-8 * size)
        assert star @ h == pytest.approx(0, abs=1e-8 * max(size, np.abs(h).max()))
        assert found.stationary_distribution == pytest.approx(mdp.initial @ star[:S, :S], abs=1e-9)


def test_tiny_models():
    for seed in range(200):
        check_gain(seed)


def test_each_bound_holds_against_fractions_where_rewards_span_24_powers_of_ten():
    """Scaled by 1 - gamma, a discounted value tends to the gain."""
    for seed in range(200):
        mdp = tiny_model(seed, wide=True)
        exact, found = Exact(mdp), planners.average_reward(mdp)
        exact.gamma = 1 - Fraction(1, 10**400)
        for values in exact.optimum(), exact.value(found.policy):
            truth = [(1 - exact.gamma) * value for value in values]
            assert_within(found.gains, truth, found.error_bounds + 1e-320)


def test_forest_has_its_published_gain():
    best = planners.average_reward(gym.make("BellmanForest-v0"))
    assert abs(best.gain - 3.24) <= best.error_bound < 1e-11


def test_a_long_cycle_is_periodic():
    n = 500
    best = planners.average_reward(toy(*([go((s + 1) % n, s == 0)] for s in range(n))))
    assert best.gain == pytest.approx(1 / n, abs=1e-12)
    assert best.bias[0] == pytest.approx((n - 1) / (2 * n))


def test_each_start_has_its_own_gain():
    """Crop an orchard for 3 a year, or fell it once for 20 and own a bare field."""
    best = planners.average_reward(toy([go(0, 3), go(1, 20)], [go(1)]))
    assert (best.gain, best.policy[0]) == (pytest.approx(3), 0)
    assert best.gains == pytest.approx([3, 0])
    felled = planners.average_reward(toy([go(0, 3), go(1, 20)], [go(1)]), [1, 0])
    assert felled.bias == pytest.approx([20, 0])
    assert felled.stationary_distribution == pytest.approx([0, 1])


@pytest.mark.parametrize("price", [10, 1e12, 1e15, 1e30])
def test_any_price_is_worth_paying_once_for_a_better_gain(price):
    best = planners.average_reward(toy([go(0, 1), go(1, -price)], [go(1, 2), go(0)]))
    assert (best.gain, best.policy.tolist()) == (pytest.approx(2), [1, 0])


@pytest.mark.parametrize("penalty", [-1e10, -1e15, -1e30])
def test_a_growth_model_whose_infeasible_choices_are_penalised(penalty):
    capital, (s, a) = np.linspace(1e-3, 2, 100), np.ogrid[:100, :100]
    eaten = capital[:, None] ** 0.65 - capital
    R = np.where(eaten > 0, np.log(np.abs(eaten)), penalty)
    best = planners.average_reward(MDP.from_outcomes((100, 100), s, a, a, 1.0, R, gamma=1))
    assert best.gains == pytest.approx(R.diagonal().max(), 1e-12)  # the golden rule


def test_of_two_ways_to_the_same_gain_the_richer_is_taken():
    best = planners.average_reward(toy([go(1, 1), go(1, 5), go(2, 99)], [go(1, 2)], [go(2, 1)]))
    assert best.policy[0] == 1


def test_a_long_queue_has_its_geometric_distribution():
    S, s = 3000, np.arange(3000)[:, None]
    to = np.clip(s + np.array([1, -1]), 0, S - 1)
    queue = MDP.from_outcomes((S, 1), s, 0, to, [0.4, 0.6], -1.0 * s, gamma=1, initial=S - 1)
    found = planners.average_reward(queue, np.zeros(S, int))
    assert abs(found.gain + 2) <= found.gain_bound < 1e-8
    assert found.stationary_distribution == pytest.approx((2 / 3) ** np.arange(S) / 3, abs=1e-12)
