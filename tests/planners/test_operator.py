"""The plain operator is the specification, and all that small models need."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from planners.operators.bellman import Operator
from planners.operators.policy import Policy
from planners.task import Task, task_of
from tests.planners.exact import random_policy, tiny_model
from tests.planners.extended import awkward_model


@pytest.mark.parametrize("temperature", [0, 0.7])
def test_the_compiled_operator_equals_the_plain_one(temperature):
    models = [tiny_model(seed, game=seed % 2) for seed in range(60)]
    for seed, mdp in enumerate(models + [awkward_model(seed, (30,)) for seed in range(20)]):
        task = task_of(mdp, temperature=temperature * np.abs(mdp.R).max())
        fast, plain = task.T, Task(mdp, task.objective, form=Operator).T
        assert fast.is_compiled and not plain.is_compiled
        size = np.abs(mdp.R).max() or 1
        V = size * np.random.default_rng(seed).normal(size=mdp.n_states) * fast.live
        mixed = Policy(random_policy(mdp, seed))

        def results(T, V=V, mixed=mixed):
            step = T.improve(V, Policy(mixed.actions))
            yield from (T(V), T.lookahead(V), T.reduce(T.lookahead(V)), T.in_place(V))
            yield from (*T.advantages(V), step.residual, step.bound, step.significant)
            yield step.policy.mean(T.lookahead(V))
            yield from (T.restrict(policy).P.toarray() for policy in (mixed, Policy(mixed.actions)))

        for got, want in zip(results(fast), results(plain), strict=True):
            assert got == pytest.approx(want, rel=1e-12, abs=1e-14 * size)


def run(code, **settings):
    here = Path(__file__).parent
    env = os.environ | settings
    command = [sys.executable, "-W", "error", "-c", code]
    done = subprocess.run(command, cwd=here, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_textbook_methods_compile_nothing_on_a_small_model():
    run("""
import gymnasium as gym, numpy as np, numba.core.dispatcher as d, planners
def refuse(*_): raise AssertionError("something was compiled")
d.Dispatcher.compile = refuse
soft = "BellmanSlipGrid-v0", {"temperature": 1}
for name, objective in ("FrozenLake-v1", {}), ("Taxi-v4", {}), soft:
    env = gym.make(name)
    best = planners.policy_iteration(env, **objective)
    for found in (
        planners.value_iteration(env, **objective),
        planners.modified_policy_iteration(env, **objective),
        planners.iterative_evaluation(env, best.policy, **objective),
    ):
        assert np.allclose(found.V, best.V) and found.Q.shape and str(found)
    planners.backward_induction(env, horizon=5).policy
    planners.greedy(env, planners.bellman(env, best.V))
""")


def test_everything_runs_without_the_compiler():
    run(
        """
import gymnasium as gym, numpy as np, planners
from mdp_envs import MDP, model_of
from scripts.benchmarks import workloads as w
from plain import corridor, uniform
lake, grid = model_of(gym.make("FrozenLake-v1")), model_of(gym.make("BellmanSlipGrid-v0"))
assert round(planners.solve(lake).start_value, 6) == 0.823529
assert round(planners.solve(grid, temperature=1).start_value, 6) == 37.982027
assert round(planners.average_reward(gym.make("BellmanForest-v0")).gain, 6) == 3.24
for horizon in None, 5:
    result = planners.score(lake, uniform(lake), horizon=horizon)
    assert np.isclose(result.regret_by_state.sum(), result.regret) and str(result)
assert np.isclose(planners.constrained(lake, np.ones((16, 4)), 20).costs, 20)
assert np.isclose(planners.solve(gym.make("BellmanInspection-v0", nights=2, patrols=1)).V.min(), -1)
assert np.isclose(planners.solve(corridor(502, 0.9, step=0, prize=1)).start_value, 1)
random = w.garnet(150, 2, 40, 0.9), w.garnet(700, 2, 2, 0.99)
for p in w.slip_grid(25, 0.9), w.foraging(13, 0.999), *random:
    assert w.error_bound(p, planners.solve(MDP.from_arrays(p.P, p.R, gamma=p.gamma)).V) < 1e-8
""",
        NUMBA_DISABLE_JIT="1",
    )
