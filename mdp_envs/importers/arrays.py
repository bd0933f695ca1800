"""Reading a model from the arrays P and R."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdp_envs import checks
from mdp_envs.outcomes import MAX_ENTRIES, Outcomes, check_size, tabulate


def read(P: Any, R: Any, ending: ArrayLike | None) -> tuple[Outcomes, tuple[int, int]]:
    """The table of outcomes and its shape (S, A). It shares no memory with the arguments."""
    P = P if is_sparse(P) else real_array("P", P)
    S, A = _shape(P)
    indptr, successor, probability = compressed("P", P)
    table = Outcomes(indptr, successor, probability, np.empty(0), np.zeros(len(successor), bool))
    table = table._replace(reward=_rewards(R, table, S, A))
    if ending is not None:
        table = _with_endings(table, checks.weights("ending", ending, (S, A)))
    return table, (S, A)


def is_sparse(matrix: Any) -> bool:
    """Whether it is a SciPy matrix. A small dense model should not have to import SciPy."""
    return hasattr(matrix, "tocsr")


def real_array(name: str, values: Any) -> NDArray:
    """``values`` as an array of real numbers, copied only if it has to be."""
    is_ready = isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
    return np.asarray(values) if is_ready else checks.numbers(name, values)


def compressed(name: str, matrix: Any) -> tuple[NDArray, NDArray, NDArray]:
    """Private CSR arrays (indptr, column, value) of a matrix, or of an array by its last axis."""
    if not is_sparse(matrix):
        rows = matrix.reshape(-1, matrix.shape[-1])
        filled = rows != 0
        indptr = np.zeros(len(rows) + 1, dtype=np.int32)
        check_size(len(rows), 1, int(np.count_nonzero(filled)))
        np.cumsum(filled.sum(axis=1), out=indptr[1:])
        column = np.broadcast_to(np.arange(rows.shape[1], dtype=np.int32), rows.shape)[filled]
        return indptr, column, rows[filled].astype(float, copy=False)
    rows = matrix.tocsr()
    n = rows.nnz
    check_size(rows.shape[0], 1, n)
    column = rows.indices[:n]
    if column.dtype == np.int32:
        column = column.copy()
    else:  # an index too large for 32 bits must stay out of range, not wrap around into it
        column = np.clip(column, -1, MAX_ENTRIES, out=np.empty(n, np.int32), casting="unsafe")
    return rows.indptr.astype(np.int32), column, checks.numbers(name, rows.data[:n])


def _shape(P: Any) -> tuple[int, int]:
    if is_sparse(P):
        if P.ndim != 2 or P.shape[1] == 0 or P.shape[0] % P.shape[1]:
            raise ValueError(f"a sparse P must have shape (S * A, S), not {P.shape}")
        S, A = P.shape[1], P.shape[0] // P.shape[1]
    elif P.ndim == 3 and P.shape[0] == P.shape[2]:
        S, A = P.shape[:2]
    else:
        raise ValueError(
            f"a dense P must have shape (S, A, S), not {P.shape}; "
            "for the layout (A, S, S), use MDP.from_mdptoolbox"
        )
    check_size(S, A)
    return S, A


def _rewards(R: Any, table: Outcomes, S: int, A: int) -> NDArray[np.float64]:
    """The reward of each pair, ``(S, A)``, or of each outcome, ``(N,)``."""
    if is_sparse(R) and R.shape == (S * A, S):
        by_next_state = R.tocsr()
    else:
        if is_sparse(R) and R.shape != (S, A):
            raise ValueError(f"a sparse R must have shape {(S, A)} or {(S * A, S)}, not {R.shape}")
        R = real_array("R", R.toarray() if is_sparse(R) else R)
        if R.shape == (S, A):
            return checks.numbers("R", R)
        if R.shape == (S,):
            return np.repeat(checks.numbers("R", R)[:, None], A, axis=1)
        if R.shape != (S, A, S):
            raise ValueError(f"R must have shape {(S,)}, {(S, A)} or {(S, A, S)}, not {R.shape}")
        by_next_state = R.reshape(S * A, S)
    if len(table.next_state) == 0:
        return np.empty(0)
    # A next state out of range is reported with its pair, when the model checks its table.
    return checks.numbers("R", by_next_state[table.rows(), table.next_state % S]).ravel()


def _with_endings(table: Outcomes, ending: np.ndarray) -> Outcomes:
    """Add an outcome for each ending. It stays in place, and pays only what the pair pays."""
    S, A = ending.shape
    ends = np.flatnonzero(ending)
    state, action = np.divmod(np.concatenate([table.rows(), ends]), A)
    longer = tabulate(
        (S, A),
        state,
        action,
        np.concatenate([table.next_state, ends // A]),
        np.concatenate([table.probability, ending.flat[ends]]),
        np.concatenate([table.rewards(), np.zeros(len(ends))]),
        np.arange(len(state)) >= len(table.next_state),
    )
    return longer._replace(reward=table.reward) if table.reward.ndim == 2 else longer
