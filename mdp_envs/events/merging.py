"""From the events of some rows to their outcomes: checking them, and merging those that agree."""

import numpy as np
from numpy.typing import NDArray

from mdp_envs.dynamics import MAX_REWARD
from mdp_envs.jit import compiled
from mdp_envs.rounding import DOUBLE_REMAINDER, SINGLE_REMAINDER, SUM_TOLERANCE

Floats = NDArray[np.float64]
SCATTER = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, for Fibonacci hashing


@compiled
def summarise(
    indptr: NDArray[np.int32],
    next_state: NDArray[np.int32],
    probability: Floats,
    reward: Floats,
    terminated: NDArray[np.bool_],
    R: Floats,
    size: Floats,
    ending: Floats,
) -> tuple[int, float]:
    """Fill in each row's mean reward, mean |reward| and chance of ending.

    A row that may pay -inf has that mean. One whose events all pay the same has an exact mean, and
    a ``size`` of 0. Returns the first row with a mistake, or -1, and the least |reward| above 0.
    """
    least = np.inf
    for row in range(len(R)):
        total = mean = mean_size = ends = 0.0
        low, high, is_sound = np.inf, -np.inf, True
        for i in range(np.uint32(indptr[row]), np.uint32(indptr[row + 1])):
            p, r = probability[i], reward[i]
            if p > 0:
                total, mean = total + p, mean + p * r
                mean_size += max(p, 1e-100) * abs(r)  # a rare reward is not lost
                ends += p if terminated[i] else 0.0
                low, high = r if r < low else low, r if r > high else high
                least = abs(r) if 0 < abs(r) < least else least
                is_sound &= (next_state[i] >= 0) | terminated[i]
            elif p != 0:  # it may be negative only by rounding
                is_sound &= p >= -(SINGLE_REMAINDER if np.float32(p) == p else DOUBLE_REMAINDER)
        if low == -np.inf or indptr[row] == indptr[row + 1]:
            R[row], size[row], ending[row] = min(low, 0.0), 0.0, 0.0
        elif is_sound and abs(total - 1) <= SUM_TOLERANCE and max(high, -low) <= MAX_REWARD:
            if np.isnan(mean):
                return row, least
            R[row], size[row] = (low, 0.0) if low == high else (mean / total, mean_size / total)
            ending[row] = ends / total
        else:
            return row, least
    return -1, least


@compiled
def merge(
    indptr: NDArray[np.int32],
    next_state: NDArray[np.int32],
    probability: Floats,
    reward: Floats,
    terminated: NDArray[np.bool_],
    for_table: bool,
) -> None:
    """Merge the events of each row that agree, drop those that cannot happen, and normalise.

    It works in place. In a table, events agree in next state, reward and ending. Otherwise the
    result is rows of P: only the next state counts, and endings are left out.

    Events that agree are mostly neighbours. Others are found in a hash table, whose slots hold
    places in the output. A place before the row's first is a free slot, so none need clearing.
    """
    widest = 1
    for row in range(len(indptr) - 1):
        widest = max(widest, indptr[row + 1] - indptr[row])
    bits = int(np.log2(widest)) + 3
    slots, shift = np.zeros(2**bits, np.uint32), np.uint64(64 - bits)  # each is a place, plus 1
    last_slot, one, reward_bits = np.uint64(2**bits - 1), np.uint64(1), reward.view(np.uint64)
    i = to = np.uint64(0)
    for row in range(len(indptr) - 1):
        first, end, total = to, np.uint64(indptr[row + 1]), 0.0
        while i < end:
            p, t, r, ends = probability[i], next_state[i], reward_bits[i], terminated[i]
            i += one
            if not p > 0:
                continue
            while i < end and not for_table and next_state[i] == t and terminated[i] == ends:
                p += max(probability[i], 0.0)
                i += one
            total += p
            if ends and not for_table:
                continue
            key = np.uint64(t) + (r + (r >> np.uint64(32)) if for_table else np.uint64(0))
            slot = key * np.uint64(SCATTER) >> shift
            while slots[slot] > first:
                k = slots[slot] - one
                if next_state[k] == t and (
                    not for_table or (reward_bits[k] == r and terminated[k] == ends)
                ):
                    probability[k] += p
                    break
                slot = (slot + one) & last_slot
            else:
                next_state[to], probability[to], reward_bits[to], terminated[to] = t, p, r, ends
                slots[slot] = to = to + one
        indptr[row + 1] = to
        if total != 1:
            for k in range(first, to):
                probability[k] /= total
