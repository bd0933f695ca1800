"""Time stepping, learning, scoring and starting up, each beside the fastest peer for the job.

python -m scripts.benchmarks.everyday [JOB ...]
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

import agents
import planners
from scripts.benchmarks.peers import timed

Rows = Iterator[tuple[str, float, float]]  # the peer, its seconds for one unit of work, and ours
LAKE, GRID = "FrozenLake8x8-v1", "mdp_envs:BellmanSlipGrid-v0"


def fastest(work: Callable[[], Any], repeats: int = 5) -> float:
    return min(timed(work)[0] for _ in range(repeats))


def tic_tac_toe() -> Rows:
    import pyspiel
    from open_spiel.python.algorithms.value_iteration import value_iteration

    theirs = fastest(lambda: value_iteration(pyspiel.load_game("tic_tac_toe"), -1, 0.01), 2)
    yield "OpenSpiel", theirs, fastest(lambda: planners.solve(gym.make("BellmanTicTacToe-v0")))


def step() -> Rows:
    actions = np.random.default_rng(0).integers(4, size=100_000).tolist()

    def play(env: gym.Env) -> None:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    theirs, ours = gym.make(LAKE), gym.make(GRID)
    yield (
        LAKE,
        fastest(lambda: play(theirs)) / len(actions),
        fastest(lambda: play(ours)) / len(actions),
    )


def vector_step() -> Rows:
    import envpool

    def per_step(envs: Any, steps: int) -> float:
        actions = np.random.default_rng(0).integers(4, size=(steps, 1024))
        envs.reset()
        return fastest(lambda: [envs.step(batch)[0][0] for batch in actions], 3) / actions.size

    ours = per_step(gym.make_vec(GRID, 1024), 3000)
    yield "EnvPool", per_step(envpool.make_gymnasium(LAKE, num_envs=1024), 300), ours
    yield "Gymnasium", per_step(gym.make_vec(LAKE, 1024), 30), ours


def q_learning() -> Rows:
    from bettermdptools.algorithms.rl import RL

    lake = gym.wrappers.RecordEpisodeStatistics(gym.make(LAKE), buffer_length=3000)
    seconds, _ = timed(lambda: RL(lake).q_learning(n_episodes=3000))
    ours = fastest(lambda: agents.QLearning(gym.make(LAKE), seed=0).learn(10**7), 3)
    yield "bettermdptools", seconds / sum(lake.length_queue), ours / 10**7


def score() -> Rows:
    from stable_baselines3 import PPO
    from stable_baselines3.common.evaluation import evaluate_policy

    lake = gym.make("FrozenLake-v1")
    model = PPO("MlpPolicy", lake, seed=0).learn(30_000)
    theirs = fastest(lambda: evaluate_policy(model, model.get_env(), 1000), 1)  # type: ignore[arg-type]
    policies = iter(np.random.default_rng(0).integers(4, size=(600, 16)))
    ours = fastest(lambda: [planners.score(lake, next(policies)).regret for _ in range(200)], 3)
    yield "SB3's evaluate_policy", theirs, ours / 200


OUR_START = "import gymnasium, planners; planners.solve(gymnasium.make('BellmanGrid-v0'))"
THEIR_START = """
import numpy as np
from quantecon.markov import DiscreteDP
row, col = np.divmod(np.arange(25)[:, None], 5)
to = np.clip(row + [-1, 1, 0, 0], 0, 4) * 5 + np.clip(col + [0, 0, -1, 1], 0, 4)
R = np.full((25, 4), -1.0)
to[24], R[24] = 24, 10
DiscreteDP(R, np.eye(25)[to], 0.9).solve()
"""


def start_up() -> Rows:
    def run(code: str, cache: str) -> float:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        command = [sys.executable, "-c", code]
        return timed(lambda: subprocess.run(command, env=environment, check=True))[0]

    with tempfile.TemporaryDirectory() as cache:
        yield "QuantEcon, first run", run(THEIR_START, cache), run(OUR_START, cache)
        runs = [(run(THEIR_START, cache), run(OUR_START, cache)) for _ in range(7)]
        theirs, ours = np.min(runs, axis=0)
        yield "QuantEcon, later runs", theirs, ours


JOBS = {job.__name__: job for job in (tic_tac_toe, step, vector_step, q_learning, score, start_up)}

if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        for peer, theirs, ours in JOBS[name]():
            line = f"{name:12} {peer:22} {theirs:10.3g} s   ours {ours:10.3g} s"
            print(f"{line}   {theirs / ours:9,.1f}x", flush=True)
