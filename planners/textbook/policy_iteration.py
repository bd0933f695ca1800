"""Policy iteration: evaluate a policy, improve it, and repeat."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from mdp_envs.options import check_int
from mdp_envs.policies import Policy, as_probabilities
from planners.fast.search import in_turn, survey
from planners.policies import policy_for, values_for
from planners.progress import Progress
from planners.proofs.optimum import Tolerance, finite_optimum
from planners.results import Solution
from planners.tables.backups import backups
from planners.tables.derived import binding, follow
from planners.tables.residuals import improve
from planners.tables.table import Table, Values
from planners.task import Keywords, Problem, Task, task_of
from planners.textbook.referee import Referee

MAX_ITERATIONS = 100_000


def policy_iteration(
    problem: Problem,
    *,
    tol: float | None = None,
    policy0: Policy | None = None,
    history: bool = False,
    **objective: Unpack[Keywords],
) -> Solution:
    """V <- V^pi, then pi <- greedy(V), until the policy stays the same.

    An action gives way only to one that is surely better, so ties cannot make it cycle. In a game
    this is strategy iteration: player 1 improves whenever player 0 has found a best response.
    It starts from ``policy0``, by default the best for one step. ``history`` keeps each V^pi.
    """
    task = _stationary(problem, "policy_iteration", objective)
    referee = Referee(task, task.table, tol, history)
    table, exact = referee.table, Tolerance(None, task.tolerance(None).reward_scale, share=1e-4)
    policy = referee.finishing(_first_policy(task, table, policy0))
    improver = Improver(referee)
    with Progress("policy iteration", "policies") as progress:
        while not improver.is_stable:
            V = finite_optimum(follow(table, policy), exact).V  # a chain's optimum is its value
            policy = improver.improved(policy, V)
            referee.record(V)
            progress.advance()
    return referee.accepted(referee.result(V, progress.done, "policy iteration", policy))


def modified_policy_iteration(
    problem: Problem,
    *,
    tol: float | None = None,
    evaluation_sweeps: int = 20,
    V0: ArrayLike = 0,
    history: bool = False,
    **objective: Unpack[Keywords],
) -> Solution:
    """pi <- greedy(V), then V <- (T^pi)^m V, with m = ``evaluation_sweeps``.

    With m = 1 it is value iteration, and as m grows it becomes policy iteration. In a game only
    player 0 is held to pi during the sweeps, because holding both can cycle.
    """
    task = _stationary(problem, "modified_policy_iteration", objective)
    m = check_int("evaluation_sweeps", evaluation_sweeps)
    referee = Referee(task, task.table, tol, history)
    table = referee.table
    V, policy = referee.start(values_for(task, "V0", V0, table.sign.shape)), survey(table)[0]
    with Progress("modified policy iteration", "policies") as progress:
        for k in range(MAX_ITERATIONS + 1):
            step = improve(table, V, policy)
            policy, change = step.policy, float(np.abs(step.residual).max())
            progress.advance(residual=change)
            if referee.should_stop(V, change) or k == MAX_ITERATIONS:
                break
            held = binding(table, policy, table.sign > 0) if task.is_game else follow(table, policy)
            for _ in range(m):
                V = backups(held, V)
            referee.record(V)
    solution = referee.result(V, k, "modified policy iteration", policy)
    return referee.accepted(solution, "its sweeps stalled or ran out, but planners.solve may do")


class Improver:
    """The greedy step of policy iteration, and the test of whether to take another."""

    def __init__(self, referee: Referee) -> None:
        self.referee, self.is_stable = referee, False
        self.seen: set[int] = set()  # the hash of each policy so far
        self.least = np.inf  # the smallest residual so far

    def improved(self, held: np.ndarray, V: Values) -> np.ndarray:
        table = self.referee.table
        self.seen.add(hash(held.tobytes()))
        step = improve(table, V, held if held.ndim == 1 else held.argmax(axis=1))
        policy = self.referee.finishing(in_turn(table, step, held))
        if self._repeats(policy) and policy.ndim == held.ndim == 1:
            # Only rounding moved player 0, and player 1 must not wait for that to stop.
            policy = np.where(table.sign < 0, step.policy, held)
        # A soft policy never repeats exactly: it is done when only rounding is left.
        stalled = len(self.seen) > 50 and step.worst >= self.least
        soft_done = table.temperature > 0 and (step.settled or stalled)
        self.is_stable = self._repeats(policy) or soft_done or len(self.seen) == MAX_ITERATIONS
        self.least = min(self.least, step.worst)
        return policy

    def _repeats(self, policy: np.ndarray) -> bool:
        return hash(policy.tobytes()) in self.seen


def _stationary(problem: Problem, method: str, objective: Keywords) -> Task:
    task = task_of(problem, **objective)
    task.refuse(method, "a horizon", remedy="planners.backward_induction")
    task.refuse(method, "simultaneous moves", remedy="planners.shapley_iteration")
    return task


def _first_policy(task: Task, table: Table, given: Policy | None) -> np.ndarray:
    myopic = survey(table)[0]
    if given is None:
        return myopic
    policy, A = policy_for(task, given)[0], task.mdp.n_actions
    used = (as_probabilities(policy, A) > 0) & table.live[:, None]
    illegal = used & ~task.table.available
    if illegal.any():
        pair = task.mdp.describe(*np.argwhere(illegal)[0])
        raise ValueError(f"policy0 may choose {pair}, which a planner may not")
    # The core of an undiscounted problem lacks the actions that risk -inf, or only idle.
    usable = (used <= table.available[:, :A]).all(axis=1) & table.live
    if policy.ndim == 1:
        return np.where(usable, policy, myopic)
    width = table.R.shape[1]
    padded = np.pad(policy, ((0, 0), (0, width - A)))
    return np.where(usable[:, None], padded, as_probabilities(myopic, width))
