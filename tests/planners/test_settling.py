"""Undiscounted models whose only rewards are for ending, which graph search partly settles."""

from collections import Counter

import numpy as np
import pytest

import planners
from mdp_envs import MDP
from planners.certificate import optimum
from planners.operators import end_components
from tests.planners.exact import Exact, assert_within
from tests.planners.plain import corridor


def reachability(seed):
    """A few states with free moves among them, and exits that pay one of a few prizes or fines."""
    rng = np.random.default_rng(seed)
    S, A = rng.integers(3, 7), rng.integers(1, 4)
    prizes = rng.choice([-1, 1]) * rng.choice([1, 0.1, 3e7]) * rng.choice([0, 0.5, 1, 1], 2)
    s, a, _ = np.ogrid[:S, :A, :2]
    to = np.where(rng.random((S, A, 2)) < 0.2, s, rng.integers(S + 2, size=(S, A, 2)))
    p = rng.choice([1, 0.5, 0.3, 1e-9], (S, A, 1))
    reward = np.append(np.zeros(S), prizes)[to]
    mask = (rng.random((S + 2, A)) < 0.7) | (np.arange(A) == rng.integers(A, size=(S + 2, 1)))
    outcomes = s, a, to, np.concatenate([p, 1 - p], axis=2), reward
    if seed % 2:  # the exits are endings, and the last two states are never entered
        ends, terminal = to >= S, np.arange(S + 2) >= S
        outcomes = s, a, np.where(ends, 0, to), *outcomes[3:], ends
        return MDP.from_outcomes((S + 2, A), *outcomes, gamma=1, mask=mask, terminal=terminal)
    return MDP.from_outcomes((S + 2, A), *outcomes, gamma=1, mask=mask, terminal={S, S + 1})


def test_values_and_policies_hold_against_fractions(monkeypatch):
    monkeypatch.setattr(optimum, "MANY_STATES", 0)  # these models are small enough for fractions
    monkeypatch.setattr(end_components, "MANY_STATES", 0)
    methods = Counter()
    for seed in range(300):
        mdp = reachability(seed)
        exact, best = Exact(mdp), planners.solve(mdp)
        assert_within(best.V, exact.optimum(), best.error_bounds)
        assert_within(best.V, exact.value(best.policy), best.error_bounds)
        assert mdp.mask[np.arange(mdp.n_states), best.policy].all()
        methods.update(best.method.split(", "))
    assert (
        min(methods[name] for name in ("graph search", "backward induction", "ordered sweeps")) > 30
    )


@pytest.mark.parametrize("prize", [1, -1])
def test_a_prize_that_is_sure_but_takes_all_but_for_ever_needs_no_arithmetic(prize):
    mdp = corridor(5000, 0.9, step=0, prize=prize)
    wrong_way = planners.evaluate(mdp, np.zeros(5000, int))  # it takes some 9^5000 steps
    assert wrong_way.method == "graph search"
    assert wrong_way.V[:-1] == pytest.approx(prize, abs=wrong_way.error_bound)
    assert wrong_way.error_bound < 1e-13
