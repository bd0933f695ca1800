"""The direct method, against counts done by hand and the true values."""

import gymnasium as gym
import numpy as np
import pytest

import planners
from agents.offline import Log, collect, estimate_model
from mdp_envs import MDP, model_of
from tests.agents.problems import ERRAND_POLICY, errand

# State 0, action 0: twice to state 1, once back to 0, and once an ending that shows state 1.
LOG = Log([0, 0, 0, 0, 1], [0, 0, 0, 0, 0], [1, 3, 0, 8, 5], [1, 1, 0, 1, 1], [0, 0, 0, 1, 1])


def by_hand(**options):
    return estimate_model(LOG, (3, 2), gamma=0.5, initial=0, **options)


def uniform(mdp):
    return mdp.mask / mdp.mask.sum(axis=1, keepdims=True)


def test_the_model_is_the_frequencies_and_mean_rewards():
    model = by_hand()
    assert model.counts.tolist() == [[4, 0], [1, 0], [0, 0]]
    assert model.mdp.P[0, 0].tolist() == [0.25, 0.5, 0]
    assert (model.mdp.R[0, 0], model.mdp.ending[0, 0]) == (3, 0.25)
    result = model.evaluate([0, 0, 0])
    assert result.value == pytest.approx((3 + 0.5 * 0.5 * 5) / (1 - 0.5 * 0.25))
    assert result.unseen_weight == 0
    assert model.evaluate([0, 0, 0], horizon=1).value == 3


def test_unseen_pairs_are_reported_with_their_weight_in_the_value():
    assert by_hand().unseen.tolist() == [[False, True], [False, True], [True, True]]
    assert by_hand(terminal=[0, 0, 1], mask=[[1, 0], [1, 1], [1, 1]]).unseen.sum() == 1
    low, high = (by_hand(unseen_value=x).evaluate([0, 1, 0]) for x in (0, 10))
    assert np.argwhere(low.needed).tolist() == [[1, 1]]
    assert low.unseen_weight == pytest.approx(0.5 * 0.5 / (1 - 0.5 * 0.25))
    assert high.value - low.value == pytest.approx(10 * low.unseen_weight)


def test_an_empty_log_is_all_guess():
    env = gym.make("BellmanGrid-v0")
    result = estimate_model(LOG.first(0), env, unseen_value=7).evaluate(uniform(model_of(env)))
    assert (result.value, result.unseen_weight) == pytest.approx((7, 1))


@pytest.mark.parametrize("name", ["BellmanGrid-v0", "CliffWalking-v1"])
def test_a_deterministic_problem_is_recovered_exactly(name):
    env = gym.make(name)
    log = collect(env, uniform(model_of(env)), 300_000, seed=0)
    best = planners.solve(env)
    result = estimate_model(log, env).evaluate(best.policy)
    assert (result.value, result.unseen_weight) == pytest.approx((best.start_value, 0))


def test_the_estimate_nears_the_truth_and_time_limits_are_no_endings():
    env = gym.make("BellmanSlipGrid-v0")
    log = collect(env, uniform(model_of(env)), 1_000_000, seed=0)
    assert not log.terminated.any()
    assert (log.state[::100] == 0).all()
    goes_on = np.arange(1, 1_000_000) % 100 > 0
    assert np.array_equal(log.state[1:][goes_on], log.next_state[:-1][goes_on])
    best = planners.solve(env).policy
    assert estimate_model(log, env).evaluate(best).value == pytest.approx(29.97083255, abs=0.3)
    assert estimate_model(log.first(50), env).evaluate(best).unseen_weight > 0.3


def test_policies_may_be_given_by_names():
    log = collect(errand(), ERRAND_POLICY, 4, seed=0)
    assert log.reward.tolist() == [-1, 4, -1, 4]
    result = estimate_model(log, errand()).evaluate(ERRAND_POLICY)
    assert (result.value, result.unseen_weight) == (1, 0)


def test_a_log_follows_its_policy_and_its_seed():
    mdp = MDP.from_arrays([[[1.0]] * 3], [[1, 2, 3]], gamma=0.9)
    first, again, other = (collect(mdp, [[0.25, 0, 0.75]], 40_000, seed=s) for s in (1, 1, 2))
    assert np.bincount(first.action) / 40_000 == pytest.approx([0.25, 0, 0.75], abs=0.01)
    assert np.array_equal(first.reward, first.action + 1)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"state": [0, 0, 0, 0, 3]}, r"transition 4: state is 3, but must be in 0\.\.2"),
        ({"action": [0, -1, 0, 0, 0]}, "transition 1: action"),
        ({"next_state": [0, 0.5, 0, 0, 0]}, "transition 1: next_state"),
        ({"reward": [np.nan, 0, 0, 0, 0]}, "must be finite"),
        ({"terminated": [2, 0, 0, 0, 0]}, "terminated"),
        ({"reward": [1]}, "one length"),
    ],
)
def test_a_bad_log_is_refused(change, words):
    with pytest.raises(ValueError, match=words):
        estimate_model(LOG._replace(**change), (3, 2), gamma=0.5, initial=0)


def test_what_a_log_cannot_tell_must_be_given():
    with pytest.raises(TypeError, match="initial="):
        estimate_model(LOG, (3, 2), gamma=0.5)


def test_an_action_without_outcomes_cannot_be_logged():
    mdp = MDP.from_arrays([[[1.0], [0.0]]], [[1, 0]], gamma=0.9, mask=[[True, False]])
    with pytest.raises(ValueError, match="no outcome"):
        collect(mdp, [1], 10)
