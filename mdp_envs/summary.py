"""A model as text, so that its author can see what was read."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mdp_envs.outcomes import Outcomes
from mdp_envs.policies import Choices

NAMED = 8  # the most states that a line lists
TITLES = "state", "action", "next_state", "probability", "reward"


def summary_lines(table: Outcomes, choices: Choices, initial: NDArray, rows: int) -> list[str]:
    """The starts, the terminal states, those never entered, and the first ``rows`` outcomes."""
    states, terminal = choices.states, choices.ignored
    found = list(islice(_outcomes(table, choices), rows + 1))
    cells = [TITLES, *found[:rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    never_entered = ~terminal & (initial == 0)
    never_entered[table.next_state] = False
    lines = [f"starts in: {_names(states, initial > 0)}", f"terminal: {_names(states, terminal)}"]
    if never_entered.any():
        lines.append(f"never entered: {_names(states, never_entered)}")
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return [*lines, "..."] if len(found) > rows else lines


def _names(states: Sequence[Hashable], chosen: NDArray[np.bool_]) -> str:
    numbers = np.flatnonzero(chosen)
    names = ", ".join(repr(states[s]) for s in numbers[:NAMED].tolist()) or "none"
    return f"{names} and {len(numbers) - NAMED:,} more" if len(numbers) > NAMED else names


def _outcomes(table: Outcomes, choices: Choices) -> Iterator[tuple[str, ...]]:
    """The cells of each outcome of a legal action, outside the terminal states."""
    indptr, next_state, probability, reward, terminated = table
    states, actions, mask, terminal, _ = choices
    for s in map(int, np.flatnonzero(~terminal)):
        for a in map(int, np.flatnonzero(mask[s])):
            row = s * len(actions) + a
            for i in range(indptr[row], indptr[row + 1]):
                yield (
                    str(states[s]),
                    str(actions[a]),
                    str(states[int(next_state[i])]) + (" (ends)" if terminated[i] else ""),
                    f"{probability[i]:.10g}",
                    f"{reward[i] if reward.ndim == 1 else reward[s, a]:.10g}",
                )
