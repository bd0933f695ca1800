"""The compiled Bellman operator: one lookahead, one reduction, and the loops made from them.

Indices are unsigned, which spares every array access a test for negative ones.
"""

import numpy as np

from planners.compiling import Index, compiled, inlined, prefetch_rows, unsigned
from planners.tables.table import EPS, Actions, Table, Values

LONG_ROW = 32  # outcomes; skipping a shorter row costs more than reading it


@inlined
def rows_of(table: Table, s: Index) -> range:
    """The rows ``s * A + a`` of a state's actions."""
    A = unsigned(table.R.shape[1])
    return range(unsigned(s) * A, unsigned(s) * A + A)


@inlined
def outcomes_of(table: Table, row: Index) -> range:
    return range(table.first[row], table.first[row + unsigned(1)])


@inlined
def lookahead(table: Table, V: Values, row: Index) -> float:
    """Q(s, a) = R(s, a) + gamma * sum_s' P(s' | s, a) V(s')"""
    future = 0.0
    for i in outcomes_of(table, row):
        future += table.probability[i] * V[table.successor[i]]
    return float(table.R.flat[row] + table.gamma * future)


@inlined
def larger(a: float, b: float) -> float:
    """max, as one instruction. A NaN in ``a`` is kept, and one in ``b`` is passed over."""
    return b if b > a else a


@inlined
def reduce(table: Table, s: Index, Q: Values) -> float:
    """V(s) from Q(s, .): the max, the min, or at a temperature the soft max or min."""
    sign, best = table.sign[s] or 1, -np.inf
    for a in range(len(Q)):
        best = larger(best, sign * Q[a])
    if table.temperature > 0 and table.sign[s] and abs(best) < np.inf:
        # best + beta * log sum_a ref(a) exp((Q(a) - best) / beta). At a high temperature the
        # sum is so close to 1 that only its shortfall from 1 can be computed accurately.
        total = shortfall = 0.0
        for a in range(len(Q)):
            x = (sign * Q[a] - best) / table.temperature
            change = np.expm1(x) if x > -0.5 else 0.0
            term = 1 + change if x > -0.5 else np.exp(x)
            total += table.reference[s, a] * term
            shortfall += table.reference[s, a] * (change if x > -0.5 else term - 1)
        best += table.temperature * (np.log1p(shortfall) if total > 0.5 else np.log(total))
    return float(sign * best)


@inlined
def backup(table: Table, V: Values, s: Index, Q: Values) -> float:
    """(T V)(s). ``Q`` is room for one value for each action."""
    if len(Q) == 1:
        return lookahead(table, V, unsigned(s))
    if table.sign[s] > 0 and table.temperature == 0:  # the usual case needs no room
        best = -np.inf
        for row in rows_of(table, s):
            best = larger(best, lookahead(table, V, row))
        return best
    for a, row in enumerate(rows_of(table, s)):
        Q[a] = lookahead(table, V, row)
    return reduce(table, s, Q)


@inlined
def advantage(table: Table, V: Values, s: Index, row: Index) -> tuple[float, float]:
    """Q(s, a) - V(s), and a bound on its error.

    Written in differences, R + gamma * sum P (V(s') - V(s)) - leak * V(s), its rounding grows
    with the rewards and not with the values, which may be a million times larger.
    """
    here, R, change, spread = float(V[s]), float(table.R.flat[row]), 0.0, 0.0
    for i in outcomes_of(table, row):
        step = table.probability[i] * (V[table.successor[i]] - here)
        change += step
        spread += abs(step)
    lost = (1 - table.gamma + table.gamma * entry(table.ending, row)) * here
    error = table.precision * (abs(R) + spread + abs(lost)) + entry(table.noise, row)
    return R + table.gamma * change - lost, error


@inlined
def entry(field: Values, row: Index) -> float:
    """One entry of a field that may be ``ZEROS``."""
    return float(field.flat[row]) if field.size else 0.0


@compiled
def fill_lookaheads(table: Table, V: Values, Q: Values, begin: int, end: int) -> None:
    for s in range(begin, end):
        for row in rows_of(table, s):
            Q.flat[row] = lookahead(table, V, row)


@compiled
def fill_reductions(table: Table, Q: Values, V: Values, begin: int, end: int) -> None:
    for s in range(unsigned(begin), unsigned(end)):
        V[s] = reduce(table, s, Q[s])


@compiled
def fill_backups(table: Table, V: Values, TV: Values, begin: int, end: int) -> None:
    """A sweep, in place if ``TV`` is ``V``."""
    Q = np.empty(table.R.shape[1])
    for s in range(unsigned(begin), unsigned(end)):
        TV[s] = backup(table, V, s, Q)


@compiled
def fill_advantages(
    table: Table, V: Values, gain: Values, error: Values, begin: int, end: int
) -> None:
    for s in range(unsigned(begin), unsigned(end)):
        for row in rows_of(table, s):
            if table.sign[s] == 0 or abs(table.R.flat[row]) == np.inf:
                gain.flat[row], error.flat[row] = table.R.flat[row] if table.sign[s] else 0.0, 0.0
            else:
                gain.flat[row], error.flat[row] = advantage(table, V, s, row)


@compiled
def improve(
    table: Table,
    V: Values,
    V_range: tuple[float, float],
    policy: Actions,
    residual: Values,
    lead: Values,
    begin: int,
    end: int,
) -> tuple[float, int, int]:
    """Switch ``policy`` to actions that are surely better, and fill ``residual`` for it.

    ``lead`` is, before and after, a proved margin by which each state's action beats the others.
    Returns a proved bound on both ``|T V - V|`` and ``|T^policy V - V|``, how many states
    switched, and at how many the residual is more than rounding.
    """
    A, (lowest, highest) = table.R.shape[1], V_range
    margin = 2 * table.precision * max(highest, -lowest)
    screen = len(table.successor) >= LONG_ROW * table.R.size
    far_apart = len(table.successor) >= LONG_ROW * len(V)  # the policy's rows, in memory
    rough, worst, switched, unsettled = np.empty(A), 0.0, 0, 0
    for s in range(unsigned(begin), unsigned(end)):
        if far_apart:
            ahead = min(s + unsigned(12), unsigned(end - 1))
            soon = ahead * unsigned(A) + unsigned(policy[ahead])
            prefetch_rows(table, soon, soon + unsigned(1))

        sign, rows = float(table.sign[s]), rows_of(table, s)
        if sign == 0:
            residual[s] = 0.0
            continue
        held = chosen = rows.start + unsigned(policy[s])
        gain, error = advantage(table, V, s, held)
        gain *= sign
        top, blur = gain + error, 2 * EPS * abs(V[s])
        if not lead[s] > 0 and A > 1:
            # A Q below the bar loses whatever its rounding, since an R that close to it is small.
            bar = sign * V[s] + gain - 2 * (error + margin + table.precision * abs(gain))
            hope, rival = table.gamma * (highest if sign > 0 else -lowest), -np.inf
            for row in rows:
                if screen and sign * table.R.flat[row] + hope < bar:
                    Q = float(sign * table.R.flat[row] + hope)  # even if it led to the best state
                else:
                    Q = sign * lookahead(table, V, row)
                rough[row - rows.start] = Q + entry(table.noise, row)
            rough[held - rows.start] = -np.inf
            for a in range(A):
                rival = larger(rival, rough[a])
            for row in rows if rival >= bar else range(held, held):
                if rough[row - rows.start] >= bar:
                    other, other_error = advantage(table, V, s, row)
                    top = larger(top, sign * other + other_error)
                    if sign * other - other_error > gain + error + blur:
                        chosen, gain, error = row, sign * other, other_error
            lead[s] = (bar - rival) * (1 - 2 * table.precision)
        policy[s], residual[s] = chosen - rows.start, sign * gain
        worst = larger(worst, larger(top, error - gain)) if abs(gain) < np.inf else np.inf
        switched += chosen != held
        unsettled += abs(gain) > error + blur
    return worst, switched, unsettled


@inlined
def relax(table: Table, V: Values, s: Index, Q: Values) -> float:
    """Update V(s) in place, and return how far beyond rounding it moved."""
    old, new = float(V[s]), backup(table, V, s, Q)
    V[s] = new
    return abs(new - old) - EPS * abs(old)


@compiled
def sweep_components(
    table: Table, V: Values, starts: np.ndarray, enough: float, sweeps: int
) -> bool:
    """Sweep each range of states, back and forth, until no value moves by more than ``enough``.

    Returns whether so many ``sweeps`` were enough. After a range where not, the rest get two.
    """
    Q, settled = np.empty(table.R.shape[1]), True
    for c in range(len(starts) - 1):
        begin, end = starts[c] - starts[0], starts[c + 1] - starts[0]
        for sweep in range(sweeps if settled else 2):
            moved = 0.0
            for i in range(begin, end):
                s = unsigned(begin + end - 1 - i if sweep % 2 else i)
                moved = larger(moved, relax(table, V, s, Q))
            if moved <= enough or (end - begin == 1 and table.temperature == 0):
                break
        else:
            settled = False
    return settled


@compiled
def sweep_wave(
    table: Table,
    V: Values,
    size: int,
    readers: tuple[np.ndarray, np.ndarray],
    stale: Values,
    begin: int,
    fronts: np.ndarray,
    enough: float,
) -> tuple[int, int]:
    """For each front, sweep the stale blocks of ``size`` states from ``begin`` up to it.

    ``stale`` sums how far the values that a block reads have moved since its last update, and
    ``readers`` lists who reads each block. Returns the first stale block, and the updates made.
    """
    Q, updates = np.empty(table.R.shape[1]), 0
    first_reader, reader = readers
    for front in fronts:
        blocks, begin = range(unsigned(begin), unsigned(front)), front
        for block in blocks:
            if stale[block] <= enough:
                continue
            stale[block] = moved = 0.0
            low = block * unsigned(size)
            for s in range(low, min(low + unsigned(size), unsigned(len(V)))):
                moved = larger(moved, relax(table, V, s, Q))
            updates += size
            for i in range(first_reader[block], first_reader[block + unsigned(1)]):
                stale[reader[i]] += moved
                if reader[i] <= block and stale[reader[i]] > enough:
                    begin = min(begin, int(reader[i]))
    return begin, updates
