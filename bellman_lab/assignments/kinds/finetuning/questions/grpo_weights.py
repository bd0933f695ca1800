"""The variance may be divided by K or by K - 1, and you may add up to 1e-4 to the deviation."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from solution import grpo_weights

from bellman_lab.assignments import Wrong, close


def draw(rng: np.random.Generator) -> dict:
    """One prompt's responses all have the same reward, and no other's are near to that."""
    K = rng.integers(4, 7)
    spread = rng.permuted(np.tile(np.arange(K), (4, 1)), axis=1) + rng.uniform(0, 0.9, (4, K))
    rewards = (rng.normal(size=(4, 1)) + rng.uniform(0.5, 2, (4, 1)) * spread).round(2)
    rewards[rng.integers(4)] = rng.integers(2)
    return {"rewards": rewards}


def judge(answer: Any, expected: list) -> None:
    K = len(expected[0])
    with suppress(Wrong):
        return close(answer, np.multiply(expected, np.sqrt((K - 1) / K)), 1e-3)
    return close(answer, expected, 1e-3)


def centred(rewards: np.ndarray) -> np.ndarray:
    return rewards - rewards.mean(axis=1, keepdims=True)


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "no division by the deviation": centred,
    "division by the variance": lambda rewards: (
        centred(rewards) / (rewards.var(axis=1, keepdims=True) + 1e-8)
    ),
    "the deviation of the whole batch": lambda rewards: centred(rewards) / rewards.std(),
    "standardising across prompts": [
        lambda rewards: grpo_weights(rewards.T).T,
        lambda rewards: (rewards - rewards.mean()) / rewards.std(),
    ],
}

EXAMPLE = {"rewards": np.array([[0.0, 0.0, 4.0, 4.0], [1.0, 1.0, 1.0, 1.0]])}


def worked(rewards: np.ndarray) -> Iterator[tuple]:
    yield "the means", rewards.mean(axis=1)
    yield "the deviations, with the variance divided by K", rewards.std(axis=1)
