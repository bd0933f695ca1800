"""Where a policy spends its time, and when and where it stops."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from mdp_envs.policies import Policy, as_probabilities
from planners.evaluation import by_step, chains_by_step
from planners.fast.linear import ChainSolver
from planners.horizon import backwards
from planners.policies import at_step, policy_for
from planners.printing import facts, first_numbers, upward
from planners.proofs.direct import eliminated
from planners.proofs.optimum import Tolerance, optimum_of
from planners.results import Evaluation, NotConverged, accepted
from planners.tables import graph, loops
from planners.tables.derived import follow, matrix_of, only
from planners.tables.table import ZEROS, Flags, Table, Values, largest
from planners.task import Keywords, Problem, Task, task_of

FEW_STATES = 1000
RARE = 1e-7  # a chance for each step


def occupancy(problem: Problem, policy: Policy, **objective: Unpack[Keywords]) -> Values:
    """The expected discounted number of times that each action is taken in each state, ``(S, A)``.

    d(s, a) = sum_t gamma^t Pr(s_t = s, a_t = a)

    Nothing is taken in a terminal state. At gamma = 1, states that are never left have inf.
    """
    task = task_of(problem, **objective)
    return _occupancy(task, policy_for(task, policy))


def _occupancy(task: Task, policy: np.ndarray) -> Values:
    A = task.mdp.n_actions
    if task.objective.horizon is not None:
        total = np.zeros(task.mdp.mask.shape)
        for h, present in enumerate(distributions(task, policy)):
            total += present[:, None] * as_probabilities(at_step(policy, h), A)
        return total
    chances = as_probabilities(policy[0], A)
    times, stuck = visits(follow(task.plain, policy[0]), task.mdp.initial)
    return np.where(stuck[:, None] & (chances > 0), np.inf, times[:, None] * chances)


@dataclass(frozen=True, repr=False, eq=False)
class Stopping:
    """When and where episodes end under a policy."""

    time: Values  # (S,), the expected number of steps from each state; inf if it may never stop
    start_time: float  # the same from the start distribution
    place: Values  # (S,), the chance that an episode from the start ends in each state
    probability: float  # the chance that it ends at all
    error_bound: float  # proved, for the finite times
    horizon: int | None  # the steps after which episodes were cut short

    def __repr__(self) -> str:
        return facts(
            "Stopping "
            + (f"within {self.horizon:,} steps" if self.horizon else "with no time limit"),
            start_time=f"{self.start_time:.8g}",
            probability=f"{self.probability:.8g}",
            place=first_numbers(self.place),
            error_bound=upward(self.error_bound),
        )


def stopping(problem: Problem, policy: Policy, *, horizon: int | None = None) -> Stopping:
    """The expected time and the place of stopping. A ``horizon`` cuts episodes short.

    >>> from mdp_envs import MDP
    >>> coin = MDP.from_toy_text([[[(0.5, 0, 0, False), (0.5, 1, 1, True)]], []], initial=0)
    >>> stopping(coin, [0, 0]).start_time
    2.0
    """
    task = task_of(problem, gamma=1, horizon=horizon)
    policy, tolerance = policy_for(task, policy), Tolerance(None, 1.0)

    def clock(step: Task, rule: np.ndarray) -> Table:
        return follow(step.plain, rule).but(R=1.0 * step.plain.live[:, None], noise=ZEROS)

    place = task.mdp.initial * task.mdp.terminal
    if task.objective.horizon is None:
        timed = Evaluation(task, *optimum_of(clock(task, policy[0]), tolerance, task.name))
        time, bound = timed.V, accepted(timed, tolerance.required(timed.V)).error_bound
        place += _endings(task, _occupancy(task, policy))
    else:
        (time, *_), bound = backwards(task, by_step(task, policy, clock))
        for h, present in enumerate(distributions(task, policy)):
            chances = as_probabilities(at_step(policy, h), task.mdp.n_actions)
            place += _endings(task.at(h), present[:, None] * chances)
    chance = min(float(place.sum()), 1.0)
    return Stopping(time, task.start_value(time), place, chance, bound, task.objective.horizon)


def _endings(task: Task, taken: Values) -> Values:
    """The chance of ending in each state, given how often each action is taken."""
    ends = task.mdp.outcomes.select(task.mdp.outcomes.terminated)
    chance = taken.ravel()[ends.rows()] * ends.probability
    return np.bincount(ends.next_state, chance, task.mdp.n_states).astype(float)


def distributions(task: Task, policy: np.ndarray) -> Iterator[Values]:
    """gamma^h Pr(s_h = s) over the live states, for each step h of a horizon."""
    chain_at, present = chains_by_step(task, policy), task.mdp.initial
    for h in range(task.objective.horizon or 0):
        chain = chain_at(h)
        present = present * chain.live
        yield present
        flow = np.repeat(chain.gamma * present, np.diff(chain.first)) * chain.probability
        present = np.bincount(chain.successor, flow, len(present)).astype(float)


def visits(chain: Table, start: Values) -> tuple[Values, Flags]:
    """The discounted visits to each live state, and the states that are reached and never left.

    For the latter, the "visits" are the chance of first arriving in that very state.
    """
    reached = graph.reachable(chain, start > 0) & chain.live
    stuck = np.zeros_like(reached)
    if chain.gamma == 1:
        stuck = loops.end_components(chain, graph.sources(chain), reached[:, None])[0] >= 0
    moving, start = only(chain, (reached & ~stuck)[:, None]), start * reached
    gone = chain.full(chain.ending)[:, 0] + matrix_of(moving) @ ~reached
    leak = np.where(stuck, 1.0, 1 - chain.gamma + chain.gamma * gone)

    def conserved(times: Values) -> bool:
        """All that starts must leak away in the end. This fails if rounding hid a slow leak."""
        return bool(np.isfinite(times).all() and abs(np.sum(times * leak) - start.sum()) <= 1e-7)

    def by_elimination() -> Values | None:
        ending = np.where(stuck[:, None], 1.0, chain.full(chain.ending))
        factored = eliminated(moving.but(ending=ending, sign=chain.sign * reached))
        return factored.visits(start) if factored else None

    # Elimination keeps every digit. The iterative solve is faster, but loses some to rare moves.
    rare = chain.gamma > 1 - RARE and moving.probability.min(initial=1) < RARE
    times = by_elimination() if rare or reached.sum() <= FEW_STATES else None
    if times is None:
        times = _inflow(moving, start, reached)
        if not conserved(times) or times.sum() > 1 / RARE:
            times = times if (exact := by_elimination()) is None else exact
    if not conserved(times):
        raise NotConverged("episodes are too long for their visits to be counted in floats", times)
    return times, stuck & reached


def _inflow(chain: Table, start: Values, reached: Flags) -> Values:
    """Solve times = start + gamma * times P, as the values of the chain run backwards."""
    P = matrix_of(chain).T.multiply(reached[:, None]).tocsr()
    P.eliminate_zeros()
    backward = chain.but(
        first=P.indptr.astype(np.uint32),
        successor=P.indices.astype(np.uint32),
        probability=P.data,
        ending=1 - P.sum(axis=1)[:, None],  # not a chance here: what flows in may exceed 1
        sign=np.ones_like(chain.sign),
    )
    solver, times = ChainSolver(), np.zeros(len(start))
    for share in 1e-12, 1e-3, 1e-6, 1e-9, 1e-12:  # the second solve mostly just checks the first
        residual = start + chain.gamma * (P @ times) - times
        correction = solver.solve(backward.but(R=residual[:, None]), share * largest(residual))
        times = np.maximum(times + correction, 0) * reached
        if np.abs(correction).sum() <= 1e-9 * times.sum():
            break
    return times
