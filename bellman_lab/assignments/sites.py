"""Canvas's gradebook and Moodle's grading worksheet: what they hold, and what they import.

In each, ``table`` and every list have a row for each student. ``numbers`` are those by which the
site names a student's files in its download. ``target`` finds the assignment's column, and
``files`` makes what the site imports.
"""

import csv
import html
import re
from collections.abc import Collection, Iterable, Sequence
from io import BytesIO, StringIO
from typing import NamedTuple
from zipfile import ZipFile

from bellman_lab.wording import listed
from mdp_envs.formats.sheet import Sheet, key


class Result(NamedTuple):
    """What a site is told of one student. With no ``mark``, what the site has is left alone."""

    mark: str
    feedback: str
    late: str


def title_in(table: Sheet, titles: str) -> str:
    """The first of ``titles``, which are separated by bars, that the table has. It may be none."""
    return next((title for title in titles.split("|") if key(title) in table), "")


def column(table: Sheet, titles: str) -> list[str]:
    """The cells under that title, or else blanks."""
    title = title_in(table, titles)
    return [cell.strip() for cell in table[key(title)]] if title else [""] * len(table.lines)


def csv_text(lines: Iterable[Iterable], quoting: int = csv.QUOTE_NONNUMERIC) -> str:
    text = StringIO()
    csv.writer(text, quoting=quoting).writerows(lines)  # type: ignore[arg-type]
    return text.getvalue()


class Canvas:
    """A gradebook, from Grades > Export."""

    STUDENT = "Student", "LastName", "FirstName", "ID", "SIS User ID", "SIS Login ID", "Section"
    # Canvas ignores any column with "Final Score" in its title. Others become assignments.
    LATE = "Late (not in Final Score)"

    def __init__(self, table: Sheet) -> None:
        surnames, given = column(table, "Student|LastName"), column(table, "FirstName")
        names = [key(surname + name) for surname, name in zip(surnames, given, strict=True)]
        numbers, sis_ids = column(table, "ID"), column(table, "SIS User ID")
        self.points = table.take([row for row, n in enumerate(names) if n == "pointspossible"])
        self.test_students, students = set(), []
        for row, name in enumerate(names):
            if name in ("studenttest", "teststudent") and not sis_ids[row]:
                self.test_students.add(numbers[row])
            elif name != "pointspossible" and (name or numbers[row]):  # "Muted" has neither
                students.append(row)
        self.table = table.take(students)
        self.numbers = column(self.table, "ID")

    def target(self, into: str | None, usual: Sequence[str]) -> tuple[str, str, list[str]]:
        """The title, points and marks of the assignment ``into``, or of one with a usual name."""
        named = {t: m[1] for t in self.table.titles if (m := re.fullmatch(r"(.*) \(\d+\)", t))}
        if not named:  # Canvas asks what an unknown title is for
            return f"{into or usual[0]} (autograded)", "", [""] * len(self.numbers)
        wanted = set(map(key, [into] if into else usual))
        found = [title for title, name in named.items() if wanted & {key(title), key(name)}]
        if not into and len(named) == 1 and not any(column(self.table, key(*named))):
            found = list(named)
        if len(found) != 1:
            titles = listed(list(map(repr, found or named)), 30)
            cause = f"no assignment is called {into!r}, so " if into and not found else ""
            raise ValueError(
                f"{cause}name the assignment that gets the marks with --into: {titles}"
            )
        points = "".join(column(self.points, key(found[0])))
        return found[0], points, column(self.table, key(found[0]))

    def files(self, title: str, points: str, results: list[Result]) -> dict[str, bytes]:
        """A blank would erase a mark, so the marks that are to stay are repeated."""
        titles = [title for title in self.STUDENT if key(title) in self.table]
        students = zip(*(column(self.table, title) for title in titles), strict=True)
        rows = zip(students, results, column(self.table, key(title)), strict=True)
        lines = [
            [*titles, title, self.LATE],
            ["    Points Possible", *[""] * (len(titles) - 1), points, "(read only)"],
            *([*map(_text, cells), new.mark or old, new.late] for cells, new, old in rows),
        ]
        return {"canvas.csv": csv_text(lines, csv.QUOTE_MINIMAL).encode()}


class Moodle:
    """An assignment's grading worksheet. Its titles are in the language of who downloaded it."""

    IDENTIFIER = "Identifier|ID|Identifiant|Identificador"
    NAME = "Full name|Vollständiger Name|Nom complet|Nombre completo"
    STATUS, GROUP = "Status|Statut|Estado", "Group|Gruppe|Groupe|Grupo"
    GRADE, SCALE = "Grade|Bewertung|Note|Calificación", "Scale|Skala|Barème|Escala"
    MAXIMUM = "Maximum grade|Bestwertung|Note maximale|Calificación máxima"
    MODIFIED = (
        "Last modified (grade)|Zuletzt geändert (Bewertung)|"
        "Dernière modification (note)|Última modificación (calificación)"
    )
    COMMENTS = (
        "Feedback comments|Feedback als Kommentar|"
        "Feedback par commentaires|Comentarios de retroalimentación"
    )
    PARTICIPANT = re.compile(r"(?:Participante?|Teilnehmer/in) ?(\d+)", re.IGNORECASE)
    OUR_COMMENT = "<pre>Automatic feedback\n{}\nEnd of automatic feedback</pre>"
    EARLIER = re.compile(
        "(<pre>)?Automatic feedback.*End of automatic feedback(</pre>)?", re.DOTALL
    )
    test_students: Collection[str] = ()

    def __init__(self, table: Sheet) -> None:
        self.table = table
        self.numbers = [self.PARTICIPANT.sub(r"\1", c) for c in column(table, self.IDENTIFIER)]

    def target(self, into: str | None, usual: Sequence[str]) -> tuple[str, str, list[str]]:
        """The title, maximum and marks of the assignment. A comment counts as marking."""
        if title_in(self.table, self.SCALE):
            raise ValueError("the worksheet takes no points: set the grade's type to Point")
        title = title_in(self.table, self.GRADE)
        marks = zip(column(self.table, title), column(self.table, self.COMMENTS), strict=True)
        existing = [mark or ("comment" if comment else "") for mark, comment in marks]
        return title, max(column(self.table, self.MAXIMUM)), existing

    def files(self, title: str, points: str, results: list[Result]) -> dict[str, bytes]:
        """The worksheet rounds marks and strips comments of their formatting. So a row that is
        to stay loses its date: Moodle then takes it for outdated, and keeps what it has."""
        kept = self.IDENTIFIER, self.NAME, "Email address", self.STATUS, self.GRADE, self.MAXIMUM
        titles = filter(None, (title_in(self.table, translations) for translations in kept))
        table = {title: list(map(_text, column(self.table, title))) for title in titles}
        old_dates, dates = column(self.table, self.MODIFIED), ["-"] * len(results)
        comments = list(map(_as_html, column(self.table, self.COMMENTS)))
        for row, new in enumerate(results):
            if new.mark:
                ours = self.OUR_COMMENT.format(html.escape(new.feedback))
                comments[row] = self.EARLIER.sub("", comments[row]) + ours
                table[title][row], dates[row] = new.mark, old_dates[row] or "-"
        table[title_in(self.table, self.MODIFIED) or "Last modified (grade)"] = dates
        if comments_title := title_in(self.table, self.COMMENTS):
            table[comments_title] = comments
        table["Late"] = [_text(new.late) for new in results]
        worksheet = csv_text([table, *zip(*table.values(), strict=True)], csv.QUOTE_MINIMAL)
        return {"moodle.csv": worksheet.encode(), "moodle-feedback.zip": self._feedback(results)}

    def _feedback(self, results: list[Result]) -> bytes:
        """For "Upload multiple feedback files in a zip"."""
        with ZipFile(content := BytesIO(), "w") as archive:
            for number, new in zip(self.numbers, results, strict=True):
                if new.mark:
                    name = f"Participant_{number}_assignsubmission_file_feedback.txt"
                    archive.writestr(name, new.feedback)
        return content.getvalue()


Site = Canvas | Moodle


def site_of(table: Sheet) -> Site | None:
    if all(title in table for title in ("id", "sisloginid", "section")):
        return Canvas(table)
    has_participants = any(map(Moodle.PARTICIPANT.match, column(table, Moodle.IDENTIFIER)))
    return Moodle(table) if has_participants and title_in(table, Moodle.GRADE) else None


def _text(cell: str) -> str:
    """A cell that no spreadsheet runs as a formula. Ids stay as they are, for the site's sake."""
    return f"'{cell}" if re.match(r"[=+@-].", cell, re.DOTALL) else cell


def _as_html(comment: str) -> str:
    """Moodle reads comments as HTML. It exports them as text, but for its oldest versions."""
    return comment if re.match(r"<(p|div)\b", comment) else _text(html.escape(comment, quote=False))
