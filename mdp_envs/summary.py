"""A model as text, so that its author can see what was read."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mdp_envs.model import MDP
from mdp_envs.options import check_int

NAMED = 8  # the most states that a line lists
TITLES = "state", "action", "next_state", "probability", "reward"


def summary(mdp: MDP, rows: int) -> str:
    rows = check_int("rows", rows, 0)
    found = list(islice(_outcomes(mdp), rows + 1))
    table = [TITLES, *found[:rows]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    orphans = ~mdp.terminal & (mdp.initial == 0)  # where a misspelt name in a row's state shows
    orphans[mdp.table.next_state] = False
    lines = [
        f"starts in: {_names(mdp, mdp.initial > 0)}",
        f"terminal: {_names(mdp, mdp.terminal)}",
        *[f"never entered: {_names(mdp, orphans)}"] * bool(orphans.any()),
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table),
        *["..."] * (len(found) > rows),
    ]
    return "\n  ".join([repr(mdp), *lines])


def _names(mdp: MDP, chosen: NDArray[np.bool_]) -> str:
    states = np.flatnonzero(chosen)
    names = ", ".join(repr(mdp.states[s]) for s in states[:NAMED].tolist()) or "none"
    return f"{names} and {len(states) - NAMED:,} more" if len(states) > NAMED else names


def _outcomes(mdp: MDP) -> Iterator[tuple[str, ...]]:
    """The cells of each outcome of a legal action, outside the terminal states."""
    indptr, successor, probability, reward, ends = mdp.table
    for s in map(int, np.flatnonzero(~mdp.terminal)):
        for a in map(int, np.flatnonzero(mdp.mask[s])):
            row = s * mdp.n_actions + a
            for i in range(indptr[row], indptr[row + 1]):
                yield (
                    str(mdp.states[s]),
                    str(mdp.actions[a]),
                    str(mdp.states[int(successor[i])]) + " (ends)" * bool(ends[i]),
                    f"{probability[i]:g}",
                    f"{reward[i] if reward.ndim == 1 else reward[s, a]:.10g}",
                )
