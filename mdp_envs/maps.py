"""Reading the map of a grid from text, as people type it or save it from a spreadsheet."""

import re
import textwrap
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

MAX_CHARACTERS = 20_000_000
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}  # (down, right)

Place = tuple[int, int]  # (row, column)


class Cell(IntEnum):
    FLOOR = 0
    START = 1
    GOAL = 2
    WALL = 3
    PIT = 4
    PRIZE = 5
    CLIFF = 6


LETTERS = {
    ".": Cell.FLOOR,
    "F": Cell.FLOOR,
    "S": Cell.START,
    "G": Cell.GOAL,
    "#": Cell.WALL,
    "H": Cell.PIT,
    "$": Cell.PRIZE,
    "C": Cell.CLIFF,
}
LEGEND = (
    "a cell is . or F (floor), S (start), G (goal), # (wall), H (pit), $ (prize), C (cliff), "
    "or a signed number such as +1 or -0.5 (an exit that pays it)"
)
NUMBER = re.compile(r"[+-]\d{1,15}(\.\d{1,17})?")


def read_map(layout: str | Sequence[str]) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    """The kind of each cell, and the number written in it (NaN where there is a letter).

    >>> read_map("s, ., +1")
    (array([[1, 0, 5]], dtype=int8), array([[nan, nan,  1.]]))
    """
    rows = _split(_lines(layout))
    first, width = next((number, len(row)) for number, row in rows.items())
    for number, row in rows.items():
        for cell in dict.fromkeys(row):
            if cell not in LETTERS and not NUMBER.fullmatch(cell):
                what = repr(cell[:20]) if cell else "empty"
                raise ValueError(f"line {number}: cell {row.index(cell) + 1} is {what}; {LEGEND}")
        if len(row) != width:
            raise ValueError(f"line {number} has {len(row)} cells, but line {first} has {width}")
    symbols, which = np.unique(list(rows.values()), return_inverse=True)
    numbers = np.array([np.nan if cell in LETTERS else float(cell) for cell in symbols])
    kinds = [LETTERS.get(cell, Cell.PIT if cell[0] == "-" else Cell.PRIZE) for cell in symbols]
    return np.array(kinds, dtype=np.int8)[which], numbers[which]


def _lines(layout: str | Sequence[str]) -> dict[int, str]:
    """The lines that hold cells, by their number, without the margins or a paste's quotes."""
    if not isinstance(layout, Sequence) or not all(isinstance(row, str) for row in layout):
        raise TypeError(f"layout must be text or a list of rows of text, not {layout!r:.60}")
    text = layout if isinstance(layout, str) else "\n".join(layout)
    text = text.upper().translate(str.maketrans("\xa0−", " -", "\ufeff\"'[]"))
    margined = textwrap.dedent("\n".join(text.splitlines())).split("\n")
    lines = {number: line.rstrip(" \t,;") for number, line in enumerate(margined, start=1)}
    lines = {number: line for number, line in lines.items() if line}
    if not lines:
        raise ValueError(f"the map is empty; {LEGEND}")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"the map has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    return lines


def _split(lines: dict[int, str]) -> dict[int, list[str]]:
    """The cells of each line. One separator, or none, serves for the whole map."""
    text = "\n".join(lines.values())
    if separator := next((mark for mark in ";,\t" if mark in text), None):
        return {n: [cell.strip() for cell in line.split(separator)] for n, line in lines.items()}
    has_numbers = NUMBER.search(text) is not None
    spaced = has_numbers or re.search(r"\S +\S", text) is not None
    rows = {n: line.split() if spaced else list(line.strip()) for n, line in lines.items()}
    if not has_numbers:
        # Elsewhere a space often stands for floor. Read as a separator, it would shift the cells.
        first = min(lines)
        for number, line in lines.items():
            shifted = len(rows[number]) == len(rows[first]) and _gaps(line) != _gaps(lines[first])
            if shifted or len(set(re.findall(" +", line.strip()))) > 1:
                raise ValueError(
                    f"line {number}: the cells do not line up in even columns; "
                    "a space may separate cells, but floor is written . or F"
                )
    return rows


def _gaps(line: str) -> list[int]:
    return [gap.start() for gap in re.finditer(" ", line)]
