"""Finding whose work each file is, and reading its code. Whatever is in doubt is reported."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from bellman_lab.assignments.roster import Student
from mdp_envs.formats import disk

SUFFIXES = ".py", ".ipynb"
IGNORED = {".DS_Store", "Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__", ".ipynb_checkpoints"}
MAX_BYTES = 20 * 2**20  # notebooks carry their pictures
SHORTEST_PART = 3  # of an id inside a longer name: the 1 in homework_1 is no student's id


@dataclass(frozen=True)
class Entry:
    """A line of the gradebook. It is graded if it has both a student and a file."""

    student: Student | None
    name: str = ""  # what was handed in
    file: Path | None = None
    remark: str = ""


def collect(folder: Path, roster: list[Student] | None) -> list[Entry]:
    """An entry for everything in ``folder``, and for each student who handed in nothing."""
    paths = sorted(path for path in folder.iterdir() if path.name not in IGNORED)
    if not paths:
        raise ValueError(f"{folder} is empty")
    entries = [_entry(path, roster) for path in paths]
    copies = Counter(e.student.id.casefold() for e in entries if e.student and e.file)
    entries = [
        replace(e, file=None, remark="not graded: one of several from this student; keep one")
        if e.student and e.file and copies[e.student.id.casefold()] > 1
        else e
        for e in entries
    ]
    present = {entry.student for entry in entries}
    return entries + [
        Entry(s, remark="nothing handed in") for s in roster or [] if s not in present
    ]


def _entry(path: Path, roster: list[Student] | None) -> Entry:
    name = path.name if path.is_dir() else path.stem
    name = name.encode(errors="replace").decode()
    owners = [Student(name)] if roster is None else _owners(name, roster)
    if len(owners) != 1:
        found = " and ".join(student.id for student in owners) or "no id on the roster"
        return Entry(None, path.name, remark=f"not graded: its name matches {found}; rename it")
    student = owners[0]
    try:
        file = code_file(path)
    except ValueError as error:
        return Entry(student, path.name, remark=f"not graded: {error}")
    doubts = {
        "matched by part of its name": student.id.casefold() != name.casefold(),
        "other files of code were passed over": len(_code_in(path)) > 1,
    }
    remark = "; ".join(doubt for doubt, present in doubts.items() if present)
    return Entry(student, str(file.relative_to(path.parent)), file, remark)


def _owners(name: str, roster: list[Student]) -> list[Student]:
    """The student with this id, or else those whose id is a whole field of the name."""
    name = name.casefold()

    def is_field(text: str) -> bool:
        pattern = rf"(^|[_ (]){re.escape(text.casefold())}($|[_ )]|-\d$)"  # -1 marks a second try
        return len(text) >= SHORTEST_PART and re.search(pattern, name) is not None

    exact = [student for student in roster if student.id.casefold() == name]
    return exact or [s for s in roster if s.id.casefold() in name and is_field(s.id)]


def _code_in(path: Path) -> list[Path]:
    inside = sorted(path.rglob("*")) if path.is_dir() else []
    return [
        file
        for file in (path, *inside)
        if file.suffix.lower() in SUFFIXES
        and IGNORED.isdisjoint(file.relative_to(path).parts)
        and not file.is_dir()
    ]


def code_file(path: Path) -> Path:
    """The one file of code that ``path`` is, or holds."""
    files = _code_in(path)
    files = [file for file in files if file.stem == "submission"] or files
    if any(file.is_symlink() for file in (path, *files)):
        raise ValueError("it is a link, which could lead to someone else's work")
    if not files or not files[0].is_file():
        raise ValueError("there is no .py file or notebook; unpack it if it is an archive")
    if len(files) > 1:
        names = ", ".join(file.name for file in files[:5])
        raise ValueError(f"there are several files of code ({names}); call just one `submission`")
    return files[0]


def cells_of(file: Path) -> dict[str, str]:
    """The code of a script, or of each cell of a notebook, by a name for its place."""
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"the file is over {MAX_BYTES // 2**20} MB")
    try:
        text = file.read_text(disk.ENCODING)
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8 text: save it as UTF-8") from None
    if file.suffix.lower() != ".ipynb":
        return {"file": text}
    try:
        cells = enumerate(json.loads(text)["cells"], 1)
        return {f"cell {n}": "".join(c["source"]) for n, c in cells if c["cell_type"] == "code"}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError("the file is not a notebook that Jupyter 4 or later saved") from None
