"""Scoring a policy against the exact optimum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mdp_envs import MDP
from mdp_envs.policies import PolicyLike, evenly
from planners.arguments import Policies, at_step, policies_for
from planners.by_label import ByLabel
from planners.certificate.tolerance import ROUNDING, Tolerance
from planners.errors import NotConverged, Remedy, UndefinedValue
from planners.evaluation import evaluate_task
from planners.objective import Objective
from planners.operators import graph
from planners.operators.arrays import EPS, Flags, Values, difference, finite_part
from planners.operators.bellman import Operator
from planners.operators.compiled import CompiledOperator
from planners.operators.policy import Policy
from planners.printing import SEES_EVERYTHING, facts, to_proved_digits, upward
from planners.regret_by_state import shares_of_regret, shares_over_horizon
from planners.remembering import recall, remember
from planners.results import Evaluation
from planners.solving import solve_task
from planners.task import Problem, Task, task_of

PENALTY = 1e6  # a loss of so many times the optimal value is there to bar an action


def score(
    problem: Problem,
    policy: PolicyLike,
    *,
    tol: float | None = None,
    gamma: float | None = None,
    horizon: int | None = None,
    temperature: float = 0.0,
    reference: ArrayLike | None = None,
    terminal_values: ArrayLike | None = None,
) -> "Score":
    """How much `policy` loses against the optimum, exactly: no episode is sampled.

        regret = sum_s start(s) (V*(s) - V^pi(s))

    The optimum is solved once for each model and objective, here or by `solve`, and remembered.

    Args:
        problem: An `MDP`, an environment that has a model, or a list of models, one a step.
        policy: `(S,)` actions, `(S, A)` probabilities or a dict of labels. With a horizon,
            an array may have a leading axis of steps.
        tol: The bound to prove on the regret from every state. By default each value is proved to
            1e-8 of its own scale, and to rounding if the regret would be lost in that.
        gamma: The discount. By default the model's.
        horizon: The number of steps. By default the model's own, if it has one.
        temperature: The weight of entropy, or the price of KL from `reference`.
        reference: `(S, A)` or `(A,)` weights. By default the model's own, or all 1.
        terminal_values: `(S,)`: with a horizon, the value of each state after the last step.

    Returns:
        The `regret` with its proved `regret_bound`, the two values, and where the regret is lost.

    Raises:
        UndefinedValue: If the policy and the optimum are the same infinity from every start.
        NotConverged: If the bound cannot be proved.

    Example:
        >>> from mdp_envs import MDP
        >>> score(MDP.from_arrays([[[1.0], [1.0]]], [[1, 3]], gamma=0.5), [0]).regret
        4.0
    """
    task = task_of(problem, gamma, horizon, temperature, reference, terminal_values).for_policies()
    remedy = "planners.exploitability, or score against a fixed opponent"
    task.refuse("regret", "a game", remedy=remedy)
    policies, tolerance = policies_for(task, policy), task.tolerance(tol)
    if tol is not None:  # two values, and as much again for a gap that reads 0
        return _score(task, policies, tolerance.part(1 / 5))
    result = _score(task, policies, tolerance)
    if not tolerance.to_rounding and abs(result.regret) < 1000 * result.regret_bound:
        return _score(task, policies, tolerance._replace(to_rounding=True))
    return result


def _score(task: Task, policies: Policies, tolerance: Tolerance) -> "Score":
    best = _optimum(task, tolerance)
    own = evaluate_task(task, policies, tolerance)
    starts = (task.mdp.initial > 0) & ~task.mdp.terminal
    optimum, value = best._V[0, starts], own._V[0, starts]
    if starts.any() and np.isinf(optimum).all() and (optimum == value).all():
        cause = (
            f"the policy and the optimum are both worth {value[0]}, so there is no regret to give"
        )
        remedies = Remedy.DISCOUNT, Remedy.HORIZON, Remedy.AVERAGE_REWARD
        raise UndefinedValue(cause, starts, *remedies)
    return Score(task, policies, own, best, tolerance.floor)


def proved_gap(high: Values, low: Values, bounds: Values, floor: float) -> tuple[Values, Values]:
    """``high - low`` and its bounds, given the sum of theirs.

    A gap within them reads 0 if it is only rounding, or below 0. Equal infinities differ by 0.
    """
    gap = difference(high, low)
    rounding = 10 * ROUNDING * np.maximum(np.abs(finite_part(high)), floor)
    is_zero = (np.abs(gap) <= bounds) & (gap <= rounding)
    error = np.abs(finite_part(gap)) * np.where(is_zero, 1, EPS)
    return np.where(is_zero, 0.0, gap), (bounds + error) * (1 + 2 * EPS)


@dataclass(frozen=True, repr=False, eq=False)
class Score(ByLabel):
    """A policy beside the optimum. Each figure is worked out when it is first read."""

    task: Task
    _policies: Policies
    _own: Evaluation
    _best: Evaluation
    _floor: float  # the least scale of a value

    @property
    def objective(self) -> Objective:
        """What the policy was scored on."""
        return self.task.objective

    @property
    def regret(self) -> float:
        """The mean of V* - V^pi over the start states. Equal infinities have none."""
        return self.task.start_value(self._start_gap[0])

    @property
    def regret_bound(self) -> float:
        """A proved bound on the error of `regret`."""
        return self.task.start_bound(*self._start_gap)

    @property
    def value(self) -> float:
        """The policy's expected return from the start."""
        return self._own.start_value

    @property
    def value_bound(self) -> float:
        """A proved bound on the error of `value`."""
        return self._own.start_value_bound

    @property
    def optimal_value(self) -> float:
        """The optimum's expected return from the start."""
        return self._best.start_value

    @property
    def optimal_value_bound(self) -> float:
        """A proved bound on the error of `optimal_value`."""
        return self._best.start_value_bound

    @property
    def worst_regret(self) -> float:
        """The largest V* - V^pi over the states that legal play can reach."""
        return self._worst[0]

    @property
    def worst_regret_bound(self) -> float:
        """A proved bound on the error of `worst_regret`."""
        return self._worst[1]

    @cached_property
    def error_bounds(self) -> Values:
        """`(S,)`, proved: for each state, a bound on both its values and on its regret."""
        return self.task.shown(np.stack([self._gap(h)[1] for h in range(len(self._own._V))]))

    @property
    def error_bound(self) -> float:
        """One bound for every state and every figure. A vast value anywhere makes it large."""
        figures = self.regret_bound, self.value_bound, self.optimal_value_bound
        return float(max(self.error_bounds.max(), *figures))

    @cached_property
    def normalized(self) -> float:
        """0 for uniform legal play and 1 for the optimum; NaN if they tie or are infinitely apart.

        Uniform play leaves out what a penalty bars: an action that costs over a million times
        the optimal value. It flatters failure where random play is poor: grade on `regret`.
        """
        if (known := recall(self.task, "uniform")) is None:
            remember(self.task, "uniform", known := _uniform_value(self))
        uniform, bound = known
        gap = self.optimal_value - uniform
        return 1 - self.regret / gap if bound + self.optimal_value_bound < gap < np.inf else np.nan

    @cached_property
    def regret_by_state(self) -> Values:
        """`(S,)`: visits to each state, times what the policy's choice loses there.

        It sums to `regret`. A policy that never finishes is charged where it is stuck.
        """
        if self.regret == 0:
            return np.zeros(self.task.mdp.n_states)
        if self.objective.horizon is not None:
            return shares_over_horizon(self.task, self._policies, self._best._V, self._best._bounds)
        best, bounds = self._best._V[0], self._best._bounds[0]
        V, gap = self._own._V[0], self._start_gap[0]
        slack = 2 * self.regret_bound + 1e-9 * self.task.start_value(abs(finite_part(best)))
        return shares_of_regret(self.task, self._policies[0], best, bounds, V, gap, slack)

    def _rule(self, step: int) -> np.ndarray:
        return at_step(self._policies, step).array

    def _figures(self) -> dict[str, Values]:
        regret = np.stack([self._gap(h)[0] for h in range(len(self._own._V))])
        return {"value": self._own._V, "optimal_value": self._best._V, "regret": regret}

    def _gap(self, step: int) -> tuple[Values, Values]:
        bounds = self._best._bounds[step] + self._own._bounds[step]
        return proved_gap(self._best._V[step], self._own._V[step], bounds, self._floor)

    @cached_property
    def _start_gap(self) -> tuple[Values, Values]:
        return self._gap(0)

    @cached_property
    def _worst(self) -> tuple[float, float]:
        """The worst regret and its bound."""

        def legal_moves(step: Task) -> Operator:
            """Those too that a discount of 0 or a reference hides."""
            return Task(step.mdp, Objective(gamma=1.0), form=step.form).T

        reached, moves = self.task.mdp.initial > 0, legal_moves(self.task)
        if self.objective.horizon is None:
            reached = graph.reachable(moves, reached)
        gaps = []  # for each step: the largest gap, and the most and the least that it may be
        for h in range(len(self._own._V)):
            gap, bounds = self._gap(h)
            gaps.append(
                [x.max(initial=0, where=reached) for x in (gap, gap + bounds, gap - bounds)]
            )
            moves = legal_moves(self.task.steps[h]) if self.task.steps else moves
            reached = moves.successors(reached)
        worst, most, least = map(float, np.max(gaps, axis=0))
        return worst, max(most - worst, worst - least) + 2 * EPS * worst if worst < np.inf else 0.0

    def __repr__(self) -> str:
        def proved(name: str) -> str:
            return to_proved_digits(getattr(self, name), getattr(self, f"{name}_bound"))

        head = facts(
            f"Score for {self.objective}",
            regret=proved("regret"),
            value=proved("value"),
            optimal_value=proved("optimal_value"),
            # Uniform play uses every row of P, so it takes long to evaluate if those are computed.
            **{"normalized": f"{self.normalized:.6g}"} if self.task.T.is_stored else {},
            worst_regret=proved("worst_regret"),
            regret_bound=upward(self.regret_bound),
            error_bound=upward(self.error_bound),
        )
        return "\n".join([head] + [SEES_EVERYTHING] * self.task.mdp.is_aliased)


def _optimum(task: Task, tolerance: Tolerance) -> Evaluation:
    """That of an earlier solve, if it is accurate enough."""
    known = recall(task, tolerance)
    if known is None and tolerance.tol is not None:
        known = recall(task, task.tolerance(None))
        known = known if known and tolerance.accepts(known[1], known[0]) else None
    if known is None:  # just as `solve` would, so that no digit depends on which came first
        return solve_task(task.in_form(CompiledOperator), tolerance)
    return Evaluation(task, known[0], None, known[1], 0, "an earlier solve")


def _uniform_value(score: Score) -> tuple[float, float]:
    task, size = score.task, max(abs(score.optimal_value), 1.0)

    def unbarred(mdp: MDP) -> Flags:
        best = mdp.R.max(axis=1, keepdims=True, initial=-np.inf, where=mdp.mask)
        return mdp.mask & (-PENALTY * np.maximum(size, np.abs(best)) <= mdp.R)

    policies = [Policy(evenly(unbarred(step.mdp))) for step in task.steps or [task]]
    try:
        result = evaluate_task(task, policies, task.tolerance(None))
        return result.start_value, result.start_value_bound
    except (UndefinedValue, NotConverged):  # random play has no value to compare with
        return np.nan, np.nan
