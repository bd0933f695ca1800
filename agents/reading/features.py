"""Features for a network, read off the labels of states."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from numbers import Real
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from agents.approximation.feature_matrix import feature_matrix
from mdp_envs import MDP, model_of
from mdp_envs.model import MAX_DENSE_BYTES
from mdp_envs.product_states import ProductStates


class FeatureObservations(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Show a feature vector in place of the state's number, so that a network can generalise.

    The dynamics are untouched, so a policy trained on this is still scored exactly.

    Args:
        env: An environment that has a model, and shows state numbers.
        features: An array with a row for each state, dense or sparse, or a function of a state's
            label, which is not asked about terminal states: they get zeros. By default
            the labels themselves are encoded: numbers become coordinates from 0 to 1, and the
            cells of a board or the tokens of a text become one flag for each place and symbol.

    Attributes:
        table: ``(S, F)``, the features of each state.

    Example:
        >>> FeatureObservations(gym.make("BellmanGrid-v0")).table[7]  # row 1, column 2
        array([0.25, 0.5 ], dtype=float32)
    """

    preserves_model = True

    def __init__(
        self, env: gym.Env, features: ArrayLike | Callable[[Any], ArrayLike] | None = None
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, features=features)
        gym.ObservationWrapper.__init__(self, env)
        mdp = model_of(env)
        if not mdp.observations.are_state_numbers:
            raise ValueError("features are of states: apply FeatureObservations before other views")
        if features is None:
            features = encode_labels(mdp)
        elif callable(features):
            function = features  # it may return planes or pictures, which keep their shape
            shape = np.shape(function(mdp.states[int(mdp.terminal.argmin())]))
            rows = feature_matrix(mdp, lambda label: np.ravel(function(label)))
            features = rows.toarray().reshape(mdp.n_states, *shape)
        elif issparse(features):
            features = feature_matrix(mdp, features).toarray()
        table = np.array(features, dtype=np.float32, ndmin=1)
        if len(table) != mdp.n_states or not table.size or not np.isfinite(table).all():
            raise ValueError(
                f"features must be finite numbers for each of {mdp.n_states} states; "
                f"these have the shape {table.shape}"
            )
        self.table = table[:, None] if table.ndim == 1 else table
        low, high = min(table.min(), 0), max(table.max(), 1)
        self.observation_space = gym.spaces.Box(low, high, self.table.shape[1:], np.float32)

    def observation(self, observation: int) -> NDArray[np.float32]:
        """The features of the state that has this number."""
        return self.table[observation].copy()


def encode_labels(mdp: MDP) -> NDArray[np.float32]:
    """``(S, F)``: the features that vary, scaled from 0 to 1. Terminal states get zeros."""
    live = np.flatnonzero(~mdp.terminal)
    if not len(live):
        raw = np.zeros((1, 0))
    elif isinstance(mdp.states, ProductStates):
        raw = np.column_stack(mdp.states.columns())[live].astype(float)
    else:
        raw = _unscaled([mdp.states[s] for s in live.tolist()])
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
