"""Tables made from other tables: fewer actions, a fixed policy, a part of the states."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mdp_envs.policies import as_probabilities
from planners.compiling import compiled, prefetch_rows, unsigned
from planners.tables.backups import advantages
from planners.tables.table import EPS, ZEROS, Flags, Table, Values, any_action
from planners.tables.threads import shared_out

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ONE = np.ones(1)  # as the weights of any number of rows


class Room:
    """Memory for the outcomes of one table after another. Fresh pages cost more than copying."""

    successor, probability = np.empty(0, np.uint32), np.empty(0)

    def take(self, size: int) -> tuple[np.ndarray, Values]:
        if size > len(self.successor):
            self.successor = np.empty(size + size // 8, np.uint32)
            self.probability = np.empty(size + size // 8)
        return self.successor[:size], self.probability[:size]


def only(table: Table, allowed: Flags) -> Table:
    """The problem with only the ``(S, A)`` actions ``allowed``. A state with none is terminal."""
    rows = np.flatnonzero(allowed)
    first, successor, probability = gather(table, rows, ONE)
    selected_before = np.concatenate([[0], np.cumsum(allowed)])
    some = any_action(allowed)
    return table.but(
        first=first[selected_before],
        successor=successor,
        probability=probability,
        R=np.where(allowed, table.R, np.where(some[:, None], table.forbidden, 0.0)),
        sign=table.sign * some,
    )


def follow(table: Table, policy: np.ndarray, room: Room | None = None) -> Table:
    """The Markov chain of a policy, as a problem with one action.

    P^pi(s' | s) = sum_a pi(a | s) P(s' | s, a),  R^pi(s) = sum_a pi(a | s) R(s, a) - beta * KL
    """
    S, A = table.R.shape
    if policy.ndim == 1 and table.temperature == 0:
        rows = np.arange(0, S * A, A) + policy
        first, successor, probability = gather(table, rows, ONE, room)
        R, ending, noise = (_pick(field, rows) for field in (table.R, table.ending, table.noise))
        precision = table.precision
    else:
        policy = as_probabilities(policy, A)
        rows = np.flatnonzero(policy)
        first, successor, probability = gather(table, rows, policy.ravel()[rows], room)
        first = first[np.searchsorted(rows, np.arange(0, S * A + 1, A))]
        precision = table.precision + (int(np.diff(first).max()) + A + 2) * EPS / 2
        used = np.where(policy > 0, table.R, 0.0)
        R, ending = _average(policy, used), _average(policy, table.ending)
        noise = _average(policy, (A + 2) * EPS * np.abs(used) + table.full(table.noise))
        if table.temperature > 0:
            KL, size = divergence(policy, table.reference)
            R = R - table.temperature * table.sign[:, None] * np.where(table.live, KL, 0)[:, None]
            noise = noise + precision * table.temperature * (size * table.live)[:, None]
    sign = np.abs(table.sign)
    return Table.of(
        first, successor, probability, R, ending, noise, ZEROS, sign, table.gamma, 0.0, precision
    )


def assemble(tables: Sequence[Table], rows: np.ndarray) -> Table:
    """The first table, but with the ``(S, A)`` ``rows``, which number all the tables' in turn."""
    counts = np.concatenate([[0], *(np.diff(table.first) for table in tables)])
    pool = tables[0].but(
        first=np.cumsum(counts).astype(np.uint32),
        successor=np.concatenate([table.successor for table in tables]),
        probability=np.concatenate([table.probability for table in tables]),
    )
    first, successor, probability = gather(pool, rows.ravel(), ONE)
    fields = {
        name: np.concatenate([table.full(getattr(table, name)).ravel() for table in tables])[rows]
        for name in ("R", "ending", "noise")
        if any(getattr(table, name).size for table in tables)  # ZEROS opens quicker methods
    }
    precision = max(table.precision for table in tables)
    return pool.but(
        first=first, successor=successor, probability=probability, precision=precision, **fields
    )


def binding(table: Table, policy: np.ndarray, bound: Flags) -> Table:
    """The problem in which the states ``bound`` have one action left: to follow ``policy``."""
    S, A = table.R.shape
    rows, slot = np.arange(S * A).reshape(S, A), np.arange(A) == 0
    rows[bound] = S * A + np.flatnonzero(bound)[:, None]
    mixed = assemble([table, follow(table, policy)], rows)
    if table.temperature > 0:
        mixed = mixed.but(reference=np.where(bound[:, None], slot, table.reference))
    return only(mixed, np.where(bound[:, None], slot, np.isfinite(table.R)))


def maximising(table: Table, side: int) -> Table:
    """The problem in which one player has every choice, and maximises ``side`` times the reward."""
    R = np.where(table.available, side * table.R, np.where(table.live, -np.inf, 0.0)[:, None])
    return table.but(R=R, sign=np.abs(table.sign))


def relative_to(table: Table, V: Values) -> Table:
    """The problem whose rewards are the advantages Q - V. Its optimal values are V* - V."""
    gain, error = advantages(table, V)
    return table.but(R=gain, noise=error)


def matrix_of(table: Table) -> "csr_array":
    """P, with a row for each state and action."""
    from scipy.sparse import csr_array

    shape = table.R.size, len(table.sign)
    return csr_array((table.probability, table.successor, table.first), shape)


def divergence(policy: Values, reference: Values) -> tuple[Values, Values]:
    """KL(pi || ref) for each state, and the size of the terms that it was summed from.

    Each term, pi log(pi / ref) - pi + ref, stays accurate as pi nears ref. A row that is the
    reference but for rounding has no KL, or else following it for ever would cost -inf.
    """
    same = (np.abs(policy - reference) <= (policy.shape[1] + 2) * EPS * reference).all(axis=1)
    policy = np.where(same[:, None], reference, policy)
    gap = policy - reference
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        near = np.abs(gap) < reference / 2
        logs = np.log(policy), np.log(reference)
        terms = policy * np.where(near, np.log1p(gap / reference), logs[0] - logs[1])
        sizes = np.where(near, np.abs(gap), policy * (np.abs(logs[0]) + np.abs(logs[1])))
    terms[policy == 0] = sizes[~np.isfinite(sizes)] = 0.0
    return (terms - gap).sum(axis=1), (sizes + 2 * np.abs(gap) + EPS * (gap != 0)).sum(axis=1)


def _pick(field: Values, rows: np.ndarray) -> Values:
    return field.take(rows)[:, None] if field.size else ZEROS


def _average(policy: Values, field: Values) -> Values:
    return np.einsum("sa,sa->s", policy, field)[:, None] if field.size else ZEROS


def gather(
    table: Table, rows: np.ndarray, weights: Values, room: Room | None = None
) -> tuple[np.ndarray, np.ndarray, Values]:
    """``first``, ``successor`` and ``probability`` of some rows, each scaled by its weight."""
    first = _offsets(table, rows)
    size = int(first[-1])
    outcomes = first, *(room or Room()).take(size)
    shared_out(_copy_rows, len(rows), size + len(rows), table, rows, weights, *outcomes)
    return outcomes


@compiled
def _offsets(table: Table, rows: np.ndarray) -> np.ndarray:
    first, total = np.zeros(len(rows) + 1, np.uint32), 0
    for j in range(len(rows)):
        total += table.first[unsigned(rows[j] + 1)] - table.first[unsigned(rows[j])]
        first[j + 1] = total
    if total >= 2**32:
        raise ValueError("this problem has too many outcomes for 32-bit indices")
    return first


@compiled
def _copy_rows(
    table: Table,
    rows: np.ndarray,
    weights: Values,
    first: np.ndarray,
    successor: np.ndarray,
    probability: Values,
    begin: int,
    end: int,
) -> None:
    far_apart = len(table.successor) >= 32 * len(rows)
    for j in range(max(begin, 0), end):
        if far_apart:
            soon = rows[min(j + 12, end - 1)]
            prefetch_rows(table, soon, soon + 1)
        i, weight = unsigned(table.first[unsigned(rows[j])]), weights[min(j, len(weights) - 1)]
        to, stop = unsigned(first[j]), unsigned(first[j + 1])
        if stop - to >= 16 and weight == 1:  # this loop is vectorised, which slows short rows
            for k in range(stop - to):
                successor[to + k] = table.successor[i + k]
                probability[to + k] = table.probability[i + k]
            continue
        while to < first[j + 1]:
            successor[to], p = table.successor[i], weight * table.probability[i]
            probability[to] = p if p > 0 else 5e-324  # what is possible stays possible
            i, to = i + unsigned(1), to + unsigned(1)
