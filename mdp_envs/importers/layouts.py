"""The array layouts of pymdptoolbox and QuantEcon, turned into ours without making them dense."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdp_envs import checks
from mdp_envs.importers.arrays import compressed, is_sparse, real_array
from mdp_envs.outcomes import Outcomes, check_size


def mdptoolbox(transitions: Any, reward: Any) -> tuple[Any, Any]:
    """``P`` and ``R`` as ``MDP.from_arrays`` takes them."""
    if not _lists_matrices(transitions):
        raise ValueError(
            "transitions must have shape (A, S, S), or list an (S, S) matrix per action"
        )
    P = _by_state("transitions", transitions)
    if not _lists_matrices(reward):
        return P, reward
    R = _by_state("reward", reward)
    if R.shape != P.shape:
        raise ValueError(
            f"reward must have {len(transitions)} matrices of shape {(P.shape[1],) * 2} as "
            f"transitions does, not {len(reward)} of shape {(R.shape[1],) * 2}"
        )
    return P, R


def _lists_matrices(given: Any) -> bool:
    if not (isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim)):
        return False
    return len(given) > 0 and np.ndim(given[0]) == 2


def _by_state(name: str, matrices: Any) -> Any:
    """One sparse matrix whose row ``s * A + a`` is ``matrices[a][s]``."""
    from scipy import sparse

    blocks = [m if is_sparse(m) else real_array(f"{name}[{a}]", m) for a, m in enumerate(matrices)]
    S, A = blocks[0].shape[-1], len(blocks)
    for a, block in enumerate(blocks):
        if block.shape != (S, S):
            raise ValueError(
                f"{name}[{a}] must have shape {(S, S)}, not {block.shape}; "
                "for the layout (S, A, S), use MDP.from_arrays"
            )
    check_size(S, A)
    by_action = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return by_action[np.arange(A * S).reshape(A, S).T.ravel()]


def quantecon(
    R: ArrayLike, Q: Any, s_indices: ArrayLike | None, a_indices: ArrayLike | None
) -> tuple[Outcomes, NDArray[np.bool_]]:
    """The table of outcomes and the mask of the available pairs."""
    paid, Q = checks.numbers("R", R), Q if is_sparse(Q) else real_array("Q", Q)
    if s_indices is None and a_indices is None:
        if paid.ndim != 2 or Q.shape != (*paid.shape, len(paid)):
            raise ValueError(
                f"R and Q must have shapes (S, A) and (S, A, S), not {paid.shape} and {Q.shape}; "
                "for the pair form, give `s_indices` and `a_indices`"
            )
        (S, A), pairs, paid = paid.shape, np.arange(paid.size), paid.ravel()
        check_size(S, A)
    else:
        if paid.ndim != 1 or Q.ndim != 2 or Q.shape[0] != len(paid):
            raise ValueError(
                f"R and Q must have shapes (L,) and (L, S), not {paid.shape} and {Q.shape}"
            )
        S = Q.shape[1]
        pairs, A = _pairs(s_indices, a_indices, len(paid), S)

    indptr, successor, p = compressed("Q", Q)
    given = Outcomes(indptr, successor, p, paid, np.zeros(len(p), dtype=bool))
    rows = np.argsort(pairs, kind="stable")
    rows = rows[paid[rows] != -np.inf]
    mask, reward, counts = np.zeros(S * A, bool), np.zeros(S * A), np.zeros(S * A + 1, np.int32)
    mask[pairs[rows]], reward[pairs[rows]] = True, paid[rows]
    counts[pairs[rows] + 1] = given.counts()[rows]
    kept = given.entries(rows)
    indptr = np.cumsum(counts, dtype=np.int32)
    table = Outcomes(indptr, successor[kept], p[kept], reward.reshape(S, A), given.terminated[kept])
    return table, mask.reshape(S, A)


def _pairs(s_indices: Any, a_indices: Any, count: int, n_states: int) -> tuple[NDArray, int]:
    """The row ``s * A + a`` of each listed pair, and A."""
    s, a = np.asarray(s_indices), np.asarray(a_indices)
    for name, indices in ("s_indices", s), ("a_indices", a):
        if indices.shape != (count,) or indices.dtype.kind not in "iu":
            raise ValueError(f"{name} must hold {count} integers, one for each row of Q")
    if (wrong := (s < 0) | (s >= n_states) | (a < 0)).any():
        i = np.argmax(wrong)
        raise ValueError(
            f"row {i} is for state {s[i]}, action {a[i]}, but the states are 0..{n_states - 1} "
            "and actions are numbered from 0"
        )
    A = int(a.max(initial=0)) + 1
    check_size(n_states, A)
    pairs = s.astype(np.int64) * A + a.astype(np.int64)
    if repeat := checks.first_repeat(pairs):
        k, j = repeat
        raise ValueError(f"state {s[k]}, action {a[k]} is listed twice, in rows {k} and {j}")
    return pairs, A
