"""What is wrapped around a textbook method: its stopping rule, its history and its bound."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mdp_envs.options import check_int, check_positive
from planners.arguments import values_for
from planners.certificate.bounds import by_contraction, expected_steps
from planners.certificate.optimum import Optimum, prove_finite_optimum, scale_of
from planners.certificate.shortest_path import reduce_to_shortest_path
from planners.errors import NotConverged, Remedy
from planners.operator.arrays import EPS, Values, difference, largest
from planners.operator.bellman import Operator
from planners.operator.end_components import towards_the_end
from planners.operator.policy import Policy
from planners.operator.solver import Solver
from planners.progress import Progress
from planners.results import Solution, accepted
from planners.task import Task

MAX_SWEEPS = 1_000_000
MAX_SWEEPS_TO_INFINITY = 2_000  # where some value is infinite, the change may never shrink
MAX_STALLED_SWEEPS = 100  # that changed the values by only rounding
MAX_STALLED_ROUNDS = 5  # the same for policy iteration
MAX_ROUNDS = 100_000


@dataclass(frozen=True)
class StoppingRule:
    """Either a proved ``tol``, or whichever of the textbook's two rules comes first."""

    tol: float | None
    until_change: float | None = None
    sweeps: int | None = None

    def __post_init__(self) -> None:
        if self.tol is not None and self.is_textbook:
            raise ValueError("give either `tol`, or the textbook's `until_change` and `sweeps`")
        if self.until_change is not None:
            check_positive("until_change", self.until_change)
        if self.sweeps is not None:
            check_int("sweeps", self.sweeps, low=0)

    @property
    def is_textbook(self) -> bool:
        return self.until_change is not None or self.sweeps is not None


class Monitor:
    """Follows a method's iterates on ``self.T``, and returns the last with its proved bounds.

    At gamma = 1, ``self.T`` is the problem's shortest path reduction. Under the textbook's rules
    it is the problem as it stands, where sweeps may settle on a wrong answer.

    Where the contraction gives no bound, or too loose a one, the bound is the distance to an
    optimum that ``solver`` finds and the certificate proves.
    """

    def __init__(
        self,
        method: str,
        task: Task,
        T: Operator,
        rule: StoppingRule,
        history: bool,
        solver: Solver,
    ) -> None:
        task.refuse(
            f"{method} with these options", "a horizon", remedy="planners.solve or evaluate"
        )
        self.method, self.task, self.rule, self.solver = method, task, rule, solver
        self.tolerance = task.tolerance(rule.tol)
        self.reduced = reduce_to_shortest_path(T, solver)
        self.T = T if rule.is_textbook else self.reduced.T
        self.history: list[Values] | None = [] if history else None
        self._optimum: Optimum | None = None

    def start(self, V0: ArrayLike) -> Values:
        """The first iterate, from a user's values for the whole problem."""
        V = values_for(self.task, "V0", V0, self.T.sign.shape)
        if not np.isfinite(V).all():
            raise ValueError(f"V0 must be finite, but is not at {self.task.name(np.isinf(V))}")
        return V * self.T.live if self.rule.is_textbook else self.reduced.reduced_values(V)

    def start_policy(self, given: Policy | None) -> Policy:
        """The first policy, from a user's policy for the whole problem."""
        T, A = self.T, self.task.mdp.n_actions
        if given is None:
            return first_policy(T)
        used = (given.probabilities(A) > 0) & T.live[:, None]
        if (illegal := used & ~self.task.T.available).any():
            pair = self.task.mdp.describe(*np.argwhere(illegal)[0])
            raise ValueError(f"policy0 may choose {pair}, which a planner may not")
        if not given.is_deterministic:  # the reduction may have added an action
            given = Policy(np.pad(given.array, ((0, 0), (0, T.R.shape[1] - A))))
        # It lacks the actions that risk -inf, or that only go round a free loop.
        is_usable = (used <= T.available[:, :A]).all(axis=1) & T.live
        return T.make_proper(first_policy(T).replace(is_usable, given))

    def follow(self, iterates: Iterator[Values], limit: int = MAX_SWEEPS) -> Solution:
        """Stop endless ``iterates`` by the rule. The first of them is the start."""
        rule, infinite = self.rule, np.isinf(self.reduced.values(np.zeros(len(self.T.sign))))
        infinite &= rule.is_textbook
        limit = MAX_SWEEPS_TO_INFINITY if infinite.any() else limit
        limit = limit if rule.sweeps is None else rule.sweeps
        V, change, converged, stalled = self._record(next(iterates)), np.full(1, np.inf), False, 0
        with Progress(self.method, "sweeps", rule.sweeps) as progress:
            while not converged and progress.done < limit:
                previous, V = V, self._record(next(iterates))
                change = np.abs(V - previous)
                progress.advance(change=(most := change.max()))
                if rule.is_textbook:
                    converged = most < (rule.until_change or 0)
                else:
                    stalled += bool((change <= 2 * EPS * np.abs(V)).all())
                    converged = (
                        most == 0 or stalled > MAX_STALLED_SWEEPS or self._is_close(V, change)
                    )
        solution, found = self._result(V, None, progress.done)
        if not converged and rule.sweeps is None:
            cause = f"{self.method} was still changing by {change.max():.3g}"
            cause += f" after {progress.done:,} sweeps"
            cause += f", as the value is infinite at {self.task.name(infinite)}" * bool(
                infinite.any()
            )
            raise NotConverged(cause, solution, Remedy.SOLVE)
        return solution if rule.is_textbook else accepted(solution, found, self.tolerance)

    def finish(
        self,
        rounds: Iterable[tuple[Values, Policy]],
        counted_from: int = 1,
        reason: str = "rounding allows no better",
    ) -> Solution:
        """Follow a method that stops by itself to its end."""
        with Progress(self.method, "rounds") as progress:
            for last in rounds:
                self._record(last[0])
                progress.advance()
        solution, found = self._result(*last, progress.done - 1 + counted_from)
        return accepted(solution, found, self.tolerance, reason)

    def _is_close(self, V: Values, change: Values) -> bool:
        """Whether V is proved within the tolerance. Its change says if that is worth trying."""
        T, tolerance = self.T, self.tolerance
        if not tolerance.accepts(change, V):
            return False
        strictest, steps = tolerance.strictest(V), expected_steps(T)
        if T.gamma < 1 and 4 * T.precision * largest(V) * steps < strictest:
            is_near = T.gamma * change.max() * steps <= strictest
            return bool(is_near and by_contraction(T, V, T.greedy(T.lookahead(V)))[1] <= strictest)
        optimum = self._proved_optimum(V, None)
        return tolerance.accepts(np.abs(V - optimum.V) + optimum.error_bounds, optimum.scale)

    def _result(self, V: Values, policy: Policy | None, count: int) -> tuple[Solution, Optimum]:
        """The solution, with the best bounds that can be proved. Ties keep ``policy``'s actions."""
        reduced, is_textbook, shown = self.reduced, self.rule.is_textbook, self._shown(V)
        T, V = reduced.T, reduced.reduced_values(V) if is_textbook else V
        policy, bound, scale = first_policy(T) if policy is None else policy, np.inf, shown
        if T.gamma < 1:
            policy, bound = by_contraction(T, V, policy)
        bounds = np.full(len(V), bound)
        if T.gamma == 1 or not (is_textbook or self.tolerance.accepts(bounds, V)):
            optimum = self._proved_optimum(None if is_textbook else V, policy)
            distance = np.abs(difference(shown, reduced.values(optimum.V)))
            bounds = (distance + reduced.bounds(optimum.error_bounds)) * (1 + 2 * EPS)
            # A greedy policy's small losses can add up over a long episode. The optimum's cannot.
            policy = T.make_proper(T.improve(V, policy).policy) if is_textbook else optimum.policy
            scale = reduced.expand(optimum.scale)
            if not (is_textbook or self.tolerance.accepts(bounds, scale)):
                scale = reduced.expand(scale_of(T, optimum, self.solver))
        found = Optimum(shown, reduced.policy(policy), bounds, scale, count, self.method)
        history = None if self.history is None else np.stack(self.history)
        return Solution._of(self.task, found, history), found

    def _proved_optimum(self, V: Values | None, policy: Policy | None) -> Optimum:
        """It is found once, starting from the greedy policy of a V that is close to it."""
        if self._optimum is None:
            T = self.reduced.T
            policy = first_policy(T) if policy is None else policy
            policy = policy if V is None else T.make_proper(T.improve(V, policy).policy)
            self._optimum = prove_finite_optimum(T, self.tolerance.part(0.1), self.solver, policy)
        return self._optimum

    def _shown(self, V: Values) -> Values:
        """An iterate, as values of the whole problem."""
        return V.copy() if self.rule.is_textbook else self.reduced.values(V)

    def _record(self, V: Values) -> Values:
        if self.history is not None:
            self.history.append(self._shown(V))
        return V


def first_policy(T: Operator) -> Policy:
    """The best policy for one step, or with no discount, one that heads for the end."""
    return T.greedy(T.R) if T.gamma < 1 else towards_the_end(T)


def until_stalled(
    T: Operator, rounds: Iterable[tuple[Values, Policy]]
) -> Iterator[tuple[Values, Policy]]:
    """Policy iteration's ``rounds``, cut short once only rounding changes the values.

    A soft policy never repeats exactly, and on a very long episode rounding may flip a tie.
    """
    previous, seen, stalled = np.full(1, np.inf), set(), 0
    for count, (V, policy) in enumerate(rounds, 1):
        yield V, policy
        key = hash(policy.array.tobytes())
        rounding = 100 * policy.mean(T.lookahead_error(V, np.zeros(len(V))))
        stalled += key in seen or bool((np.abs(V - previous) <= rounding).all())
        if stalled == MAX_STALLED_ROUNDS or count == MAX_ROUNDS:
            return
        previous = V
        seen.add(key)
