"""Try every registered MiniGrid id, and print the table of docs/any-environment.md.

    python -m scripts.benchmarks.minigrid_table [--seconds 60] [--max-states 500000] [PATTERN]

Each id is explored for seed 0 and, if that works, over all its layouts. An attempt runs in a
process of its own, at a low priority, and is stopped after so many seconds of CPU time.
"""

import argparse
import os
import re
import signal
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import gymnasium as gym
import minigrid
import numpy as np

import planners
from mdp_envs import MDP


class OutOfTime(BaseException):
    """The attempt has used its CPU time."""


def attempt(name: str, seeds: list[int] | None, seconds: float, max_states: int) -> str:
    """A cell of the table: the live states, the optimum and the time, or else what stopped it."""

    def stop(*arguments: Any) -> None:
        raise OutOfTime

    os.nice(10)
    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        env, began = gym.make(name), time.process_time()
        mdp = MDP.from_env(env, seeds=seeds, max_states=max_states)
        spent = time.process_time() - began
    except OutOfTime:
        return "out of time"
    except (ValueError, gym.error.Error) as error:
        return textwrap.shorten(str(error).split(": ", 1)[-1], 70, placeholder=" ...")
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    optimum = planners.solve(mdp).start_value
    return f"{np.count_nonzero(~mdp.terminal):,} states, {optimum:.6f}, {spent:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the ids that match this")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--max-states", type=int, default=500_000)
    options = parser.parse_args()

    def isolated(name: str, seeds: list[int] | None) -> str:
        with ProcessPoolExecutor(1) as pool:
            return pool.submit(attempt, name, seeds, options.seconds, options.max_states).result()

    print(f"MiniGrid {minigrid.__version__}\n\n| Id | Seed 0 | All layouts |\n|---|---|---|")
    for name in sorted(gym.registry):
        if name.startswith(("MiniGrid-", "BabyAI-")) and re.search(options.pattern, name):
            one = isolated(name, [0])
            every = isolated(name, None) if one[0].isdigit() else ""
            print(f"| {name.removeprefix('MiniGrid-')} | {one} | {every} |", flush=True)


if __name__ == "__main__":
    main()
