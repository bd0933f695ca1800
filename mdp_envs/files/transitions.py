"""The CSV format: a row for each outcome of a state and an action."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from mdp_envs import checks
from mdp_envs.files import cells, disk, names
from mdp_envs.files.sheet import Sheet, parse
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
    except checks.RowError as error:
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


def write(mdp: MDP, file: BinaryIO) -> None:
    outcomes = mdp.outcomes.only(mdp.mask.ravel()[mdp.outcomes.rows()])
    state, action = np.divmod(outcomes.rows(), mdp.n_actions)
    for feature, present in {
        "a game": mdp.is_game,
        "a reference policy": mdp.reference is not None,
        "a horizon": mdp.horizon is not None,
        "observations": not mdp.observations.are_state_numbers,
        "the outcomes of illegal actions": (mdp.defined & ~mdp.mask)[~mdp.terminal].any(),
        "names that look like slips": _near_twins(mdp.states, state, outcomes.next_state),
    }.items():
        if present:
            raise ValueError(f"a CSV cannot hold {feature}: save the model as .npz")
    states = _cells("states", mdp.states, state)
    columns = {
        "state": states[state],
        "action": _cells("actions", mdp.actions, action)[action],
        "next_state": states[outcomes.next_state],
        "probability": outcomes.probability,
        "reward": outcomes.reward,
        "terminated": outcomes.terminated,
    }
    if mdp.initial[0] != 1:
        columns["initial"] = mdp.initial[state]
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    disk.write_csv(file, columns, rows)
    if file.tell() > disk.MAX_TEXT_BYTES:
        raise ValueError("as a CSV the model would be too large to load: save it as .npz")


def _cells(kind: str, labels: Sequence[Hashable], used: NDArray) -> NDArray[np.object_]:
    """The cell of each label, provided that reading them back gives each the same number."""
    written = np.array(names.cells_of(labels), dtype=object)
    found, (indices,) = names.numbered(written[used].tolist())
    if list(map(str, found)) != list(map(str, labels)) or not np.array_equal(indices, used):
        raise ValueError(
            f"a CSV would rename or renumber the {kind}, because one is never legal, is first used "
            "out of order, or has a name that a cell cannot keep: save the model as .npz"
        )
    return written
