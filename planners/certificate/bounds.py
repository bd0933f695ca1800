"""The certificate: a proved bound on |V - V*| in each state, for any V.

It computes the residual T V - V itself. There are three proofs, and the cheapest that is enough is
used. The contraction gives one bound for all states. An envelope gives each state its own, and
needs no discount. A ceiling helps where tied actions could keep an episode going all but for ever.
"""

import numpy as np

from planners.certificate.tolerance import Tolerance
from planners.operator.arrays import EPS, UNDERFLOW, ZEROS, Values
from planners.operator.bellman import MAX, Operator
from planners.operator.end_components import towards_the_end
from planners.operator.policy import Policy
from planners.operator.solver import Solver

GUESSED_STEPS = 3000  # the length of an undiscounted episode, until an envelope finds it


def certify(
    T: Operator, V: Values, policy: Policy, tolerance: Tolerance, solver: Solver
) -> tuple[Policy, Values]:
    """A policy, and for each state a proved bound on |V - V*|; inf where none is found.

    The policy is ``policy`` or a better one. At temperature 0 it is proved to be worth V within the
    same bounds. At gamma = 1, all play that never ends must be worth -inf. ``solver`` offers
    envelopes, which are checked. ``tolerance`` only says when to stop looking for better bounds.
    """
    if not _is_well_formed(T, V, policy):
        return T.greedy(T.R), np.full(len(V), np.inf)
    if T.gamma < 1:
        policy, bound = by_contraction(T, V, policy)
        bounds = np.full(len(V), bound)
        if bound <= tolerance.strictest(V):
            return policy, bounds
        return policy, np.minimum(bounds, by_envelope(T, V, policy, tolerance, solver))
    if T.reduction is not MAX:  # the envelope does not vouch for a soft policy, so make our own
        policy = T.make_proper(T.improve(V, policy).policy)
    bounds = by_envelope(T, V, policy, tolerance, solver)
    if T.reduction is MAX and T.sign.min() >= 0 and not tolerance.accepts(bounds, V):
        other, capped = by_ceiling(T, V, policy, tolerance, solver)
        if tolerance.accepts(capped, V):
            return other, capped
    return policy, bounds


def by_contraction(T: Operator, V: Values, policy: Policy) -> tuple[Policy, float]:
    """|V - V*| <= max |T V - V| / (1 - gamma), with the greedy policy that it also holds for."""
    step = T.improve(V, policy)
    if step.bound == 0 and not V.any():
        return step.policy, 0.0
    return step.policy, (step.bound + UNDERFLOW) / (1 - T.gamma) * (1 + 4 * EPS)


def by_envelope(
    T: Operator, V: Values, policy: Policy, tolerance: Tolerance, solver: Solver
) -> Values:
    """A D with T(V + D) <= V + D and T(V - D) >= V - D, so that V* lies within D of V.

    Both hold if no backup raises D in the problem whose rewards are the ``_charges``. So the solver
    is asked for that problem's optimum, with a margin added to each step to absorb its inaccuracy.
    """
    if not (V.any() or T.reward_size.any()):
        return np.zeros(len(V))
    charged = _charges(T, V, policy)
    best = np.full(len(V), np.inf)
    if not charged.R.max() < np.inf:  # the policy takes an unavailable action
        return best
    low, high = charged.enclose(*charged.advantages(np.zeros(len(V))))
    rounding = 3 * (high - low) + EPS * np.abs(V) / 4
    margin = min(high.max(), tolerance.strictest(V) / (4 * expected_steps(T)))
    for shrunk in 1, 1e-6, 1e-12:  # a long episode adds the margin up many times
        D = _checked_envelope(charged, policy, shrunk * margin + UNDERFLOW, rounding, solver)
        is_unchanged = np.allclose(D, best, rtol=0.1, atol=0) and np.isfinite(D).all()
        best = np.minimum(best, D)
        if tolerance.accepts(best, V) or is_unchanged:
            break
    return best


def _checked_envelope(
    charged: Operator, policy: Policy, margin: float, rounding: Values, solver: Solver
) -> Values:
    """The solver's D, if no backup raises it, and otherwise inf. This check is the proof."""
    for _ in range(2):
        padding = np.where(charged.live, margin + rounding, 0.0)
        padded = charged.replace(R=charged.R + padding[:, None])
        D = solver(padded, lambda _: 0.9 * margin, policy, max_rounds=50).V
        D = np.where(charged.live & (np.abs(D) < 1e290), np.abs(D), 0.0)
        low, high = charged.enclose(*charged.advantages(D))
        if (high <= 0).all():
            return D
        rounding = rounding + 3 * (high - low) + 8 * EPS * D  # D has rounding of its own
        if (high > rounding).any():
            break
    return np.full(len(D), np.inf)


def _charges(T: Operator, V: Values, policy: Policy) -> Operator:
    """The problem that pays, at each step, the most that this step can add to the error of V.

    That is the advantage, signed so that more is better for whoever moves, and its magnitude for
    the action of ``policy``. Both players maximise it.
    """
    advantage, error = T.advantages(V)
    charge = T.side * advantage
    charged = T.replace(sign=np.abs(T.sign), R_error=ZEROS)
    if T.reduction is MAX:
        chosen = np.arange(0, charge.size, charge.shape[1]) + policy.actions
        charge.put(chosen, np.abs(charge.take(chosen)))
    else:  # the soft max is convex, which turns a bound above it into one below
        charge += 3 * np.maximum(-charged.enclose(charge, error)[0], 0)[:, None]
    error *= 2  # the second half covers the rounding of this sum
    error += UNDERFLOW * T.live[:, None]
    return charged.replace(R=charge + error)


def by_ceiling(
    T: Operator, V: Values, policy: Policy, tolerance: Tolerance, solver: Solver
) -> tuple[Policy, Values]:
    """Where gains come only with the end of an episode, V* is at most the best prize.

    Treating each state that all but attains it as an exit with that prize can only raise the
    optimum, and removes its tied actions. That gives a bound above. A policy that heads for the
    prize from those states gives one below.
    """
    exits, most = T.exits, np.where(T.available, T.R + T.full(T.R_error), -np.inf)
    if (most[exits == 0] > 0).any() or not T.live.any():
        return policy, np.full(len(V), np.inf)
    prize = float((most[exits > 0] / exits[exits > 0]).max())
    prize += 2 * T.precision * abs(prize)
    capped = T.live & (prize - V <= tolerance.allowed(V) / 1000)
    if not capped.any():
        return policy, np.full(len(V), np.inf)
    prizes = np.where(capped, prize, 0.0)
    raised = T.replace(R=T.lookahead(prizes), R_error=T.lookahead_error(prizes, 0 * prizes))
    raised = raised.restrict_actions(T.available & ~capped[:, None])
    above = by_envelope(raised, V * ~capped, policy, tolerance, solver) + (prizes - V * capped)
    policy = T.make_proper(policy.replace(capped, towards_the_end(T)))
    chain = T.restrict(policy)
    below = by_envelope(chain, V, chain.greedy(chain.R), tolerance, solver)
    return policy, np.maximum(above * (1 + 2 * EPS), below)


def expected_steps(T: Operator) -> float:
    """Over about how many steps a residual adds up."""
    return 1 / (1 - T.gamma) if T.gamma < 1 else GUESSED_STEPS


def _is_well_formed(T: Operator, V: Values, policy: Policy) -> bool:
    """Whether V is finite and 0 in terminal states, and the policy's actions exist."""
    actions = policy.actions
    return (
        V.shape == actions.shape == T.sign.shape
        and 0 <= actions[actions.argmin()] <= actions[actions.argmax()] < T.R.shape[1]
        and -1e290 < V[V.argmin()] <= V[V.argmax()] < 1e290
        and (np.count_nonzero(T.sign) == len(V) or not V[~T.live].any())
    )
