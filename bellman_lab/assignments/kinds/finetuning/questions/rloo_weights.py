"""The baseline does not depend on the response that it is for, so the gradient is unbiased."""

from collections.abc import Iterator

import numpy as np
from solution import rloo_weights


def draw(rng: np.random.Generator) -> dict:
    """Two responses tie, which shows if the others are told apart by their reward."""
    rewards = rng.normal(rng.normal(size=(3, 1)), 1, (3, rng.integers(4, 7))).round(2)
    rewards[0, 2] = rewards[0, 0]
    return {"rewards": rewards}


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "a response included in its own baseline": lambda rewards: (
        rewards - rewards.mean(axis=1, keepdims=True)
    ),
    "the others' sum divided by K": lambda rewards: (
        rewards - (rewards.sum(axis=1, keepdims=True) - rewards) / rewards.shape[1]
    ),
    "the baseline taken across prompts": [
        lambda rewards: rloo_weights(rewards.T).T,
        lambda rewards: rloo_weights(rewards.reshape(1, -1)).reshape(rewards.shape),
    ],
}

EXAMPLE = {"rewards": np.array([[1.0, 2.0, 6.0], [0.0, 0.0, 1.0]])}


def worked(rewards: np.ndarray) -> Iterator[tuple]:
    yield "the baselines", rewards - rloo_weights(rewards)
