"""The exact outcomes of a call with a rejection loop, which draws until it succeeds.

The tree of such a call's draws has no end, but its rounds repeat. So the call is interrupted each
time that a ``while`` loop has drawn and comes back to its top. Two interruptions of one run of the
loop are the same if the local variables and the simulator's state are. They are the transient
states of an absorbing Markov chain, whose absorbing states are the call's outcomes.
"""

import dis
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from types import CodeType, FrameType
from typing import Any

import numpy as np
from scipy import sparse

from mdp_envs.simulators.chance import Path, Script

MAX_REPLAYS = 50_000  # of one call
CANNOT_INTERRUPT = (
    "a loop that draws until it succeeds cannot be followed inside a bare `except:`, or a "
    "`finally:` that draws. Catch `Exception`, or draw once with `choice`"
)


class _Interrupted(BaseException):
    """A loop is back at its top. The argument is all that decides how the call goes on."""


def outcomes_through_loops(
    call: Callable[[], tuple],
    script: Script,
    freeze: Callable[[dict[str, Any]], Hashable],
    abandon: Callable[[], None],
) -> list[tuple]:
    """The results of ``call``, with the first item of each replaced by its whole chance.

    ``freeze`` gives the simulator's present state, with these local variables, as a hashable value.
    ``abandon`` tidies up after a call that was interrupted.
    """
    prefixes: list[Path] = [()]  # for each transient state, one way to get there
    numbers: dict[Hashable, int] = {}
    moves, ends = [], []
    for source, prefix in enumerate(prefixes):
        for _ in script.ways(prefix):
            try:
                with _interrupting_loops(script, len(prefix), freeze):
                    result = call()
                ends.append((source, script.probability, result))
            except _Interrupted as interruption:
                abandon()
                target = numbers.setdefault(interruption.args[0], len(prefixes))
                if target == len(prefixes):
                    prefixes.append(script.path_so_far())
                moves.append((source, target, script.probability))
            if script.met_tail or len(moves) + len(ends) > MAX_REPLAYS:
                script.refuse_loop()
    if not moves:
        return [result for _, _, result in ends]
    visits = _expected_visits(moves, len(prefixes), {source for source, _, _ in ends})
    if visits is None:
        script.refuse("it has a loop that may draw for ever. Give the loop a way to end")
    return [(float(visits[source] * chance), *result[1:]) for source, chance, result in ends]


def _expected_visits(moves: list[tuple], n: int, exits: set[int]) -> np.ndarray | None:
    """Row 0 of the fundamental matrix (I - Q)^-1, or None if the chain may never be absorbed."""
    from scipy.sparse.csgraph import dijkstra
    from scipy.sparse.linalg import spsolve

    sources, targets, chances = zip(*moves, strict=True)
    Q_transposed = sparse.csr_matrix((chances, (targets, sources)), shape=(n, n))
    if not exits or np.isinf(dijkstra(Q_transposed, indices=list(exits), min_only=True)).any():
        return None
    return spsolve(sparse.identity(n, format="csr") - Q_transposed, np.eye(1, n)[0])


@contextmanager
def _interrupting_loops(script: Script, replayed: int, freeze: Callable) -> Iterator[None]:
    """Raise ``_Interrupted`` at the top of a loop that has drawn, past ``replayed`` picks."""
    serial_numbers = count()
    stopped_at: list[Path] = []  # the picks before the interruption, once there has been one

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        tops = _tops_of_while_loops(frame.f_code)
        if not tops or frame.f_globals.get("__package__") == __package__:
            return None
        # A run of a loop is known by the picks before it. They fix what Python does not show:
        # the iterators of the `for` loops around it, and the callers' unfinished expressions.
        runs: dict[int, tuple[int, tuple]] = {}

        def on_line(frame: FrameType, event: str, argument: Any) -> Any:
            offset = frame.f_lasti
            for top in [top for top in runs if top > offset]:
                del runs[top]  # an outer loop has gone round, so the next run is a new one
            if event == "line" and offset in tops:
                path = script.path_so_far()
                if offset not in runs:
                    runs[offset] = next(serial_numbers), path
                elif len(path) > max(replayed, len(runs[offset][1])):
                    state = runs[offset], freeze(dict(frame.f_locals))
                    stopped_at.append(path)
                    raise _Interrupted(state)
            return on_line

        return on_line

    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    except _Interrupted:
        if stopped_at.pop() != script.path_so_far():
            script.refuse(CANNOT_INTERRUPT)
        raise
    finally:
        sys.settrace(previous)
        if stopped_at:  # the simulator caught the interruption
            script.refuse(CANNOT_INTERRUPT)


@lru_cache(maxsize=4096)
def _tops_of_while_loops(code: CodeType) -> frozenset[int]:
    """The offsets to which the bytecode jumps back, but for those of ``for`` loops."""
    instructions = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
    targets = {i.argval for i in instructions if i.opcode in dis.hasjrel and i.argval < i.offset}
    return frozenset(
        target
        for target in targets
        if next(i for i in instructions if i.offset >= target).opname != "FOR_ITER"
    )
