"""Gymnasium's toy-text tables: ``table[s][a]`` lists (probability, next_state, reward, done)."""

import operator
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdp_envs.checks import SUM_TOLERANCE, flag
from mdp_envs.outcomes import Outcomes, check_size, tabulate

Table = dict[int, dict[int, list[tuple[float, int, float, bool]]]]


def read(table: Any) -> dict[str, Any]:
    """The keywords of the ``MDP`` that a table describes."""
    if (getattr(table, "ndim", 0) == 3 and table.dtype != object) or hasattr(table, "tocsr"):
        raise TypeError("P is an array of probabilities, not a toy-text table: use MDP.from_arrays")
    rows = list(_numbered(table, "the table"))
    S, A, records = len(rows), 1, []
    for s, row in rows:
        if s >= S:
            raise ValueError(f"the table has {S} states, so none can be numbered {s}")
        for a, outcomes in _numbered(row, f"state {s}"):
            A = max(A, a + 1)
            try:
                records += [(s, a, *_checked(outcome, S)) for outcome in outcomes]
            except (TypeError, ValueError, OverflowError) as error:
                raise ValueError(
                    f"state {s}, action {a}: expected a list of (probability, next_state, reward, "
                    f"terminated), not {reprlib.repr(outcomes)}: {error}"
                ) from None
    check_size(S, A)
    columns = np.array(records, dtype="i8,i8,f8,i8,f8,?")
    state, action, p, successor, reward, done = (columns[f"f{i}"] for i in range(6))
    outcomes = tabulate((S, A), state, action, successor, p, reward, done)
    mask = outcomes.counts().reshape(S, A) > 0
    return {"table": outcomes, "shape": (S, A), "mask": mask, "terminal": final(outcomes, mask)}


def final(outcomes: Outcomes, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """``(S,)``: the terminal states of a table in which transitions, not states, end episodes.

    Such a state has no actions, or else play never goes on in it: whatever leads there is an
    ending, and each of its actions ends on the spot at no reward.
    """
    state, successor = outcomes.rows() // mask.shape[1], outcomes.next_state
    happens, ends = outcomes.probability != 0, outcomes.terminated
    on_the_spot = ends & (successor == state) & (outcomes.reward == 0)
    whole = np.abs(outcomes.row_sums(outcomes.probability) - 1) <= SUM_TOLERANCE
    idle: Any = (whole.reshape(mask.shape) | ~mask).all(axis=1)  # a wrong sum must be reported
    idle[state[happens & ~on_the_spot]] = False
    idle[successor[happens & ~ends]] = False
    return idle | ~mask.any(axis=1)


def _checked(outcome: Any, n_states: int) -> tuple[float, int, float, bool]:
    p, successor, reward, done = outcome
    if not 0 <= operator.index(successor) < n_states:
        raise ValueError(f"next state {successor} is not in 0..{n_states - 1}")
    return float(p), successor, float(reward), flag(done)


def _numbered(items: Any, owner: str) -> Iterable[tuple[int, Any]]:
    if not isinstance(items, Iterable):
        raise TypeError(f"{owner} must be a dict or a list, not {type(items).__name__}")
    for key, value in items.items() if isinstance(items, Mapping) else enumerate(items):
        if not isinstance(key, int | np.integer) or key < 0:
            raise ValueError(
                f"{owner} has the key {key!r}, but states and actions are numbered from 0; "
                "for other labels, use MDP.from_function"
            )
        yield int(key), value


def write(outcomes: Outcomes, mask: NDArray[np.bool_], fill: bool) -> Table:
    """The table of the legal actions. With ``fill``, the others repeat the first legal one."""
    indptr, successor, probability, reward, terminated = (array.tolist() for array in outcomes)
    entries = list(zip(probability, successor, reward, terminated, strict=True))
    table: Table = {}
    for s, legal in enumerate(mask.tolist()):
        table[s], stand_in = {}, legal.index(True)
        for a, is_legal in enumerate(legal):
            row = s * len(legal) + (a if is_legal else stand_in)
            if is_legal or fill:
                table[s][a] = entries[indptr[row] : indptr[row + 1]]
    return table
