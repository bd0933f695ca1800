from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import planners
from mdp_envs import MDP, model_of, versus
from mdp_envs.policies import as_table, checked


def commute(**options):
    names = {"states": ["home", "café", "work"], "actions": ["walk", "bus"], "initial": 0} | options
    P = [[[0, 1, 0], [0, 0, 1]], [[0, 0, 1]] * 2, [[0, 0, 1]] * 2]
    R = [[-1, -5], [-2, -3], [0, 0]]
    return MDP.from_arrays(P, R, gamma=1, terminal=[0, 0, 1], **names)


@pytest.mark.parametrize(
    "policy, value",
    [
        ({"café": "bus", "home": "walk"}, -4),
        ({"home": "bus", "café": "walk", "work": None}, -5),
        ({0: 0, 1: 0}, -3),
        ({"home": {"walk": 0.5, "bus": 0.5}, "café": "walk"}, -4),
    ],
)
def test_a_dict_is_a_policy(policy, value):
    assert planners.score(commute(), policy).value == pytest.approx(value)


def test_numbers_in_a_dict_are_labels_where_labels_are_numbers():
    mdp = commute(states=[2, 1, 0], actions=[1, 0], initial={2: 1})
    assert checked({2: 0, 1: 1}, mdp)[:2].tolist() == [1, 0]


@pytest.mark.parametrize(
    "policy, cause",
    [
        ({"home": "walk"}, "no action for state 'café'"),
        ({"home": "fly", "café": "bus"}, "action 'fly', but the actions are 'walk', 'bus'"),
        ({"Home": "walk"}, "state 'Home'"),
        ({"home": "walk", 0: "bus"}, "'home' twice"),
        ({"home": {"walk": 0.5}, "café": "bus"}, "sum to 0.5"),
        ({"home": {"walk": 2, "bus": -1}, "café": "bus"}, "must not be negative"),
    ],
)
def test_a_bad_dict_is_refused(policy, cause):
    with pytest.raises(ValueError, match=cause):
        checked(policy, commute())


@pytest.mark.parametrize("player", [0, 1])
def test_an_opponent_may_be_the_planners_joint_policy(player):
    game = model_of(gym.make("BellmanInspection-v0"))
    best = planners.solve(game)
    reply = planners.solve(versus(game, best.policy, player=player))
    assert reply.start_value == pytest.approx((1 - 2 * player) * best.start_value)
    assert not np.isclose(
        planners.solve(versus(game, player=player)).start_value, reply.start_value
    )


@pytest.mark.parametrize(
    "policy",
    [
        ["bus", "walk", None],
        [1, 0, None],
        [[0, 1], [1, 0], [None, None]],
        {"home": "bus", "café": "walk", "work": "-"},
        pd.Series({"café": "walk", "home": "bus"}),
        pd.Series([1, 0, 0]),
        pd.DataFrame({"bus": {"café": 0, "home": 1}, "walk": {"café": 1, "home": 0}}),
        SimpleNamespace(policy=np.array([1, 0, 0])),
    ],
)
def test_other_forms_of_a_policy(policy):
    assert as_table(policy, commute())[:2].tolist() == [[0, 1], [1, 0]]


def test_a_solution_is_a_policy_and_a_q_table_is_not():
    best = planners.solve(commute())
    assert np.array_equal(checked(best, commute()), best.policy)
    with pytest.raises(ValueError, match="argmax"):
        checked(best.Q, commute())
    with pytest.raises(TypeError, match=r"mdp\.tabulate"):
        checked(lambda state: 0, commute())


def test_a_number_with_two_meanings_is_refused():
    with pytest.raises(ValueError, match="states by number"):
        checked({0: 1, 1: 1}, commute(actions=[1, 2]))
    with pytest.raises(ValueError, match="labels or numbers"):
        checked(pd.Series([1, 0, 0]), commute(states=[2, 1, 0], initial={2: 1}))
    from_a_table = commute(states=["1", "2", "end"], initial="1")
    assert checked({1: "bus", 2: "walk"}, from_a_table)[:2].tolist() == [1, 0]


def test_a_rule_is_given_labels_and_answers_in_labels():
    mdp = commute(states=[2, 1, 0], actions=[1, 0], initial={2: 1})
    assert mdp.tabulate({2: 0, 1: np.array(1)}.__getitem__).tolist() == [1, 0, 0]
    assert mdp.tabulate(lambda state: {0: 0.25, 1: 0.75})[0].tolist() == [0.75, 0.25]
    assert mdp.tabulate(lambda state: [0.25, 0.75])[0].tolist() == [0.25, 0.75]
    assert commute(actions=[(0, 1), (1, 0)]).tabulate(lambda state: (1, 0))[:2].tolist() == [1, 1]
    with pytest.raises(ValueError, match="in state 2, the policy names the action 7"):
        mdp.tabulate(lambda state: 7)
    with pytest.raises(ValueError, match="no action for state 2"):
        mdp.tabulate(lambda state: None)
    with pytest.raises(KeyError, match="given the state 1"):
        mdp.tabulate({2: 0}.__getitem__)
