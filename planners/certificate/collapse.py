"""Collapsing each end component that is free to move around in to a single state.

Its members share one value: that of their best exit, or that of staying for ever. Left as they are,
they give the undiscounted Bellman equation many solutions, and ties among actions that never end.

A collapsed state could have any number of exits, so here it is a binary tree of its members. Every
move into the component leads to the root. A member offers its own exits and a free move to each
child, and one that lacks a second child offers to stop.
"""

from dataclasses import dataclass

import numpy as np

from planners.operators import graph
from planners.operators.arrays import Flags, Indices, Values, any_action
from planners.operators.bellman import Operator
from planners.operators.graph import Predecessors
from planners.operators.policy import Policy


@dataclass(frozen=True)
class Collapsed:
    """A collapsed problem, and the way back to the original one."""

    T: Operator  # the same states, and one more action
    original: Operator
    into: Predecessors  # of the original
    inside: Flags  # (S, A), the original actions that stay in a component
    root: Indices  # (S,), the state that stands for each state
    child: Indices  # (S, A + 1), the member that an action moves to, or -1

    def tree_values(self, V: Values) -> Values:
        """Values of the collapsed problem, in which a child is worth the best exit below it."""
        is_child = (self.root != np.arange(len(V))) & self.T.live
        for _ in range(int(np.bincount(self.root).max()).bit_length()):
            V = np.where(is_child, self.T(V), V)
        return V

    def policy(self, policy: Policy) -> Policy:
        """The original actions: a component's members head for its chosen exit, or stay."""
        (S, A), action = self.inside.shape, policy.actions
        is_member = any_action(self.inside)
        at = np.unique(self.root[is_member])
        while (self.child[at, action[at]] >= 0).any():  # walk down each tree
            at = np.where(self.child[at, action[at]] >= 0, self.child[at, action[at]], at)
        leaves = np.zeros(S, dtype=bool)
        leaves[at] = (action[at] < A) & ~self.inside[at, np.minimum(action[at], A - 1)]
        towards = graph.attractor(self.original, self.into, self.inside, leaves, False)
        within = np.where(towards >= 0, towards, self.inside.argmax(axis=1))
        return Policy(np.where(is_member & ~leaves, within, action))


def collapse(
    T: Operator,
    into: Predecessors,
    label: Indices,
    inside: Flags,
    staying: Values | float,
    staying_error: Values | float = 0.0,
) -> Collapsed:
    """Collapse the end components in ``label``, whose actions ``inside`` earn nothing.

    To stay in one for ever is worth ``staying``, which may be -inf, within ``staying_error``.
    """
    S, A = inside.shape
    members = np.flatnonzero(label >= 0)
    members = members[np.argsort(label[members], kind="stable")]
    _, firsts, group, sizes = np.unique(
        label[members], return_index=True, return_inverse=True, return_counts=True
    )
    n, base, size = len(members), firsts[group], sizes[group]
    rank = np.arange(n) - base
    root = np.arange(S)
    root[members] = members[base]

    # After the rows of T come n rows that each move to a member, and then n that stop at one.
    moves, stops = S * A + np.arange(n), S * A + n + np.arange(n)
    reward, error = (np.broadcast_to(x, S)[members] for x in (staying, staying_error))
    extended = T.replace(
        indptr=np.append(T.indptr, T.indptr[-1] + np.arange(1, 2 * n + 1).clip(0, n)).astype("u4"),
        next_state=np.append(root[T.next_state], members).astype("u4"),
        probability=np.append(T.probability, np.ones(n)),
        R=np.concatenate([T.R.ravel(), np.zeros(n), reward])[:, None],
        ending=np.concatenate([T.full(T.ending).ravel(), np.zeros(n), np.ones(n)])[:, None],
        R_error=np.concatenate([T.full(T.R_error).ravel(), np.zeros(n), error])[:, None],
    )
    rows, child = np.full((S, A + 1), -1), np.full((S, A + 1), -1)
    rows[:, :A] = np.where(inside, -1, np.arange(S * A).reshape(S, A))
    rows[members, A] = stops
    for offspring, action in (2 * rank + 1, inside[members].argmax(axis=1)), (2 * rank + 2, A):
        has = offspring < size
        where, which = (members[has], np.broadcast_to(action, n)[has]), (base + offspring)[has]
        rows[where], child[where] = moves[which], members[which]
    return Collapsed(extended.take_rows(rows, T.sign), T, into, inside, root, child)
