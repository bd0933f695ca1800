"""``from_function`` merges equal outcomes, and refuses early only what would not fit."""

from collections import Counter

import numpy as np
import pytest

from mdp_envs import MDP
from mdp_envs.importers import explore


def test_outcomes_merge_only_if_state_reward_and_ending_agree():
    def outcomes(state, action):
        yield 0.125, "b", 1
        yield 0.125, "a", 1
        yield 0.125, "b", 2
        yield 0.125, "b", 1, True
        yield 0.25, "b", 1.0, np.False_
        yield 0.25, "b", 1, 1

    mdp = MDP.from_function(outcomes, initial="a", actions=["go"], gamma=0.9)
    assert mdp.to_toy_text()[0][0] == [
        (0.375, 1, 1, False),
        (0.125, 0, 1, False),
        (0.125, 1, 2, False),
        (0.375, 1, 1, True),
    ]


def test_a_sum_does_not_hide_a_negative_chance():
    with pytest.raises(ValueError, match=r"-0\.5 is not a probability"):
        MDP.from_function(lambda s, a: [(1.5, 0, 0), (-0.5, 0, 0)], initial=0, actions=[0], gamma=0)


def test_random_functions_keep_their_distributions(monkeypatch):
    monkeypatch.setattr(explore, "BATCH", 50)

    def actions(state):
        return np.random.default_rng(state).permutation(4)[:3].tolist()

    def outcomes(state, action):
        draws = np.random.default_rng([state, action]).integers([3, 2, 4], size=(16, 3)).tolist()
        return [(1 / 16, (7 * state + action + s) % 40, r, e == 0) for s, r, e in draws]

    mdp = MDP.from_function(outcomes, initial=0, actions=actions, gamma=0.9)
    table = mdp.to_toy_text()
    assert mdp.n_states == 40
    assert mdp.mask.sum() == 120
    for s, a in np.argwhere(mdp.mask).tolist():
        counts = Counter(row[1:] for row in outcomes(mdp.states[s], mdp.actions[a]))
        stored = [((mdp.states[t], r, ends), 16 * p) for p, t, r, ends in table[s][a]]
        assert stored == list(counts.items())


def test_the_limit_counts_what_is_stored():
    def outcomes(state, action):
        return [(0.001, (state + 1) % 20, 0)] * 1000

    mdp = MDP.from_function(outcomes, initial=0, actions=[0], gamma=0.9, max_states=20)
    assert len(mdp.table.next_state) == 20


def test_a_model_far_too_large_is_refused_long_before_the_limit():
    calls = []

    def outcomes(state, action):
        calls.append(state)
        return [(0.01, (state * 100 + i) % 50_000, action) for i in range(100)]

    with pytest.raises(ValueError, match=r"random sample.*max_states.*MDP\.from_events"):
        MDP.from_function(outcomes, initial=0, actions=range(20), gamma=0.9, max_states=100_000)
    assert 100 * len(calls) < 5_000_000 / 20


def test_a_model_that_only_begins_large_is_built_and_numbered_as_it_is_met():
    def outcomes(state, action):
        if state < 100:
            return [(0.005, i + 200 * (state % 10), 0) for i in range(200)]
        return [(1.0, state, 0)]

    # Its 21,900 outcomes fit, but at the rate of the first states there would be 400,000.
    mdp = MDP.from_function(outcomes, initial=0, actions=[0], gamma=0.9, max_states=2000)
    assert mdp.states == tuple(range(2000))
    assert len(mdp.table.next_state) == 21_900
