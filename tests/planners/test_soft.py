"""Planning at a temperature, held against sixty-digit arithmetic."""

from decimal import Decimal, localcontext

import gymnasium as gym
import numpy as np
import pytest

import planners
from mdp_envs import MDP, model_of
from tests.planners import plain
from tests.planners.exact import tiny_model
from tests.planners.plain import end, go, random_model, toy


def precise_backup(mdp, V, beta, reference, is_policy):
    first, successor, probability, reward, ends = (array.tolist() for array in mdp.outcomes)
    result = []
    for s in range(mdp.n_states):
        sign, Q, weights = 1 - 2 * int(mdp.player[s]), [], []
        for a in np.flatnonzero(mdp.mask[s] * reference[s]):
            row = range(first[s * mdp.n_actions + a], first[s * mdp.n_actions + a + 1])
            returns = [
                Decimal(reward[i]) + (0 if ends[i] else Decimal(mdp.gamma) * V[successor[i]])
                for i in row
            ]
            chances = [Decimal(probability[i]) for i in row]
            Q.append(sign * sum(map(Decimal.__mul__, chances, returns)) / sum(chances))
            weights.append(Decimal(reference[s, a]))
        total = sum(w * ((q - max(Q)) / beta).exp() for w, q in zip(weights, Q, strict=True))
        total /= sum(weights) if is_policy else 1
        result.append(0 if mdp.terminal[s] else sign * (max(Q) + beta * total.ln()))
    return result


def check_bound(seed):
    rng, mdp = np.random.default_rng(seed), tiny_model(seed, game=seed % 3 == 0)
    mdp, beta = mdp.replace(gamma=0.5), 10.0 ** rng.integers(-8, 9)
    reference, is_policy = rng.choice([0, 1e-9, 0.3, 1], mdp.mask.shape) * mdp.mask, seed % 2
    reference[np.arange(mdp.n_states), mdp.mask.argmax(axis=1)] += 0.125
    reference /= reference.sum(axis=1, keepdims=True) if is_policy else 1
    is_policy = is_policy or None
    objective = {"temperature": beta, "reference": reference}
    best, short = planners.solve(mdp, **objective), planners.solve(mdp, horizon=3, **objective)
    with localcontext(prec=60):
        V = [Decimal(0)] * mdp.n_states
        for step in range(1, 70):
            V = precise_backup(mdp, V, Decimal(beta), reference, is_policy)
            if step == 3:
                assert (
                    max(map(abs, np.subtract(V, [*map(Decimal, short.V[0])]))) <= short.error_bound
                )
        assert max(map(abs, np.subtract(V, [*map(Decimal, best.V)]))) <= best.error_bound
    attained = planners.evaluate(mdp, best.policy, **objective)
    assert np.abs(attained.V - best.V).max() <= 3 * best.error_bound + attained.error_bound


def check_undiscounted(seed):
    """At gamma = 1 a solve is refused, or it is the limit of long horizons."""
    mdp = tiny_model(seed).replace(gamma=1)
    size = np.abs(mdp.outcomes.reward).max() or 1
    objective = {"temperature": size / 3, "reference": plain.uniform(mdp) if seed % 2 else None}
    try:
        best = planners.solve(mdp, **objective)
    except ValueError as error:
        assert "unbounded" in str(error) or "undefined" in str(error)
        return
    finite = np.isfinite(best.V)
    V, near = planners.solve(mdp, horizon=400, **objective).V[[0, 100]]
    if np.abs(V - near)[finite].max(initial=0) < 1e-10 * size:
        assert best.V[finite] == pytest.approx(V[finite], abs=1e-6 * size)
    assert planners.evaluate(mdp, best.policy, **objective).V == pytest.approx(
        best.V, 1e-8, 1e-8 * size
    )


CHECKS = {check_bound: 60, check_undiscounted: 150}


@pytest.mark.parametrize("check", CHECKS)
def test_tiny_models(check):
    for seed in range(CHECKS[check]):
        check(seed)


@pytest.mark.parametrize("game", [False, True])
def test_temperature_runs_from_the_hard_optimum_to_the_reference(game):
    mdp = random_model(0, game=game)
    reference = np.tile([0.1, 0.2, 0.7], (8, 1))
    cold, hot = (planners.solve(mdp, temperature=t, reference=reference) for t in (1e-8, 1e8))
    assert cold.V == pytest.approx(plain.optimum(mdp), abs=1e-6)
    assert hot.V == pytest.approx(plain.value(mdp, reference), abs=1e-6)
    assert hot.policy == pytest.approx(reference, abs=1e-7)
    assert max(cold.error_bound, hot.error_bound) < 1e-10


def test_the_reference_can_rule_actions_out():
    mdp, objective = toy([end(5), end(1), end(1)]), {"temperature": 1, "reference": [0, 0.5, 0.5]}
    best = planners.solve(mdp, **objective)
    assert (best.start_value, best.policy[0].tolist()) == (1, [0, 0.5, 0.5])
    assert planners.score(mdp, [0], **objective).regret == np.inf
    assert planners.score(mdp, [0], horizon=2, **objective).regret_by_state == [np.inf]
    with pytest.raises(ValueError, match="no weight to any legal action of state 0"):
        planners.solve(mdp, temperature=1, reference=[0, 0, 0])


def test_quadrature_weights_give_the_integral_over_continuous_actions():
    actions, weights = np.polynomial.legendre.leggauss(60)
    bandit = MDP.from_arrays(np.ones((1, 60, 1)), [-((5 * actions) ** 2)], gamma=0)
    best = planners.solve(bandit, temperature=0.5, reference=5 * weights)
    assert best.start_value == pytest.approx(0.5 * np.log(np.sqrt(np.pi * 0.5)))


def test_free_loops_are_finite_under_kl_and_not_under_entropy():
    lake = gym.make("FrozenLake-v1")
    objective = {"temperature": 0.1, "reference": np.full(4, 0.25)}
    truth = plain.optimum(model_of(lake), **objective)
    assert planners.solve(lake, **objective).V == pytest.approx(truth, abs=1e-12)
    with pytest.raises(ValueError, match="unbounded"):
        planners.solve(toy([go(0), end(0)]), temperature=1)


@pytest.mark.parametrize("horizon", [None, 6])
def test_soft_regret_sums_over_states(horizon):
    result = planners.score(random_model(1), np.zeros(8, int), temperature=0.4, horizon=horizon)
    assert result.regret_by_state.sum() == pytest.approx(result.regret)
    assert result.regret > 1
