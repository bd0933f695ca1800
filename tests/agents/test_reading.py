"""Tables from agents that are not ours."""

import itertools
import random
from types import SimpleNamespace

import gymnasium as gym
import numba
import numpy as np
import pytest
import torch

import agents
import planners
from agents.reading.functions import RandomAnswers
from mdp_envs import MDPEnv
from tests.agents.problems import ERRAND_POLICY, distance, errand, optimal_Q, tangle


def test_functions_arrays_and_solutions_become_tables():
    mdp = tangle()
    assert np.array_equal(agents.policy_of(lambda s: np.array(s % 3), mdp), np.eye(3)[[0, 1, 2, 0]])
    assert np.array_equal(agents.policy_of([2, 2, 0, 1], mdp), np.eye(3)[[2, 2, 0, 1]])
    best = agents.policy_of(planners.solve(mdp), mdp)
    assert np.array_equal(best.argmax(axis=1), np.nanargmax(optimal_Q(mdp), axis=1))


def test_a_dict_is_a_policy_and_so_is_an_agent_that_has_one():
    mdp = errand()
    for agent in ERRAND_POLICY, SimpleNamespace(policy=ERRAND_POLICY):
        table = agents.policy_of(agent, mdp)
        for state, action in ERRAND_POLICY.items():
            assert table[mdp.states.index(state), mdp.actions.index(action)] == 1
    with pytest.raises(ValueError, match="no action for state 'shop'"):
        agents.policy_of({"home": "walk"}, mdp)


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        (lambda state: 3, "state 0 the agent gave 3"),
        (lambda state: -1, "state 0 the agent gave -1"),
        (lambda state: 0.5, "neither an action"),
        (lambda state: [1, 2, 3], "sum to 6"),
        (lambda state, rng=np.random.default_rng(0): rng.integers(3), "not samples"),  # noqa: B008
        (agents.QLearning(gym.make("FrozenLake-v1")), "shape"),
        (object(), "no `predict`"),
    ],
)
def test_what_is_no_policy_is_refused(agent, words):
    with pytest.raises((TypeError, ValueError), match=words):
        agents.policy_of(agent, tangle())


def test_a_table_learned_on_renumbered_observations_is_put_back_in_order():
    class Reversed(gym.ObservationWrapper):
        preserves_model = True

        def observation(self, state):
            return 3 - state

    env = Reversed(MDPEnv(tangle()))
    agent = agents.QLearning(env, seed=0).learn(2000)
    plain = agents.QLearning(tangle(), seed=0).learn(2000)
    assert np.array_equal(agent.Q[::-1], plain.Q)
    assert np.array_equal(agents.policy_of(agent, env), agents.policy_of(plain, tangle()))
    assert agents.q_error(agent, env) == pytest.approx(distance(plain, optimal_Q(tangle())))


def test_the_q_error_leaves_out_what_cannot_be_reached():
    env = gym.make("Taxi-v4")  # it has states in which the passenger has arrived already
    agent = agents.QLearning(env, seed=0, alpha=1, epsilon=1).learn(3_000_000)
    assert agents.q_error(agent, env) < 1e-6
    assert np.abs(agent.Q - planners.solve(env, gamma=0.99).Q).max() > 10


def test_predict_may_be_passed_itself_and_need_not_take_keywords():
    class Plain:
        def predict(self, observation):
            return observation % 3

    agent = agents.QLearning(tangle(), seed=0).learn(1000)
    assert np.array_equal(agents.policy_of(agent.predict, tangle()).argmax(axis=1), agent.policy)
    assert agents.policy_of(Plain(), tangle()).argmax(axis=1).tolist() == [0, 1, 2, 0]


def test_actions_that_were_translated_in_training_are_not_taken_at_face_value():
    env = gym.make("FrozenLake-v1")
    mirrored = gym.wrappers.TransformAction(env, lambda action: 3 - action, env.action_space)
    with pytest.raises(ValueError, match="TransformAction"):
        agents.policy_of(agents.QLearning(mirrored, seed=0).learn(10), env)


def test_deterministic_means_greedy_for_every_agent_and_a_policy_stays_as_it_is():
    mdp, chances = tangle(), np.tile([0.2, 0.5, 0.3], (4, 1))
    for agent in lambda s: chances[s], SimpleNamespace(policy=chances):
        assert (agents.policy_of(agent, mdp) == [0, 1, 0]).all()
        np.testing.assert_allclose(agents.policy_of(agent, mdp, deterministic=False), chances)
    np.testing.assert_allclose(agents.policy_of(chances, mdp), chances)
    assert (agents.policy_of(chances, mdp, deterministic=True) == [0, 1, 0]).all()
    np.testing.assert_allclose(agents.policy_of(lambda s: np.ones(3) / 3, mdp), 1 / 3)


RNG, OLD_RNG, SPACE = np.random.default_rng(0), np.random.RandomState(0), gym.spaces.Box(0, 1)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: RNG.random(),
        lambda: OLD_RNG.rand(),
        lambda: np.random.rand(),  # noqa: NPY002
        lambda: np.random.default_rng().random(),
        lambda: SPACE.sample()[0],
        lambda: random.random(),
        numba.njit(lambda: random.random()),
        lambda: random.SystemRandom().uniform(0, 1),
        lambda: torch.rand(1),
        lambda: torch.rand(1, generator=torch.Generator()),
        lambda: torch.nn.functional.dropout(torch.ones(1), 1e-9),
    ],
)
def test_a_function_that_explores_is_refused_however_seldom_it_does(draw):
    with pytest.raises(RandomAnswers):
        agents.policy_of(lambda s: int(s == 3 and draw() < 1e-12), tangle())


def test_a_function_with_a_memory_is_refused_and_a_greedy_predict_is_not():
    calls = itertools.count()
    with pytest.raises(RandomAnswers):
        agents.policy_of(lambda s: next(calls) % 2, tangle())
    agent = agents.QLearning(tangle(), seed=0).learn(100)
    table = agents.policy_of(lambda s: agent.predict(s)[0], tangle())
    assert np.array_equal(table.argmax(axis=1), agent.policy)


def test_a_bare_table_is_held_against_the_discount_that_it_was_made_for():
    mdp, lake = tangle(), gym.make("FrozenLake-v1")
    Q = np.nan_to_num(optimal_Q(mdp)) + 0.25
    for bare in Q, Q.tolist(), lambda s: Q[s], dict(enumerate(Q)):
        assert agents.q_error(bare, mdp) == pytest.approx(0.25)
    best = planners.solve(lake, gamma=0.9)
    assert agents.q_error(best, lake) == agents.q_error(best.Q, lake, gamma=0.9) == 0
    with pytest.raises(TypeError, match="gamma="):
        agents.q_error(best.Q, lake)
