"""What runs on Gradescope: ``python -m bellman_lab.assignments.autograder setup|run ROOT``."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from bellman_lab.assignments import archives, submissions
from bellman_lab.assignments.course import Course, load
from bellman_lab.assignments.grading import grade_student, require_solvable
from bellman_lab.assignments.marking import Report
from bellman_lab.assignments.roster import Student
from bellman_lab.assignments.sandbox.isolation import Sandbox, strongest
from mdp_envs.formats import disk

GROUP_SECONDS = 60  # after which no further member's tasks are tried
NOT_ON_ROSTER = (
    "Your email is not on the roster, so these are trial tasks, which the instructor's solution "
    "passes. If you are a student they are not yours: tell your instructor."
)


def setup(root: Path) -> None:
    """Grade the solution, which also compiles the planners into the image."""
    require_solvable(load(root / "source"), _sandbox(root))


def run(root: Path) -> None:
    """Grade the submission into ``results/results.json``."""
    course, start = load(root / "source"), time.monotonic()
    settings, reports = course.settings, []
    metadata = json.loads((root / "submission_metadata.json").read_text("utf-8"))
    students, notice = _students(course, metadata.get("users") or [])
    try:
        files = archives.in_folder(root / "submission")
        submission, _ = submissions.choose(files, settings.helpers, settings.questions)
    except ValueError as error:
        results = {"score": 0, "output": f"Not graded: {error}."}
    else:
        for student in students:  # a group may have answered the tasks of any of its members
            reports.append(grade_student(course, student, submission, _sandbox(root)))
            if time.monotonic() - start > GROUP_SECONDS:
                break
        tests = _tests(max(reports, key=lambda report: report.score), settings.visibility)
        results = {"output": f"Graded {submission.name}. {notice}", "tests": tests}
    results |= {"output_format": "text", "visibility": "visible", "stdout_visibility": "hidden"}
    disk.write_text(root / "results" / "results.json", json.dumps(results, indent=1))


def _sandbox(root: Path) -> Sandbox:
    names = "source", "submission", "results", "submission_metadata.json"  # it has earlier marks
    sandbox = Sandbox(strongest(), [root / name for name in names if (root / name).exists()])
    for path in sandbox.hidden():  # the container is ours, and its kernel may lack Landlock
        if path.is_relative_to(root.resolve()):
            path.chmod(path.stat().st_mode & 0o700)
    return sandbox


def _students(course: Course, users: list[dict[str, Any]]) -> tuple[list[Student], str]:
    """Whose instances to try, and what to tell someone who was issued no tasks.

    Of the documented fields of a user, only the email means anything outside Gradescope.
    """
    emails = sorted(user["email"].casefold() for user in users if user.get("email"))
    known = [s for s in course.roster() or [] if {s.id.casefold(), s.email.casefold()} & {*emails}]
    if not course.personal_questions:
        return known[:1] or [Student(emails[0] if emails else "trial")], ""
    return known or [Student("trial")], "" if known else NOT_ON_ROSTER


def _tests(report: Report, visibility: str) -> list[dict[str, Any]]:
    return [
        {
            "name": mark.question,
            "score": mark.score,
            "max_score": mark.points,
            "status": "passed" if mark.score == mark.points else "failed",
            "output": "\n".join([mark.feedback, *report.notes]),
            "output_format": "text",
            "visibility": visibility,
        }
        for mark in report.marks
    ]


if __name__ == "__main__":
    {"setup": setup, "run": run}[sys.argv[1]](Path(sys.argv[2]))
