"""On thousands of tiny models, the true error in each state never exceeds its ``error_bounds``."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import planners
from planners.certificate import optimum
from tests.planners.exact import UNDEFINED, Exact, assert_within, random_policy, tiny_model


def answer(call, exact, truth):
    """The result of ``call``, or None if it refuses for a reason that brute force confirms."""
    try:
        return call()
    except ValueError as error:
        if "game can go on" in str(error):
            assert exact.endless
        elif "no regret to give" in str(error):
            S, starts = exact.S, np.flatnonzero(exact.mdp.initial * ~exact.mdp.terminal)
            assert all(truth[s] == truth[S + s] in (np.inf, -np.inf) for s in starts)
        else:
            assert UNDEFINED in truth or exact.close_call
        return None


def scale_of(mdp, V):
    return max(np.abs(mdp.outcomes.reward).max(), np.abs(V[np.isfinite(V)]).max(initial=0))


def assert_default_accuracy(result, scale):
    assert (result.error_bounds <= 1e-8 * scale)[scale > 0].all()


def check_solve(seed, wide, game=False):
    mdp = tiny_model(seed, game, wide)
    exact = Exact(mdp)
    truth = exact.optimum()
    best = answer(partial(planners.solve, mdp), exact, truth)
    if best is None:
        return False
    assert_within(best.V, truth, best.error_bounds)
    if (mdp.outcomes.reward == mdp.outcomes._replace(reward=mdp.R).rewards()).all():
        # No pair's gains and losses cancel, so R is exact and V* must be too, to rounding.
        assert_within(best.V, truth, 1e-13 * scale_of(mdp, best.V))
    assert mdp.mask[np.arange(mdp.n_states), best.policy].all()
    assert best.optimal_actions[np.arange(mdp.n_states), best.policy].all()
    for player in (0, 1) if game else (0,):  # the policy attains the value against any reply
        assert_within(best.V, exact.optimum(best.policy, player), best.error_bounds)
    if (best.optimal_actions.sum(axis=1) == 1)[~mdp.terminal].all():  # a tie has a scale of its own
        assert_default_accuracy(best, exact.scale(best.policy))
    return True


def check_game(seed, wide):
    return check_solve(seed, wide, game=True)


def check_evaluate(seed, wide):
    mdp = tiny_model(seed, wide=wide)
    policy = random_policy(mdp, seed)
    policy = policy if seed % 2 else policy.argmax(axis=1)
    exact = Exact(mdp)
    truth = exact.value(policy)
    result = answer(partial(planners.evaluate, mdp, policy), exact, truth)
    if result is not None:
        assert_within(result.V, truth, result.error_bounds)
        assert_default_accuracy(result, exact.scale(policy))
    return result is not None


def check_score(seed, wide):
    mdp = tiny_model(seed, wide=wide)
    policy, exact = random_policy(mdp, seed), Exact(mdp)
    best, V = exact.optimum(), exact.value(policy)
    result = answer(partial(planners.score, mdp, policy), exact, best + V)
    if result is None:
        return False
    gaps = [0 if b == v else b - v for b, v in zip(best, V, strict=True)]
    regret = sum(Fraction(p) * gap for p, gap in zip(mdp.initial, gaps, strict=True) if p)
    assert_within([result.regret], [regret], result.regret_bound)
    assert result.regret_bound <= result.error_bound
    assert result.regret > 0 or regret <= 1e-11 * max(abs(v) for v in [*best, 1] if abs(v) < np.inf)
    losses = result.regret_by_state
    assert losses.sum() == pytest.approx(result.regret, rel=1e-6, abs=10 * result.error_bound)
    assert (losses >= 0).all()
    return True


def check_horizon(seed, wide):
    mdp, H = tiny_model(seed, game=seed % 2, wide=wide), 1 + seed % 5
    exact, best = Exact(mdp), planners.solve(mdp, horizon=H)
    assert_within(best.V[0], exact.over_horizon(H), best.error_bounds[0])
    assert_within(best.V[0], exact.over_horizon(H, best.policy), best.error_bounds[0])
    policy = np.stack([random_policy(mdp, seed + h) for h in range(H)])
    result = planners.evaluate(mdp, policy, horizon=H)
    assert_within(result.V[0], exact.over_horizon(H, policy), result.error_bounds[0])
    return True


def check_best_response(seed, wide):
    mdp = tiny_model(seed, game=True, wide=wide)
    policy, player = random_policy(mdp, seed), seed % 2
    if mdp.is_game:
        exact = Exact(mdp)
        truth = exact.optimum(policy, 1 - player)
        reply = answer(partial(planners.best_response, mdp, policy, player), exact, truth)
        if reply is not None:
            assert_within(reply.V, truth, reply.error_bounds)
            assert_within(reply.V, exact.value(reply.policy), reply.error_bounds)
        return reply is not None
    return True


def check_textbook(seed, wide):
    mdp = tiny_model(seed, game=seed % 3 == 0, wide=wide)
    exact = Exact(mdp)
    truth = exact.optimum()
    converging = [planners.policy_iteration]
    if not mdp.is_game:
        converging.append(partial(planners.linear_program, dual=seed % 2))
    for method in converging:
        result = answer(partial(method, mdp), exact, truth)
        if result is None:
            return False
        assert_within(result.V, truth, result.error_bounds)
        attained = exact.optimum(result.policy, 0)
        assert_within(result.V, attained, 1e-8 * scale_of(mdp, result.V))
    early = planners.value_iteration(mdp, sweeps=seed % 30, in_place=seed % 2)
    assert early.error_bound < np.inf or np.isinf(result.V).any()
    if early.error_bound < np.inf:
        assert_within(early.V, truth, early.error_bounds)
    anyones = early.V + np.where(np.isinf(result.V), result.V, 0)
    assert_within(anyones, truth, planners.certify(mdp, anyones).error_bounds)
    return True


def check_sweeps(seed, wide):
    mdp = tiny_model(seed, game=seed % 3 == 0, wide=wide).replace(gamma=[0, 0.5, 0.9][seed % 3])
    exact = Exact(mdp)
    truth, policy = exact.optimum(), random_policy(mdp, seed)
    for method in planners.value_iteration, planners.modified_policy_iteration:
        result = method(mdp)
        assert_within(result.V, truth, result.error_bounds)
        assert_within(result.V, exact.optimum(result.policy, 0), result.error_bounds)
    result = planners.iterative_evaluation(mdp, policy, in_place=seed % 2)
    assert_within(result.V, exact.value(policy), result.error_bounds)
    assert_default_accuracy(result, exact.scale(policy))
    return True


CHECKS = {
    check_solve: 2000,
    check_game: 1000,
    check_evaluate: 2000,
    check_score: 500,
    check_horizon: 300,
    check_best_response: 500,
    check_textbook: 400,
    check_sweeps: 100,
}


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("check", CHECKS)
def test_tiny_models(check, wide):
    seeds, answered = range(CHECKS[check] // (1 + wide)), 0
    for seed in seeds:
        try:
            answered += check(seed, wide)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert answered > 0.8 * len(seeds)  # the rest have no value, as brute force has confirmed


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("check", [check_solve, check_game, check_evaluate])
def test_the_shortcuts_that_large_models_take(check, wide, monkeypatch):
    monkeypatch.setattr(optimum, "MANY_STATES", 0)
    taken, with_the_rest = [], optimum._with_the_rest
    monkeypatch.setattr(optimum, "_with_the_rest", lambda *a: taken.append(a) or with_the_rest(*a))
    answered = sum(check(seed, wide) for seed in range(300))
    assert answered > 240 and len(taken) > 50


def test_the_models_cover_every_kind_of_value():
    for kind in UNDEFINED, np.inf, -np.inf, 0:
        seeds = range(CHECKS[check_solve])
        assert any(kind in Exact(tiny_model(seed)).optimum() for seed in seeds)
