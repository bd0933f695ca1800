"""What planners return."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from planners.printing import facts, first_states, upward
from planners.tables.backups import best_policy, lookaheads
from planners.tables.table import Flags, Values, largest
from planners.task import Objective, Task


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """The values of a policy. With a horizon H, arrays have a leading axis of steps 0..H-1."""

    task: Task
    _V: Values
    _policy: np.ndarray | None  # None if it is greedy at each step, and worked out when read
    error_bound: float  # proved: no finite entry of V is further than this from the truth
    iterations: int
    method: str
    history: Values | None = field(default=None, kw_only=True)  # (iterations + 1, S), on request

    @cached_property
    def V(self) -> Values:
        """``(S,)``. It is a copy, so changing it cannot alter what is worked out later."""
        return self._V.copy()

    @property
    def objective(self) -> Objective:
        return self.task.objective

    @property
    def start_value(self) -> float:
        """The mean of V over the start distribution."""
        return self.task.start_value(self._first(self._V))

    @cached_property
    def Q(self) -> Values:
        """``(S, A)``: R + gamma * P V. An unavailable action has -inf, or +inf for player 1."""
        if self.objective.horizon is None:
            return self._lookahead(self.task, self._V)
        Q = np.empty((*self._V.shape, self.task.mdp.n_actions))
        for h in range(len(Q)):
            Q[h] = self._lookahead(self.task.at(h), self._after(h))
        return Q

    @cached_property
    def policy(self) -> np.ndarray:
        """``(S,)`` actions, or ``(S, A)`` probabilities."""
        if self._policy is not None:
            return self._policy
        return np.stack([self._greedy_at(h) for h in range(len(self._V))])

    def _after(self, step: int) -> Values:
        return self._V[step + 1] if step + 1 < len(self._V) else np.zeros(self._V.shape[1])

    def _greedy_at(self, step: int) -> np.ndarray:
        table = self.task.at(step).table
        return best_policy(table, lookaheads(table, self._after(step)))

    def _lookahead(self, task: Task, V: Values) -> Values:
        return lookaheads(task.plain, V)

    def _first(self, array: np.ndarray) -> np.ndarray:
        return array if self.objective.horizon is None else array[0]

    def __repr__(self) -> str:
        mdp, V = self.task.mdp, self._first(self._V)
        try:
            start = f"{self.start_value:.8g}"
        except ValueError:
            start = "undefined (inf - inf)"
        head = facts(
            f"{type(self).__name__} for {self.objective}",
            start_value=start,
            error_bound=upward(self.error_bound),
            method=f"{self.method} ({self.iterations:,} iteration{'s' * (self.iterations != 1)})",
        )
        policy = self._greedy_at(0) if self._policy is None else self._first(self._policy)
        heading = "value" if self.objective.horizon is None else "value at step 0"
        return f"{head}\n{first_states(mdp, V, policy, heading)}"


class Solution(Evaluation):
    """V*, Q* and a policy that attains them, with ``max |V - V*| <= error_bound``."""

    def _lookahead(self, task: Task, V: Values) -> Values:
        return task.legal(lookaheads(task.plain, V))

    @cached_property
    def optimal_actions(self) -> Flags:
        """``(S, A)``: the legal actions whose Q is not provably worse than another's.

        At gamma = 1 a policy made of them may still never finish: use ``policy``.
        """
        if self.objective.horizon is None:
            return self._not_worse(self.task, self.Q)
        return np.stack([self._not_worse(self.task.at(h), Q) for h, Q in enumerate(self.Q)])

    def _not_worse(self, task: Task, Q: Values) -> Flags:
        table, legal = task.plain, np.isfinite(task.table.R) & task.mdp.mask
        task.refuse("optimal_actions", "simultaneous moves", remedy="the mixed `policy`")
        Q = np.where(legal, np.where(table.sign[:, None] < 0, -Q, Q), -np.inf)
        rounding = table.precision * (np.abs(task.mdp.R) + self._largest_value)
        error = min(self.error_bound, 1e300) + rounding + table.full(table.noise)
        return legal & (Q + error >= np.fmax.reduce(Q - error, axis=1, keepdims=True))

    @cached_property
    def _largest_value(self) -> float:
        return largest(self._V)


class NotConverged(RuntimeError):
    """The bound asked for was not reached. ``solution`` is the best found, with its true bound."""

    def __init__(self, message: str, solution: Any) -> None:
        super().__init__(message, solution)
        self.solution = solution

    def __str__(self) -> str:
        return str(self.args[0])


def accepted(result: Any, required: float, reason: str = "rounding allows no better") -> Any:
    """``result``, if its bound is within ``required``."""
    if not result.error_bound <= required:
        remedy = "Pass a larger `tol`"
        if result.error_bound == np.inf:
            remedy = "Episodes may be too long for floats: use gamma below 1 or a horizon"
        raise NotConverged(
            f"{result.method} proved an error bound of {upward(result.error_bound)}, not the "
            f"{required:.3g} asked for: {reason}. {remedy}, or take the best result "
            "from this error's `solution`",
            result,
        )
    return result
