"""Reading the list of students, as a spreadsheet or a course site saves it."""

import re
from dataclasses import dataclass
from pathlib import Path

from mdp_envs.formats import disk, names
from mdp_envs.formats.sheet import Sheet, key, read_table

ID = re.compile(r"\w([\w.@+-]{0,98}\w)?")  # fit to name a file
# What a spreadsheet makes of an id such as 123456789012, 1E5 or MAR1.
NUMBER_OR_DATE = re.compile(
    rf"\d+\.\d+|[\d.]+E\+\d+|\d{{4}}-[01]\d-[0-3]\d|\d\d?-({names.MONTHS})|({names.MONTHS})-\d\d",
    re.IGNORECASE,
)
EMAIL = "email", "emailaddress"


@dataclass(frozen=True)
class Student:
    """An entry of the roster."""

    id: str
    email: str = ""
    tasks: str | None = None  # a digest of the tasks that they were issued


def read_roster(
    path: Path, column: str = "id", *, encoding: str = disk.ENCODING, sheet: str | None = None
) -> list[Student]:
    """The students in a CSV or a workbook.

    Args:
        path: A table with a row for each student, and perhaps a column called email.
        column: The title of the column of ids.
        encoding: That of a CSV.
        sheet: The name of the sheet, where several in a workbook have such a column.
    """
    with disk.naming(path):
        table = _student_rows(read_table(path, [key(column)], encoding=encoding, sheet=sheet))
        cells = table[key(column)]
        ids, first_rows = list(map(names.name, cells)), dict[str, int]()
        for row, (cell, name) in enumerate(zip(cells, ids, strict=True)):
            if NUMBER_OR_DATE.fullmatch(cell.strip()):
                cause = "a spreadsheet took it for a number or a date: save the ids as text"
                raise table.fault(cells, cell, f"{cause}, or if it is right, put ' before it")
            if not ID.fullmatch(name):
                raise table.fault(cells, cell, "an id has letters and digits, and . _ @ + - inside")
            if (first := first_rows.setdefault(name.casefold(), row)) != row:
                raise ValueError(f"{table.place(first, row)} have the same id, {name}")
        emails = next((table[title] for title in EMAIL if title in table), [""] * len(ids))
        return [Student(name, email.strip()) for name, email in zip(ids, emails, strict=True)]


def _student_rows(table: Sheet) -> Sheet:
    """The table without the row of maximum marks that Canvas puts under the header."""
    rows = [row for row, cell in enumerate(table.columns[0]) if key(cell) != "pointspossible"]
    if not rows:
        raise ValueError("it lists no students")
    return table.take(rows)
