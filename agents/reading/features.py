"""Features for a network, read off the labels of states."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdp_envs import MDP
from mdp_envs.model import MAX_DENSE_BYTES


def encode_labels(mdp: MDP) -> NDArray[np.float32]:
    """``(S, F)``: the features that vary, scaled from 0 to 1. Terminal states get zeros."""
    live = np.flatnonzero(~mdp.terminal)
    raw = _unscaled([mdp.states[s] for s in live.tolist()]) if len(live) else np.zeros((1, 0))
    varying = raw[:, np.ptp(raw, axis=0) > 0]
    table = np.zeros((mdp.n_states, max(varying.shape[1], 1)), dtype=np.float32)
    if varying.size:
        table[live] = (varying - varying.min(axis=0)) / np.ptp(varying, axis=0)
    return table


def _unscaled(labels: list[Any]) -> NDArray[np.float64]:
    """A row for each label, with a column for each number, and for each place and symbol."""
    if not any(isinstance(label, str) for label in labels):
        with suppress(ValueError):  # the labels may differ in length
            if (plain := np.array(labels)).dtype.kind in "biuf":
                return plain.reshape(len(labels), -1).astype(float)

    in_words = any(isinstance(label, str) and " " in label for label in labels)
    column_of: dict[Hashable, int] = {}
    rows, columns, values = [], [], []
    for row, label in enumerate(labels):
        if isinstance(label, str):
            label = tuple(label.split() if in_words else label)
        for name, value in _entries(label):
            rows.append(row)
            columns.append(column_of.setdefault(name, len(column_of)))
            values.append(value)
    if 4 * len(labels) * len(column_of) > MAX_DENSE_BYTES:
        raise ValueError(f"the labels make {len(column_of):,} features, too many: pass `features`")
    raw = np.zeros((len(labels), len(column_of)))
    raw[rows, columns] = values
    return raw


def _entries(label: Any, place: tuple = ()) -> Iterator[tuple[Hashable, float]]:
    """A name and a value for each feature of a label. ``place`` is where it lies within tuples."""
    if isinstance(label, tuple):
        for i, part in enumerate(label):
            yield from _entries(part, (*place, i))
    elif isinstance(label, Real):
        yield (place,), float(label)
    else:
        yield (place, label), 1.0
