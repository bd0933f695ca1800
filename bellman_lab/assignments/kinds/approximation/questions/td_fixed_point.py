"""This is where TD(0) settles, if it does. It is not the best fit of the true values."""

from collections.abc import Iterator

import numpy as np
from solution import td_fixed_point


def draw(rng: np.random.Generator) -> dict:
    """``d`` is the chain's stationary distribution, so the fixed point exists and is stable."""
    P = rng.dirichlet(np.full(6, 0.5), size=6)
    return {
        "X": rng.uniform(-1, 1, (6, 3)).round(2),
        "P": P,
        "R": rng.normal(1, 3, 6).round(2),
        "d": np.linalg.matrix_power(P, 1024)[0],
        "gamma": rng.integers(70, 91) / 100,
    }


def fitted(X: np.ndarray, y: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Least squares, with the weights ``d``."""
    return np.linalg.solve(X.T * d @ X, X.T * d @ y)


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "the best fit of the true values": lambda X, P, R, d, gamma: fitted(
        X, np.linalg.solve(np.eye(len(P)) - gamma * P, R), d
    ),
    "the least Bellman residual": lambda X, P, R, d, gamma: fitted(X - gamma * P @ X, R, d),
    "d left out": lambda X, P, R, d, gamma: td_fixed_point(X, P, R, np.ones_like(d), gamma),
    "P transposed": lambda X, P, R, d, gamma: td_fixed_point(X, P.T, R, d, gamma),
}

EXAMPLE = {
    "X": np.array([[1.0], [2.0]]),
    "P": np.array([[0.0, 1.0], [0.5, 0.5]]),
    "R": np.array([0.0, 3.0]),
    "d": np.array([0.25, 0.75]),
    "gamma": 0.5,
}


def worked(X: np.ndarray, P: np.ndarray, R: np.ndarray, d: np.ndarray, gamma: float) -> Iterator:
    yield "P @ X, the expected features of the next state", P @ X
    yield "A", X.T * d @ (X - gamma * P @ X)
    yield "b", X.T * d @ R
