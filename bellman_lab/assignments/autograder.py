"""What runs on Gradescope: ``python -m bellman_lab.assignments.autograder setup|run ROOT``."""

import json
import sys
from pathlib import Path
from typing import Any

from bellman_lab.assignments.course import Course, load
from bellman_lab.assignments.grading import grade_student, require_solvable
from bellman_lab.assignments.marking import nothing_earned
from bellman_lab.assignments.marks import Report
from bellman_lab.assignments.roster import Student
from bellman_lab.assignments.sandbox.isolation import Sandbox, strongest
from bellman_lab.assignments.submissions import code_file
from mdp_envs.formats import disk


def setup(root: Path) -> None:
    """Grade the solution, which also compiles the planners into the image."""
    require_solvable(load(root / "source"), _sandbox(root))


def run(root: Path) -> None:
    course = load(root / "source")
    users = json.loads((root / "submission_metadata.json").read_text("utf-8"))["users"]
    try:
        students, file = _students(course, users), code_file(root / "submission")
    except ValueError as error:
        report, visibility = nothing_earned(course.settings, f"Not graded: {error}."), "visible"
    else:
        # A group may have answered the tasks of any of its members.
        candidates = students if course.issued else students[:1]
        sandbox = _sandbox(root)
        reports = [grade_student(course, student, file, sandbox) for student in candidates]
        report, visibility = max(reports, key=lambda r: r.score), course.settings.visibility
    text = json.dumps(_results(report, visibility), indent=1)
    with disk.replacing(root / "results" / "results.json") as results:
        results.write(text.encode())


def _sandbox(root: Path) -> Sandbox:
    names = "source", "submission", "results", "submission_metadata.json"  # it has earlier marks
    sandbox = Sandbox(strongest(), [root / name for name in names if (root / name).exists()])
    for path in sandbox.hidden():  # the container is ours, and its kernel may lack Landlock
        if path.is_relative_to(root.resolve()):
            path.chmod(path.stat().st_mode & 0o700)
    return sandbox


def _students(course: Course, users: list[dict[str, Any]]) -> list[Student]:
    """The submitters, as the roster knows them if it does."""
    names = [str(user[key]) for user in users for key in ("sid", "email") if user.get(key)]
    known = {name.casefold() for name in names}
    roster = course.roster() or []
    students = [s for s in roster if known & {s.id.casefold(), s.email.casefold()}]
    if not students and course.issued:
        raise ValueError("neither your id nor your email is on the roster; tell your instructor")
    return students or [Student(names[0] if names else "trial")]


def _results(report: Report, visibility: str) -> dict[str, Any]:
    tests = [
        {
            "name": mark.question,
            "score": mark.score,
            "max_score": mark.points,
            "status": "passed" if mark.score == mark.points else "failed",
            "output": " ".join([mark.feedback, *report.notes]),
            "output_format": "text",
            "visibility": visibility,
        }
        for mark in report.marks
    ]
    return {"tests": tests, "stdout_visibility": "hidden"}


if __name__ == "__main__":
    {"setup": setup, "run": run}[sys.argv[1]](Path(sys.argv[2]))
