import re
from decimal import Decimal

import gymnasium as gym
import numpy as np
import pytest

import planners
from tests.planners.plain import random_model, uniform


@pytest.mark.parametrize("seed", range(5))
def test_a_printed_bound_is_still_a_bound(seed):
    mdp = random_model(seed)
    for result in (
        planners.solve(mdp),
        planners.value_iteration(mdp, sweeps=3),
        planners.score(mdp, uniform(mdp)),
        planners.stopping(mdp, uniform(mdp), horizon=5),
        planners.average_reward(mdp),
        planners.constrained(mdp, np.ones((8, 3)), 100),
    ):
        printed = float(re.search(r"error_bound +(\S+)", repr(result))[1])
        assert result.error_bound <= printed <= 1.1 * result.error_bound


def test_each_side_of_a_simultaneous_game_prints_its_own_mix():
    best = planners.solve(gym.make("BellmanInspection-v0", nights=2, patrols=1))
    assert "rest 67%, patrol 33% against wait 67%, sail 33%" in repr(best)  # [[1, -1], [-1, 0]]


@pytest.mark.parametrize("tol", [1, 1e-2, 1e-5])
def test_a_headline_shows_only_the_digits_that_are_proved(tol):
    found = planners.value_iteration(gym.make("BellmanSlipGrid-v0"), tol=tol)
    printed = re.search(r"start_value +(\S+)", repr(found))[1]
    last_place = 10.0 ** Decimal(printed).as_tuple().exponent
    assert found.start_value_bound <= last_place <= 100 * tol
    assert abs(float(printed) - 29.97083255) <= 1.5 * last_place
