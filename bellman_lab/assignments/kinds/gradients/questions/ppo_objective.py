"""The clip takes away the gain from moving far from the old policy, but never hides a loss."""

from collections.abc import Callable, Iterator

import numpy as np
from solution import ppo_objective


def draw(rng: np.random.Generator) -> dict:
    """Ratios below, inside and above the range, each with advantages of both signs."""
    old, order = rng.uniform(-3, -1, 12).round(2), rng.permutation(12)
    shifts = np.tile([-0.7, 0, 0.7], 4) + rng.uniform(-0.09, 0.09, 12)
    return {
        "log_probs": (old + shifts[order]).round(2),
        "old_log_probs": old,
        "advantages": (np.tile([-1, 1], 6) * rng.uniform(0.5, 3, 12))[order].round(2),
        "epsilon": rng.integers(10, 31) / 100,
    }


def combined(combine: Callable) -> Callable:
    def objective(
        log_probs: np.ndarray, old_log_probs: np.ndarray, advantages: np.ndarray, epsilon: float
    ) -> np.ndarray:
        ratio = np.exp(log_probs - old_log_probs)
        return combine(ratio, ratio.clip(1 - epsilon, 1 + epsilon), advantages)

    return objective


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "no clipping": combined(lambda ratio, clipped, A: ratio * A),
    "the clipped term alone, with no min": combined(lambda ratio, clipped, A: clipped * A),
    "the min taken before the advantage": combined(
        lambda r, clipped, A: np.minimum(r, clipped) * A
    ),
    "the loss, with the other sign": combined(lambda r, c, A: -np.minimum(r * A, c * A)),
    "the ratio upside down": lambda log_probs, old_log_probs, advantages, epsilon: ppo_objective(
        old_log_probs, log_probs, advantages, epsilon
    ),
}

EXAMPLE = {
    "log_probs": np.array([-1.0, -1.0, -2.0]),
    "old_log_probs": np.array([-1.5, -1.5, -2.0]),
    "advantages": np.array([1.0, -1.0, 2.0]),
    "epsilon": 0.2,
}


def worked(log_probs: np.ndarray, old_log_probs: np.ndarray, epsilon: float) -> Iterator[tuple]:
    yield "ratio", (ratio := np.exp(log_probs - old_log_probs))
    yield "the clipped ratio", ratio.clip(1 - epsilon, 1 + epsilon)
