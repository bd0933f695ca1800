"""The exact measures, against enumeration, closed forms and the planners."""

import math
from collections import Counter
from fractions import Fraction
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import softmax

import planners
from agents import language
from mdp_envs.problems.tokens import tokens
from tests.agents.language.token_tasks import (
    all_responses,
    chance,
    plain_kl,
    plain_reward,
    random_policy,
    reward,
    small,
    uneven,
)


def coin(p):
    """One token, which is right with chance p."""
    return tokens(vocabulary=["1"], length=1, prompts=["1"], reference=[p, 1 - p])


def test_reward_and_kl_are_the_sums_over_responses():
    mdp = uneven()
    p, q = random_policy(mdp, 0), random_policy(mdp, 1)
    assert language.expected_reward(mdp, p) == pytest.approx(plain_reward(mdp, p), rel=1e-12)
    assert language.kl(mdp, p, q) == pytest.approx(plain_kl(mdp, p, q), rel=1e-12)
    assert language.kl(mdp, p) == pytest.approx(plain_kl(mdp, p, mdp.reference), rel=1e-12)
    only_b = mdp.replace(initial=mdp.states.encode("b"))
    assert language.kl(mdp, p, q, prompt="b") == pytest.approx(plain_kl(only_b, p, q))
    listed = {" ".join(y): chance(mdp, p, "b", y) for y in all_responses(mdp)}
    assert language.responses(mdp, p, "b") == pytest.approx(listed)
    assert list(language.responses(mdp, p, "b", top=1)) == [max(listed, key=listed.get)]


def test_kl_is_infinite_only_where_the_other_policy_misses_something_written():
    mdp = small()
    stop = np.full(mdp.n_states, 2)
    assert language.kl(mdp, stop) == pytest.approx(math.log(7 / 2))
    assert language.kl(mdp, mdp.reference, stop) == math.inf
    after_stopping = np.where(mdp.initial > 0, 2, 0)  # they differ only where neither goes
    assert language.kl(mdp, stop, after_stopping) == 0


def test_kl_is_right_where_a_response_is_too_rare_for_floats():
    mdp = tokens(vocabulary=["1"], length=400, prompts=["1"], reference=[0.01, 0.99])
    assert language.kl(mdp, np.zeros(mdp.n_states, int)) == pytest.approx(400 * math.log(100))


@pytest.mark.parametrize("beta", [0.05, 0.7, 20])
def test_the_optimum_is_the_tilted_reference_and_lies_on_the_frontier(beta):
    mdp = uneven()
    best = planners.solve(mdp, temperature=beta)
    for x in "ab":
        ys = all_responses(mdp)
        tilted = [chance(mdp, mdp.reference, x, y) * math.exp(reward(mdp, x, y) / beta) for y in ys]
        found = [chance(mdp, best.policy, x, y) for y in ys]
        assert found == pytest.approx(np.divide(tilted, sum(tilted)), rel=1e-9)
    kl, earned = plain_kl(mdp, best.policy, mdp.reference), plain_reward(mdp, best.policy)
    point = language.frontier(mdp, beta)
    assert (*point.kl, *point.reward) == pytest.approx((kl, earned), rel=1e-9)
    assert language.best_reward(mdp, kl) == pytest.approx(earned, rel=1e-8)

    policy = random_policy(mdp)
    regret = best.start_value - planners.evaluate(mdp, policy, temperature=beta).start_value
    assert regret == pytest.approx(beta * language.kl(mdp, policy, best.policy))


@pytest.mark.parametrize("beta", [0.1, 0.5, 3])
def test_the_slope_of_the_frontier_is_the_temperature(beta):
    near = language.frontier(gym.make("BellmanTokens-v0"), [beta * 0.9999, beta * 1.0001])
    assert np.diff(near.reward) / np.diff(near.kl) == pytest.approx(beta, rel=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_the_frontier_of_a_coin_at_any_scale_of_reward(scale):
    mdp = small(vocabulary=["a"], length=1, reward=lambda x, y: scale * len(y), reference=[1, 4])
    budget = 0.6 * math.log(0.6 / 0.2) + 0.4 * math.log(0.4 / 0.8)
    found = [language.best_reward(mdp, kl) / scale for kl in (0, budget, 2, math.inf)]
    assert found == pytest.approx([0.2, 0.6, 1, 1])
    curve = language.frontier(mdp)
    assert curve.kl[[0, -1]] == pytest.approx([0, math.log(5)])
    assert 0 <= np.diff(curve.kl).min() + 1e-15 < np.diff(curve.kl).max() < 0.1


def test_the_frontier_cannot_reach_what_the_reference_never_writes():
    mdp = small(reference=[1, 0, 1], prompts=["b"])
    assert language.best_reward(mdp, math.inf) == 0
    assert planners.solve(mdp).start_value == 2


@pytest.mark.parametrize("n", [1, 2, 3])
def test_best_of_n_is_what_drawing_n_and_keeping_the_first_best_gives(n):
    mdp = small()
    policy = random_policy(mdp)
    policy[mdp.states.encode("a")] = 0, 0.5, 0.5  # so the best level of reward cannot occur
    best = language.best_of_n(mdp, policy, n)
    for x in "ab":
        kept = Counter()
        for draws in product(all_responses(mdp), repeat=n):
            winner = max(draws, key=lambda y: reward(mdp, x, y))
            kept[winner] += math.prod(chance(mdp, policy, x, y) for y in draws)
        assert {y: chance(mdp, best, x, y) for y in kept} == pytest.approx(kept, rel=1e-12)


@pytest.mark.parametrize("n", [2, 8, 64])
def test_the_usual_formula_only_bounds_the_kl_of_best_of_n(n):
    bound, mdp = math.log(n) - (n - 1) / n, coin(0.3)
    miss = 0.7**n
    exact = miss * math.log(miss / 0.7) + (1 - miss) * math.log((1 - miss) / 0.3)
    assert language.kl(mdp, language.best_of_n(mdp, mdp.reference, n)) == pytest.approx(exact)
    assert exact < bound

    # With thousands of rare responses and no ties, it is nearly attained.
    rng = np.random.default_rng(0)
    mdp = small(length=12, prompts=["a"], reward=lambda x, y: rng.random(), reference=[1, 1, 0])
    assert 0.999 * bound < language.kl(mdp, language.best_of_n(mdp, mdp.reference, n)) < bound


@pytest.mark.parametrize(("p", "k"), [(1e-20, 5), (1e-3, 1000), (0.5, 1), (0, 3), (1, 3)])
def test_pass_at_k_and_best_of_n_keep_their_digits(p, k):
    mdp, exact = coin(p), pytest.approx(float(1 - (1 - Fraction(p)) ** k), rel=1e-12, abs=0)
    assert language.pass_at_k(mdp, mdp.reference, k) == exact
    assert language.expected_reward(mdp, language.best_of_n(mdp, mdp.reference, k)) == exact


def test_pass_at_k_averages_over_prompts_last():
    mdp = uneven()
    a, b = (
        sum(chance(mdp, mdp.reference, x, y) for y in all_responses(mdp) if reward(mdp, x, y) >= 1)
        for x in "ab"
    )
    found = language.pass_at_k(mdp, mdp.reference, 4, threshold=1)
    assert found == pytest.approx(0.75 * (1 - (1 - a) ** 4) + 0.25 * (1 - (1 - b) ** 4))
    assert language.pass_at_k(mdp, mdp.reference, 1, threshold=1, prompt="b") == pytest.approx(b)


@pytest.mark.parametrize("beta", [0, 0.4])
def test_the_policy_gradient_matches_finite_differences(beta):
    mdp = uneven()
    logits = np.log(random_policy(mdp))

    def objective(logits):
        policy = softmax(logits, axis=1)
        return plain_reward(mdp, policy) - beta * plain_kl(mdp, policy, mdp.reference)

    nudges = 1e-5 * np.eye(logits.size).reshape(-1, *logits.shape)
    slopes = [(objective(logits + nudge) - objective(logits - nudge)) / 2e-5 for nudge in nudges]
    gradient = language.policy_gradient(mdp, np.exp(logits), temperature=beta)
    assert gradient.ravel() == pytest.approx(slopes, abs=1e-9)


def test_a_policy_may_be_a_dict_from_prefixes_to_tokens():
    coin = gym.make("BellmanTokens-v0", vocabulary=["1"], length=1, prompts=["1"], reference=[1, 1])
    prompt = coin.unwrapped.mdp.states[0]
    assert language.expected_reward(coin, {prompt: "1"}) == 1
    assert language.kl(coin, {prompt: "1"}) == pytest.approx(math.log(2))
    start = {prompt: {"1": 0.25, "<end>": 0.75}}
    assert language.pass_at_k(coin, start, 2) == pytest.approx(1 - 0.75**2)
    assert language.RLOO(coin, start=start).policy[0] == pytest.approx([0.25, 0.75])


MDP = small()
REF = MDP.reference


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: language.frontier(gym.make("BellmanGrid-v0")), "not a tree of tokens"),
        (lambda: language.frontier(small(gamma=0.9)), "gamma must be 1"),
        (lambda: language.frontier(MDP.replace(reference=None)), "a reference policy"),
        (lambda: language.frontier(MDP.replace(initial=1)), "start at a prompt"),
        (lambda: language.frontier(gym.make("BellmanTokens-v0", max_episode_steps=2)), "limit"),
        (lambda: language.frontier(MDP, [1, math.nan]), "from 0 to inf"),
        (lambda: language.best_reward(MDP, -1), "at least 0"),
        (lambda: language.kl(MDP, 2 * REF), "sum to 2"),
        (lambda: language.kl(MDP, language.RLOO(MDP)), "agent.policy"),
        (lambda: language.kl(MDP, REF, prompt="c"), "not a prompt"),
        (lambda: language.best_of_n(MDP, REF, 0), "n must be at least 1"),
        (lambda: language.pass_at_k(MDP, REF, 2), "threshold"),
        (lambda: language.policy_gradient(small(reference=[1, 0, 1]), REF, temperature=1), "KL"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


def test_a_vast_penalty_on_one_response_leaves_the_default_frontier_as_fine_as_it_was():
    def largest_step(penalty):
        task = small(reward=lambda x, words: penalty if words == ("b", "b") else float(x in words))
        return np.diff(language.frontier(task).kl).max()

    assert largest_step(-1e10) < 1.1 * largest_step(-100) < 0.05
