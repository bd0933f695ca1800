"""Reading a policy from a ``.npy`` or CSV file."""

import io
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mdp_envs import checks
from mdp_envs.formats import cells, disk, names
from mdp_envs.formats.sheet import Sheet, parse
from mdp_envs.model import MDP
from mdp_envs.policies import completed, sums_to_one


def load_policy(
    path: str | PathLike[str],
    mdp: MDP,
    *,
    horizon: int | None = None,
    encoding: str = disk.ENCODING,
    decimal: str | None = None,
) -> NDArray:
    """A policy for ``mdp``: ``(S,)`` actions or ``(S, A)`` probabilities.

    A ``.npy`` file holds the array, which may have a leading step axis. A CSV has the columns
    ``state, action``, or ``state, action, probability``, or ``state`` and one column of
    probabilities for each action; it may leave out the states that offer no choice. It may also
    be bare numbers with a row for each state, as ``np.savetxt`` writes them. With a column
    ``step``, it has a rule for each step of the ``horizon``.
    """
    path = Path(path)
    with disk.naming(path):
        if path.suffix.lower() == ".npy":
            return _fitted(_array(path), mdp, steps=True)
        if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
            raise ValueError("a policy table must be a .npy or .csv file")
        text = disk.read_text(path, encoding)
        if re.fullmatch(r"[-+\d.eE,\s]*\d[,.\s]*", text):
            return _bare(text, mdp)
        sheet = parse(text, ["state"])
        if "step" not in sheet:
            return _titled(sheet, mdp, decimal)
        steps = [_titled(part, mdp, decimal) for part in _by_step(sheet)]
        if len(steps) != horizon:
            raise ValueError(f"it has {len(steps)} steps, so it needs a horizon of {len(steps)}")
        return np.array(steps)


def _by_step(sheet: Sheet) -> Iterator[Sheet]:
    """The rows of step 0, then those of step 1, and so on."""
    column, rows_at = sheet["step"], defaultdict(list)
    for row, cell in enumerate(column):
        if not cell.strip().isdecimal():
            raise sheet.fault(column, cell, "steps are numbered 0, 1, 2, ...")
        rows_at[int(cell)].append(row)
    for step in range(len(rows_at)):
        if not (rows := rows_at.get(step)):
            raise ValueError(f"there is no row for step {step}")
        columns = [[cells[row] for row in rows] for cells in sheet.columns]
        yield replace(sheet, columns=columns, lines=[sheet.lines[row] for row in rows])


def _array(path: Path) -> NDArray:
    try:
        return np.lib.format.open_memmap(path, mode="r")  # nothing is read until its shape fits
    except (ValueError, EOFError) as error:
        raise ValueError(f"the file is not a whole .npy array of numbers ({error})") from None


def _bare(text: str, mdp: MDP) -> NDArray:
    array = np.loadtxt(io.StringIO(text), delimiter="," if "," in text else None, ndmin=2)
    if array.shape != mdp.mask.shape or (mdp.n_actions == 1 and not array.any()):
        return _fitted(array.ravel() if 1 in array.shape else array, mdp, steps=False)
    _check_probabilities(array, np.arange(len(array)), range(1, len(array) + 1), mdp)
    return array


def _fitted(array: NDArray, mdp: MDP, steps: bool) -> NDArray:
    S, A = mdp.mask.shape
    fits = array.shape in ((S,), (S, A)) or (steps and array.shape[1:] in ((S,), (S, A)))
    if array.dtype.kind not in "biuf" or not fits:
        raise ValueError(
            f"the policy must be {S} actions or {(S, A)} probabilities, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if array.ndim > 1:
        return np.array(array)
    if not (is_action := np.isin(array, np.arange(A))).all():
        s = int(np.argmin(is_action))
        raise ValueError(f"{mdp.describe(s)}: {array[s]} is not an action in 0..{A - 1}")
    return np.array(array, dtype=int)


def _titled(sheet: Sheet, mdp: MDP, decimal: str | None) -> NDArray:
    state = _column(sheet, "state", mdp.states)
    policy = np.zeros(mdp.mask.shape)
    sheet.refuse_misspellings(of=["state", "probability"] if "action" in sheet else [])
    is_deterministic = "action" in sheet and "probability" not in sheet
    if is_deterministic:
        _refuse_repeats(sheet, state, "state")
        policy[state, _column(sheet, "action", mdp.actions)] = 1
    elif "action" in sheet:
        action = _column(sheet, "action", mdp.actions)
        _refuse_repeats(sheet, state * mdp.n_actions + action, "state and action")
        policy[state, action] = cells.numbers(sheet, [sheet["probability"]], decimal)[0]
    else:
        _refuse_repeats(sheet, state, "state")
        columns = _columns_by_action(sheet, mdp)
        chances = cells.numbers(sheet, list(columns.values()), decimal, blank=0.0)
        policy[state[:, None], list(columns)] = np.column_stack(chances)
    _check_probabilities(policy[state], state, sheet.lines, mdp)

    policy = completed(policy, mdp)
    return policy.argmax(axis=1) if is_deterministic else policy / policy.sum(axis=1)[:, None]


def _columns_by_action(sheet: Sheet, mdp: MDP) -> dict[int, list[str]]:
    """The columns whose titles name actions. If one is misspelt, the rows will not sum to 1."""
    numerals = [title for title in sheet.titles if names.INTEGER.fullmatch(title)]
    number = _numbers(sheet.titles, mdp.actions) | _numbers(numerals, mdp.actions)
    columns: dict[int, list[str]] = {}
    for title, column in zip(sheet.titles, sheet.columns, strict=True):
        a = None if column is sheet["state"] else number[title]
        if a is not None and columns.setdefault(a, column) is not column:
            raise ValueError(f"the header has more than one column for action {mdp.actions[a]!r}")
    if not columns:
        raise ValueError(f"no column is called action, or after one, such as {mdp.actions[0]}")
    return columns


def _check_probabilities(rows: NDArray, state: NDArray, lines: Sequence[int], mdp: MDP) -> None:
    valid = sums_to_one(rows)
    if not valid.all():
        i = int(np.argmin(valid))
        raise ValueError(
            f"line {lines[i]}: the probabilities of {mdp.describe(int(state[i]))} are "
            f"{rows[i].tolist()}; they must sum to 1, and none may be negative"
        )


def _column(sheet: Sheet, kind: str, labels: Sequence[Hashable]) -> NDArray[np.int64]:
    column = sheet[kind]
    number = _numbers(column, labels)
    for cell, index in number.items():
        if index is None:
            examples = ", ".join(map(str, labels[:4])) + ", ..." * (len(labels) > 4)
            raise sheet.fault(column, cell, f"it must name one of the {kind}s {examples}")
    return np.fromiter(map(number.__getitem__, column), np.int64, len(column))


def _numbers(column: list[str], labels: Sequence[Hashable]) -> dict[str, int | None]:
    """The index that each cell names. Numbers are indices only where no label looks like one."""
    texts = {cell: names.name(cell) for cell in column}
    known = [names.name("'" + str(label)) for label in labels]
    if all(map(names.INTEGER.fullmatch, texts.values())) and not any(map(_is_number, known)):
        known = [str(i) for i in range(len(labels))]
    exact, loose = _unique(known), _unique(map(names.loosely, known))
    return {cell: exact.get(text, loose.get(names.loosely(text))) for cell, text in texts.items()}


def _is_number(text: str) -> bool:
    return bool(cells.SPELLING["."].fullmatch(text))


def _unique(texts: Iterable[str]) -> dict[str, int | None]:
    """The position of each text, or None where it has several."""
    position: dict[str, int | None] = {}
    for i, text in enumerate(texts):
        position[text] = None if text in position else i
    return position


def _refuse_repeats(sheet: Sheet, keys: NDArray, what: str) -> None:
    if repeat := checks.first_repeat(keys):
        i, j = repeat
        raise ValueError(f"lines {sheet.lines[i]} and {sheet.lines[j]} are for the same {what}")
