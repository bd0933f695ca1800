"""A function that is linear in features, and the two ways to move its weights.

It has K outputs: one for a state's value, or one for each action. Output k in state s is
sum_f x_f(s) w[f, k], so its gradient is x(s). Only features that are not 0 cost any time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.algorithms.eligibility_traces import SMALLEST_TRACE
from agents.approximation.feature_rows import FeatureRows
from agents.core.machine_code import jitable
from agents.core.schedules import STEPS, TERMINATIONS, Counts, Settings, step_size


class Linear(NamedTuple):
    """The weights, with all that their updates need. Entry ``f * K + k`` is for w[f, k]."""

    w: NDArray[np.float64]  # (F * K,)
    updates: Counts  # (F * K,), how often each weight has been moved
    trace: NDArray[np.float64]  # (F * K,)
    freshness: NDArray[np.float64]  # (F * K,), the decay since its trace was last added to
    recent: NDArray[np.int64]  # (F * K, 2); the first n_recent[0] are the f and k with a trace
    n_recent: NDArray[np.int64]  # (1,)
    X: FeatureRows
    K: int
    settings: Settings  # for the step size
    totals: Counts

    @classmethod
    def zeros(cls, X: FeatureRows, K: int, settings: Settings, totals: Counts) -> "Linear":
        """The function that is 0 everywhere."""
        N = len(X.unit) * K
        w, trace, freshness = np.zeros((3, N))
        updates, recent, n_recent = (np.zeros(shape, dtype=np.int64) for shape in (N, (N, 2), 1))
        traces = trace, freshness, recent, n_recent
        return cls(w, updates, *traces, X, K, settings, totals)

    @property
    def matrix(self) -> NDArray[np.float64]:
        """``(F, K)``: the weights themselves, not a copy."""
        return self.w.reshape(-1, self.K)


def learned_in(name: str) -> tuple[str, ...]:
    """For a learner's ``learned``: the arrays that change in the `Linear` of this name."""
    arrays = "w", "updates", "trace", "freshness", "recent", "n_recent"
    return tuple(f"{name}.{array}" for array in arrays)


@jitable
def output(function: Linear, state: int, k: int = 0) -> float:
    """x(state) . w[:, k]"""
    columns, values, total = function.X.columns[state], function.X.values[state], 0.0
    for i in range(len(columns)):
        total += values[i] * function.w[columns[i] * function.K + k]
    return total


@jitable
def outputs(function: Linear, state: int, out: NDArray[np.float64]) -> None:
    """Write all K outputs into ``out``."""
    columns, values = function.X.columns[state], function.X.values[state]
    for k in range(function.K):
        out[k] = 0.0
    for i in range(len(columns)):
        first, x = columns[i] * function.K, values[i]
        for k in range(function.K):
            out[k] += x * function.w[first + k]


@jitable
def follow_gradient(V: Linear, state: int, error: float) -> None:
    """w += alpha * error * x(state), for a function with one output."""
    columns, values = V.X.columns[state], V.X.values[state]
    for i in range(len(columns)):
        if values[i] != 0:
            V.updates[columns[i]] += 1
            V.w[columns[i]] += value_step(V, columns[i], 0, values[i]) * error * values[i]


@jitable
def add_to_trace(function: Linear, state: int, k: int = 0) -> None:
    """z[:, k] += x(state)"""
    columns, values = function.X.columns[state], function.X.values[state]
    for i in range(len(columns)):
        if values[i] != 0:
            entry, end = columns[i] * function.K + k, function.n_recent[0]
            if function.freshness[entry] == 0:
                function.recent[end, 0], function.recent[end, 1] = columns[i], k
                function.n_recent[0] += 1
            function.trace[entry] += values[i]
            function.freshness[entry] = 1
            function.updates[entry] += 1


@jitable
def follow_trace(function: Linear, error: float, decay: float) -> None:
    """w += alpha * error * z, and then z *= decay."""
    trace, freshness, recent = function.trace, function.freshness, function.recent
    for i in range(function.n_recent[0] - 1, -1, -1):
        f, k = recent[i, 0], recent[i, 1]
        entry = f * function.K + k
        function.w[entry] += value_step(function, f, k, trace[entry]) * error * trace[entry]
        trace[entry] *= decay
        freshness[entry] *= decay
        if freshness[entry] < SMALLEST_TRACE:  # the last of the list takes its place
            trace[entry] = freshness[entry] = 0
            function.n_recent[0] -= 1
            end = function.n_recent[0]
            recent[i, 0], recent[i, 1] = recent[end, 0], recent[end, 1]


@jitable
def clear_trace(function: Linear) -> None:
    """z = 0"""
    for i in range(function.n_recent[0]):
        entry = function.recent[i, 0] * function.K + function.recent[i, 1]
        function.trace[entry] = function.freshness[entry] = 0
    function.n_recent[0] = 0


@jitable
def value_step(function: Linear, f: int, k: int, slope: float) -> float:
    """The step size of w[f, k]: the user's, or one with which no update overshoots.

    The default decays as H / (H + n - 1), where H is at most three mean lengths of an episode.
    A step size that depends on the weight, and in the end not on the state, moves no fixed point.
    """
    settings, totals, n = function.settings, function.totals, function.updates[f * function.K + k]
    if has_given_alpha(function):
        return step_size(settings, totals, n)
    H = min(settings.alpha_scale, 3 * totals[STEPS] / max(totals[TERMINATIONS], 1))
    rate, unit = H / (H + n - 1), function.X.unit[f]
    if function.X.norm[0] > 1:  # features overlap, so some mixtures of them learn far more slowly
        rate = math.sqrt(rate * math.sqrt(rate))  # to the power 3/4
    if rate * abs(slope) > unit:  # a long trace, early on
        rate = unit / abs(slope)
    return rate / (function.X.norm[0] * unit * unit)


@jitable
def has_given_alpha(function: Linear) -> bool:
    """Whether the user has set the step size."""
    return function.settings.alpha_function is not None or not math.isnan(function.settings.alpha)
