"""The sampled methods. Their mean updates are found exactly, by listing every possible group."""

import math
from collections import Counter
from functools import partial
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import agents
import planners
from agents import language
from agents.language import DPO, GRPO, RLOO, Batch, Reinforce
from mdp_envs.problems.tokens import tokens
from tests.agents.language.token_tasks import (
    all_responses,
    chance,
    path,
    prompts,
    random_policy,
    reward,
    small,
    uneven,
)

METHODS = [Reinforce, RLOO, GRPO, DPO]
PLAIN = {"temperature": 0, "divide_by_std": False, "divide_by_length": False}


def batch_of(mdp, x, group):
    rows = [(i, *pair) for i, y in enumerate(group) for pair in path(mdp, x, y)]
    return Batch(np.array([[reward(mdp, x, y) for y in group]]), *np.transpose(rows))


def mean_gradient(mdp, agent):
    total, policy = 0, agent.policy
    for x, weight in prompts(mdp):
        for group in product(all_responses(mdp), repeat=agent.group_size):
            p = weight * math.prod(chance(mdp, policy, x, y) for y in group)
            total += p * agent.gradient(batch_of(mdp, x, group))
    return total


def test_batches_follow_the_prompts_and_the_policy():
    mdp = uneven()
    policy = random_policy(mdp)
    batch = Reinforce(mdp, seed=0, start=policy, batch_size=20_000, group_size=1).sample()
    written = [[] for _ in batch.reward]
    for i, s, a in zip(*batch[1:], strict=True):
        written[i].append((s, a))
    counts = Counter(zip(map(tuple, written), batch.reward.ravel(), strict=True))
    expected = {
        (tuple(path(mdp, x, y)), reward(mdp, x, y)): 20_000 * weight * chance(mdp, policy, x, y)
        for (x, weight), y in product(prompts(mdp), all_responses(mdp))
    }
    assert counts.keys() == expected.keys()
    assert stats.chisquare([counts[key] for key in expected], [*expected.values()]).pvalue > 1e-3


@pytest.mark.parametrize("beta", [0, 0.4])
@pytest.mark.parametrize(("method", "G"), [(Reinforce, 1), (Reinforce, 2), (RLOO, 2), (RLOO, 3)])
def test_reinforce_and_rloo_are_unbiased(method, G, beta):
    mdp = uneven()
    agent = method(mdp, start=random_policy(mdp), group_size=G, temperature=beta)
    exact = language.policy_gradient(mdp, agent.policy, temperature=beta)
    assert mean_gradient(mdp, agent) == pytest.approx(exact, abs=1e-13)


@pytest.mark.parametrize("G", [2, 3])
def test_a_group_mean_that_includes_the_sample_shrinks_the_gradient(G):
    mdp = uneven()
    exact = language.policy_gradient(mdp, mdp.reference)
    found = mean_gradient(mdp, GRPO(mdp, group_size=G, **PLAIN))
    assert found == pytest.approx((G - 1) / G * exact, abs=1e-13)


def grpo_weight(G, p):
    K = np.arange(G + 1)
    return stats.binom.pmf(K, G, p) @ np.sqrt(K * (G - K)) / (G * p * (1 - p))


@pytest.mark.parametrize(("G", "weight"), [(2, 1.00), (4, 1.69), (8, 2.33), (64, 3.25)])
def test_grpo_weights_a_prompt_by_its_difficulty(G, weight):
    mdp = tokens(vocabulary=["1"], length=1, prompts=["1"], reference=[0.1, 0.9])
    agent = GRPO(mdp, group_size=G, temperature=0)
    groups = [[("1",)] * K + [("<end>",)] * (G - K) for K in range(G + 1)]
    gradients = [agent.gradient(batch_of(mdp, "1", group))[0, 0] for group in groups]
    ratio = stats.binom.pmf(range(G + 1), G, 0.1) @ gradients / (0.1 * 0.9)
    assert ratio == pytest.approx(weight, abs=0.005)
    assert ratio == pytest.approx(grpo_weight(G, 0.1))


def cosine(a, b):
    return np.sum(a * b) / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize(("reference", "turns"), [([1, 1, 1], False), ([6, 1, 1], True)])
def test_dividing_by_std_turns_the_gradient_only_if_prompts_differ_in_difficulty(reference, turns):
    mdp = small(length=1, reward=lambda x, y: x in y, reference=reference)
    found = mean_gradient(mdp, GRPO(mdp, group_size=4, temperature=0, divide_by_length=False))
    exact = language.policy_gradient(mdp, mdp.reference)
    assert (cosine(found, exact) < 1 - 1e-9) == turns
    for x, p in zip("ab", mdp.reference[0], strict=False):
        root = mdp.states.encode(x)
        assert found[root] == pytest.approx(grpo_weight(4, p) * exact[root])


@pytest.mark.parametrize(("end", "turns"), [(0, False), (2, True)])
def test_dividing_by_length_turns_the_gradient_only_if_there_is_an_end_token(end, turns):
    mdp = small(reference=[3, 2, end])
    found = mean_gradient(mdp, GRPO(mdp, group_size=2, temperature=0, divide_by_std=False))
    assert (cosine(found, language.policy_gradient(mdp, mdp.reference)) < 1 - 1e-9) == turns


def test_the_penalty_of_grpo_descends_the_kl_in_the_other_direction():
    mdp = small(length=1, prompts=["a"], reward=lambda x, y: 0.1)
    agent = GRPO(mdp, start=random_policy(mdp), group_size=3, temperature=0.4)
    descent = mdp.reference[0] - agent.policy[0]  # of KL(ref || pi), in the logits
    assert mean_gradient(mdp, agent)[0] == pytest.approx(0.4 * descent)


def test_dpo_descends_the_logistic_loss_of_bradley_terry_preferences():
    mdp, beta = small(prompts=["a"]), 0.7
    ref, logits = mdp.reference, np.log(random_policy(mdp))

    def loss(logits):
        policy, total = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True), 0
        for pair in product(all_responses(mdp), repeat=2):
            (p, q), (p0, q0) = ([chance(mdp, pi, "a", y) for y in pair] for pi in (policy, ref))
            wins = 1 / (1 + math.exp(reward(mdp, "a", pair[1]) - reward(mdp, "a", pair[0])))
            total += 2 * p0 * q0 * wins * math.log(1 + (q / q0 * p0 / p) ** beta)
        return total

    nudges = 1e-5 * np.eye(logits.size).reshape(-1, *logits.shape)
    descent = [(loss(logits - nudge) - loss(logits + nudge)) / 2e-5 for nudge in nudges]
    agent = DPO(mdp, seed=0, temperature=beta, start=np.exp(logits), batch_size=50_000)
    assert agent.gradient().ravel() == pytest.approx(descent, abs=0.02 * np.abs(descent).max())


@pytest.mark.parametrize(("method", "kl"), [(Reinforce, 2e-3), (RLOO, 1e-9), (DPO, 2e-3)])
def test_they_reach_the_optimum(method, kl):
    mdp = uneven()
    best = planners.solve(mdp, temperature=0.7).policy
    agent = method(mdp, seed=0, temperature=0.7).learn(300_000)
    assert language.kl(mdp, agent.policy, best) < kl < 0.1 < language.kl(mdp, mdp.reference, best)


@pytest.mark.parametrize("method", METHODS)
def test_the_defaults_learn(method):
    env = gym.make("BellmanTokens-v0")
    policy = method(env, seed=0).learn(500_000).policy
    assert language.expected_reward(env, policy) > (0.7 if method is DPO else 0.9)  # from 0.196


@pytest.mark.parametrize("method", [Reinforce, RLOO, GRPO])
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_they_learn_rewards_of_any_scale_and_never_a_forbidden_token(method, scale):
    mdp = small(prompts=["a"], reference=[1, 0, 3], reward=lambda x, y: scale * len(y))
    policy = method(mdp, seed=0, temperature=0).learn(30_000).policy
    assert language.expected_reward(mdp, policy) > 1.95 * scale
    assert language.kl(mdp, policy) < math.inf


@pytest.mark.parametrize("method", METHODS)
def test_learning_resumes_exactly_also_from_a_file(method, tmp_path):
    mdp, options = small(), {"divide_by_std": False} if method is GRPO else {}
    whole, parts = (method(mdp, seed=3, temperature=0.3, **options) for _ in range(2))
    parts.learn(1).learn(1).learn(998).predict(0, deterministic=False)
    parts.save(tmp_path / "agent.npz")
    loaded = method.load(tmp_path / "agent.npz", mdp).learn(2000)
    assert np.array_equal(loaded.policy, whole.learn(3000).policy)
    assert loaded.num_timesteps == whole.num_timesteps >= 3000
    assert not np.array_equal(whole.policy, method(mdp, seed=4).learn(3000).policy)


def test_a_file_is_refused_for_another_method_or_task(tmp_path):
    RLOO(small()).save(file := tmp_path / "agent.npz")
    with pytest.raises(ValueError, match=r"use RLOO\.load"):
        GRPO.load(file, small())
    with pytest.raises(ValueError, match="other prompts"):
        RLOO.load(file, small(prompts=["b", "a"]))
    with pytest.raises(ValueError, match="another reference"):
        RLOO.load(file, small(reference=[1, 1, 1]))


def test_predict_follows_the_policy():
    mdp = small()
    agent = RLOO(mdp, seed=0, start=random_policy(mdp))
    drawn = np.bincount([agent.predict(0, deterministic=False)[0] for _ in range(3000)])
    assert stats.chisquare(drawn, 3000 * agent.probabilities(False)[0]).pvalue > 1e-3
    live = ~mdp.terminal
    assert np.array_equal(agents.policy_of(agent, mdp)[live], agent.probabilities()[live])
    assert agent.predict(0) == (agent.policy[0].argmax(), None)


class Broken(Reinforce):
    def weights(self, batch):
        return super().weights(batch) * np.nan


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: RLOO(small(), group_size=1), "group_size must be at least 2"),
        (lambda: GRPO(small(), temperature=-1), "temperature"),
        (lambda: GRPO(small(), divide_by_std="no"), "divide_by_std"),
        (lambda: DPO(small(), temperature=0), "more than 0"),
        (lambda: DPO(small(), start=np.zeros(20, int)), "every token"),
        (lambda: RLOO(small(reference=[1, 0, 1]), start=small().reference), "KL is infinite"),
        (lambda: RLOO(small()).predict(-1), "observation"),
        (lambda: Broken(small()).learn(1), "Broken.weights"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, words):
    with pytest.raises((ValueError, FloatingPointError), match=words):
        call()


def test_fine_tuners_are_read_loaded_and_compared_like_any_agent(tmp_path):
    mdp = small()
    agent = GRPO(mdp, seed=1, divide_by_std=False).learn(2000)
    np.testing.assert_allclose(agents.policy_of(agent, mdp, deterministic=False), agent.policy)
    agent.save(tmp_path / "agent.npz")
    loaded = agents.load(tmp_path / "agent.npz", mdp)
    assert type(loaded) is GRPO and not loaded.divide_by_std
    assert np.array_equal(loaded.policy, agent.policy)

    method = partial(GRPO, divide_by_std=False)
    result = agents.compare(mdp, method, steps=2000, seeds=[1], checkpoints=4, n_jobs=1)
    regret = planners.score(mdp, agent.policy).regret
    assert result.final("GRPO", "behaviour_regret").mean == pytest.approx(regret)
    assert np.isnan(result.final("GRPO", "cumulative_regret").mean)


def test_tiny_rewards_are_learned_as_fast_as_any():
    def policy(scale):
        task = small(reward=lambda prompt, words: scale * (prompt in words))
        return RLOO(task, seed=0, temperature=0).learn(2000).policy

    np.testing.assert_allclose(policy(2.0**-60), policy(1), atol=1e-6)
