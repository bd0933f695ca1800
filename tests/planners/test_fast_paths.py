"""Models large enough for the wave of sweeps, Krylov steps and threads, checked by SciPy alone."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy import sparse
from scipy.sparse.linalg import spsolve

import planners
from mdp_envs import MDP, model_of
from scripts.benchmarks import workloads as w

FAMILIES = {
    "grid": lambda gamma: w.slip_grid(40, gamma),
    "terrain": lambda gamma: w.terrain(40, gamma),
    "patrol": lambda gamma: w.patrol(30, gamma),
    "foraging": lambda gamma: w.foraging(30, gamma),
    "garnet": lambda gamma: w.garnet(600, 4, 2, gamma),
    "leaky": lambda gamma: w.leaky_garnet(1100, gamma),
    "dense": lambda gamma: w.dense(150, 4, gamma),
    "inventory": lambda gamma: w.inventory(400, 12, gamma),
    "queue": lambda gamma: w.tandem_queue(40, gamma),
    "birth-death": lambda gamma: w.birth_death(2000, gamma),
    "forest": lambda gamma: w.forest(2000, gamma),
    "savings": lambda gamma: w.savings(60, 10, gamma),
    "seasons": lambda gamma: w.seasons(40, 30, gamma),
    "three queues": lambda gamma: w.three_queues(10, gamma),
    "river": lambda gamma: w.river(1500, gamma),
    "tree": lambda gamma: w.token_tree(4, 6, gamma),
}


def model(problem, **options):
    return MDP.from_arrays(problem.P, problem.R, gamma=problem.gamma, **options)


def value(mdp, policy):
    live = ~mdp.terminal
    P = mdp.sparse_P[np.arange(mdp.n_states) * mdp.n_actions + policy][live][:, live]
    V = np.zeros(mdp.n_states)
    V[live] = spsolve(
        (sparse.eye_array(live.sum()) - mdp.gamma * P).tocsc(), mdp.R[live, policy[live]]
    )
    return V


@pytest.mark.parametrize("gamma", [0.9, 0.999])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_bound_is_true_and_the_policy_attains_the_value(family, shuffle, gamma):
    problem = FAMILIES[family](gamma)
    problem = w.renumbered(problem) if shuffle else problem
    mdp = model(problem)
    exact, rough = planners.solve(mdp), planners.solve(mdp, tol=1e-3)
    scale = np.abs(exact.V).max()
    assert w.error_bound(problem, exact.V) <= 1e-10 * scale
    assert np.abs(rough.V - exact.V).max() <= rough.error_bound + exact.error_bound
    assert np.abs(value(mdp, rough.policy) - rough.V).max() <= rough.error_bound + 1e-11 * scale
    arbitrary = np.random.default_rng(0).integers(mdp.n_actions, size=mdp.n_states)
    assert planners.evaluate(mdp, arbitrary).V == pytest.approx(value(mdp, arbitrary), 1e-9, 1e-9)


@pytest.mark.parametrize("objective", [{}, {"temperature": 0.01}, {"temperature": 10}])
@pytest.mark.parametrize("game", [False, True])
@pytest.mark.parametrize("family", ["grid", "garnet", "queue", "forest", "tree"])
def test_games_and_temperatures_reach_their_fixed_points(family, game, objective):
    problem = FAMILIES[family](0.995)
    player = game * (np.random.default_rng(0).random(len(problem.R)) < 0.3)
    mdp = model(problem, player=player)
    V = planners.solve(mdp, **objective).V
    assert planners.bellman(mdp, V, **objective) == pytest.approx(V, 1e-12, 1e-11)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rewards", [(1, 0, 0), (0, -100, -1)])
def test_large_undiscounted_lakes(rewards, seed):
    """The safest way across a random lake can take billions of steps."""
    desc = generate_random_map(25, p=0.92, seed=seed)
    mdp = model_of(gym.make("FrozenLake-v1", desc=desc, reward_schedule=rewards))
    best = planners.solve(mdp)
    assert planners.bellman(mdp, best.V) == pytest.approx(best.V, abs=1e-11)
    assert planners.evaluate(mdp, best.policy).V == pytest.approx(best.V, abs=1e-7)


def threaded_solve(_=None):
    return planners.solve(model(w.garnet(30_000, 3, 10, 0.99))).V


def test_every_thread_gets_the_very_same_answer():
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(threaded_solve, range(3))
    assert all((V == first).all() for V in others)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_solves_after_its_parent_has_beside_torch():
    import torch

    assert (torch.ones(200, 200) @ torch.ones(200, 200)).max() == 200
    V = threaded_solve()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (pool.apply_async(threaded_solve).get(timeout=120) == V).all()


def test_one_thread_and_nowhere_to_cache_give_the_same_answer(tmp_path):
    """A file stands where each cache folder would go, which stops even root from writing."""
    source = Path(planners.__file__).parent
    shutil.copytree(source, tmp_path / "planners", ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(tmp_path.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    code = (
        "import planners; from mdp_envs import MDP; from scripts.benchmarks.workloads import *;"
        "p = garnet(30_000, 3, 10, 0.99); print(planners.__file__);"
        "np.save('V.npy', planners.solve(MDP.from_arrays(p.P, p.R, gamma=p.gamma)).V)"
    )
    settings = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    settings |= {"NUMBA_NUM_THREADS": "1"}
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | settings, capture_output=True
    )
    assert str(tmp_path) in run.stdout.decode(), run.stderr.decode()
    assert (np.load(tmp_path / "V.npy") == threaded_solve()).all()


@pytest.mark.parametrize("gamma", [0.999, 1])
@pytest.mark.parametrize("family", ["queue", "garnet", "grid"])
def test_an_earlier_answer_changes_only_the_work(family, gamma):
    problem = FAMILIES[family](0.999)
    ending = {"ending": np.full(problem.R.shape, 0.001)} if gamma == 1 else {}
    P = problem.P * (0.999 if ending else 1)
    before, after = (
        MDP.from_arrays(P, problem.R * [1, 1, 1, scale], gamma=gamma, **ending)
        for scale in (1, 1.001)
    )
    cold, earlier = planners.solve(after), planners.solve(before)
    for V0 in earlier, earlier.V, 1e6, np.inf:
        warm = planners.solve(after, V0=V0)
        assert (np.abs(warm.V - cold.V) <= warm.error_bounds + cold.error_bounds).all()
    assert family == "grid" or planners.solve(after, V0=earlier).iterations < cold.iterations


def test_a_small_model_waits_for_no_compiler_and_gets_the_same_answer(tmp_path):
    solve = """
import gymnasium as gym, numpy as np, planners
env = gym.make("mdp_envs:BellmanSlipGrid-v0")
found = [planners.solve(x) for x in (env, gym.make("FrozenLake-v1"), gym.make("CliffWalking-v1"))]
found += [planners.evaluate(env, np.zeros(25, int))]
answers = np.concatenate([np.append(x.V, x.policy) for x in found])
"""
    refuse = "import numba.core.dispatcher as d; d.Dispatcher.compile = None"
    patient = "from planners.operators import warm_up; warm_up._seconds_left = 600"
    code = f"{refuse}\n{patient}\n{solve}\nnp.save('answers.npy', answers)"
    settings = {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | settings, check=True
    )
    threaded_solve()  # after a large model, everything is compiled
    exec(solve, here := {})
    assert (np.load(tmp_path / "answers.npy") == here["answers"]).all()
