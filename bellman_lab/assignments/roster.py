"""Reading the list of students, as a spreadsheet or a course site saves it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bellman_lab.assignments.sites import Moodle, Site, column, site_of
from mdp_envs.errors import MissingColumns
from mdp_envs.formats import disk, names
from mdp_envs.formats.sheet import Sheet, key, read_table

ID = re.compile(r"\w([\w.@+'-]{0,98}\w)?")  # fit to name a file
# What a spreadsheet makes of an id such as 123456789012, 1E5 or MAR1.
NUMBER_OR_DATE = re.compile(
    rf"\d+\.\d+|[\d.]+E\+\d+|\d{{4}}-[01]\d-[0-3]\d|\d\d?-({names.MONTHS})|({names.MONTHS})-\d\d",
    re.IGNORECASE,
)
EMAIL = re.compile(r"[^\s@]+@[^\s@]+")
ID_TITLES = f"ID|{Moodle.IDENTIFIER}|SID|ID number|Email address"
NAME_TITLES = f"Student|Name|{Moodle.NAME}", "First name", "Last name"


@dataclass(frozen=True)
class Student:
    """An entry of the roster."""

    id: str
    email: str = ""
    tasks: str | None = None  # a digest of the tasks that they were issued
    name: str = ""


def read_roster(
    path: Path,
    title: str | None = None,
    encoding: str = disk.ENCODING,
    sheet: str | None = None,
    issued: list[Student] | None = None,
) -> tuple[list[Student], Site | None]:
    """The students in a CSV or a workbook, and the site whose export it is, with rows in step.

    Args:
        path: A table with a row for each student.
        title: That of the column of ids, if it is none of ``ID_TITLES``.
        encoding: That of a CSV.
        sheet: The name of the sheet, where several in a workbook have such a column.
        issued: An earlier roster, whose students keep their ids.
    """
    with disk.naming(path):
        table = _table(path, (title or ID_TITLES).split("|"), encoding, sheet)
        site = site_of(table)
        table = site.table if site else _without_staff(table)
        if not table.lines:
            raise ValueError("it lists no students")
        for row, number in enumerate(numbers := site.numbers if site else []):
            if not number.isdecimal() or number in numbers[:row]:
                raise ValueError(f"{table.place(row)} is not as the site wrote it: export it again")
        usual = "ID number" if isinstance(site, Moodle) else ID_TITLES
        known = {name.casefold(): s for s in issued or [] for name in (s.email, s.id) if name}
        cells = _column_with(known, table, title) or column(table, title or usual)
        emails, names_in_parts = _emails(table), [column(table, part) for part in NAME_TITLES]
        students, first_rows = [], dict[str, int]()
        for row, email in enumerate(emails):
            cell = cells[row].strip() or email or (numbers[row] if site else "")
            student = known.get(names.name(cell).casefold()) or known.get(email.casefold())
            student = student or Student(_checked_id(cell, table.place(row)))
            if (first := first_rows.setdefault(student.id.casefold(), row)) != row:
                raise ValueError(f"{table.place(first, row)} have the same id, {student.id}")
            name = " ".join(part[row] for part in names_in_parts if part[row])
            students.append(replace(student, email=email or student.email, name=name))
        return students, site


def _table(path: Path, titles: list[str], encoding: str, sheet: str | None) -> Sheet:
    for title in titles:
        with suppress(MissingColumns):
            return read_table(path, [key(title)], encoding=encoding, sheet=sheet)
    raise ValueError(
        f"no header has a column {titles[0]}: name the column of ids with --column, "
        "or if this is Moodle's worksheet, download it in English"
    )


def _without_staff(table: Sheet) -> Sheet:
    """Without the staff in Gradescope's roster, or the maximum marks in a copy of Canvas's."""
    roles = column(table, "Role") if "sid" in table else table.columns[0]
    others = ["instructor", "ta", "reader"] if "sid" in table else ["pointspossible"]
    return table.take([row for row, role in enumerate(roles) if key(role) not in others])


def _emails(table: Sheet) -> list[str]:
    """The column with that title, or else one that holds addresses, as Canvas's logins may."""
    columns = [column(table, "Email|Email address"), *filter(_is_unique, table.columns)]
    found = ([c if EMAIL.fullmatch(c) else "" for c in map(str.strip, cells)] for cells in columns)
    return next(filter(any, found), [""] * len(table.lines))


def _is_unique(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    return len(set(filled)) == len(filled)


def _column_with(known: dict[str, Student], table: Sheet, title: str | None) -> list[str]:
    """The column with the most of the ``known`` ids or emails, unless they are there by chance."""

    def rows(cells: list[str]) -> dict[Student, int]:
        ids = (names.name(cell).casefold() for cell in cells)
        return {known[name]: row for row, name in enumerate(ids) if name in known}

    enough = max(1, min(len(set(known.values())), len(table.lines)) / 2)
    columns = [c for c in table.columns if _is_unique(c) and len(rows(c)) >= enough]
    if not columns or (title and table[key(title)] in columns):
        return []
    columns.sort(key=lambda cells: -len(rows(cells)))
    best, *others = map(rows, columns)
    for other in others:
        if 2 * len(other) > len(best) and any(best.get(s, n) != n for s, n in other.items()):
            raise ValueError("two columns hold the ids that were issued: choose one with --column")
    return columns[0]


def _checked_id(cell: str, place: str) -> str:
    if NUMBER_OR_DATE.fullmatch(cell):
        cause = "a spreadsheet took it for a number or a date: save the ids as text, or if it is "
        raise ValueError(f"{place}: the id is {cell!r}; {cause}right, put ' before it")
    if not ID.fullmatch(name := names.name(cell)):
        cause = "an id has letters and digits, and . _ @ + - ' inside"
        raise ValueError(f"{place}: the id is {repr(cell[:60]) if cell else 'blank'}; {cause}")
    return name
