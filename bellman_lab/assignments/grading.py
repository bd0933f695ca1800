"""Grading a student, once the instructor's solution has shown that full marks can be had."""

import inspect
import re
from pathlib import Path

from bellman_lab.assignments.cases import Case
from bellman_lab.assignments.course import Course
from bellman_lab.assignments.marking import Report, grade
from bellman_lab.assignments.public_checks import changed_since_issue
from bellman_lab.assignments.roster import Student
from bellman_lab.assignments.sandbox.isolation import PACKAGES, Sandbox
from bellman_lab.assignments.slicing import excerpt
from bellman_lab.assignments.submissions import Submission
from mdp_envs.formats import disk

OUR_PACKAGES = re.compile(rf"(?m)^\s*(from|import) ({'|'.join(PACKAGES)})\b")


def grade_student(
    course: Course, student: Student, submission: Submission, sandbox: Sandbox
) -> Report:
    return grade(submission, course.cases_for(student), course.settings, sandbox)


def require_solvable(course: Course, sandbox: Sandbox) -> None:
    """Refuse to grade an assignment that is unfair, or harder than its handout says.

    The trials of a question's ``notes`` are not repeated on what has passed them: settings may be
    only just fair, and a library's new random numbers must not undo a course under way.
    """
    require_full_marks(course, course.cases_for(Student("trial")), sandbox)
    if changed_since_issue(course):
        path = course.folder.parent / "student" / "handout.md"
        handout = path.read_text("utf-8", errors="replace") if path.is_file() else ""
        for question in course.questions.values():
            question.optional("notes", {"handout": handout})
            question.require_no_luck()


def require_full_marks(course: Course, cases: dict[str, list[Case]], sandbox: Sandbox) -> None:
    """Grade the files that hold the solutions as submissions, within the limits."""
    code = {path.name: disk.read_text(path) for path in course.code()}
    homes = {n: Path(inspect.getfile(q.solution)).name for n, q in course.questions.items()}
    for file in dict.fromkeys(homes.values()):
        asked = {name: cases[name] for name in homes if homes[name] == file}
        report = grade(Submission(file, {file: code[file]}, code), asked, course.settings, sandbox)
        for mark in (mark for mark in report.marks if mark.score < mark.points):
            needed = excerpt(course.questions[mark.question].path, [mark.question])
            if not OUR_PACKAGES.search(needed):  # a solution may use them, but not in the sandbox
                raise ValueError(
                    f"your solution loses marks on {mark.question}, so right answers would too: "
                    f"mend it, or raise the limits. {' '.join(mark.feedback.splitlines())}"
                )
