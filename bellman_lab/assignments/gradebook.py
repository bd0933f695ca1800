"""Writing a class's results: a CSV gradebook, and a feedback file for each student."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

from bellman_lab.assignments import folders
from bellman_lab.assignments.course import Course
from bellman_lab.assignments.grading import Row
from bellman_lab.assignments.marks import Report
from bellman_lab.assignments.roster import ID
from bellman_lab.assignments.submissions import Entry
from bellman_lab.wording import printable
from mdp_envs.formats import disk, names

UNHARMED = re.compile(r"([1-9][0-9]{0,10})?")  # Excel saves a longer number as 1.23457E+11


def write(course: Course, rows: list[Row]) -> Path:
    """Write a new folder of results, whole or not at all, and return the gradebook's path."""
    graded = {entry.student.id: report for entry, report in rows if entry.student and report}
    # A course site matches ids letter for letter, so its file has no apostrophes. It takes only
    # ids that a roster could hold, and none of those begins like a formula.
    totals = [(name, round(r.score, 4)) for name, r in graded.items() if ID.fullmatch(name)]
    files = {
        "gradebook.csv": as_csv(course, rows).encode(disk.ENCODING),
        "upload.csv": _csv([("id", "total"), *totals]).encode(),
        **{f"feedback/{name}.txt": f"{report}\n".encode() for name, report in graded.items()},
    }
    folder = folders.unused(course.folder / "results")
    folders.write_all(folders.under(folder, files), [folder])
    return folder / "gradebook.csv"


def as_csv(course: Course, rows: list[Row]) -> str:
    """The gradebook, for a spreadsheet. What was not graded has blank marks, never zeros."""
    questions = list(course.settings.questions)
    lines: list[list] = [["id", "total", "out_of", *map(as_text, questions), "file", "remark"]]
    for entry, report in rows:
        marks: list[float | str] = [""] * (len(questions) + 2)
        if report:
            scores = [report.score, report.points, *(mark.score for mark in report.marks)]
            marks = [round(score, 4) for score in scores]
        student = entry.student.id if entry.student else ""
        remark = _remark(entry, report)
        lines.append([as_text(student), *marks, as_text(entry.name), as_text(remark)])
    return _csv(lines)


def _csv(lines: Iterable[Iterable]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(lines)
    return text.getvalue()


def remarks(rows: list[Row]) -> list[str]:
    """A line for each entry that the instructor should look at."""
    lines = []
    for entry, report in rows:
        if remark := _remark(entry, report):
            owner = entry.student.id if entry.student else "unmatched"
            lines.append(printable(f"{entry.name} ({owner}): {remark}".lstrip()))
    return lines


def _remark(entry: Entry, report: Report | None) -> str:
    """Any doubt about whose work it is, and any trouble in loading it that may have cost marks."""
    trouble = report.notes[:1] if report and report.score < report.points else []
    return "; ".join(filter(None, [entry.remark, *trouble]))


def as_text(text: str) -> str:
    """A cell that no spreadsheet changes by taking it for a formula, a number or a date.

    >>> print(*map(as_text, ["s001", "41", "=1+1", "00123", "1E5", "MAR1"]))
    s001 41 '=1+1 '00123 '1E5 'MAR1
    """
    return text if UNHARMED.fullmatch(text) else names.cells_of([printable(text)])[0]
