"""The update keeps a mean without keeping the rewards. Most learning rules have its form."""

from collections.abc import Callable, Iterator

import numpy as np
from solution import sample_averages


def draw(rng: np.random.Generator, number: int) -> dict:
    """One arm is never pulled, at first the last, and some pulls pay 0."""
    pulled = np.arange(4) if number == 1 else rng.permutation(5)[:4]
    arms, rewards = rng.choice(pulled, 25), rng.normal(1, 2, 25).round(2)
    rewards[::4] = 0
    return {"arms": 5, "pulls": list(zip(arms.tolist(), rewards.tolist(), strict=True))}


def with_step_size(step_size: Callable) -> Callable:
    def averages(arms: int, pulls: list) -> np.ndarray:
        Q, N = np.zeros(arms), np.zeros(arms)
        for t, (arm, reward) in enumerate(pulls, 1):
            N[arm] += 1
            Q[arm] += step_size(N[arm], t) * (reward - Q[arm])
        return Q

    return averages


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "n counts the pulls of all arms": with_step_size(lambda n, t: 1 / t),
    "n is one too large": with_step_size(lambda n, t: 1 / (n + 1)),
    "only the last reward kept": with_step_size(lambda n, t: 1),
    "rewards of 0 skipped": lambda arms, pulls: sample_averages(arms, [p for p in pulls if p[1]]),
}

EXAMPLE = {"arms": 3, "pulls": [(0, 4.0), (1, 1.0), (0, 2.0)]}


def worked(arms: int, pulls: list) -> Iterator[tuple]:
    for n in range(1, len(pulls) + 1):
        yield f"Q after pull {n}", sample_averages(arms, pulls[:n])
