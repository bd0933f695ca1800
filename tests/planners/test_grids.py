"""The figures of the two 5x5 grids, which were computed separately with dense NumPy."""

import gymnasium as gym
import numpy as np
import pytest

import planners

PLAIN, SLIP = "BellmanGrid-v0", "BellmanSlipGrid-v0"
RIGHT_THEN_DOWN = np.where(np.arange(25) % 5 < 4, 3, 1)


@pytest.mark.parametrize(("name", "start"), [(PLAIN, 37.3513931), (SLIP, 29.97083255)])
def test_value_iteration_takes_the_known_number_of_sweeps(name, start):
    found = planners.value_iteration(gym.make(name), until_change=1e-10, history=True)
    changes = np.abs(np.diff(found.history, axis=0)).max(axis=1)
    assert found.iterations == len(changes) == 242
    assert changes[:4] == pytest.approx([10, 9, 8.1, 7.29])
    assert changes[-1] == pytest.approx(9.386e-11, rel=1e-3)
    assert found.start_value == pytest.approx(start, abs=1e-7)
    assert 100 - found.V[-1] <= found.error_bound < 1e-9


@pytest.mark.parametrize(("gamma", "sweeps"), [(0.5, 25), (0.7, 47), (0.9, 154), (0.99, 1605)])
def test_sweeps_grow_with_gamma(gamma, sweeps):
    env = gym.make(PLAIN)
    assert planners.value_iteration(env, gamma=gamma, until_change=1e-6).iterations == sweeps


@pytest.mark.parametrize(
    ("name", "scripted", "soft"),
    [
        (PLAIN, 37.3513931, (46.5892008, 41.96566169)),
        (SLIP, 28.99785472, (37.98202676, 33.72126749)),
    ],
)
def test_policies_and_temperatures(name, scripted, soft):
    env = gym.make(name)
    for evaluate in planners.evaluate, planners.iterative_evaluation:
        assert evaluate(env, np.full((25, 4), 0.25)).start_value == pytest.approx(-7.51417027)
        assert evaluate(env, RIGHT_THEN_DOWN).start_value == pytest.approx(scripted)
    for temperature, truth in zip((1, 0.5), soft, strict=True):
        assert planners.solve(env, temperature=temperature).start_value == pytest.approx(
            truth, 1e-9
        )


def test_sweeps_in_place_use_new_values_at_once():
    mdp = gym.make(SLIP).unwrapped.mdp
    V = np.arange(25.0)
    found = planners.value_iteration(mdp, V0=V, sweeps=1, in_place=True)
    for s in range(25):
        V[s] = (mdp.R[s] + 0.9 * mdp.P[s] @ V).max()
    assert found.V == pytest.approx(V)
    assert found.V != pytest.approx(planners.bellman(mdp, np.arange(25.0)))


def test_modified_policy_iteration_with_one_sweep_is_value_iteration():
    env = gym.make(SLIP)
    trail = planners.modified_policy_iteration(env, evaluation_sweeps=1, history=True).history
    assert trail[:30] == pytest.approx(
        planners.value_iteration(env, sweeps=29, history=True).history
    )
