"""Reading the map of a grid from text, as people type it or save it from a spreadsheet."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_CHARACTERS = 20_000_000
SEPARATORS = ";,\t"
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}  # (down, right)

Place = tuple[int, int]  # (row, column)


class Cell(IntEnum):
    """The kinds of cell in a grid world, as ``Grid.cells`` holds them.

    Attributes:
        FLOOR: Written ``.`` or ``F``.
        START: ``S``, a floor cell on which episodes start.
        GOAL: ``G``, which pays on every step, or is an exit with ``goal_ends``.
        WALL: ``#``, which blocks a move.
        PIT: ``H`` or a negative number: an exit that costs.
        PRIZE: ``$`` or a positive number: an exit that pays.
        CLIFF: ``C``, which leads back to the start.

    Example:
        >>> Cell(3)
        <Cell.WALL: 3>
    """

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
KNOWN_CELLS = (
    "a cell is . or F (floor), S (start), G (goal), # (wall), H (pit), $ (prize), C (cliff), "
    "or a signed number such as +1 or -0.5 (an exit that pays it)"
)
OTHERS = (
    'For other symbols, pass load a `legend`, such as {"1": "#", "0": "."}; for a table, `columns`'
)
NUMBER = re.compile(r"[+-]\d{1,15}(\.\d{1,17})?")

Legend = Mapping[Any, str | float | Cell]  # from a map's own symbol to a letter, Cell or number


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
                place = f"line {number}: cell {row.index(cell) + 1}"
                raise ValueError(f"{place} is {what}; {KNOWN_CELLS}. {OTHERS}")
        if len(row) != width:
            raise ValueError(f"line {number} has {len(row)} cells, but line {first} has {width}")
    symbols, which = np.unique(list(rows.values()), return_inverse=True)
    numbers = np.array([np.nan if cell in LETTERS else float(cell) for cell in symbols])
    kinds = [LETTERS.get(cell, Cell.PIT if cell[0] == "-" else Cell.PRIZE) for cell in symbols]
    return np.array(kinds, dtype=np.int8)[which], numbers[which]


def translate(layout: str, legend: Legend) -> str:
    """A map in its own symbols, rewritten in ours. A symbol that is not in ``legend`` stays.

    If the legend gives a space a meaning, then every character is a cell.

    >>> translate("1 1\\n2 0", {0: ".", 1: Cell.WALL, 2: "S"})
    '#,#\\nS,.'
    """
    if not isinstance(legend, Mapping):
        raise TypeError(f"legend must be a dict from a map's symbols to ours, not {legend!r:.60}")
    meaning = {str(symbol): _letter(symbol, cell) for symbol, cell in legend.items()}
    _check_length(layout)
    lines = dict(enumerate(layout.splitlines(), start=1))
    if " " in meaning:
        rows = {n: list(line) for n, line in lines.items() if line}
    else:
        if "" not in meaning:  # or else a blank cell is no margin
            lines = dict(enumerate(textwrap.dedent("\n".join(lines.values())).split("\n"), start=1))
        punctuation = "".join(set("\"'[]") - set("".join(meaning)))
        separators = "".join(mark for mark in SEPARATORS if mark not in meaning)
        margin = " " if "" in meaning else " " + separators
        unquoted = str.maketrans("", "", punctuation)
        lines = {n: line.translate(unquoted).rstrip(margin) for n, line in lines.items()}
        has_words = any(len(symbol) > 1 for symbol in meaning)
        rows = _split({n: line for n, line in lines.items() if line}, separators, has_words)
    # A legend's x stands for X too, unless that has a meaning already.
    cased = {s.swapcase(): cell for s, cell in meaning.items() if s.upper() not in LETTERS}
    meaning = cased | meaning

    def ours(symbol: str) -> str:
        number = re.fullmatch(r"(-?\d+)\.0*(e\+00)?", symbol)  # as np.savetxt writes an integer
        return meaning.get(symbol, meaning.get(number[1], symbol) if number else symbol)

    return "\n".join(",".join(map(ours, rows.get(n, []))) for n in lines)


def _letter(symbol: Any, cell: Any) -> str:
    """What a legend says that ``symbol`` means, as a map would have it."""
    if isinstance(cell, str) and cell.upper() in Cell.__members__:
        cell = Cell[cell.upper()]
    if isinstance(cell, Cell):
        return next(letter for letter, kind in LETTERS.items() if kind == cell)
    if isinstance(cell, int | float):
        cell = np.format_float_positional(cell, sign=True, trim="-")
    if not isinstance(cell, str) or not (cell.upper() in LETTERS or NUMBER.fullmatch(cell)):
        raise ValueError(f"the legend says that {symbol!r} is {cell!r}, but {KNOWN_CELLS}")
    return cell


def _check_length(text: str) -> None:
    if (length := len(text) - text.count(",")) > MAX_CHARACTERS:  # `translate` adds commas
        raise ValueError(f"the map has {length:,} characters; the limit is {MAX_CHARACTERS:,}")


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
        raise ValueError(f"the map is empty; {KNOWN_CELLS}")
    _check_length(text)
    return lines


def _split(
    lines: dict[int, str], separators: str = SEPARATORS, has_words: bool = False
) -> dict[int, list[str]]:
    """The cells of each line. One separator, or none, serves for the whole map."""
    text = "\n".join(lines.values())
    if separator := next((mark for mark in separators if mark in text), None):
        return {n: [cell.strip() for cell in line.split(separator)] for n, line in lines.items()}
    has_words = has_words or NUMBER.search(text) is not None  # cells of several characters
    spaced = has_words or re.search(r"\S +\S", text) is not None
    rows = {n: line.split() if spaced else list(line.strip()) for n, line in lines.items()}
    if lines and not has_words:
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
