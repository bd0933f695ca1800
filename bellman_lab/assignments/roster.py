"""Reading the list of students, as a spreadsheet or a course site saves it."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from mdp_envs.formats import disk, sheet

ID = re.compile(r"\w([\w.@+-]{0,98}\w)?")  # fit to name a file
RESPELT_NUMBER = re.compile(r"\d+\.\d+|[\d.]+E\+\d+", re.IGNORECASE)
EMAIL = "email", "emailaddress"
POINTS_POSSIBLE = re.compile(r'(?m)^[ "]*Points Possible.*')  # a row that Canvas puts first


@dataclass(frozen=True)
class Student:
    id: str
    email: str = ""
    tasks: str | None = None  # a digest of the tasks that they were issued


def read_roster(path: Path, column: str = "id") -> list[Student]:
    """The students in a CSV with a ``column`` of ids, and perhaps one called email."""
    with disk.naming(path):
        table = _table(_text(path), sheet.key(column))
        ids = table[sheet.key(column)]
        emails = next((table[key] for key in EMAIL if key in table), [""] * len(ids))
        lines: dict[str, int] = {}
        for line, cell in zip(table.lines, ids, strict=True):
            if RESPELT_NUMBER.fullmatch(cell.strip()):
                raise table.fault(ids, cell, "a spreadsheet took it for a number: save ids as text")
            if "\N{REPLACEMENT CHARACTER}" in cell:
                raise table.fault(ids, cell, "it is not UTF-8 text: save the file as CSV UTF-8")
            if not ID.fullmatch(cell.strip()):
                raise table.fault(ids, cell, "an id has letters and digits, with . _ @ + - inside")
            if (first := lines.setdefault(cell.strip().casefold(), line)) != line:
                raise ValueError(f"lines {first} and {line} have the same id, {cell.strip()}")
        return [Student(i.strip(), email.strip()) for i, email in zip(ids, emails, strict=True)]


def _text(path: Path) -> str:
    """The file's text. Names are not used, so it does no harm if their encoding is unknown."""
    is_wide = path.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = path.read_text("utf-16" if is_wide else disk.ENCODING, errors="replace")
    return POINTS_POSSIBLE.sub("", text)


def _table(text: str, key: str) -> sheet.Sheet:
    # A table is known by its delimiter, so a lone column's title is given one.
    lines = [f"{x}," if sheet.key(x) == key and "," not in x else x for x in text.split("\n")]
    try:
        return sheet.parse("\n".join(lines), [key])
    except ValueError as error:
        remedy = "; name the column of ids with --column" * ("no header" in str(error))
        raise ValueError(f"{error}{remedy}") from None
