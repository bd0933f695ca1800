"""The flat table of outcomes in which every model keeps its dynamics."""

import operator
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_PAIRS = 2**28  # every pair costs memory, whether or not its action is legal
MAX_ENTRIES = 2**31 - 1  # of outcomes: indices have 32 bits

T = TypeVar("T")


class Outcomes(NamedTuple):
    """What can follow each state and action, laid out like a CSR matrix.

    The outcomes of state ``s`` and action ``a`` are the entries ``indptr[row]:indptr[row + 1]``
    of the other arrays, where ``row = s * A + a``.
    """

    indptr: NDArray[np.int32]  # (S * A + 1,)
    next_state: NDArray[np.int32]  # (N,)
    probability: NDArray[np.float64]  # (N,)
    reward: NDArray[np.float64]  # (N,), or (S, A) where a pair pays the same on every outcome
    terminated: NDArray[np.bool_]  # (N,), true where the episode ends

    def counts(self) -> NDArray[np.int32]:
        """The number of outcomes in each row."""
        return self.indptr[1:] - self.indptr[:-1]

    def rows(self) -> NDArray[np.int32]:
        """The row that each outcome belongs to."""
        return np.repeat(np.arange(len(self.indptr) - 1, dtype=np.int32), self.counts())

    def row_of(self, entry: int) -> int:
        """The row that one outcome belongs to."""
        return int(np.searchsorted(self.indptr, entry, side="right")) - 1

    def row_sums(self, values: NDArray) -> NDArray[np.float64]:
        """For each row, the sum of ``values`` over its outcomes."""
        starts = self.indptr[:-1]
        filled = starts < self.indptr[1:]
        if filled.all():
            return np.add.reduceat(values, starts, dtype=float)
        sums = np.zeros(len(starts))  # reduceat would give an empty row its neighbour's entry
        sums[filled] = np.add.reduceat(values, starts[filled], dtype=float)
        return sums

    def entries(self, rows: NDArray[np.integer]) -> NDArray[np.int64]:
        """The positions of all outcomes of ``rows``, row after row."""
        ends = self.indptr[rows + 1]
        counts = ends - self.indptr[rows]
        return np.arange(counts.sum()) + np.repeat(ends - np.cumsum(counts), counts)

    def rewards(self) -> NDArray[np.float64]:
        """The reward of each outcome, ``(N,)``."""
        if self.reward.ndim == 1:
            return self.reward
        return np.repeat(self.reward.ravel(), self.counts())

    def select(self, keep: NDArray[np.bool_]) -> "Outcomes":
        """The table without the outcomes where ``keep`` is false."""
        if keep.all():
            return self
        kept_before = np.zeros(len(keep) + 1, dtype=np.int32)
        np.cumsum(keep, out=kept_before[1:])
        return Outcomes(
            kept_before[self.indptr],
            self.next_state[keep],
            self.probability[keep],
            self.reward[keep] if self.reward.ndim == 1 else self.reward,
            self.terminated[keep],
        )

    def with_loops(self, rows: NDArray[np.integer], n_actions: int) -> "Outcomes":
        """The table in which each of the empty ``rows`` stays where it is, at no reward."""
        if len(rows) == 0:
            return self
        at, added = self.indptr[rows], np.zeros_like(self.indptr)
        added[rows + 1] = 1
        return Outcomes(
            self.indptr + np.cumsum(added, dtype=np.int32),
            np.insert(self.next_state, at, rows // n_actions),
            np.insert(self.probability, at, 1.0),
            np.insert(self.reward, at, 0.0) if self.reward.ndim == 1 else self.reward,
            np.insert(self.terminated, at, True),
        )


def frozen(value: T) -> T:
    """``value``, with the array that it is, or the table that it is, made read-only."""
    for array in value if isinstance(value, Outcomes) else [value]:
        if isinstance(array, np.ndarray):
            array.flags.writeable = False
    return value


def check_size(n_states: int, n_actions: int, n_outcomes: int = 0) -> None:
    """Refuse a model that is empty or too large, before its arrays are made."""
    if min(n_states, n_actions) < 1:
        raise ValueError("a model needs at least one state and one action")
    if int(n_states) * int(n_actions) > MAX_PAIRS:
        raise ValueError(
            f"the model has {n_states:,} states and {n_actions:,} actions, past the limit of "
            f"{MAX_PAIRS:,} pairs; if each state has actions of its own, let them share names"
        )
    if n_outcomes > MAX_ENTRIES:
        raise ValueError(f"the model has {n_outcomes:,} outcomes; the limit is {MAX_ENTRIES:,}")


def tabulate(
    shape: tuple[int, int],
    state: ArrayLike,
    action: ArrayLike,
    next_state: ArrayLike,
    probability: ArrayLike,
    reward: ArrayLike,
    terminated: ArrayLike = False,
) -> Outcomes:
    """Sort outcomes, given as arrays that broadcast together, into a table of shape (S, A)."""
    S, A = map(operator.index, shape)
    columns = np.broadcast_arrays(state, action, next_state, probability, reward, terminated)
    check_size(S, A, columns[0].size)
    if np.iscomplexobj(columns[3]) or np.iscomplexobj(columns[4]):
        raise TypeError("probabilities and rewards must be real numbers, not complex ones")
    if columns[5].dtype != bool and not np.isin(columns[5], (0, 1)).all():
        raise ValueError("terminated must hold only 0 and 1, or False and True")
    s, a, successor = (column.ravel() for column in columns[:3])
    for name, indices, count in ("state", s, S), ("action", a, A), ("next state", successor, S):
        if indices.size and indices.dtype.kind not in "iu":
            raise TypeError(f"each {name} must be an integer, not {indices.dtype}")
        if indices.size and not 0 <= indices.min() <= indices.max() < count:
            i = np.argmax((indices < 0) | (indices >= count))
            raise ValueError(
                f"state {s[i]}, action {a[i]} (outcome {i}): "
                f"{name} {indices[i]} is not in 0..{count - 1}"
            )
    rows = s.astype(np.int32) * np.int32(A) + a.astype(np.int32)
    order = slice(None) if (rows[1:] >= rows[:-1]).all() else np.argsort(rows, kind="stable")
    indptr = np.zeros(S * A + 1, dtype=np.int32)
    np.cumsum(np.bincount(rows, minlength=S * A), out=indptr[1:])
    p, r, ends = (
        np.array(column, dtype=dtype, order="C").ravel()[order]
        for column, dtype in zip(columns[3:], (float, float, bool), strict=True)
    )
    return Outcomes(indptr, successor.astype(np.int32)[order], p, r, ends)
