"""The table of payouts stands in for chance, so every step of your run can be checked.

Books differ on whether `t` counts the present step. Both ways give the same pulls here.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from solution import ucb

from bellman_lab.assignments import Wrong, close, numbers

STEPS = 30


def draw(rng: np.random.Generator, number: int) -> dict:
    """The first shows a t that is one too small. Other slips give the same, so it has no name."""
    while True:
        payouts = rng.normal(rng.uniform(0, 1.5, (4, 1)), 1, (4, STEPS + 1)).round(3)
        given = {"payouts": payouts, "c": rng.integers(12, 30) / 10, "steps": STEPS}
        if number > 1 or with_t(-1)(**given) != with_t(0)(**given):
            return given


def judge(answer: Any, expected: list) -> None:
    """Only the first wrong pull matters, since the later ones follow from it."""
    arms = numbers(answer, "The arms", (len(expected),))
    try:
        close(arms, expected, 0.01)
    except Wrong as wrong:
        t = np.flatnonzero(wrong.errors)[0]
        feedback = f"After {expected[:t]}, it pulls arm {arms[t]:g}, and UCB pulls {expected[t]}."
        raise Wrong(feedback, wrong.errors) from None


def with_bonus(bonus: Callable) -> Callable:
    def run(payouts: np.ndarray, c: float, steps: int) -> list:
        N, chosen = np.ones(len(payouts), dtype=int), []
        totals, arms = payouts.cumsum(axis=1), np.arange(len(N))
        for t in range(len(N), len(N) + steps):
            chosen.append((totals[arms, N - 1] / N + bonus(c, t, N)).argmax())
            N[chosen[-1]] += 1
        return chosen

    return run


def with_t(offset: int) -> Callable:
    return with_bonus(lambda c, t, N: c * np.sqrt(np.log(t + offset) / N))


# Books differ on whether t counts the present step, so instances are drawn until both pass.
RIGHT = [with_t(1)]

WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "no bonus, or the same for every arm": with_bonus(lambda c, t, N: 0),
    "c left out": with_bonus(lambda c, t, N: np.sqrt(np.log(t) / N)),
    "no square root": with_bonus(lambda c, t, N: c * np.log(t) / N),
    "no logarithm": with_bonus(lambda c, t, N: c * np.sqrt(t / N)),
}

EXAMPLE = {"payouts": np.array([[1.0, 0.0, 0.0, 0.0], [0.5, 2.0, 1.0, 1.0]]), "c": 1.0, "steps": 3}


def worked(payouts: np.ndarray, c: float, steps: int) -> Iterator[tuple]:
    N = np.ones(len(payouts), dtype=int)
    for arm in ucb(payouts, c, steps):
        Q = payouts.cumsum(axis=1)[range(len(N)), N - 1] / N
        yield f"Q + bonus at t = {N.sum()}", Q + c * np.sqrt(np.log(N.sum()) / N)
        N[arm] += 1
