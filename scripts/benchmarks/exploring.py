"""Time ``MDP.from_env`` against its three targets.

python -m scripts.benchmarks.exploring
"""

import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import planners
from mdp_envs import MDP

REPEATS = 3


class Shop(gym.Env):
    """A small simulator: order stock, meet a random demand, and now and then lose a delivery."""

    def __init__(self, capacity: int = 60) -> None:
        self.capacity = capacity
        self.observation_space = gym.spaces.Discrete(capacity + 1)
        self.action_space = gym.spaces.Discrete(12)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.stock = 0
        return self.stock, {}

    def step(self, order: Any) -> tuple[int, float, bool, bool, dict]:
        if self.np_random.random() < 0.9:
            self.stock = min(self.stock + order, self.capacity)
        sold = min(self.stock, int(self.np_random.integers(10)))
        self.stock -= sold
        return self.stock, 5.0 * sold - 2 * order - 0.1 * self.stock, False, False, {}


def fastest(job: Callable[[], Any]) -> tuple[float, Any]:
    """The least wall time of a few runs, and the result."""
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - began)
    return min(times), result


def minigrid(name: str, seeds: list[int] | None, target: float) -> None:
    env = gym.make(f"minigrid:MiniGrid-{name}-v0")

    def solve() -> tuple[MDP, float]:
        mdp = MDP.from_env(env, seeds=seeds)
        return mdp, planners.solve(mdp).start_value

    seconds, (mdp, optimum) = fastest(solve)
    starts = "all layouts" if seeds is None else f"seeds {seeds}"
    print(
        f"{name}, {starts}: {np.count_nonzero(~mdp.terminal):,} states, optimum {optimum:.6f}, "
        f"in {seconds:.2f} s (target: under {target:g} s)"
    )


def main() -> None:
    minigrid("DoorKey-8x8", [0], target=2)
    minigrid("DoorKey-6x6", None, target=5)
    seconds, mdp = fastest(lambda: MDP.from_env(Shop()))
    outcomes = len(mdp.table.probability)
    print(f"A shop: {outcomes:,} outcomes, {outcomes / seconds:,.0f} a second (target: 20,000)")


if __name__ == "__main__":
    main()
