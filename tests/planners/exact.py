"""Brute force in exact fractions, and the tiny awkward models to run it on.

It shares nothing with the planners: it tries every deterministic policy, and solves each chain
by Gauss-Jordan elimination.
"""

import math
from fractions import Fraction
from itertools import product
from numbers import Integral

import numpy as np

from mdp_envs import MDP

UNDEFINED = None
GAMMAS = 0.0, 0.5, 0.999999, 1.0, 1.0, 1.0


def tiny_model(seed, game=False, wide=False):
    """Up to 4 states and 3 actions, with ties, zero rewards, masks, dead ends and endings.

    The rewards of a ``wide`` one span 1e-12 to 1e12.
    """
    rng = np.random.default_rng(seed)
    S, A = int(rng.integers(1, 5)), int(rng.integers(1, 4))
    scale = 10.0 ** rng.integers(-12, 13) if rng.random() < 0.6 else 1.0
    palettes = [0, 1], [0, -1], [0, 0, 0, 1, -1], [-1, -2, 0.5], [0, 0.1, 0.2, 0.3, -0.3, -0.7]
    palette = np.array(palettes[rng.integers(len(palettes))], dtype=float)
    if rng.random() < 0.15:
        palette = palette * 10.0 ** rng.integers(-6, 7, len(palette))
    if wide:
        scale, signs = 1.0, rng.choice(np.sign(palette), 6)
        palette = (
            signs * rng.choice([1, 0.3, 7], 6) * 10.0 ** np.r_[-12, 12, rng.integers(-12, 13, 4)]
        )
    ends, by_pair = rng.choice([0, 0.15, 0.5]), rng.random() < 0.6
    chances = [1], [1], [0.5, 0.5], [0.7, 0.3], [1 / 3] * 3, [0.1, 0.2, 0.7], [1 - 1e-4, 1e-4]
    terminal = (rng.random(S) < 0.2) & (np.arange(S) > 0)
    mask = rng.random((S, A)) < 0.8
    mask[np.arange(S), rng.integers(A, size=S)] = True

    traps, rows = rng.random(S) < rng.choice([0, 0, 0.5]), []
    for s, a in product(np.flatnonzero(~terminal), range(A)):
        if mask[s, a] or rng.random() < 0.3:  # some illegal actions have outcomes too
            reward = rng.choice(palette)
            for p in chances[rng.integers(len(chances))]:
                reward = reward if by_pair else rng.choice(palette)
                outcome = (s, False) if traps[s] else (rng.integers(S), rng.random() < ends)
                rows.append((s, a, outcome[0], p, scale * reward, outcome[1]))
    return MDP.from_outcomes(
        (S, A),
        *map(np.array, zip(*rows, strict=True)),
        gamma=GAMMAS[rng.integers(len(GAMMAS))],
        terminal=terminal,
        mask=mask,
        player=rng.integers(2, size=S) if game else None,
    )


def random_policy(mdp, seed):
    """Legal probabilities, about half of them zero."""
    rng = np.random.default_rng(seed)
    weights = rng.choice([0, 0, 1, 1, 0.3], mdp.mask.shape) * mdp.mask
    weights = np.where(weights.any(axis=1, keepdims=True), weights, mdp.mask)
    return weights / weights.sum(axis=1, keepdims=True)


class Exact:
    def __init__(self, mdp):
        self.mdp, self.S, self.gamma = mdp, mdp.n_states, Fraction(mdp.gamma)
        self.outcomes = [array.tolist() for array in mdp.outcomes]
        self.close_call = False  # some loop's gains and losses cancel, or nearly
        self.endless = False  # some play never ends
        self._rows, self._values = {}, {}  # each is worked out once

    def rules(self, policy):
        """For each state, the pairs (action, weight) that the policy takes there."""
        rules = []
        for s, terminal in enumerate(self.mdp.terminal):
            if terminal:
                rules.append(())
            elif isinstance(policy[s], Integral):
                rules.append(((int(policy[s]), 1),))
            else:
                rules.append(tuple((a, weight) for a, weight in enumerate(policy[s]) if weight))
        return tuple(rules)

    def chain(self, rules):
        """P, R and the mean |reward| of a policy, with every distribution rescaled exactly."""
        for key in enumerate(rules):
            if key not in self._rows:
                self._rows[key] = self._row(*key)
        return zip(*(self._rows[key] for key in enumerate(rules)), strict=True)

    def _row(self, s, rule):
        P, R, size = [Fraction(0)] * self.S, Fraction(0), Fraction(0)
        indptr, *columns = self.outcomes
        for a, weight in rule:
            row = s * self.mdp.n_actions + a
            successors, chances, *rest = (c[indptr[row] : indptr[row + 1]] for c in columns)
            total = sum(map(Fraction, chances)) * sum(Fraction(w) for _, w in rule)
            share = Fraction(weight) / total
            for successor, p, reward, done in zip(successors, chances, *rest, strict=True):
                chance = share * Fraction(p)
                paid = chance * Fraction(reward)
                R, size = R + paid, size + abs(paid)
                if not done:
                    P[successor] += chance
        return P, R, size

    def value(self, policy):
        rules = self.rules(policy)
        if rules not in self._values:
            self._values[rules] = self._value(*self.chain(rules))
        return list(self._values[rules])

    def _value(self, P, R, size):
        states = range(self.S)
        if self.gamma < 1:
            return _solve(_identity_minus(self.gamma, P, states), R)
        successors = [[t for t in states if row[t]] for row in P]
        reach = [{s} for s in states]
        for _, s in product(states, states):
            reach[s] |= {u for t in reach[s] for u in successors[t]}
        worth = {}
        for s in states:
            if all(s in reach[t] for t in reach[s]) and all(_is_whole(P[t]) for t in reach[s]):
                worth[s] = self._worth_of_staying(sorted(reach[s]), P, R, size)
        passing = [s for s in states if s not in worth]
        matrix = _identity_minus(1, P, passing)
        finite = dict(zip(passing, _solve(matrix, [R[s] for s in passing]), strict=True))
        V = []
        for s in states:
            fates = {worth[t] for t in reach[s] if t in worth} - {0}
            V.append(UNDEFINED if len(fates) > 1 else fates.pop() if fates else finite.get(s, 0))
        return V

    def scale(self, policy):
        """The expected discounted sum of |reward|, and at least the least that it collects."""
        sizes = Exact(self.mdp)
        sizes.outcomes[3] = [abs(reward) for reward in self.outcomes[3]]
        taken = (np.eye(self.mdp.n_actions)[policy] if np.ndim(policy) == 1 else policy) > 0
        paid = np.abs(self.mdp.outcomes.reward[taken.ravel()[self.mdp.outcomes.rows()]])
        least = paid.min(initial=np.inf, where=paid > 0) if paid.any() else 0
        return np.array([max(float(total), least) for total in sizes.value(policy)])

    def _worth_of_staying(self, members, P, R, size):
        self.endless = True
        if not any(size[s] for s in members):
            return 0
        balance = [[(s == t) - P[s][t] for s in members] for t in members[1:]]
        share = _solve([[1] * len(members), *balance], [1] + [0] * len(balance))
        gain = sum(d * R[s] for d, s in zip(share, members, strict=True))
        self.close_call |= abs(gain) <= 1e-13 * max(size[s] for s in members)
        return UNDEFINED if gain == 0 else math.inf if gain > 0 else -math.inf

    def optimum(self, fixed=None, player=None):
        """max over player 0's policies of the min over player 1's. ``player`` may be ``fixed``."""

        def rules(who):
            mine = (self.mdp.player == who) & ~self.mdp.terminal
            return product(
                *(
                    ([fixed[s]] if who == player else np.flatnonzero(legal)) if mine[s] else [None]
                    for s, legal in enumerate(self.mdp.mask)
                )
            )

        def against(first):
            for second in rules(1):
                yield self.value(
                    [b if a is None else a for a, b in zip(first, second, strict=True)]
                )

        return _best([_best(list(against(first)), -1) for first in rules(0)], +1)

    def over_horizon(self, horizon, policy=None):
        """The values at step 0, of the optimum or of a policy with a step axis."""
        V = [0] * self.S
        for h in reversed(range(horizon)):
            if policy is not None:
                V = self._backup(policy[h], V)
                continue
            first_legal = self.mdp.mask.argmax(axis=1)
            choices = [np.where(legal, a, first_legal) for a, legal in enumerate(self.mdp.mask.T)]
            Q = zip(*(self._backup(choice, V) for choice in choices), strict=True)
            V = [min(q) if who else max(q) for q, who in zip(Q, self.mdp.player, strict=True)]
        return V

    def _backup(self, policy, V):
        P, R, _ = self.chain(self.rules(policy))
        return [
            r + self.gamma * sum(map(Fraction.__mul__, row, V)) for row, r in zip(P, R, strict=True)
        ]


def _best(candidates, side):
    """The best value of each state: undefined if one is, unless another is infinitely good."""
    best = []
    for values in zip(*candidates, strict=True):
        top = max((side * v for v in values if v is not UNDEFINED), default=UNDEFINED)
        best.append(UNDEFINED if UNDEFINED in values and top != math.inf else side * top)
    return best


# Fractions are slow and most entries are 0, so these three do no arithmetic on zeros.
def _is_whole(chances):
    return sum(filter(None, chances)) == 1


def _identity_minus(gamma, P, states):
    return [[(s == t) - (gamma * P[s][t] if P[s][t] else 0) for t in states] for s in states]


def _solve(matrix, b):
    rows = [[*row, value] for row, value in zip(matrix, b, strict=True)]
    for i in range(len(rows)):
        pivot = next(j for j in range(i, len(rows)) if rows[j][i])
        rows[i], rows[pivot] = rows[pivot], rows[i]
        divisor = Fraction(rows[i][i])
        rows[i] = [x / divisor if x else 0 for x in rows[i]]
        for j, row in enumerate(rows):
            if j != i and row[i]:
                rows[j] = [x - row[i] * y if y else x for x, y in zip(row, rows[i], strict=True)]
    return [Fraction(row[-1]) for row in rows]


def assert_within(V, truth, bounds):
    """Each entry of V is within its bound of the truth, and infinite exactly where that is."""
    for s, (value, true, bound) in enumerate(
        zip(V, truth, np.broadcast_to(bounds, len(V)), strict=True)
    ):
        assert true is not UNDEFINED, f"state {s} has no value, but got {value}"
        if math.isinf(value) or true in (math.inf, -math.inf):
            assert value == true, f"state {s}"
        else:
            error = abs(Fraction(value) - Fraction(true))
            assert error <= float(bound), (
                f"state {s} is off by {float(error)}, over the bound {bound}"
            )
