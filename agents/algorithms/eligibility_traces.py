"""Replacing eligibility traces, kept sparse so that a step need not touch every entry.

The functions take any memory that has these arrays:

- ``trace``, ``(N,)``: an entry for each state, or for each state and action;
- ``recent``, ``(N,)``: its first ``n_recent[0]`` items are the entries that have a trace.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.core.machine_code import jitable

SMALLEST_TRACE = 1e-6  # a smaller trace is dropped


def no_traces(N: int) -> dict[str, NDArray]:
    """The arrays, before any visit."""
    integers = {"recent": np.zeros(N, dtype=np.int64), "n_recent": np.zeros(1, dtype=np.int64)}
    return {"trace": np.zeros(N)} | integers


@jitable
def mark(memory: Any, entry: int, time: int) -> None:
    """Set the trace of ``entry`` to 1. At the start of an episode, clear the others first."""
    trace, recent, n_recent = memory.trace, memory.recent, memory.n_recent
    if time == 0:
        for i in range(n_recent[0]):
            trace[recent[i]] = 0
        n_recent[0] = 0
    if trace[entry] == 0:
        recent[n_recent[0]] = entry
        n_recent[0] += 1
    trace[entry] = 1


@jitable
def fade(memory: Any, factor: float) -> None:
    """Multiply every trace by ``factor``."""
    trace, recent, n_recent = memory.trace, memory.recent, memory.n_recent
    for i in range(n_recent[0] - 1, -1, -1):
        entry = recent[i]
        trace[entry] *= factor
        if trace[entry] < SMALLEST_TRACE:  # the last of the list takes its place
            n_recent[0] -= 1
            trace[entry], recent[i] = 0, recent[n_recent[0]]
