"""The values of a Markov chain: solving x = R + gamma * P x, by the method that suits the chain.

- If it mixes quickly and never ends: relative value iteration.
- Otherwise one strongly connected component at a time: by elimination where that fills in little,
- and else by BiCGSTAB, with the weakest incomplete LU that makes it converge.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba.extending import overload

from mdp_envs.threads import WORK_PER_THREAD, in_parallel
from planners.fast.krylov import bicgstab
from planners.operators import elimination, graph
from planners.operators.arrays import HUGE, Arrays, Indices, Values
from planners.operators.bellman import Operator
from planners.operators.compiling import as_python, unsigned
from planners.operators.elimination import Block
from planners.operators.warm_up import compiled

# What an incomplete LU may drop, from symmetric Gauss-Seidel to the exact LU.
DROPS = np.inf, 0.05, 0.005, 0.0005, 0.0
PATIENCE = 60  # iterations, before a stronger preconditioner is tried
MAX_ITERATIONS = 3000  # with the strongest that does not fill in
DENSE = 600  # states; so few can be eliminated however they fill in


class ChainSolver:
    """Solves the chains of one problem, remembering which methods were too slow on the last ones.

    Nothing here is proved: whoever calls checks the residual.
    """

    def __init__(self) -> None:
        self.failed = False  # whether the last solve fell short of its accuracy
        self.iterated = False  # whether some chain has needed BiCGSTAB
        self.mixes_quickly = True
        self.allowance = 2  # sweep k gives up if the span is above this * 0.9^k * its early size
        self.sensitivity = 0.0  # the sum of a sweep's changes, for each unit by which g is too low
        self.largest_exact = 2**31  # a component with more states than this would fill in
        self.is_periodic = True  # until a component turns out not to be
        self.weakest, self.strongest = 0, len(DROPS) - 1  # of the preconditioners worth trying

    def solve(self, chain: Operator, accuracy: float, guide: Values | None = None) -> Values:
        """x with a residual of about ``accuracy``, or else ``failed``. It is always finite.

        ``guide`` roughly ranks the states by value.
        """
        self.failed, x = False, None
        with np.errstate(all="ignore"):
            if not chain.is_stored:
                x = self._by_products(chain, accuracy)
            elif self.mixes_quickly and len(chain.sign) > elimination.ALWAYS_EXACT:
                x = self._by_relative_values(chain.arrays, accuracy)
            if x is None:
                self.mixes_quickly = False
                x = self._by_components(chain, accuracy, guide)
        if -HUGE < x[x.argmin()] <= x[x.argmax()] < HUGE:
            return x
        self.failed = True
        return np.zeros(len(x))

    def _by_products(self, chain: Operator, accuracy: float) -> Values:
        """BiCGSTAB with no preconditioner, which needs of P only its product with a vector."""
        x, b, future = np.zeros(len(chain.sign)), chain.R[:, 0], chain.without_rewards()
        converged = bicgstab(lambda v: v - future(v), b, np.copy, x, accuracy, MAX_ITERATIONS)
        self.failed = not converged
        return x

    def _by_relative_values(self, chain: Arrays, accuracy: float) -> Values | None:
        """Sweep values relative to the mean reward g, then add g / (1 - gamma) to them all.

        In a chain that never ends, that common part is all that sweeps are slow to find, if the
        chain mixes quickly. Returns None if it does not.
        """
        if chain.gamma == 1 or chain.ending.size or not chain.sign.all():
            return None
        S = len(chain.sign)
        # Sweeps in place need half as many, which matters where few successors make mixing slower.
        if len(chain.next_state) < 4 * S and S > 10_000 and not self.sensitivity:
            zeros, x = np.broadcast_to(np.zeros(S), S), np.zeros(S)
            self.sensitivity = _sweep(chain, zeros, -1.0, x, x, 0, S)[2]
        is_large = len(chain.next_state) >= 2 * WORK_PER_THREAD and not self.sensitivity
        iterate = as_python(_relative_values) if is_large else _relative_values
        x, converged = iterate(chain, accuracy, self.sensitivity, self.allowance)
        self.allowance = 5
        return x if converged else None

    def _by_components(self, chain: Operator, accuracy: float, guide: Values | None) -> Values:
        """Eliminate each component in turn, and iterate on those that would fill in."""
        (label, components), S = graph.strong_components(chain), len(chain.sign)
        x, position, c = np.zeros(S), np.full(S, -1, dtype=np.int32), 0
        while True:
            c = elimination.solve_components(
                chain.arrays, x, components, c, position, self.largest_exact, 1e-6 * accuracy
            )
            if c == len(components.indptr) - 1:
                return x
            states = components.items[components.indptr[c] : components.indptr[c + 1]]
            if len(states) > 2000:
                self.largest_exact = min(self.largest_exact, int(0.9 * len(states)))
            states = self._downstream_first(chain, states, label, guide)
            block = elimination.block_of(chain.arrays, x, states, position)
            x[states], c = self._by_krylov(block, accuracy), c + 1

    def _downstream_first(
        self, chain: Operator, states: Indices, label: Indices, guide: Values | None
    ) -> Indices:
        """A component's states, in an order in which most moves lead to earlier ones.

        In a periodic chain that is the order of its phases. Elsewhere, a good policy flows
        towards high values.
        """
        if self.is_periodic:
            found, layers, onward = _breadth_first(chain.arrays, states, label)
            is_shallow = layers <= 3 * np.log2(len(states))  # everything is close to everything
            self.is_periodic = onward > 0.9
            if self.is_periodic:
                return found[::-1].copy()
            if not is_shallow:  # a sweep would carry values only a short way
                self.weakest = min(max(self.weakest, 1), self.strongest)
        return states.copy() if guide is None else states[np.argsort(-guide[states])]

    def _by_krylov(self, block: Block, accuracy: float) -> Values:
        """BiCGSTAB, with a stronger preconditioner each time that it is too slow."""
        x, n, self.iterated = np.zeros(len(block.b)), len(block.b), True
        while True:
            drop = DROPS[self.weakest]
            effort = n * n if n <= DENSE else int(10 / max(drop, 0.001))
            factors = elimination.factor(block, drop, effort)
            if len(factors.scale) == 0:  # it fills in, and so would the stronger ones
                self.weakest = self.strongest = self.weakest - 1
                continue
            if drop == 0:
                return elimination.substitute(factors, block.b)
            is_last = self.weakest == self.strongest and n > DENSE
            converged = bicgstab(
                partial(elimination.left_side, block),
                block.b,
                partial(elimination.substitute, factors),
                x,
                accuracy,
                MAX_ITERATIONS if is_last else PATIENCE,
            )
            if converged or is_last:
                self.failed |= not converged
                return x
            self.weakest += 1
            self.strongest = max(self.strongest, self.weakest)


@compiled
def _breadth_first(chain: Arrays, states: Indices, label: Indices) -> tuple[Indices, int, float]:
    """A component's states in layers by distance from one of them, and the number of layers.

    Also the share of all moves that lead to the next layer, which is near 1 in a periodic chain.
    """
    layer, queue = np.full(len(label), -1, np.int32), np.empty(len(states), np.int32)
    queue[0], layer[states[0]], tail, onward, total = states[0], 0, 1, 0.0, 0.0
    for head in range(len(states)):
        s = queue[head]
        for i in range(chain.indptr[s], chain.indptr[s + 1]):
            t = chain.next_state[i]
            if t != s and label[t] == label[s]:
                if layer[t] < 0:
                    layer[t], queue[tail] = layer[s] + 1, t
                    tail += 1
                onward += chain.probability[i] * (layer[t] > layer[s])
                total += chain.probability[i]
    return queue, layer[queue[-1]] + 1, onward / total


@compiled
def _relative_values(
    chain: Arrays, accuracy: float, sensitivity: float, allowance: int
) -> tuple[Values, bool]:
    """The values, and whether their sweeps converged quickly. With a ``sensitivity``, in place."""
    R = chain.R.reshape(len(chain.sign))
    g, low, high = R.mean(), R.min(), R.max()
    accuracy = max(accuracy, 1e-14 * max(high, -low))
    x = R - g
    new = x if sensitivity else np.empty(len(x))
    span = early = last = before_last = high - low
    sweeps = 1
    while span > accuracy:
        low, high, total = _sweep_all(chain, R, g, x, new)
        x, new, sweeps = new, x, sweeps + 1
        g += total / sensitivity if sensitivity else (low + high) / 2
        span, last, before_last = high - low, span, last
        early = max(early, span) if sweeps <= 3 else early
        is_stuck = sweeps > 3 and not sensitivity and span > 0.95 * before_last  # it cannot grow
        if not span <= accuracy and (is_stuck or not span <= allowance * early * 0.9**sweeps):
            return x, False
    return x + g / (1 - chain.gamma), True


def _sweep_all(chain: Arrays, R: Values, g: float, x: Values, new: Values) -> tuple[float, ...]:
    """``_sweep`` on every core. Compiled code has no threads, and uses one."""
    work = 0 if new is x else len(chain.next_state)
    lows, highs, totals = zip(*in_parallel(_sweep, len(x), work, chain, R, g, x, new), strict=True)
    return min(lows), max(highs), sum(totals)


@overload(_sweep_all, strict=False)
def _sweep_all_compiled(chain: Arrays, R: Values, g: float, x: Values, new: Values) -> Callable:
    return lambda chain, R, g, x, new: _sweep(chain, R, g, x, new, 0, len(x))


@compiled
def _sweep(
    chain: Arrays, R: Values, g: float, x: Values, new: Values, begin: int, end: int
) -> tuple[float, float, float]:
    """new = R - g + gamma * P x. Returns the least, the greatest and the sum of the changes."""
    low, high, total, in_place = np.inf, -np.inf, 0.0, new is x
    for s in range(unsigned(begin), unsigned(end)):
        future, i, stop = 0.0, unsigned(chain.indptr[s]), chain.indptr[s + unsigned(1)]
        while i < stop and not (in_place and chain.next_state[i] == s):
            future += chain.probability[i] * x[chain.next_state[i]]
            i += unsigned(1)
        value = R[s] - g + chain.gamma * future
        if i < stop:  # solve for a state that may stay put, or it would hold all the others up
            moves = 1.0
            for j in range(i, stop):
                if chain.next_state[j] == s:
                    moves -= chain.gamma * chain.probability[j]
                else:
                    value += chain.gamma * chain.probability[j] * x[chain.next_state[j]]
            value /= moves
        change, new[s] = value - x[s], value
        low, high = change if change < low else low, change if change > high else high
        total += change
    return low, high, total
