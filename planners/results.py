"""What planners return."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, Self, TypeVar

import numpy as np

from planners.arguments import Policies, at_step
from planners.by_label import ByLabel
from planners.certificate.horizon import OperatorAt
from planners.certificate.optimum import Optimum
from planners.certificate.tolerance import Tolerance
from planners.errors import NotConverged, Remedy, UndefinedValue
from planners.objective import Objective
from planners.operators.arrays import HUGE, Flags, Values
from planners.operators.policy import Policy
from planners.printing import (
    SEES_EVERYTHING,
    facts,
    first_states,
    to_proved_digits,
    upward,
    without_rounding,
)
from planners.task import Task

Result = TypeVar("Result", bound="Evaluation")
Answer = TypeVar("Answer")


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(ByLabel):
    """The values of a policy. With a horizon H, arrays have a leading axis of steps 0..H-1.

    Attributes:
        iterations: The sweeps, policies or steps that `method` took.
        method: How the values were found.
        history: `(iterations + 1, S)`: the iterates, if a textbook method was asked for them.
    """

    task: Task
    _V: Values  # by step, like the next two: see `Task.shown`
    _policies: Policies | None  # None if it is greedy at each step, and worked out when read
    _bounds: Values
    iterations: int
    method: str
    history: Values | None = field(default=None, kw_only=True)

    @classmethod
    def _of(cls, task: Task, found: Optimum, history: Values | None = None) -> Self:
        V, policy, bounds, _, iterations, method = found
        return cls(task, V[None], [policy], bounds[None], iterations, method, history=history)

    @property
    def objective(self) -> Objective:
        """What was optimised or evaluated."""
        return self.task.objective

    @cached_property
    def V(self) -> Values:
        """`(S,)`. It is a copy, so changing it cannot alter what is worked out later."""
        return self.task.shown(self._V).copy()

    @cached_property
    def error_bounds(self) -> Values:
        """`(S,)`, proved: no finite entry of `V` is further than this from the truth."""
        return self.task.shown(self._bounds).copy()

    @cached_property
    def error_bound(self) -> float:
        """The largest of `error_bounds`."""
        return float(self._bounds.max())

    @property
    def start_value(self) -> float:
        """The mean of `V` over the start distribution."""
        return self.task.start_value(self._V[0])

    @property
    def start_value_bound(self) -> float:
        """A proved bound on the error of `start_value`."""
        return self.task.start_bound(self._V[0], self._bounds[0])

    @cached_property
    def Q(self) -> Values:
        """`(S, A)`: `R + gamma * P V`. An unavailable action has -inf, or +inf for player 1."""
        Q = np.empty((*self._V.shape, self.task.mdp.n_actions))
        for h in range(len(Q)):
            Q[h] = self._lookahead(self.task.at(h), self._after(h)[0])
        return self.task.shown(Q)

    @cached_property
    def policy(self) -> np.ndarray:
        """`(S,)` actions, or `(S, A)` probabilities."""
        if self._policies is not None and len(self._policies) < len(self._V):
            every_step = self._policies[0].array  # one view for all steps takes no memory
            return np.broadcast_to(every_step, (len(self._V), *every_step.shape))
        return self.task.shown(np.stack([self._policy_at(h).array for h in range(len(self._V))]))

    def value(self, state: Any, step: int = 0) -> float:
        """The entry of `V` for a state.

        Args:
            state: Its label. Its number will do only if no state's label is a number.
            step: With a horizon H, how many steps have been taken, from 0 to H - 1.

        Raises:
            ValueError: If there is no such state or step.

        Example:
            >>> from mdp_envs import MDP
            >>> from planners import solve
            >>> job = MDP.from_toy_text({"idle": {"work": [(1, "idle", 1)]}})
            >>> solve(job, horizon=5).value("idle", step=2)
            3.0
        """
        return float(self._V[self._place(state, step)])

    def _rule(self, step: int) -> np.ndarray:
        return self.policy if self.objective.horizon is None else self.policy[step]

    def _figures(self) -> dict[str, Values]:
        return {"value": self._V}

    def _policy_at(self, step: int, T_at: OperatorAt | None = None) -> Policy:
        if self._policies is not None:
            return at_step(self._policies, step)
        T = (T_at or self.task.T_at)(step)
        return T.greedy(T.lookahead(self._after(step)[0]))

    def _after(self, step: int) -> tuple[Values, Values]:
        return self.task.after(step, self._V, self._bounds)

    def _lookahead(self, task: Task, V: Values) -> Values:
        return task.dynamics.lookahead(V)

    def _notes(self) -> list[str]:
        if self.objective.gamma < 1 or np.isfinite(self._V).all():
            return []
        return [
            "Some totals are infinite. A discount, a horizon or planners.average_reward "
            "tells such policies apart."
        ]

    def __repr__(self) -> str:
        try:
            start = to_proved_digits(self.start_value, self.start_value_bound)
        except UndefinedValue:
            start = "undefined (inf - inf)"
        head = facts(
            f"{type(self).__name__} for {self.objective}",
            start_value=start,
            error_bound=upward(self.error_bound),
            method=f"{self.method} ({self.iterations:,} iteration{'s' * (self.iterations != 1)})",
        )
        V = without_rounding(self._V[0], self._bounds[0])
        heading = "value at step 0" if len(self._V) > 1 else "value"
        states = first_states(self.task.mdp, V, self._policy_at(0).array, heading)
        return "\n".join([head, states, *self._notes()])


class Solution(Evaluation):
    """V*, Q* and a policy that attains them, with `|V - V*| <= error_bounds` in every state."""

    @cached_property
    def optimal_actions(self) -> Flags:
        """`(S, A)`: the legal actions whose Q is not provably worse than another's.

        At gamma = 1 a policy made of them may still never finish: use `policy`.
        """
        self.task.refuse("optimal_actions", "simultaneous moves", remedy="the mixed `policy`")
        by_step = [_not_worse(self.task.at(h), *self._after(h)) for h in range(len(self._V))]
        return self.task.shown(np.stack(by_step))

    def _lookahead(self, task: Task, V: Values) -> Values:
        return task.legal(task.dynamics.lookahead(V))

    def _notes(self) -> list[str]:
        return super()._notes() + [SEES_EVERYTHING] * self.task.mdp.is_aliased


def _not_worse(task: Task, V: Values, bounds: Values) -> Flags:
    T, legal = task.dynamics, np.isfinite(task.T.R) & task.mdp.mask
    Q = np.where(legal, T.side * T.lookahead(V), -np.inf)
    error = T.lookahead_error(V, np.minimum(bounds, HUGE))
    return legal & (Q + error >= np.fmax.reduce(Q - error, axis=1, keepdims=True))


def accepted(
    result: Answer,
    found: Optimum,
    tolerance: Tolerance,
    reason: str = "rounding does not allow that",
) -> Answer:
    """``result``, if the bounds that were ``found`` pass ``tolerance``."""
    if not tolerance.accepts(found.error_bounds, found.scale):
        fail(result, found.method, found.error_bounds, tolerance.allowed(found.scale), reason)
    return result


def fail(
    result: object,
    method: str,
    bounds: Values | float,
    allowed: Values | float,
    reason: str = "rounding does not allow that",
) -> NoReturn:
    """Raise ``NotConverged`` for the bound that is furthest over what is ``allowed``."""
    bounds, allowed = (array.ravel() for array in np.broadcast_arrays(bounds, allowed))
    with np.errstate(all="ignore"):
        worst = int(np.argmax(bounds / allowed))
    if not bounds[worst] < np.inf:
        cause = f"{method} could prove no error bound: episodes may be too long for floats"
        raise NotConverged(cause, result, Remedy.DISCOUNT, Remedy.HORIZON, Remedy.BEST_SO_FAR)
    cause = (
        f"{method} proved an error bound of {upward(bounds[worst])}, "
        f"not the {allowed[worst]:.3g} asked for: {reason}"
    )
    raise NotConverged(cause, result, Remedy.LARGER_TOL, Remedy.BEST_SO_FAR)
