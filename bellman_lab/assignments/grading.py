"""Grading a class, once the instructor's solution has shown that full marks can be had."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from agents.experiments.workers import in_parallel
from bellman_lab.assignments import budgets
from bellman_lab.assignments.course import Course
from bellman_lab.assignments.marking import grade
from bellman_lab.assignments.marks import Report
from bellman_lab.assignments.roster import Student
from bellman_lab.assignments.sandbox.isolation import Isolation, Sandbox
from bellman_lab.assignments.submissions import Entry, collect

Row = tuple[Entry, Report | None]


def grade_class(
    course: Course, folder: Path, isolation: Isolation, jobs: int | None = None
) -> list[Row]:
    """Every entry of ``folder``, with its report if it could be graded."""
    # Workers outlive a call, and keep the current folder that they started with.
    course, folder = replace(course, folder=course.folder.resolve()), folder.resolve()
    entries = collect(folder, course.roster_for_grading())
    sandbox = Sandbox(isolation, [course.folder, folder])
    require_solvable(course, sandbox)
    budgets.require_kept_promise(course)

    def job(entry: Entry, student: Student, file: Path) -> tuple[Entry, Report]:
        return entry, grade_student(course, student, file, sandbox)

    work = [partial(job, e, e.student, e.file) for e in entries if e.student and e.file]
    done = in_parallel(work, jobs and min(jobs, max(len(work), 1)))
    reports = dict(tqdm(done, total=len(work), disable=None, leave=False))
    return [(entry, reports.get(entry)) for entry in entries]


def grade_student(course: Course, student: Student, file: Path, sandbox: Sandbox) -> Report:
    return grade(file, course.cases_for(student), course.settings, sandbox)


def require_solvable(course: Course, sandbox: Sandbox) -> None:
    """Refuse limits that the instructor's own solution cannot meet."""
    cases = course.cases_for(Student("trial"))
    # An instructor's own questions may be solved with our planners, which the sandbox hides.
    stock = {name: cases[name] for name in course.settings.stock}
    report = grade(course.folder / "solution.py", stock, course.settings, sandbox)
    for mark in report.marks:
        if mark.score < mark.points:
            raise ValueError(
                f"your solution.py loses marks on {mark.question}, so right answers would too: "
                "mend it, or raise the limits, `steps` or `regret` in assignment.toml. "
                + " ".join([mark.feedback, *report.notes])
            )
