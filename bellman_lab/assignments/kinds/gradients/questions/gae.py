"""At `lam = 0` the advantage is one TD error, and at 1 it is the return less the value."""

from collections.abc import Callable, Iterator

import numpy as np
from solution import gae


def draw(rng: np.random.Generator) -> dict:
    """Episodes that terminate, are truncated or do both at once, and then one that is under way."""
    rollout = []
    for ending in (True, False), (False, True), (True, True), (False, True), (False, False):
        values = rng.normal(2, 2, rng.integers(3, 6)).round(2).tolist()
        for t in range(1, len(values)):
            ends = ending if t == len(values) - 1 else (False, False)
            reward = 0.0 if t == 2 else round(rng.normal(), 2)
            rollout.append((reward, values[t - 1], values[t], *ends))
    gamma, lam = (rng.choice(range(70, 97), 2, replace=False) / 100).tolist()
    return {"rollout": rollout, "gamma": gamma, "lam": lam}


def with_endings(edit: Callable) -> Callable:
    return lambda rollout, gamma, lam: gae(
        [(*step, *edit(end, cut)) for *step, end, cut in rollout], gamma, lam
    )


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "truncation taken for termination": with_endings(lambda end, cut: (end or cut, cut)),
    "the sum carried across a truncation": with_endings(lambda end, cut: (end, False)),
    "bootstrapping past a terminated step": with_endings(lambda end, cut: (False, end or cut)),
    "bootstrapping when both flags are set": with_endings(lambda end, cut: (end and not cut, cut)),
    "the ends of episodes ignored": with_endings(lambda end, cut: (False, False)),
    "lam left out": lambda rollout, gamma: gae(rollout, gamma, 1.0),
    "lam in place of gamma * lam": lambda rollout, gamma, lam: gae(rollout, gamma, lam / gamma),
}

EXAMPLE = {
    "rollout": [
        (1.0, 1.0, 2.0, False, False),
        (4.0, 2.0, 6.0, True, False),
        (0.0, 1.0, 4.0, False, True),
    ],
    "gamma": 0.5,
    "lam": 0.5,
}


def worked(rollout: list, gamma: float, lam: float) -> Iterator[tuple]:
    yield "delta", gae(rollout, gamma, 0.0)
    for t in reversed(range(len(rollout))):
        yield f"A[{t}]", gae(rollout, gamma, lam)[t]
