"""The fast search for V*. It is free to be heuristic, because the certificate checks its result.

If the problem has endings or absorbing states, or if its rewards leave most choices open, value
has to spread from a few states, and ordered sweeps go first. Then inexact policy iteration
finishes, evaluating each policy only as accurately as the next improvement needs.
"""

from typing import cast

import numpy as np

from mdp_envs.jit import compiled
from planners.fast.linear import ChainSolver
from planners.fast.sweeps import ordered_sweeps, symmetric_sweep
from planners.operators.arrays import EPS, Actions, Arrays, Values, largest
from planners.operators.bellman import MAX, Operator
from planners.operators.compiled import CompiledOperator
from planners.operators.end_components import towards_the_end
from planners.operators.players import SAME_CHANCE, in_turn
from planners.operators.policy import Policy
from planners.operators.solver import Candidate, Goal
from planners.progress import Progress

INEXACT_ROUNDS = 16  # after these, evaluations are accurate and the players improve in turn
STALLED_ROUNDS = 3  # rounds in a row without progress that end the search


def search(
    T: Operator, goal: Goal, policy: Policy | None = None, max_rounds: int | None = None
) -> Candidate:
    """The ``Solver`` for compiled operators."""
    chain_solver = ChainSolver()
    if policy is None:
        myopic, min_reward, spreads = _survey(T.arrays)
        policy = Policy(myopic)
        if spreads:
            return _sweep_first(T, policy, min_reward, goal, chain_solver, max_rounds)
    chain = T.restrict(policy)
    V = chain_solver.solve(chain, _forcing(T, 1.0, 1) * float(np.ptp(chain.R)))
    return _policy_iteration(T, V, policy, goal, chain_solver, max_rounds)


def _sweep_first(
    T: Operator,
    policy: Policy,
    min_reward: float,
    goal: Goal,
    chain_solver: ChainSolver,
    max_rounds: int | None,
) -> Candidate:
    """Ordered sweeps, then policy iteration if need be. ``policy`` is the myopic one.

    From a lower bound, sweeps in place rise monotonically and spread value from the best states.
    """
    S, A = T.R.shape
    V = T.live * (min_reward / (1 - T.gamma) if T.gamma < 1 else min(min_reward, 0.0) * S)
    threshold = goal(np.zeros(1)) / 2
    converged = ordered_sweeps(T, V, threshold)
    if converged and T.gamma < 1 and threshold > EPS * largest(V):
        return Candidate(V, policy, 1, "ordered sweeps")
    if not converged and T.gamma == 1 and A > 1 and T.sign.min() >= 0:
        # With no discount that start was a guess, and greedy for half-swept values, a policy may
        # take exponentially long to end. The values of one that ends soon are a true lower bound.
        policy = towards_the_end(T)
        if min_reward < 0:
            V = chain_solver.solve(T.restrict(policy), threshold, guide=V)
            ordered_sweeps(T, V, threshold)
    found = _policy_iteration(T, V, policy, goal, chain_solver, max_rounds)
    return found._replace(method="ordered sweeps" + f", {found.method}" * (found.iterations > 1))


def _policy_iteration(
    T: Operator,
    V: Values,
    policy: Policy,
    goal: Goal,
    chain_solver: ChainSolver,
    max_rounds: int | None,
) -> Candidate:
    """Policy iteration as Newton's method: V += (I - gamma P^pi)^-1 (T^pi V - V).

    States with vast values drop out of the residual once they have converged, so later corrections
    are on the scale of the others.
    """
    T = cast(CompiledOperator, T)
    best, best_residual, stalled, gaps = (V, policy), np.inf, 0, np.zeros(len(V))
    with Progress("policy iteration", "rounds") as progress:
        for rounds in range(1, max_rounds or 10 * INEXACT_ROUNDS + 2 * len(V)):
            # Improve the policy.
            step, is_inexact = T.improve(V, policy, gaps), rounds < INEXACT_ROUNDS
            proposed = step.policy if is_inexact else in_turn(T, step.policy, policy)
            held, policy = policy, T.make_proper(proposed)
            was_proper, is_greedy = policy is proposed, policy is step.policy
            progress.advance(residual=step.above_rounding)

            # Stop if V is good enough, or gets no better. A loop that costs less than the rounding
            # of V leaves no residual, but a policy that takes it is no answer.
            largest_residual, enough = step.above_rounding if was_proper else np.inf, goal(V)
            is_closer = largest_residual < 0.9 * best_residual
            if largest_residual <= max(enough, best_residual):
                best, best_residual = (V, policy), largest_residual
            if largest_residual <= enough:
                break
            switched = np.count_nonzero(policy.differs(held, by=SAME_CHANCE)) / len(V)
            stalled = 0 if is_closer or (switched and not chain_solver.failed) else stalled + 1
            if stalled == STALLED_ROUNDS:
                break

            # Evaluate it, but never much more accurately than the goal.
            chain = T.restrict(policy)
            residual = step.correctable if is_greedy else chain.residual(V)
            share = _forcing(T, switched, rounds) if is_inexact else 1e-9
            accuracy = max(0.6 * enough, share * float(np.ptp(residual)))
            correction = chain_solver.solve(chain.replace(R=residual[:, None]), accuracy, guide=V)
            before, V = V, _accelerated(T, V + correction, held, policy, rounds, switched, enough)
            gaps = _gaps_after(T, gaps, V - before) if is_greedy else np.zeros(len(V))
    return Candidate(*best, rounds, "policy iteration")


def _accelerated(
    T: Operator,
    V: Values,
    held: Policy,
    policy: Policy,
    rounds: int,
    switched: float,
    enough: float,
) -> Values:
    """An improvement travels only one state a round, so where rounds add up, sweeps carry it on."""
    if rounds < INEXACT_ROUNDS:
        if rounds > 2 and switched and T.gamma == 1:
            symmetric_sweep(T, V)
        return V
    is_power_of_two = rounds.bit_count() == 1  # ever more seldom, in case they do not help
    if is_power_of_two and T.sign.min() >= 0:
        ordered_sweeps(T, V, enough / 2)
        if rounds > INEXACT_ROUNDS:
            return _extrapolate_switches(T, V, held, policy)
    return V


def _forcing(T: Operator, switched: float, rounds: int) -> float:
    """The factor by which an evaluation cuts the residual: the forcing term of inexact Newton.

    It cuts little while a large share of the states has ``switched``, and more where there are
    many actions, which make a round dear.
    """
    if T.R.shape[1] == 1:
        return 0.0
    if T.reduction is not MAX:
        return 0.1**rounds
    return float(min(0.1, switched**0.5) * min(1, 4 / T.R.shape[1]) ** 2)


def _gaps_after(T: CompiledOperator, gaps: Values, change: Values) -> Values:
    """The action gaps once V has changed. No two Qs move apart by more than the change's span."""
    lowest, highest = T.extremes(change)
    gaps -= highest - lowest + 4 * EPS * max(highest, -lowest)
    return gaps


def _extrapolate_switches(T: Operator, V: Values, held: Policy, policy: Policy) -> Values:
    """V, raised by a guess: that every poorer state should switch as the last few have."""
    A = T.R.shape[1]
    change = policy.probabilities(A) - held.probabilities(A)
    states, actions = np.nonzero(change >= change.max() / 2)
    action, chain_solver = np.bincount(actions).argmax(), ChainSolver()
    poorer = T.available[:, action] & (V <= V[states].max())
    guess = T.make_proper(Policy(np.where(poorer, action, policy.actions)))
    values = chain_solver.solve(T.restrict(guess), 0.0, guide=V)
    return V if chain_solver.failed else np.maximum(V, values)


@compiled
def _survey(T: Arrays) -> tuple[Actions, float, bool]:
    """The myopic policy, its least reward, and whether value has to spread from a few states."""
    S, A = T.R.shape
    policy, least, ties, absorbs = np.zeros(S, np.int64), np.inf, 0, T.ending.size > 0
    for s in range(S):
        side, best, second, choice = float(T.sign[s] or 1), -np.inf, -np.inf, 0
        for a in range(A):
            reward = side * T.R[s, a]
            runner_up = best if reward > best else reward
            second = runner_up if runner_up > second else second
            choice, best = (a, reward) if reward > best else (choice, best)
        policy[s], least = choice, side * best if side * best < least else least
        ties += second == best
        i, end = T.indptr[s * A], T.indptr[(s + 1) * A]
        while not absorbs and i < end and T.next_state[i] == s:
            i += 1
        absorbs |= i == end
    return policy, least, absorbs or ties > S // 2
