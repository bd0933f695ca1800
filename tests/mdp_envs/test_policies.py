import gymnasium as gym
import numpy as np
import pytest

import planners
from mdp_envs import MDP, model_of, versus
from mdp_envs.policies import checked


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
