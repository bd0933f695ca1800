"""Reducing a problem with gamma = 1 to a stochastic shortest path problem.

The graph shows which states are worth +inf or -inf. In what is left, some policy surely ends, and
all play that does not is worth -inf. Its Bellman equation has exactly one solution (Bertsekas and
Tsitsiklis, 1991), so it can be solved and certified.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from planners.certificate.collapse import collapse
from planners.certificate.gain import bound_gains
from planners.certificate.tolerance import RELATIVE_TOL
from planners.errors import NotConverged, Remedy, UndefinedValue, name_states
from planners.operators import graph
from planners.operators.arrays import Actions, Flags, Indices, Values, any_action
from planners.operators.bellman import MAX, Operator
from planners.operators.end_components import can_reach, end_components, surely_reach
from planners.operators.players import as_maximiser
from planners.operators.policy import Policy
from planners.operators.solver import Solver

FINITE = Remedy.DISCOUNT, Remedy.HORIZON  # either gives every problem a value


@dataclass(frozen=True)
class ShortestPath:
    """An operator whose values are finite, and the way from its answers to the whole problem's."""

    T: Operator  # the states that need no solving are terminal in it
    root: Indices  # (S,): the state that stands for each state, which is itself unless collapsed
    elsewhere: Policy | None = None  # what to do in its terminal states
    side: int = 1  # -1 if rewards were negated, because only player 1 has choices
    infinities: Values | float = 0.0  # (S,): +inf, -inf or 0, to add to its values
    uncollapse: Callable[[Policy], Policy] | None = None

    def values(self, V: Values) -> Values:
        """The values of the whole problem."""
        return self.side * (V + self.infinities)[self.root] + 0.0  # the sum turns -0.0 into 0.0

    def bounds(self, bounds: Values) -> Values:
        """The error bounds of the whole problem. What the graph settled has none."""
        return np.where(self.T.live, bounds, 0.0)[self.root]

    def policy(self, policy: Policy) -> Policy:
        """The policy of the whole problem."""
        if self.elsewhere is not None:
            policy = policy.replace(~self.T.live, self.elsewhere)
        return self.uncollapse(policy) if self.uncollapse else policy

    def reduced_values(self, V: Values) -> Values:
        """The inverse of ``values``, for any V. In a tree, a child is worth its best exit."""
        V = np.where(self.T.live & np.isfinite(V), self.side * V, 0.0)
        is_child = (self.root != np.arange(len(V))) & self.T.live
        for _ in range(int(np.bincount(self.root).max() - 1).bit_length()):
            V = np.where(is_child, self.T(V), V)
        return V


def reduce_to_shortest_path(T: Operator, solver: Solver, must_end: bool = False) -> ShortestPath:
    """The finite part of ``T``. Raises ``UndefinedValue`` where some state has no value.

    To go on for ever at no reward is worth 0, or -inf if play ``must_end``.
    """
    root: Indices = np.arange(len(T.sign))
    uncollapse = None
    if T.gamma < 1 or not end_components(T, T.available)[1].any():
        return ShortestPath(T, root)

    # 1. An episode is as good as over once nothing more can be earned or lost.
    elsewhere = T.greedy(T.R)
    T = T if must_end else until_nothing_is_at_stake(T, _is_free(T))
    label, inside = end_components(T, T.available)
    if not inside.any():
        return ShortestPath(T, root, elsewhere)

    # 2. Collapse the loops that are free. At a temperature, staying beside an exit has a price.
    side = _sign_of_the_one_who_chooses(T)
    if side == 0:
        raise _endless_game(T, label >= 0)
    T = as_maximiser(T, side)
    if T.reduction is MAX:
        free_label, free_inside = end_components(T, inside & _is_free(T))
        if free_inside.any():
            staying = -np.inf if must_end else 0.0
            T, root, uncollapse = collapse(T, free_label, free_inside, staying)
            elsewhere = elsewhere.replace(T.live, T.greedy(T.R))
            label, inside = end_components(T, T.available)

    # 3. Every loop that is left gains or loses. Find the states that are worth +inf and -inf.
    gaining, earning = _gaining_loops(T, label, inside, solver)
    proper, safe = surely_reach(T, T.available, gaining | ~T.live)
    infinities = np.where(T.live & ~gaining & (proper < 0), -np.inf, 0.0)
    if gaining.any():
        towards = graph.attractor(T, safe, gaining, False)
        infinities[gaining | (towards >= 0)] = np.inf
        both = can_reach(T, T.available, gaining) & (infinities < np.inf)
        if both.any():
            cause = "play from there may gain for ever or lose for ever"
            where = name_states(T.label_of, both)
            raise UndefinedValue(f"the value is inf - inf at {where}: {cause}", both, *FINITE)
        elsewhere = elsewhere.replace(towards >= 0, Policy(towards))
        elsewhere = elsewhere.replace(gaining, Policy(earning))
    if infinities.any():
        T = T.restrict_actions(safe & (infinities == 0)[:, None])
    if (inside & T.available).any():
        T = T.replace(proper=Policy(proper))
    return ShortestPath(T, root, elsewhere, side, infinities, uncollapse)


def check_game_ends(T: Operator) -> None:
    """Refuse an undiscounted game in which some play never ends. It may have no value."""
    if T.gamma == 1:
        T = until_nothing_is_at_stake(T, _is_free(T))
        endless = end_components(T, T.available)[0] >= 0
        if endless.any():
            raise _endless_game(T, endless)


def _endless_game(T: Operator, states: Flags) -> UndefinedValue:
    cause = f"this game can go on for ever, at {name_states(T.label_of, states)}"
    return UndefinedValue(cause, states, *FINITE)


def until_nothing_is_at_stake(T: Operator, free: Flags) -> Operator:
    """The problem in which a state is terminal if only ``free`` actions can follow it."""
    at_stake = can_reach(T, T.available, any_action(T.available & ~free))
    if (at_stake == T.live).all():
        return T
    return T.restrict_actions(T.available & at_stake[:, None])


def _is_free(T: Operator) -> Flags:
    """``(S, A)``: the actions that earn exactly nothing."""
    return (T.R == 0) & (T.full(T.R_error) == 0)


def _sign_of_the_one_who_chooses(T: Operator) -> int:
    """+1 or -1 if only that player has choices, and 0 if both do."""
    signs = T.sign[T.available.sum(axis=1) > 1]
    return 1 if (signs > 0).all() else -1 if (signs < 0).all() else 0


def _gaining_loops(
    T: Operator, label: Indices, inside: Flags, solver: Solver
) -> tuple[Flags, Actions]:
    """States in which play can stay for ever at a positive mean reward, and actions that do."""
    error, free = T.full(T.R_error), _is_free(T)
    gaining, earning = np.zeros_like(T.live), np.zeros(len(label), dtype=np.int64)
    may_gain = any_action(inside & ~free & (-error <= T.R))
    if not may_gain.any():
        return gaining, earning

    if T.reduction is MAX:  # no free loop is left, so a loop without a loss has a gain
        _, lossless = end_components(T, inside & (free | (error < T.R)))
        gaining, earning = any_action(lossless), lossless.argmax(axis=1)
    mixed = np.isin(label, np.setdiff1d(label[may_gain], label[gaining]))
    if not mixed.any():
        return gaining, earning

    low, high, _, policy, attained = bound_gains(
        T.restrict_actions(inside & mixed[:, None]),
        np.where(mixed, label, -1),
        solver,
        lambda low, high: bool(((low > 0) | (high < 0))[mixed].all()),
    )
    undecided = mixed & ~((low > 0) | (high < 0))
    if (unproved := undecided & ~(high - low <= RELATIVE_TOL * T.reward_size.max())).any():
        cause = (
            f"floats cannot tell if the loops at {name_states(T.label_of, unproved)} gain or lose"
        )
        raise NotConverged(cause, None, *FINITE)
    if T.reduction is not MAX and (unbounded := mixed & (high >= 0)).any():
        where = name_states(T.label_of, unbounded)
        raise UndefinedValue(
            f"the soft value is unbounded (+inf) or undefined at {where}: play can loop there, "
            "and its entropy outweighs its cost",
            unbounded,
            *(Remedy.LOWER_TEMPERATURE, Remedy.REFERENCE, Remedy.TERMINAL, Remedy.DISCOUNT),
        )
    if undecided.any():
        raise UndefinedValue(
            f"the total reward is undefined at {name_states(T.label_of, undecided)}: play can loop "
            "there with gains and losses that cancel, within rounding",
            undecided,
            *(*FINITE, Remedy.AVERAGE_REWARD),
        )
    return gaining | (mixed & attained & (low > 0)), np.where(mixed, policy.actions, earning)
