"""Try registered MiniGrid ids, and print the table of docs/minigrid.md.

    python -m scripts.benchmarks.minigrid_table [PATTERN] [--listed] [--seconds 30]

Each id is explored for seed 0 and, if that works, over all its layouts. An attempt runs in a
process of its own, at a low priority, and is stopped after so many seconds of CPU time. Why an
attempt failed goes to standard error. ``--listed`` tries only what the manual's table has.
"""

import argparse
import os
import re
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import minigrid
import numpy as np

import planners
from mdp_envs import MDP

MANUAL = Path(__file__).parents[2] / "docs" / "minigrid.md"
BLANK = ["", "", ""]


class OutOfTime(BaseException):
    """The attempt has used its CPU time."""


def attempt(name: str, seeds: list[int] | None, seconds: float) -> list[str]:
    """Three cells: the live states, the optimum, and the CPU seconds of ``from_env``."""

    def stop(*arguments: Any) -> None:
        raise OutOfTime("out of time")

    os.nice(10)
    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        env, began = gym.make(name), time.process_time()
        mdp = MDP.from_env(env, seeds=seeds)
        spent = time.process_time() - began
    except (OutOfTime, ValueError, ImportError, gym.error.Error) as error:
        print(f"{name}, seeds={seeds}: {error}", file=sys.stderr)
        return BLANK
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    optimum = planners.solve(mdp).start_value
    return [f"{np.count_nonzero(~mdp.terminal):,}", f"{optimum:.6f}", f"{spent:.1f}"]


def listed() -> dict[str, bool]:
    """The ids in the manual's table, and whether each has figures for all layouts."""
    rows = [line.split("|") for line in MANUAL.read_text("utf-8").splitlines() if line[:1] == "|"]
    return {row[1].strip(): bool(row[-2].strip()) for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="^MiniGrid-", help="such as ^BabyAI-")
    parser.add_argument("--listed", action="store_true")
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()

    def isolated(name: str, seeds: list[int] | None) -> list[str]:
        with ProcessPoolExecutor(1) as pool:
            return pool.submit(attempt, name, seeds, options.seconds).result()

    print(f"MiniGrid {minigrid.__version__}\n")
    print("| Id | Seed 0: states | optimum | seconds | All layouts: states | optimum | seconds |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    wanted = listed() if options.listed else None
    for name in sorted(filter(re.compile(options.pattern).search, gym.registry)):
        short = name.removeprefix("MiniGrid-")
        if (wanted is None or short in wanted) and (one := isolated(name, [0])) != BLANK:
            every = isolated(name, None) if wanted is None or wanted[short] else BLANK
            print(f"| {' | '.join([short, *one, *every])} |", flush=True)


if __name__ == "__main__":
    main()
