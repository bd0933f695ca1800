"""Where play can go on for ever, and how to make sure that it does not."""

from itertools import count

import numpy as np

from mdp_envs.policies import as_probabilities
from planners.tables import graph
from planners.tables.derived import only
from planners.tables.graph import Sources
from planners.tables.table import Actions, Flags, Table, any_action

PLAIN_PASSES = 4  # if more are needed, a corridor may be losing one small loop a pass


def end_components(table: Table, into: Sources, allowed: Flags) -> tuple[np.ndarray, Flags]:
    """The largest sets of states in which ``allowed`` actions can stay, visiting all, for ever.

    Returns each state's component, or -1, and the ``(S, A)`` actions that stay in theirs.
    """
    inside = allowed & (table.ending == 0) if table.ending.size else allowed.copy()
    nowhere = np.zeros_like(table.live)
    for passes in count(1):
        graph.avoid(table, into, inside, nowhere.copy(), nowhere)
        if not inside.any():
            return np.full(len(inside), -1), inside
        label = graph.components(only(table, inside)).label
        leaves = inside & graph.leaving(table, label)
        if not leaves.any():
            break
        inside &= ~leaves
        if passes >= PLAIN_PASSES:
            graph.avoid_pockets(table, into, inside, any_action(leaves), nowhere, 4 * passes)
    return np.where(inside.any(axis=1), label, -1), inside


def can_reach(table: Table, into: Sources, allowed: Flags, target: Flags) -> Flags:
    """The states from which ``allowed`` actions have some chance of reaching ``target``."""
    return target | (graph.approach(table, into, allowed, target, False) >= 0)


def surely_reach(table: Table, into: Sources, target: Flags, end: bool) -> tuple[Actions, Flags]:
    """A policy that reaches ``target`` (or, with ``end``, an ending) with probability 1.

    Returns its actions, -1 on the target and where no such policy exists, and the ``(S, A)``
    actions after which one still exists.
    """
    allowed, lost = table.available, np.zeros_like(target)
    for passes in count(1):
        action = graph.approach(table, into, allowed, target, end)
        if (lost == ((action < 0) & ~target)).all():
            break
        lost, before = (action < 0) & ~target, allowed.copy()
        graph.avoid(table, into, allowed, lost, target)
        allowed[lost] = False
        if passes >= PLAIN_PASSES:
            suspects = any_action(before & ~allowed)
            graph.avoid_pockets(table, into, allowed, suspects, target, 4 * passes)
    return action, allowed


def finishing(table: Table, into: Sources, policy: np.ndarray, way_out: Actions) -> np.ndarray:
    """``policy``, but taking ``way_out`` in the states from which it would never end."""
    A = table.R.shape[1]
    used = as_probabilities(policy, A) > 1e-12
    stuck = table.live & (graph.approach(table, into, used, ~table.live, True) < 0)
    if not stuck.any():
        return policy
    if policy.ndim == 1:
        return np.where(stuck, way_out, policy)
    return np.where(stuck[:, None], as_probabilities(way_out, A), policy)
