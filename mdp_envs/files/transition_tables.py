"""The CSV format: a row for each outcome of a state and an action."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdp_envs.errors import RowError
from mdp_envs.formats import cells, names
from mdp_envs.formats.sheet import Sheet, parse
from mdp_envs.importers import toy_text
from mdp_envs.model import MDP
from mdp_envs.outcomes import tabulate

REQUIRED = "state", "action", "next_state", "probability", "reward"
OPTIONAL = "terminated", "initial"
UNREAD = {  # columns that people may expect to change the model
    "player": "a CSV cannot hold a game, so pass `player=` instead",
    "terminal": "if it marks the outcomes that end an episode, call it terminated",
    "cost": "subtract it from the reward",
    "start": "if it holds the chance of starting in the row's state, call it initial",
    **dict.fromkeys(["legal", "mask", "available"], "give an illegal action no rows instead"),
}


def read(
    text: str, *, gamma: float, initial: Any = None, decimal: str | None = None, **options: Any
) -> tuple[MDP, tuple[Hashable, ...]]:
    """The model, and the states that are terminal only because they have no rows."""
    sheet = parse(text, REQUIRED)
    _check_other_columns(sheet)
    for column in sheet["state"], sheet["action"], sheet["next_state"]:
        if blank := [cell for cell in dict.fromkeys(column) if not cell.strip()]:
            raise sheet.fault(column, blank[0], "every row needs one, even where it repeats")
    states, (state, successor) = names.numbered(sheet["state"], sheet["next_state"])
    actions, (action,) = names.numbered(sheet["action"])
    p, reward = cells.numbers(sheet, [sheet["probability"], sheet["reward"]], decimal)
    cells.refuse_split(sheet, "reward", decimal, read=REQUIRED + OPTIONAL)
    ends = cells.flags(sheet, sheet["terminated"]) if "terminated" in sheet else False

    shape = len(states), len(actions)
    table = tabulate(shape, state, action, successor, p, reward, ends)
    mask = table.counts().reshape(shape) > 0
    if twins := _near_twins(states, state, successor):
        odd, other = twins
        raise ValueError(
            f"line {sheet.lines[np.argmax((state == odd) | (successor == odd))]}: "
            f"is {states[odd]!r} the state {states[other]!r}? Spell them alike, "
            "or let them differ by more than case and spaces"
        )
    start = _start(sheet, states, state, initial, decimal)
    found = {"mask": mask, "terminal": toy_text.final(table, mask), "initial": start}
    found |= {"states": states, "actions": actions}
    try:
        mdp = MDP(table, shape, gamma=gamma, **found | options)
    except RowError as error:
        lines = np.array(sheet.lines)[state * shape[1] + action == error.row].tolist()
        where = ", ".join(map(str, lines[:8])) + ", ..." * (len(lines) > 8)
        cause = str(error).replace(f" (row {error.row} of P)", "")
        raise ValueError(f"line{'s' * (len(lines) > 1)} {where}: {cause}") from None
    return mdp, tuple(states[s] for s in np.flatnonzero(~mask.any(axis=1)).tolist())


def _check_other_columns(sheet: Sheet) -> None:
    """Notes are passed over, but nothing that may have been meant to change the model."""
    for key, remedy in UNREAD.items():
        if key in sheet:
            raise ValueError(f"the column {key} would not be read: {remedy}")
    sheet.refuse_misspellings(of=REQUIRED + OPTIONAL)
    for title, key, column in zip(sheet.titles, sheet.keys, sheet.columns, strict=True):
        if key not in REQUIRED + OPTIONAL and "terminated" not in sheet and cells.are_flags(column):
            raise ValueError(
                f"the column {title!r} holds true and false: if it says where episodes end, "
                "call it terminated; if not, remove it"
            )


def _near_twins(
    states: Sequence[Hashable], state: NDArray, successor: NDArray
) -> tuple[int, int] | None:
    """A likely slip: a state that has no rows or no way in, and one with nearly the same name."""
    has_rows, is_reached = np.zeros((2, len(states)), dtype=bool)
    has_rows[state], is_reached[successor], is_reached[state[0]] = True, True, True
    is_odd = ~(has_rows & is_reached)
    first_like: dict[str, int] = {}
    for s, label in enumerate(states if is_odd.any() else []):
        twin = first_like.setdefault(names.loosely(label), s)
        if twin != s and (is_odd[s] or is_odd[twin]):
            return (s, twin) if is_odd[s] else (twin, s)
    return None


def _start(
    sheet: Sheet, states: Sequence[Hashable], state: NDArray, initial: Any, decimal: str | None
) -> Any:
    """The start: the argument's, or else that of the initial column, or else the first row's."""
    if isinstance(initial, list | np.ndarray):
        return initial
    start = np.zeros(len(states))
    if initial is not None:
        number = {str(label): s for s, label in enumerate(states)}
        for label, chance in (initial if isinstance(initial, Mapping) else {initial: 1}).items():
            if (text := names.name(str(label))) not in number:
                raise ValueError(f"initial names the state {label!r}, which is not in the file")
            start[number[text]] += chance
    elif "initial" in sheet:
        (chances,) = cells.numbers(sheet, [sheet["initial"]], decimal, blank=0.0)
        given = chances != 0
        start[state[given]] = chances[given]
        if (differs := given & (start[state] != chances)).any():
            line = sheet.lines[np.argmax(differs)]
            raise ValueError(f"line {line}: its state has another initial chance further down")
    else:
        start[state[0]] = 1
    return start
