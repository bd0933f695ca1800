"""The fast search for V*. It is free to be heuristic, because a certificate checks its result.

If the problem has endings or absorbing states, or if its rewards leave most choices open, value
has to spread from a few states, and ordered sweeps go first. Then policy iteration finishes,
evaluating each policy only as accurately as the next improvement needs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdp_envs.policies import as_probabilities
from planners.compiling import compiled
from planners.fast import sweeps
from planners.fast.linear import ChainSolver
from planners.progress import Progress
from planners.tables.derived import follow
from planners.tables.residuals import Step, improve
from planners.tables.table import Actions, Table, Values

Repair = Callable[[np.ndarray], np.ndarray]  # from any policy to one that surely ends

BOLD_ROUNDS = 16  # after these, evaluations are accurate and the players improve in turn
IDLE_ROUNDS = 3  # rounds in a row without progress that end the search


class Found(NamedTuple):
    V: Values
    policy: np.ndarray
    worst: float  # proved: max |T V - V| <= worst
    iterations: int
    method: str


def search(table: Table, enough: Callable[[Values], float], repair: Repair | None = None) -> Found:
    """A V whose residual is at most ``enough(V)``, or as small as rounding allows."""
    policy, least, spreads = survey(table)
    if not spreads:
        return from_policy(table, policy, enough, repair)
    V = np.zeros(len(policy))
    # From below, a state trusts the neighbours that have heard good news and ignores the others.
    V[table.live] = least / (1 - table.gamma) if table.gamma < 1 else min(least, 0) * len(V)
    sweeps.settle(table, V, enough(V[:0]) / 2)
    found = iterate(table, V, policy, enough, repair)
    return found._replace(method="ordered sweeps" + f", {found.method}" * (found.iterations > 1))


def from_policy(
    table: Table,
    policy: np.ndarray,
    enough: Callable[[Values], float],
    repair: Repair | None,
    max_rounds: int | None = None,
) -> Found:
    """Policy iteration from the values of ``policy``, which at gamma = 1 must surely end."""
    solver = ChainSolver()
    chain = follow(table, policy, solver.room)
    V = solver.solve(chain, _forcing(table, len(policy), 1) * float(np.ptp(chain.R)))
    return iterate(table, V, policy, enough, repair, solver, max_rounds)


def iterate(
    table: Table,
    V: Values,
    policy: np.ndarray,
    enough: Callable[[Values], float],
    repair: Repair | None,
    solver: ChainSolver | None = None,
    max_rounds: int | None = None,
) -> Found:
    """Policy iteration, in corrections: V += (I - gamma P^pi)^-1 (T^pi V - V)."""
    solver, lead, idle = solver or ChainSolver(), None, 0
    best = Found(V, policy, np.inf, 0, "policy iteration")
    with Progress("policy iteration", "rounds") as progress:
        for rounds in range(1, max_rounds or 10 * BOLD_ROUNDS + 2 * len(V)):
            step, goal = improve(table, V, policy, lead), enough(V)
            progress.advance(residual=step.worst)
            closer = step.worst < 0.9 * best.worst
            if step.worst <= max(goal, best.worst) or step.settled:
                best = best._replace(V=V, policy=step.policy, worst=step.worst)
            if step.worst <= goal or step.settled:
                break

            bold = rounds < BOLD_ROUNDS
            chosen = step.policy if bold else in_turn(table, step, policy)
            chosen = repair(chosen) if repair else chosen
            idle = 0 if closer or (_differ(chosen, policy) and not solver.failed) else idle + 1
            if idle == IDLE_ROUNDS:
                break

            held, policy, chain = policy, chosen, follow(table, chosen, solver.room)
            residual = step.residual
            if chosen is not step.policy:
                residual = improve(chain, V, np.zeros(len(V), dtype=np.int64)).residual
            share = _forcing(table, step.switched, rounds) if bold else 1e-9
            accuracy = max(0.6 * goal, share * float(np.ptp(residual)))
            before, V = V, V + solver.solve(chain.but(R=residual[:, None]), accuracy, guide=V)
            if bold and rounds > 2 and step.switched and table.gamma == 1:
                sweeps.back_and_forth(table, V)  # with no discount to fade it, news travels far
            if not bold and rounds.bit_count() == 1 and table.sign.min() >= 0:
                sweeps.settle(table, V, goal / 2)  # news may be moving one state a round
                if rounds > BOLD_ROUNDS:
                    V = _leap(table, V, held, policy, repair)
            lead = step.lead_after(table, V - before) if chosen is step.policy else None
    return best._replace(iterations=rounds)


def _leap(
    table: Table, V: Values, held: np.ndarray, policy: np.ndarray, repair: Repair | None
) -> Values:
    """V, raised by a guess: that all poorer states should switch as the last few have."""
    A, usual = table.R.shape[1], policy if policy.ndim == 1 else policy.argmax(axis=1)
    change = as_probabilities(policy, A) - as_probabilities(held, A)
    states, actions = np.nonzero(change >= change.max() / 2)
    action, solver = np.bincount(actions).argmax(), ChainSolver()
    trial = np.where(table.available[:, action] & (V <= V[states].max()), action, usual)
    values = solver.solve(follow(table, repair(trial) if repair else trial), 0.0, guide=V)
    return V if solver.failed else np.maximum(V, values)


def _forcing(table: Table, switched: int, rounds: int) -> float:
    """By what factor to cut the residual: little while much of the policy is still changing."""
    if table.R.shape[1] == 1:
        return 0.0
    if table.temperature > 0:
        return 0.1**rounds
    changing = switched / len(table.sign)
    return min(0.1, changing**0.5) * min(1, 4 / table.R.shape[1]) ** 2  # rounds cost with actions


def _differ(policy: np.ndarray, other: np.ndarray) -> bool:
    if policy.ndim == 1 or other.ndim == 1:
        return not np.array_equal(policy, other)
    return bool(np.abs(policy - other).max() > 1e-4)


def in_turn(table: Table, step: Step, held: np.ndarray) -> np.ndarray:
    """Player 1 waits until player 0 has a best response. Improving both at once can cycle."""
    waits = table.sign < 0
    if waits.all() or not waits.any() or held.shape != step.policy.shape:
        return step.policy
    if not _differ(step.policy[~waits], held[~waits]):
        return step.policy
    policy = step.policy.copy()
    policy[waits] = held[waits]
    return policy


@compiled
def survey(table: Table) -> tuple[Actions, float, bool]:
    """The myopic policy, its least reward, and whether value has to spread from a few states."""
    S, A = table.R.shape
    policy, least, undecided, stops = np.zeros(S, np.int64), np.inf, 0, table.ending.size > 0
    for s in range(S):
        sign, best, second, choice = float(table.sign[s] or 1), -np.inf, -np.inf, 0
        for a in range(A):
            reward = sign * table.R[s, a]
            runner_up = best if reward > best else reward
            second = runner_up if runner_up > second else second
            choice, best = (a, reward) if reward > best else (choice, best)
        policy[s], least = choice, sign * best if sign * best < least else least
        undecided += second == best
        i, end = table.first[s * A], table.first[(s + 1) * A]
        while not stops and i < end and table.successor[i] == s:
            i += 1
        stops |= i == end
    return policy, least, stops or undecided > S // 2
