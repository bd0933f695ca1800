"""Constrained problems: the most reward within budgets on expected costs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import mdp_envs
from mdp_envs import checks
from planners.arguments import policies_for
from planners.by_label import ByLabel
from planners.certificate.optimum import Optimum, prove_finite_optimum, prove_optimum
from planners.certificate.shortest_path import (
    FINITE,
    reduce_to_shortest_path,
    until_nothing_is_at_stake,
)
from planners.certificate.tolerance import Tolerance
from planners.constraints.columns import (
    best_mixture,
    costs_alone,
    policy_of_occupancy,
    priced,
)
from planners.errors import Infeasible, NotConverged, UndefinedValue
from planners.evaluation import evaluate_task
from planners.fast.search import search
from planners.objective import Objective
from planners.operators import graph
from planners.operators.arrays import EPS, ZEROS, Values
from planners.operators.bellman import Operator
from planners.operators.end_components import end_components
from planners.operators.policy import Policy
from planners.printing import facts, to_proved_digits, upward
from planners.results import Evaluation, fail
from planners.task import Problem, Task, task_of


@dataclass(frozen=True, repr=False, eq=False)
class ConstrainedSolution(ByLabel):
    """The best policy within the budgets.

    Attributes:
        policy: `(S, A)` probabilities; with a horizon, `(H, S, A)`.
        start_value: The policy's expected reward.
        costs: `(K,)`: its expected costs.
        multipliers: `(K,)`: the reward that one more unit of each budget would buy.
        error_bound: Proved: `start_value` is this close to the policy's true value, and no policy
            within the budgets earns this much more.
        method: How it was found.
    """

    task: Task
    policy: Values
    start_value: float
    costs: Values
    multipliers: Values
    error_bound: float
    method: str = "mixture of policies"

    @property
    def objective(self) -> Objective:
        """What was optimised."""
        return self.task.objective

    def value(self, state: Any, step: int = 0) -> float:
        """The policy's expected reward from a state, given as to `action`.

        The policy is the best, and keeps within the budgets, only from the model's start.
        """
        return self._evaluation.value(state, step)

    @cached_property
    def _evaluation(self) -> Evaluation:
        task = self.task
        return evaluate_task(task, policies_for(task, self.policy), task.tolerance(None))

    def _rule(self, step: int) -> Values:
        return self.policy if self.objective.horizon is None else self.policy[step]

    def _figures(self) -> dict[str, Values]:
        return {"value": self._evaluation.V}

    def __repr__(self) -> str:
        return facts(
            f"ConstrainedSolution for {self.objective}",
            start_value=to_proved_digits(self.start_value, self.error_bound),
            costs=self.costs,
            multipliers=self.multipliers,
            error_bound=upward(self.error_bound),
        )


def constrained(
    problem: Problem,
    costs: ArrayLike,
    budgets: ArrayLike,
    *,
    tol: float | None = None,
    gamma: float | None = None,
    horizon: int | None = None,
    temperature: float = 0.0,
    reference: ArrayLike | None = None,
    terminal_values: ArrayLike | None = None,
) -> ConstrainedSolution:
    """The best policy, in general randomised, whose expected costs keep within `budgets`.

    The optimum also solves the ordinary problem with rewards `R - multipliers . costs`, which is
    what proves it. Each budget is met to 1e-8 of the |costs| that the policy itself runs up.

    Args:
        problem: An `MDP`, an environment that has a model, or a list of models, one a step.
        costs: `(S, A)` with one budget, or `(K, S, A)` with K. They are discounted as the rewards
            are, from the model's start. Those of illegal actions are not read.
        budgets: One number, or `(K,)`.
        tol: The bound to prove on the start value. By default, 1e-8 of its scale.
        gamma: The discount. By default the model's.
        horizon: The number of steps. By default the model's own, if it has one.
        temperature: Must be 0.
        reference: Has no effect, since there is no temperature.
        terminal_values: `(S,)`: with a horizon, the value of each state after the last step.

    Returns:
        The `policy`, its `start_value` and `costs`, and the `multipliers`.

    Raises:
        Infeasible: If no policy keeps within the budgets.
        UndefinedValue: If at gamma = 1 a policy that never ends might be the best.
        NotConverged: If the bound cannot be proved.

    Example:
        >>> from mdp_envs import MDP
        >>> bandit = MDP.from_arrays([[[1.0], [1.0]]], [[0, 1]], gamma=0)
        >>> constrained(bandit, costs=[[0, 4]], budgets=1).policy
        array([[0.75, 0.25]])
    """
    task = task_of(problem, gamma, horizon, temperature, reference, terminal_values)
    task.refuse("constrained", "a game", "a temperature", remedy="one player at temperature 0")
    (S, A), H, tolerance = task.mdp.mask.shape, task.objective.horizon, task.tolerance(tol)
    limits = np.atleast_1d(checks.numbers("budgets", budgets))
    C = checks.numbers("costs", costs)
    C = checks.numbers("costs", C[None] if C.ndim == 2 else C, (limits.size, S, A))
    if not limits.size:
        raise ValueError("there are no budgets: use planners.solve")
    if H is None:
        return _solve(task, task.T, C, limits, tolerance)

    # With the step in the state, a horizon is an ordinary problem.
    steps = [step.mdp for step in task.steps] or task.mdp
    timed = task_of(mdp_envs.with_horizon(steps, H), task.objective.gamma)
    T, last = timed.T, np.pad(task.terminal_values, (H * S, 0))
    if not np.isfinite(last).all():
        raise ValueError("constrained needs finite terminal_values")
    if last.any():
        R = np.where(T.live[:, None], T.lookahead(last), T.R)
        T = T.replace(R=R, R_error=T.lookahead_error(last) * T.live[:, None])
    found = _solve(timed, T, np.tile(C, (1, H + 1, 1)), limits, tolerance)
    return replace(found, task=task, policy=found.policy[: H * S].reshape(H, S, A))


def _solve(
    task: Task, T: Operator, C: Values, budgets: Values, tolerance: Tolerance
) -> ConstrainedSolution:
    """The search knows only policies that finish. The proof covers all, or else it fails."""
    C = np.where(T.available, C, 0.0)
    if budgets.ndim > 1 or not (np.isfinite(C).all() and np.isfinite(budgets).all()):
        raise ValueError("costs and budgets must be finite, with one budget for each cost")
    if not T.available.any():
        raise ValueError("every state is terminal, so there is nothing to choose")
    legal, endless = T.greedy(T.R), np.zeros_like(T.live)
    if T.gamma == 1:
        T = until_nothing_is_at_stake(T, (T.reward_size == 0) & ~C.any(axis=0))
        endless = end_components(T, T.available)[0] >= 0
    try:
        occupancy, prices, is_feasible = best_mixture(T, C, budgets, task.mdp.initial, tolerance)
        if not is_feasible:
            _refute(task, T, C, budgets, prices)
        return _proved(task, T, C, budgets, occupancy, prices, legal, tolerance)
    except (UndefinedValue, NotConverged) as error:
        if not endless.any():
            raise
        cause = "at gamma=1, some play here never ends and yet might be worth choosing"
        raise UndefinedValue(cause, endless, *FINITE) from error


def _proved(
    task: Task,
    T: Operator,
    C: Values,
    budgets: Values,
    occupancy: Values,
    prices: Values,
    legal: Policy,
    tolerance: Tolerance,
) -> ConstrainedSolution:
    """The policy that has this occupancy, and how far it may be from the optimum.

    By weak duality, no policy within the budgets earns more than the optimum of the priced problem
    plus the price of the budgets.
    """

    def from_start(found: Optimum) -> tuple[float, float]:
        return task.start_value(found.V), task.start_bound(found.V, found.error_bounds)

    relaxed = prove_optimum(priced(T, C, prices), tolerance.part(0.1), search)
    policy = policy_of_occupancy(occupancy, relaxed.policy.replace(~T.live, legal))
    reached = graph.reachable(T.restrict(policy), task.mdp.initial > 0) & T.live

    def total(rewards: Operator, tolerance: Tolerance) -> tuple[float, float]:
        chain = rewards.restrict(policy).restrict_actions(reached[:, None])
        return from_start(prove_optimum(chain, tolerance.part(0.1), search))

    value, value_bound = total(T, tolerance)
    spent = np.array([total(T.replace(R=c, R_error=ZEROS), Tolerance.default(c))[0] for c in C])
    ceiling, ceiling_bound = from_start(relaxed)
    bill = prices @ np.abs(budgets)
    rounding = (len(C) + 4) * EPS * (abs(ceiling) + abs(value) + bill)
    bound = float(abs(ceiling + prices @ budgets - value) + ceiling_bound + value_bound + rounding)
    solution = ConstrainedSolution(task, policy.array, value, spent, prices, bound)

    run_up = np.einsum("ksa,sa->k", np.abs(C), occupancy)
    if not (spent - budgets <= Tolerance(None).allowed(run_up)).all():
        raise NotConverged(f"the policy found spends {spent}, over the budgets {budgets}", solution)
    scale = float(np.sum(occupancy * T.reward_size))
    scale += min(prices @ run_up, 10 * scale)  # a budget is met only to a share of its own scale
    if not tolerance.accepts(bound, scale):
        fail(solution, solution.method, bound, tolerance.allowed(scale), "the search got no closer")
    return solution


def _refute(task: Task, T: Operator, C: Values, budgets: Values, prices: Values) -> None:
    """Raise ``Infeasible`` if, at these prices, even the thriftiest policy overspends."""
    thrift, prices = costs_alone(T, C, prices), prices / prices.max()
    # To go on for ever may be cheaper. That is no way out if all such play loses without limit.
    must_end = T.gamma == 1 and not end_components(T, T.available & (T.R >= 0))[1].any()
    reduced = reduce_to_shortest_path(thrift, search, must_end)
    tolerance = Tolerance.default(thrift.R)._replace(to_rounding=True)
    found = prove_finite_optimum(reduced.T, tolerance, search)
    V, bounds = reduced.values(found.V), reduced.bounds(found.error_bounds)
    rounding = (len(C) + 2) * EPS * (prices @ np.abs(budgets))
    if -task.start_value(V) - prices @ budgets > task.start_bound(V, bounds) + rounding:
        policy = "policy that finishes" if must_end else "policy"
        raise Infeasible(f"infeasible: no {policy} keeps its costs within {budgets}")
