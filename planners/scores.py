"""Scoring a policy against the exact optimum."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, Unpack
from weakref import WeakKeyDictionary

import numpy as np

from mdp_envs import MDP
from mdp_envs.policies import Policy, evenly
from planners.chains import distributions, visits
from planners.evaluation import chains_by_step, evaluate_task
from planners.policies import policy_for
from planners.printing import facts, upward
from planners.proofs.optimum import RELATIVE_TOL
from planners.results import NotConverged
from planners.solving import solve_task
from planners.tables import graph
from planners.tables.backups import advantages, backups
from planners.tables.derived import follow, only
from planners.tables.table import EPS, Flags, Table, Values, difference, largest
from planners.task import Keywords, Objective, Problem, Task, task_of

REMEMBERED = 8  # results for each model


def score(problem: Problem, policy: Policy, **objective: Unpack[Keywords]) -> "Score":
    """How much ``policy`` loses against the optimum, exactly: no episode is sampled.

    The optimum is solved once for each model and objective, and remembered.

    >>> from mdp_envs import MDP
    >>> score(MDP.from_arrays([[[1.0], [1.0]]], [[1, 3]], gamma=0.5), [0]).regret
    4.0
    """
    task = task_of(problem, **objective)
    task.refuse(
        "regret", "a game", remedy="planners.exploitability, or score against a fixed opponent"
    )
    policy = policy_for(task, policy)
    best, best_error = _remembered(task, "optimum", lambda: _proved(solve_task(task)))
    V, error = _proved(evaluate_task(task, policy))
    return Score(task, policy, V, best, error, best_error)


@dataclass(frozen=True, repr=False, eq=False)
class Score:
    """A policy beside the optimum. All but ``regret`` is worked out when it is first read."""

    task: Task
    _policy: np.ndarray
    _V: Values
    _best: Values
    _V_error: float
    _best_error: float

    @property
    def error_bound(self) -> float:
        """Proved, for values and regrets. It is doubled because a gap within the errors reads 0."""
        return 2 * (self._V_error + self._best_error)

    @cached_property
    def _blur(self) -> float:
        """The gap that reads 0. A value of -1e50 in one state must not hide the regret in all."""
        return self._best_error + min(self._V_error, RELATIVE_TOL * largest(self._best))

    @property
    def objective(self) -> Objective:
        return self.task.objective

    @property
    def value(self) -> float:
        """The policy's expected return from the start."""
        return self.task.start_value(_first(self._V))

    @property
    def optimal_value(self) -> float:
        return self.task.start_value(_first(self._best))

    @property
    def regret(self) -> float:
        """The mean of V* - V^pi over the start states. Equal infinities have none."""
        return self.task.start_value(self._gap(_first(self._best), _first(self._V)))

    @cached_property
    def normalized(self) -> float:
        """0 for uniform legal play and 1 for the optimum; NaN if they tie or are infinitely apart.

        It flatters failure where random play is ruinous: grade on ``regret``.
        """
        uniform, error = _remembered(self.task, "uniform", lambda: _uniform_value(self.task))
        gap = self.optimal_value - uniform
        return 1 - self.regret / gap if error + self._best_error < gap < np.inf else np.nan

    @cached_property
    def worst_regret(self) -> float:
        """The largest V* - V^pi over the states that legal play can reach."""
        start = self.task.mdp.initial > 0
        if self.objective.horizon is None:
            reached = graph.reachable(_legal(self.task), start)
            return float(self._gap(self._best, self._V)[reached].max())
        worst, table = 0.0, _legal(self.task)
        for h, (best, V) in enumerate(zip(self._best, self._V, strict=True)):
            worst = max(worst, self._gap(best, V).max(initial=0, where=start))
            table = _legal(self.task.at(h)) if self.task.steps else table
            start = _next_states(table, start)
        return float(worst)

    @cached_property
    def regret_by_state(self) -> Values:
        """``(S,)``: visits to each state, times what the policy's choice loses there.

        It sums to ``regret``. A policy that never finishes is charged where it is stuck.
        """
        task, policy = self.task, self._policy
        if self.regret == 0:
            return np.zeros(task.mdp.n_states)
        if self.objective.horizon is None:
            return self._lasting_losses(policy[0])
        chain_at, total = chains_by_step(task, policy), np.zeros(task.mdp.n_states)
        following, possible = [*self._best[1:], np.zeros(len(total))], task.mdp.initial > 0
        for h, present in enumerate(distributions(task, policy)):
            loss = self._best[h] - backups(chain_at(h), following[h])
            total += _charge(present, self._without_specks(loss), possible)
            possible = _next_states(chain_at(h), possible)
        return total

    def _lasting_losses(self, policy: np.ndarray) -> Values:
        table, best, start = self.task.playable, self._best, self.task.mdp.initial
        chain = follow(table, policy)
        chain = only(chain, (chain.live & ~(np.isinf(best) & (best == self._V)))[:, None])
        times, stuck = visits(chain, start)
        possible = graph.reachable(chain, start > 0) & chain.live
        gain, error = advantages(table, np.where(np.isfinite(best), best, 0.0))
        # Over 1e50 visits, a rare mistake counts and the error in an optimal action's Q must not.
        for doubt in 0.0, 2 * self._best_error:
            sure = np.where(np.abs(gain) > error + doubt + self._rounding[:, None], gain, 0.0)
            loss = -follow(table.but(R=sure), policy).R[:, 0]
            if table.temperature > 0:
                loss = self._without_specks(loss)
            if np.isinf(best).any():
                # From +inf, or towards -inf, any step out of one's own kind loses infinitely.
                kind = np.where(np.isinf(best), np.sign(best), 0).astype(np.int32)
                loss[kind > 0] = np.where(graph.leaving(chain, kind)[kind > 0, 0], np.inf, 0)
                loss[backups(chain, np.where(kind < 0, -np.inf, 0.0)) == -np.inf] = np.inf
            loss[stuck] = self._gap(best, self._V)[stuck]
            shares = _charge(times, loss, possible)
            if np.isclose(shares.sum(), self.regret, 1e-6, 1e-9 * largest(best) + 2 * self._blur):
                return shares
        raise NotConverged("episodes are too long to share the regret out among states", shares)

    def _gap(self, best: Values, V: Values) -> Values:
        gap = difference(best, V)
        return np.where(np.abs(gap) <= self._blur, 0.0, gap)

    @cached_property
    def _rounding(self) -> Values:
        return 4 * EPS * np.abs(_first(np.nan_to_num(self._best, posinf=0, neginf=0)))

    def _without_specks(self, loss: Values) -> Values:
        """An optimal choice loses nothing but rounding, which many visits would make visible."""
        speck = (loss <= self._rounding) & (loss >= -2 * self._blur - self._rounding)
        return np.where(speck, 0.0, loss)

    def __repr__(self) -> str:
        names = "regret", "value", "optimal_value", "normalized", "worst_regret"
        figures = {name: f"{getattr(self, name):.8g}" for name in names}
        return facts(f"Score for {self.objective}", **figures, error_bound=upward(self.error_bound))


def _charge(times: Values, loss: Values, possible: Flags) -> Values:
    """times * loss, where an infinite loss counts however unlikely it is."""
    finite = times * np.where(np.isfinite(loss), loss, 0.0)
    return np.where(np.isinf(loss) & possible, loss, finite + 0.0)


def _first(V: Values) -> Values:
    return V if V.ndim == 1 else V[0]


def _proved(result: Any) -> tuple[Values, float]:
    return result.V, result.error_bound


def _legal(task: Task) -> Table:
    """The legal moves, also those that a discount of 0 or a reference would hide."""
    return Task(task.mdp, Objective(gamma=1.0)).table


def _next_states(table: Table, states: Flags) -> Flags:
    following = np.zeros_like(states)
    following[table.successor[np.repeat(states, np.diff(table.first[:: table.R.shape[1]]))]] = True
    return following


def _uniform_value(task: Task) -> tuple[float, float]:
    masks = np.stack([step.mdp.mask for step in task.steps or [task]])
    try:
        result = evaluate_task(task, evenly(masks))
        return result.start_value, result.error_bound
    except (ValueError, NotConverged):  # random play has no value to compare with
        return np.nan, np.nan


_memory: WeakKeyDictionary[MDP, dict[Any, Any]] = WeakKeyDictionary()


def _remembered(task: Task, what: str, compute: Callable[[], Any]) -> Any:
    """``compute()``, once for each model and objective. It must not hold on to the model."""
    if task.steps:
        return compute()
    reference = task.objective.reference
    key = what, task.objective, None if reference is None else sha256(reference.data).digest()
    known = _memory.get(task.mdp, {})
    if key in known:
        return known[key]
    result = compute()
    recent = list(_memory.get(task.mdp, {}).items())[1 - REMEMBERED :]
    _memory[task.mdp] = dict([*recent, (key, result)])  # replaced whole, so threads need no lock
    return result
