"""This is the simplest policy gradient. `H` has a number for each arm, and no values are kept."""

from collections.abc import Iterator

import numpy as np
from solution import gradient_bandit


def draw(rng: np.random.Generator) -> dict:
    pulls = [(int(rng.integers(4)), round(rng.normal(3, 1), 2)) for _ in range(12)]
    pulls[5] = pulls[5][0], 0.0
    return {"H": rng.normal(size=4).round(2), "pulls": pulls, "alpha": rng.integers(10, 40) / 100}


def updated(
    H: np.ndarray, pulls: list, alpha: float, baselines: np.ndarray, all_arms: bool
) -> list:
    for (arm, reward), baseline in zip(pulls, baselines, strict=True):
        chosen, pi = np.eye(len(H))[arm], np.exp(H) / np.exp(H).sum()
        H = H + alpha * (reward - baseline) * (chosen - pi) * (1 if all_arms else chosen)
    return H.tolist()


def means(pulls: list) -> np.ndarray:
    """The mean reward as far as each pull."""
    return np.cumsum([reward for _, reward in pulls]) / np.arange(1, len(pulls) + 1)


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "no baseline": lambda H, pulls, alpha: updated(H, pulls, alpha, np.zeros(len(pulls)), True),
    "this reward included in its own baseline": lambda H, pulls, alpha: updated(
        H, pulls, alpha, means(pulls), True
    ),
    "only the pulled arm updated": lambda H, pulls, alpha: updated(
        H, pulls, alpha, np.append(0, means(pulls)[:-1]), False
    ),
    "the update with the other sign": lambda H, pulls, alpha: gradient_bandit(H, pulls, -alpha),
    "rewards of 0 skipped": lambda H, pulls, alpha: gradient_bandit(
        H, [pull for pull in pulls if pull[1]], alpha
    ),
}

EXAMPLE = {"H": np.zeros(2), "pulls": [(0, 2.0), (1, 1.0)], "alpha": 0.5}


def worked(H: np.ndarray, pulls: list, alpha: float) -> Iterator[tuple]:
    for n in range(1, len(pulls) + 1):
        before = gradient_bandit(H.copy(), pulls[: n - 1], alpha)
        yield f"pi before pull {n}", np.exp(before) / np.exp(before).sum()
        yield f"H after pull {n}", gradient_bandit(H.copy(), pulls[:n], alpha)
