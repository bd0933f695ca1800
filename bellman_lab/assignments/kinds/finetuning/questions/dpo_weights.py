"""A pair counts for most where the policy, against the reference, prefers the rejected response."""

from collections.abc import Iterator

import numpy as np
from solution import dpo_weights


def draw(rng: np.random.Generator) -> dict:
    reference = rng.uniform(-40, -10, (8, 2)).round(2)
    policy = (reference + rng.uniform(-4, 4, (8, 2))).round(2)
    return {"policy": policy, "reference": reference, "beta": rng.integers(10, 50) / 100}


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "the reference left out": lambda policy, beta: dpo_weights(policy, 0 * policy, beta),
    "the margin with the other sign": lambda policy, reference, beta: dpo_weights(
        reference, policy, beta
    ),
    "no beta before the sigmoid": lambda policy, reference, beta: (
        dpo_weights(policy, reference, beta) / beta
    ),
    "no beta inside the sigmoid": lambda policy, reference, beta: (
        beta * dpo_weights(policy, reference, 1.0)
    ),
}

EXAMPLE = {
    "policy": np.array([[-1.0, -4.0], [-3.0, -2.0]]),
    "reference": np.array([[-2.0, -3.0], [-3.0, -2.0]]),
    "beta": 0.5,
}


def worked(policy: np.ndarray, reference: np.ndarray) -> Iterator[tuple]:
    yield "policy - reference", (gain := policy - reference)
    yield "the margins", gain[:, 0] - gain[:, 1]
