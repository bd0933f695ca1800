"""What the learners on features share: weights take the place of the table ``Q``."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from agents.approximation.feature_matrix import (
    Features,
    as_matrix,
    feature_matrix,
    is_vector,
    one_hot,
    tabulate,
)
from agents.approximation.feature_rows import FeatureRows, RecentObservations, features_by_row
from agents.approximation.weights import output
from agents.core.action_selection import Mask
from agents.core.learner import Algorithm
from agents.core.loop import Agent, Values
from agents.core.machine_code import jitable
from agents.core.problem import ProblemInfo
from agents.core.q_table import Rows, take
from agents.core.spaces import UNSEEN, Numbering, ObservationIndex
from agents.core.table_agent import UnknownStates


@jitable
def linear_value(agent: Agent, state: int) -> float:
    """V(state), for a memory that has such a `Linear` function."""
    return output(agent.memory.V, state)


@dataclass(eq=False, repr=False)
class LinearLearner(Algorithm):
    """A learner whose memory holds `Linear` functions. Their weights start at 0.

    It takes the options of `Learner` but ``explore`` and ``initial_value``, and these.

    Args:
        features: As `feature_matrix` reads them; by default a table. Without a model, a function
            gets the observation, which may be continuous, and must accept any in the space.
        alpha: The step size of all weights, or a function ``alpha(n)`` of the number of this
            update of the weight. By default each has its own, which suits its feature's size.
    """

    _: KW_ONLY
    features: Features = None
    explore: None = field(init=False, default=None)
    initial_value: float = field(init=False, default=0.0)

    state_value = staticmethod(linear_value)
    largest_alpha = np.inf  # how far a step goes depends on the features too
    rows_needed: ClassVar[int] = 3  # how many of the latest observations its rule looks at

    # What it has learned

    @property  # type: ignore[misc]
    def Q(self) -> Values:
        """Only a learner of action values has these."""
        raise AttributeError(f"{type(self).__name__} learns no action values")

    def action_values(self, observations: Sequence[Any]) -> Values:
        """Only a learner of action values has these."""
        raise TypeError(f"{type(self).__name__} learns no action values")

    def _values(self, rows: Rows) -> NDArray[np.float64]:
        return self._in_rows(rows)[0] @ self.memory.V.w

    def _state_rows(self) -> Rows:
        if self._recent is not None:
            raise UnknownStates(
                "this environment's states have no numbers: use predict, or for a table by state "
                "agents.policy_of(agent, MDP.from_env(env))"
            )
        return super()._state_rows()

    def _in_rows(self, rows: Rows) -> tuple[csr_array, Mask]:
        """The ``(N, F)`` features and ``(N, A)`` legal actions of rows of the table."""
        is_seen, legal = rows != UNSEEN, take(self.mask, rows, True)
        if self._row_matrix is None:  # a table, in which an unseen observation has no weights yet
            X = one_hot(np.where(is_seen, rows, 0), len(self.mask))
            X.data *= is_seen
            return X, legal
        if not is_seen.all():
            raise ValueError("no state shows this observation, so its features are not known")
        return self._row_matrix[rows], legal

    def _at(self, observations: Sequence[Any]) -> tuple[csr_array, Mask]:
        """The same for observations. A function has features also for those that have no row."""
        rows = np.full(len(observations), UNSEEN)
        if self._recent is None:
            rows = self._table.index.rows(observations)
        if (function := self._function()) is None or (rows != UNSEEN).all():
            return self._in_rows(rows)
        return tabulate(function, observations), take(self.mask, rows, True)

    # Features

    def _function(self) -> Callable | None:
        """The features as a function, if they are one."""
        if self.features is None and is_vector(self.env.observation_space):
            return np.asarray
        return self.features if callable(self.features) else None

    def _new_index(self, env: gym.Env) -> ObservationIndex:
        index, function = super()._new_index(env), self._function()
        self._made_with, self._recent = self.features, None
        if function and index.grows and not (self.evaluates_policy or ProblemInfo.of(env).layout):
            self._recent = index = RecentObservations(index.space, self.rows_needed, function)
        return index

    def _connect(self, problem: ProblemInfo) -> None:
        """Also find the features of each state, ``_matrix``, and of each row, ``_row_matrix``.

        Both are None for a table, and where features are computed as the observations come.
        """
        mdp, index, function = problem.layout, self._table.index, self._function()
        if self._recent is not None and mdp is not None:
            raise ValueError("this agent was made without a model: make another for this problem")
        super()._connect(problem)
        self._matrix = self._row_matrix = None
        if self._recent is not None or (self.features is None and function is None):
            return
        if mdp is not None:
            self._matrix = feature_matrix(mdp, self.features)
            self._row_matrix = features_by_row(self._matrix, mdp, self._rows, len(index))
        elif index.grows:
            raise ValueError(
                "this environment's states are not known: pass MDP.from_env(env), or to a learner "
                "of policies give features as a function of the observation"
            )
        elif function is None:
            self._matrix = self._row_matrix = as_matrix(self.features, len(index))
        else:
            items = map(Numbering(index.space).item, range(len(index)))
            self._matrix = self._row_matrix = tabulate(function, items)

    def _feature_rows(self) -> FeatureRows:
        """The features of each row of the table, for a new memory."""
        if self._recent is not None:
            return self._recent.X
        if self._row_matrix is None:
            return FeatureRows.of(one_hot(np.arange(len(self.mask))))
        X = self._row_matrix.copy()
        X.resize(len(self.mask), X.shape[1])  # a table that grows keeps spare rows
        return FeatureRows.of(X)

    def _set_legal(self, rows: int | slice, legal: Any, player: Any) -> None:
        if self._recent is not None and legal is not None and not legal.all():
            raise ValueError(
                "this environment bars actions, and an agent that keeps no table of observations "
                "could not tell which are legal when it plays: pass MDP.from_env(env)"
            )
        super()._set_legal(rows, legal, player)

    def _follow_options(self) -> None:
        if self.features is not self._made_with:
            raise ValueError("the weights belong to the old features: make a new agent for others")
        super()._follow_options()

    # Learning and saving

    def _advance(self, steps: int) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            super()._advance(steps)
        if self._row_matrix is not None and len(self._table.index) > self._row_matrix.shape[0]:
            raise ValueError("an observation has come that no state shows: pass MDP.from_env(env)")
        if not all(np.isfinite(array).all() for array in self._learned(np.ndarray).values()):
            raise FloatingPointError("the weights have diverged: pass a smaller alpha, or none")

    def save(self, path: str | PathLike) -> None:
        """Write all that is needed to go on learning, as `Learner.save` does.

        The file has the features of every state. Where states are not known, as with continuous
        observations, ``load`` needs the function again, as ``features=``.
        """
        agent = copy(self)
        if self.features is not None and self._matrix is not None:
            agent.features = self._matrix
        Algorithm.save(agent, path)

    def _learned(self, kind: type) -> dict[str, Any]:
        if self._recent is None or kind is not np.ndarray:
            return super()._learned(kind)
        return super()._learned(kind) | {"unit": self._recent.X.unit, "norm": self._recent.X.norm}

    def _restore_memory(self, learned: dict[str, NDArray]) -> None:
        is_table = self._matrix is None and self._recent is None  # it may have gained rows
        arrays = self._learned(np.ndarray)
        if not is_table and any(learned[name].shape != arrays[name].shape for name in arrays):
            raise ValueError("the agent learned with another number of features: pass those")
        super()._restore_memory(learned)
