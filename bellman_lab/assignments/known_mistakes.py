"""Dynamic programming done wrong, in the ways that students do it wrong."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bellman_lab.assignments.answers import ILLEGAL, Mistake
from bellman_lab.assignments.random_models import Transitions, transitions_of
from mdp_envs import MDP
from mdp_envs.policies import as_probabilities

NO_GAMMA = "gamma left out"
GAMMA_ON_REWARD = "gamma applied to the reward"
PAST_THE_END = "bootstrapping past the end"
TRUNCATION = "truncation taken for termination"
MAX_FROM_ZERO = "a max started at 0"
OVERWRITTEN = "repeated successors overwritten"
INTEGERS = "integer values"
NO_ABS = "no abs in the stopping test"
SWAPPED = "SARSA and Q-learning swapped"
BOTH_MAXIMISE = "both players maximising"
BETA_INVERTED = "exp(beta * Q) for exp(Q / beta)"
IN_PLACE = "updating V in place, where one synchronous backup is asked for"

MAX_SWEEPS = 500  # iteration on integers can cycle for ever
EVERY_STATE = slice(None)


@dataclass(frozen=True)
class Iteration:
    """Value iteration or policy evaluation on dense arrays, with a field for each mistake."""

    R: NDArray  # (S, A)
    P: NDArray  # (S, A, S), without the endings
    gamma: float
    legal: NDArray  # (S, A)
    sign: NDArray  # (S,): -1 where the player minimises
    policy: NDArray | None  # (S, A), if it is evaluated
    floor: float = -np.inf
    dtype: type = float
    in_place: bool = False
    size: Callable[[NDArray], NDArray] = np.abs  # of a change, in the stopping test

    def signed_lookahead(self, V: NDArray, s: Any = EVERY_STATE) -> NDArray:
        """The lookahead, as the player to move sees it."""
        Q = self.R[s] + self.gamma * (self.P[s] @ V)
        return np.where(self.legal[s], self.sign[s, None] * Q, -np.inf)

    def backup(self, V: NDArray, s: Any = EVERY_STATE) -> NDArray:
        if self.policy is not None:
            return (self.policy[s] * np.where(self.legal[s], self.signed_lookahead(V, s), 0)).sum(
                axis=-1
            )
        return self.sign[s] * self.signed_lookahead(V, s).max(axis=-1, initial=self.floor)

    def sweep(self, V: NDArray) -> NDArray:
        if not self.in_place:
            return self.backup(V).astype(self.dtype)
        V = V.astype(self.dtype)
        for s in range(len(V)):
            V[s] = self.backup(V, s)
        return V

    def converged(self, tol: float) -> NDArray:
        V = np.zeros(len(self.R))
        for _ in range(MAX_SWEEPS):
            before, V = V, self.sweep(V)
            if self.size(V - before).max() < tol:
                break
        return V

    def actions(self, V: NDArray) -> NDArray:
        return (self.signed_lookahead(V) if self.policy is None else self.policy).argmax(axis=1)


def in_one_backup(mdp: MDP, V: NDArray) -> list[Mistake]:
    right = _right_iteration(mdp)
    variants = [
        *_wrong_operators(mdp, right),
        (INTEGERS, replace(right, dtype=int)),
        (IN_PLACE, replace(right, in_place=True)),
    ]
    return [Mistake(name, wrong.sweep(V), wrong.actions(V)) for name, wrong in variants]


def in_iteration(
    mdp: MDP, tol: float, policy: NDArray | None = None, rising: bool | None = None
) -> list[Mistake]:
    """What wrong iterations return.

    ``rising`` says whether values rise from 0 or fall. It adds the mistakes whose result depends
    on the path from V = 0: integer arrays, and a stopping test without abs.
    """
    right = _right_iteration(mdp, policy)
    variants = list(_wrong_operators(mdp, right))
    if rising is not None:
        # Without abs, a test sees either rises or falls. Take the one that misses these.
        one_sided: Any = np.negative if rising else np.positive
        for sweeps in right, replace(right, in_place=True):
            variants.append((INTEGERS, replace(sweeps, dtype=int)))
            variants.append((NO_ABS, replace(sweeps, size=one_sided)))
    ends = [(name, wrong, wrong.converged(tol)) for name, wrong in variants]
    return [Mistake(name, V, wrong.actions(V)) for name, wrong, V in ends]


def in_improvement(mdp: MDP, tol: float) -> Mistake:
    """Policy iteration whose max starts at 0: if no action beats that, it takes the first."""
    right, tried = _right_iteration(mdp), []
    actions = first = mdp.mask.argmax(axis=1)
    while actions.tolist() not in tried:
        tried.append(actions.tolist())
        V = replace(right, policy=as_probabilities(actions, mdp.n_actions)).converged(tol)
        actions = np.where(right.backup(V) > 0, right.actions(V), first)
    return Mistake(MAX_FROM_ZERO, V, actions)


def _right_iteration(mdp: MDP, policy: NDArray | None = None) -> Iteration:
    return Iteration(*_arrays(transitions_of(mdp)), mdp.gamma, mdp.mask, 1 - 2 * mdp.player, policy)


def _wrong_operators(mdp: MDP, right: Iteration) -> Iterator[tuple[str, Iteration]]:
    P = transitions_of(mdp)
    yield NO_GAMMA, replace(right, gamma=1.0)
    yield GAMMA_ON_REWARD, replace(right, R=right.gamma * right.R)
    yield PAST_THE_END, replace(right, P=_arrays(P, endings=False)[1])
    last_only = [[list({o[1]: o for o in outcomes}.values()) for outcomes in row] for row in P]
    R_lost, P_lost = _arrays(last_only)
    yield OVERWRITTEN, replace(right, P=P_lost)
    yield OVERWRITTEN, replace(right, P=P_lost, R=R_lost)
    if right.policy is None:
        yield ILLEGAL, replace(right, legal=np.ones_like(right.legal))
        if mdp.is_game:
            yield BOTH_MAXIMISE, replace(right, sign=np.ones_like(right.sign))
        else:
            yield MAX_FROM_ZERO, replace(right, floor=0.0)


def _arrays(table: Transitions, endings: bool = True) -> tuple[NDArray, NDArray]:
    S, A = len(table), len(table[0])
    R, P = np.zeros((S, A)), np.zeros((S, A, S))
    for s, a in np.ndindex(S, A):
        for p, successor, reward, ends in table[s][a]:
            R[s, a] += p * reward
            P[s, a, successor] += 0 if ends and endings else p
    return R, P
