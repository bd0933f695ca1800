"""Putting a component's states in the order in which they will be swept.

``position`` is scratch space with an entry for every state, which is -1 before and after each call.
"""

import numpy as np

from planners.operators.arrays import EPS, Arrays, Indices, Lists, Values
from planners.operators.compiling import Index, inlined, prefetch, prefetch_states, unsigned
from planners.operators.warm_up import compiled

SAMPLE = 250  # states


@compiled
def remove_self_loops(
    indptr: Indices, next_state: Indices, probability: Values, R: Values, gamma: float
) -> None:
    """Make each action stand for repeating it until the state changes, in place.

    This is Jacobi's transformation. It has the same optimum, and sweeps get there sooner.
    """
    S, A = R.shape
    for s in range(S):
        for row in range(unsigned(s * A), unsigned(s * A + A)):
            outcomes, stay = range(indptr[row], indptr[row + unsigned(1)]), 0.0
            for i in outcomes:
                stay += probability[i] if next_state[i] == s else 0.0
            if stay > 0:
                repeats = 1 / max(1 - gamma * stay, EPS)
                R.flat[row] *= repeats
                for i in outcomes:
                    probability[i] *= 0.0 if next_state[i] == s else repeats


@inlined
def _value_alone(T: Arrays, V: Values, s: Index, position: Indices | None) -> float:
    """The value of ``s`` if every move to a state that has a position were a move to itself."""
    A, sign, best = unsigned(T.R.shape[1]), float(T.sign[s]), -np.inf
    for row in range(s * A, s * A + A):
        future, exits, stays = 0.0, T.ending.flat[row] if T.ending.size else 0.0, False
        for i in range(T.indptr[row], T.indptr[row + unsigned(1)]):
            t, p = T.next_state[i], T.probability[i]
            if t == s or (position is not None and position[t] >= 0):
                stays = True
            else:
                future, exits = future + p * V[t], exits + p
        Q = sign * (T.R.flat[row] + T.gamma * future)
        if stays:
            Q /= 1 - T.gamma + T.gamma * exits
        best = Q if Q > best else best
    return sign * best


@compiled
def solve_singletons(T: Arrays, V: Values, states: Indices) -> None:
    """Solve states that are components by themselves, which needs neither packing nor sweeps."""
    for j in range(len(states)):
        prefetch_states(T, states, j)
        s = unsigned(states[j])
        V[s] = _value_alone(T, V, s, None) if T.sign[s] else 0.0


@compiled
def shape_of(T: Arrays, members: Indices, position: Indices) -> tuple[float, bool]:
    """From a sample of a component, the chance of moving to a later member, and if it is deep.

    It is deep, as a grid is, if the states within k moves do not double in number with each k.
    """
    A, n = T.R.shape[1], len(members)
    for j in range(n):
        position[unsigned(members[j])] = j
    later = total = 0.0
    for j in range(0, n, 1 + n // SAMPLE):
        for i in range(T.indptr[members[j] * A], T.indptr[(members[j] + 1) * A]):
            later += T.probability[i] * (position[T.next_state[i]] > j)
            total += T.probability[i] * (position[T.next_state[i]] >= 0)

    queue, head, tail, layers = np.empty(n, np.int32), 0, 1, 0
    queue[0], position[members[-1]] = members[-1], -1
    while head < tail < min(n // 2, 8 * SAMPLE):
        head, layer, layers = tail, queue[head:tail], layers + 1
        for s in layer:
            for t in T.next_state[T.indptr[s * A] : T.indptr[(s + 1) * A]]:
                if position[t] >= 0:
                    queue[tail], position[t], tail = t, -1, tail + 1
    for j in range(n):
        position[unsigned(members[j])] = -1
    return later / total, layers > np.log2(tail)


@compiled
def order_outwards(
    T: Arrays, V: Values, members: Indices, position: Indices
) -> tuple[Indices, Indices]:
    """A component's states in layers by distance from its best ones, and where each layer ends.

    It is a breadth-first search backwards, from the states whose ``_value_alone`` is in the top 2%
    of its range. Those are where value enters the component.
    """
    A, n = T.R.shape[1], len(members)
    for j in range(n):
        position[unsigned(members[j])] = j
    alone, best, worst, size = np.empty(n), -np.inf, np.inf, 0
    for j in range(n):
        prefetch_states(T, members, j)
        s = unsigned(members[j])
        alone[j] = _value_alone(T, V, s, position)
        alone[j] = alone[j] if alone[j] < np.inf else -np.inf
        best = max(best, alone[j])
        worst = min(worst, alone[j]) if alone[j] > -np.inf else worst
        size += int(T.indptr[(members[j] + 1) * A] - T.indptr[members[j] * A])

    # The members that lead to member k are a linked list of moves, which starts at newest[k].
    newest, seen_by = np.full(n, -1, np.int32), np.full(n, -1, np.int32)
    source, older, moves = np.empty(size + 1, np.int32), np.empty(size + 1, np.int32), 0
    for j in range(n):
        for i in range(T.indptr[members[j] * A], T.indptr[(members[j] + 1) * A]):
            k = position[T.next_state[i]]
            if k >= 0 and seen_by[unsigned(k)] != j:
                source[moves], older[moves], newest[k], seen_by[k] = j, newest[k], moves, j
                moves += 1

    queue, layer_ends = np.empty(n, np.int32), np.empty(n, np.int32)
    is_new, head, tail, layers = alone < best - 0.02 * (best - worst), 0, 0, 0
    for j in range(n):
        if not is_new[j]:
            queue[tail], tail = j, tail + 1
    while head < tail:
        layer_ends[layers] = tail
        for k in range(head, tail):
            prefetch(source, newest[queue[min(k + 4, tail - 1)]])
            move = newest[queue[k]]
            while move >= 0:
                if is_new[source[move]]:
                    queue[tail], is_new[source[move]] = source[move], False
                    tail += 1
                move = older[move]
        head, layers = layer_ends[layers], layers + 1
    for j in range(n):
        position[unsigned(members[j])] = -1
        queue[j] = members[queue[j]]
    return queue, layer_ends[:layers]


@compiled
def dependents(T: Arrays, size: int) -> Lists:
    """For each block of ``size`` states, the blocks that lead to it.

    ``size`` is a power of 2.
    """
    S, A = T.R.shape
    blocks, shift = -(-S // size), unsigned(np.log2(size))
    last, indptr = np.full(blocks, -1), np.zeros(blocks + 2, np.uint32)
    read = np.empty(len(T.next_state) + 1, np.uint32)  # mostly never touched
    ends = np.zeros(blocks + 1, np.int64)
    for block in range(blocks):
        n = ends[block]
        for i in range(T.indptr[block * size * A], T.indptr[min((block + 1) * size, S) * A]):
            read[unsigned(n)] = other = T.next_state[i] >> shift
            n += last[other] != block
            last[other] = block
        ends[block + 1] = n
    for k in range(ends[-1]):
        indptr[read[k] + 2] += 1
    for block in range(blocks):
        indptr[block + 2] += indptr[block + 1]
    dependent = np.empty(ends[-1], np.uint32)
    for block in range(blocks):
        for k in range(ends[block], ends[block + 1]):
            dependent[indptr[read[k] + 1]] = block
            indptr[read[k] + 1] += 1
    return Lists(indptr[:-1], dependent)
