"""How well does each agent learn the catalogue, with no setting touched?

Prints the tables of docs/defaults.md: the exact regret at the end, as the median over seeds, and in
games the exploitability. `--deep` measures the Stable-Baselines3 agents on a few problems.
"""

import argparse
from contextlib import suppress

import gymnasium as gym
import numpy as np

import agents
import mdp_envs
from agents.registry import DEEP, TABULAR, check_fit

FOREIGN = ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4"]
FOR_DEEP = ["BellmanSlipGrid-v0", "BellmanFourByThree-v0", "BellmanShop-v0", "FrozenLake-v1"]
# The others choose no policy, or work on bandits only.
CONTROL = [n for n, cls in TABULAR.items() if not cls.evaluates_policy and n != "gradient_bandit"]
# The full game has more states than a run has steps.
SMALLER: dict[str, dict] = {"BellmanPig-v0": {"goal": 20}}


def row(problem: str, names: list[str], steps: int, seeds: int, n_jobs: int | None) -> list[str]:
    env = gym.make(problem, **SMALLER.get(problem, {}))
    mdp = mdp_envs.model_of(env)
    fitting = []
    for name in names:
        with suppress(ValueError):
            check_fit(name, mdp)
            if mdp.is_game or name != "minimax_q":  # for one player, that is Q-learning
                fitting.append(name)
    if not fitting:
        return []
    result = agents.compare(
        env, fitting, steps=steps, seeds=seeds, checkpoints=1, metrics=[], n_jobs=n_jobs
    )
    losses = [f"{np.median(result.values(name)):.2g}" if name in fitting else "" for name in names]
    return [problem.removeprefix("Bellman"), f"{result.optimal_value + 0:.3g}", *losses]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", help="environment ids; by default, all")
    parser.add_argument("--agents", nargs="+", metavar="NAME", help="by default, all that fit")
    parser.add_argument("--deep", action="store_true")
    parser.add_argument("--steps", type=int, help="by default 1,000,000, or with --deep 20,000")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, help="by default, all cores")
    options = parser.parse_args()

    names = options.agents or list(DEEP if options.deep else CONTROL)
    steps = options.steps or (20_000 if options.deep else 1_000_000)
    problems = options.problems or (FOR_DEEP if options.deep else [*mdp_envs.CATALOGUE, *FOREIGN])
    print("| Problem | Optimum |", " | ".join(f"`{name}`" for name in names), "|")
    print("|---" * (len(names) + 2) + "|")
    for problem in problems:
        if cells := row(problem, names, steps, options.seeds, options.jobs):
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
