"""What a model must satisfy. Every error names the state and action at fault, and the remedy."""

from collections import Counter
from collections.abc import Callable, Hashable, KeysView, Mapping, MutableSequence, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdp_envs.errors import RowError
from mdp_envs.outcomes import Outcomes
from mdp_envs.rounding import SUM_TOLERANCE

MAX_REWARD = 1e150  # no value or error bound can overflow below this
EPS = float(np.finfo(float).eps)


Fault = Callable[[int, str], RowError]  # from a row and a cause to an error that names the pair


def numbers(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> NDArray:
    """A private copy of ``values`` as floats."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("it has complex entries")
        array = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of real numbers: {error}") from None
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def flag(terminated: Any) -> bool:
    if terminated not in (0, 1):  # bool("False") would be True
        raise ValueError(f"terminated must be True or False, not {terminated!r}")
    return bool(terminated)


def flags(name: str, values: ArrayLike | None, shape: tuple[int, ...], default: bool) -> NDArray:
    """A private copy of ``values`` as bools."""
    if values is None:
        return np.full(shape, default)
    array = np.asarray(values)
    if array.shape != shape:
        raise ValueError(f"{name} must have a flag for each entry of {shape}, not {array.shape}")
    if array.dtype != bool and not np.isin(array, (0, 1)).all():
        raise ValueError(f"{name} must hold only 0 and 1, or False and True")
    return array.astype(bool, order="C")


def weights(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray:
    """A private copy of ``values``, which must be finite and not negative."""
    array = numbers(name, values, shape)
    if not 0 <= array.min() <= array.max() < np.inf:
        where = np.argwhere(~np.isfinite(array) | (array < 0))[0]
        raise ValueError(
            f"{name}{where.tolist()} is {array[tuple(where)]}; it must be finite and not negative"
        )
    return array


def labels(name: str, given: Any, count: int) -> Sequence[Hashable]:
    """The labels, kept as they are if they cannot change: a sequence may compute them lazily."""
    if given is None:
        return range(count)
    if isinstance(given, Set) and not isinstance(given, KeysView):
        raise TypeError(f"{name} must be in order, so use a list and not a set")
    if len(given) != count:
        raise ValueError(f"{name} must have {count} labels, not {len(given)}")
    if isinstance(given, Sequence) and not isinstance(given, MutableSequence | str | tuple):
        return given
    fixed = tuple(given.tolist() if isinstance(given, np.ndarray) else given)
    try:
        is_distinct = len(set(fixed)) == count
    except TypeError as error:
        raise TypeError(f"{name} must be hashable labels, such as tuples: {error}") from None
    if not is_distinct:
        [(label, _)] = Counter(fixed).most_common(1)
        raise ValueError(f"{name} has the label {label!r} more than once: give each its own")
    return fixed


def first_repeat(indices: NDArray) -> list[int]:
    """The first two places of an index that comes more than once; empty if none does."""
    repeated = indices[np.bincount(indices)[indices] > 1]
    return np.flatnonzero(indices == repeated[0])[:2].tolist() if len(repeated) else []


def joint_shape(given: tuple[int, int] | None, n_actions: int) -> tuple[int, int] | None:
    if given is None:
        return None
    if len(given) != 2 or min(given) < 1 or int(given[0]) * int(given[1]) != n_actions:
        raise ValueError(f"joint_actions must be (m, n) with m * n = {n_actions}, not {given}")
    return int(given[0]), int(given[1])


def start_distribution(initial: Any, terminal: NDArray, states: Sequence) -> NDArray:
    """From a state's number or name, ``{label: chance}``, an array of chances, or None."""
    S = len(terminal)
    if isinstance(initial, str | Mapping):
        initial = _by_label({initial: 1} if isinstance(initial, str) else initial, states)
    if initial is None:
        n_live = S - np.count_nonzero(terminal)
        return ~terminal / n_live if n_live else np.full(S, 1 / S)
    if np.ndim(initial) == 0:
        state = np.asarray(initial)
        if state.dtype.kind not in "iu" or not 0 <= state < S:
            raise ValueError(
                f"initial must be a state in 0..{S - 1} or a distribution, not {initial!r}"
            )
        initial = int(state)  # a NumPy integer would compare with each item of a tuple
        if isinstance(states, tuple | range) and initial in states and states[initial] != initial:
            raise ValueError(
                f"initial={initial} may be the state labelled {initial}, or the one at that index, "
                f"labelled {states[initial]!r}: write initial={{label: 1}}"
            )
        return (np.arange(S) == state).astype(float)
    distribution = weights("initial", initial, (S,))
    total = distribution.sum()
    if abs(total - 1) > SUM_TOLERANCE:
        raise ValueError(f"initial sums to {total:.8g}, not 1")
    return distribution if abs(total - 1) <= 8 * EPS else distribution / total


def _by_label(chances: Mapping, states: Sequence) -> list:
    if unknown := chances.keys() - states:
        raise ValueError(f"initial names {unknown.pop()!r}, but no state has that name")
    return [chances.get(label, 0) for label in states]


def check_layout(table: Outcomes, shape: tuple[int, int], fault: Fault) -> None:
    """The arrays fit together. Compiled loops trust every index, so none may be out of range."""
    (S, A), indptr, successor = shape, table.indptr, table.next_state
    if not (
        [array.dtype for array in table] == [np.int32, np.int32, float, float, bool]
        and indptr.shape == (S * A + 1,)
        and successor.shape == table.probability.shape == table.terminated.shape == (indptr[-1],)
        and table.reward.shape in (shape, successor.shape)
        and indptr[0] == 0
        and (indptr[:-1] <= indptr[1:]).all()
    ):
        raise ValueError(f"the arrays do not form a table of {S} states and {A} actions")
    if successor.view(np.uint32).max(initial=0) >= S:  # a negative index looks huge
        entry = int(np.argmax(successor.view(np.uint32) >= S))
        raise fault(table.row_of(entry), f"next state {successor[entry]} is not in 0..{S - 1}")


def possible(table: Outcomes, fault: Fault) -> Outcomes:
    """The table without the outcomes of probability 0. None may be negative."""
    p = table.probability
    least = p.min(initial=1)
    if not least >= 0:
        entry = int(np.argmin(p >= 0))
        raise fault(table.row_of(entry), f"{p[entry]} is not a probability")
    return table if least > 0 else table.select(p > 0)


def finite_rewards(table: Outcomes, mask: NDArray, fault: Fault) -> Outcomes:
    """The table, whose rewards must be finite. An illegal pair with no outcomes pays nothing."""
    r = table.reward
    if r.ndim == 2 and not mask.all():
        r = np.where(mask | (table.counts().reshape(mask.shape) > 0), r, 0.0)
    if not -MAX_REWARD <= r.min(initial=0) <= r.max(initial=0) <= MAX_REWARD:
        entry = int(np.argmin(np.abs(r) <= MAX_REWARD))
        raise fault(
            table.row_of(entry) if r.ndim == 1 else entry,
            f"the reward is {r.flat[entry]}, but must be a number within ±{MAX_REWARD:g}; "
            "to forbid an action, leave it out of `mask` and give it no outcomes",
        )
    return table._replace(reward=r)


def absorbing(table: Outcomes, terminal: NDArray, n_actions: int, fault: Fault) -> Outcomes:
    """The table in which every action of a terminal state stays there, at no reward."""
    if not terminal.any():
        return table
    rows = (np.flatnonzero(terminal)[:, None] * n_actions + np.arange(n_actions)).ravel()
    entries = table.entries(rows)
    by_outcome = table.reward.ndim == 1
    places = entries if by_outcome else rows
    paid = places[table.reward.ravel()[places] != 0]
    if len(paid):
        raise fault(
            table.row_of(paid[0]) if by_outcome else int(paid[0]),
            "there is a reward, but the state is terminal and so worth 0: "
            "pay it on entering, or through an exit action",
        )
    if (
        np.array_equal(table.indptr[rows], entries)
        and np.array_equal(table.next_state[entries], rows // n_actions)
        and (table.probability[entries] == 1).all()
    ):
        return table
    keep = np.ones(len(table.next_state), dtype=bool)
    keep[entries] = False
    return table.select(keep).with_loops(rows, n_actions)


def normalised(table: Outcomes, mask: NDArray, fault: Fault) -> Outcomes:
    """The table in which each row sums to 1 within ``widest row * EPS``, or is masked and empty.

    That holds for the exact sum: half of the allowance is kept for the rounding of our own.
    """
    counts, totals = table.counts(), table.row_sums(table.probability)
    if not mask.all():
        totals[(counts == 0) & ~mask.ravel()] = 1
    worst = max(totals.max() - 1, 1 - totals.min())
    if worst > SUM_TOLERANCE:
        row = int(np.argmax(np.abs(totals - 1) > SUM_TOLERANCE))
        if counts[row] == 0:
            raise fault(
                row,
                f"no outcome is possible (row {row} of P); if the action is unavailable there, "
                "say so in `mask`; if the state is final, say so in `terminal`",
            )
        raise fault(row, f"the probabilities sum to {totals[row]:.8g}, not 1 (row {row} of P)")
    if worst <= counts.max() * EPS / 2:
        return table
    scale = np.repeat(totals, counts)
    return table._replace(probability=np.divide(table.probability, scale, out=scale))
