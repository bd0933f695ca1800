"""The best long-run reward per step from each state, for any chain structure.

All play that does not end settles in some end component, and from then on earns at most that
component's gain. So the best gain is the optimum of a shortest path problem, in which moving is
free and settling in a component pays its gain once. An episode that ends earns 0 a step.
"""

import numpy as np

from planners.certificate.asking import ask
from planners.certificate.collapse import collapse
from planners.certificate.gain import bound_gains
from planners.certificate.optimum import Optimum, prove_finite_optimum
from planners.certificate.tolerance import ROUNDING, Tolerance
from planners.operators.arrays import EPS, ZEROS, Flags, Indices, Values
from planners.operators.bellman import Operator
from planners.operators.end_components import end_components, make_proper, towards_the_end
from planners.operators.solver import Solver, constant

METHOD = "vanishing discount"


def prove_gains(T: Operator, tolerance: Tolerance, solver: Solver) -> tuple[Optimum, Values]:
    """The best gains of ``T``, which has gamma = 1 and one player, and relative values h.

    The optimum's V holds the gains. Its bounds hold both for the best gains and for those of its
    policy, which has gains + h = R + P h.
    """
    if not T.is_stored:
        return _one_gain(T, tolerance, solver)
    label, inside = end_components(T, T.available)

    def suffices(low: Values, high: Values) -> bool:
        enough = tolerance.allowed(low) / 10
        if tolerance.to_rounding:
            enough = np.minimum(enough, ROUNDING * np.maximum(np.abs(low), tolerance.floor))
        return bool((high - low <= enough).all())

    low, high, h, within, attained = bound_gains(
        T.restrict_actions(inside), label, solver, suffices
    )
    own = (low + high) / 2  # each component's own gain
    own_error = (high - low) / 2 + 2 * EPS * np.abs(own)
    moving = T.without_rewards()
    precise = tolerance.part(0.1)._replace(to_rounding=True)
    gains, bounds = _best_gains(moving, label, inside, own, own_error, precise, solver)

    # Play settles where no other component is surely better.
    settled = (label >= 0) & attained & (high >= gains - bounds)
    if (settled == T.live).all():
        bounds = np.maximum(bounds, np.abs(gains - own) + own_error)
        return Optimum(gains, within, bounds, gains, 0, METHOD), h

    # Elsewhere, of the actions that keep the gain, take those that earn most on the way.
    advantage, error = moving.advantages(gains)
    keeps = advantage + error + moving.lookahead_error(gains, bounds) + bounds[:, None] >= 0
    on_the_way = T.replace(R=T.lookahead(h * settled) - gains[:, None], R_error=ZEROS)
    on_the_way = on_the_way.restrict_actions(keeps & T.available & ~settled[:, None])
    on_the_way = on_the_way.replace(proper=towards_the_end(on_the_way))
    extra, policy, _, _ = ask(solver, on_the_way, constant(EPS * tolerance.floor))
    policy = on_the_way.make_available(policy)
    policy = make_proper(on_the_way, policy).replace(~on_the_way.live, within)

    # What that policy really gains is the mean gain of where it settles.
    paid, error = own * settled, own_error * settled
    arriving = moving.replace(R=moving.lookahead(paid), R_error=moving.lookahead_error(paid, error))
    chain = arriving.restrict(policy).restrict_actions((T.live & ~settled)[:, None])
    earned = prove_finite_optimum(chain, precise, solver)
    shortfall = np.abs(gains - earned.V - paid) + earned.error_bounds + error
    bounds = np.maximum(bounds, shortfall * (1 + 4 * EPS) + EPS * np.abs(gains))
    return Optimum(gains, policy, bounds, gains, 0, METHOD), np.where(settled, h, extra)


def _one_gain(T: Operator, tolerance: Tolerance, solver: Solver) -> tuple[Optimum, Values]:
    """The same without the graph. The bounds on a component's gain hold for all states as one.

    They close only if all states have one gain, so the rounds stop when they no longer narrow.
    """
    widths = [np.inf, np.inf]

    def suffices(low: Values, high: Values) -> bool:
        widths.append(float(high[0] - low[0]))
        return tolerance.accepts(widths[-1], low[0]) or widths[-1] > 0.9 * widths[-3]

    low, high, h, policy, attained = bound_gains(T, np.zeros(len(T.sign), int), solver, suffices)
    if T.ending.size or not T.live.all():  # an episode that has ended earns 0 a step
        low, high = np.minimum(low, 0), np.maximum(high, 0)
    gains = (low + high) / 2
    bounds = np.where(attained.all(), (high - low) / 2 + 2 * EPS * np.abs(gains), np.inf)
    return Optimum(gains, policy, bounds, gains, 0, METHOD), h


def _best_gains(
    moving: Operator,
    label: Indices,
    inside: Flags,
    own: Values,
    own_error: Values,
    tolerance: Tolerance,
    solver: Solver,
) -> tuple[Values, Values]:
    """The best gain from each state and its bound, given each end component's ``own``."""
    members = np.flatnonzero(label >= 0)
    if len(members) == 0:  # every episode ends
        return np.zeros(len(label)), np.zeros(len(label))
    can_end = moving.ending.any() or not moving.live.all()
    if not can_end and (label[members] == label[members[0]]).all():  # all play settles in one
        return np.full(len(label), own[members[0]]), np.full(len(label), own_error[members[0]])
    collapsed, root, _ = collapse(moving, label, inside, own, own_error)
    found = prove_finite_optimum(collapsed, tolerance, solver)
    return found.V[root], found.error_bounds[root]
