"""The two forms of QuantEcon's ``DiscreteDP``, turned into ours and kept sparse."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdp_envs import checks
from mdp_envs.errors import Fault
from mdp_envs.importers.arrays import csr_parts, in_order, is_sparse, real_array
from mdp_envs.outcomes import Outcomes, check_size

REMEDIES = {
    Fault.NO_ACTION: "give it one that pays a finite reward, or mark the state in `terminal`",
    Fault.NO_OUTCOME: (
        "if the action is unavailable, let it pay -inf; if the state is final and pays nothing, "
        "say so in `terminal`; for an action that ends the episode, MDP.from_arrays has `ending`"
    ),
    Fault.SHORT_SUM: "if the rest is the chance of ending, MDP.from_arrays takes it as `ending`",
    Fault.TERMINAL_REWARD: "pay it on entering, or let the state lead on to a terminal one",
}


def read(
    R: ArrayLike,
    Q: Any,
    s_indices: ArrayLike | None,
    a_indices: ArrayLike | None,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """The ``table`` and ``shape`` of an ``MDP``, and the ``mask`` of the pairs that are listed."""
    paid, Q = checks.numbers("R", R), Q if is_sparse(Q) else real_array("Q", Q)
    if s_indices is None and a_indices is None:
        if paid.ndim != 2 or Q.shape != (*paid.shape, len(paid)):
            raise ValueError(
                f"R and Q must have shapes (S, A) and (S, A, S), not {paid.shape} and {Q.shape}; "
                "for the pair form, give `s_indices` and `a_indices`"
            )
        (S, A), pairs = paid.shape, np.arange(paid.size)
        check_size(S, A)
        paid = checks.numbers("R", in_order("R", R, (S, A), options)).ravel()
    else:
        if paid.ndim != 1 or Q.ndim != 2 or Q.shape[0] != len(paid):
            raise ValueError(
                f"R and Q must have shapes (L,) and (L, S), not {paid.shape} and {Q.shape}"
            )
        S = Q.shape[1]
        pairs, A = _pairs(s_indices, a_indices, len(paid), S)

    indptr, next_state, p = csr_parts("Q", Q)
    given = Outcomes(indptr, next_state, p, paid, np.zeros(len(p), dtype=bool))
    mask, reward, counts = np.zeros(S * A, bool), np.zeros(S * A), np.zeros(S * A + 1, np.int32)
    mask[pairs], reward[pairs] = True, paid
    rows = np.argsort(pairs, kind="stable")
    rows = rows[np.isfinite(paid[rows])]  # the model bars or refuses the others, often half of all
    counts[pairs[rows] + 1] = given.counts()[rows]
    order = given.entries(rows)
    indptr = np.cumsum(counts, dtype=np.int32)
    ends = np.zeros(len(order), dtype=bool)
    table = Outcomes(indptr, next_state[order], p[order], reward.reshape(S, A), ends)
    return {"table": table, "shape": (S, A), "mask": mask.reshape(S, A)}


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
