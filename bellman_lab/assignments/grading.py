"""Grading a class, after a rehearsal which shows that right answers can get full marks."""

import os
from dataclasses import replace
from pathlib import Path

from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from bellman_lab.assignments import budgets
from bellman_lab.assignments.course import Course
from bellman_lab.assignments.marking import grade
from bellman_lab.assignments.reports import Report
from bellman_lab.assignments.roster import Student
from bellman_lab.assignments.sandbox.confinement import die_with_parent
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
    ready = {
        entry: (entry.student, entry.file) for entry in entries if entry.student and entry.file
    }
    sandbox = Sandbox(isolation, [course.folder, folder])
    rehearse(course, sandbox)
    grader = os.getpid()

    def task(student: Student, file: Path) -> Report:
        if os.getpid() != grader:  # a worker would outlive a killed grader, and go on grading
            die_with_parent()
        return grade_student(course, student, file, sandbox)

    workers = Parallel(min(jobs or cpu_count(), max(len(ready), 1)), return_as="generator")
    done = workers(delayed(task)(*work) for work in ready.values())
    progress = tqdm(done, total=len(ready), disable=None, leave=False)
    reports = dict(zip(ready, progress, strict=True))
    return [(entry, reports.get(entry)) for entry in entries]


def grade_student(course: Course, student: Student, file: Path, sandbox: Sandbox) -> Report:
    return grade(file, course.cases_for(student), course.settings, sandbox)


def rehearse(course: Course, sandbox: Sandbox) -> None:
    """Refuse limits that the instructor's solution, or a textbook learner, cannot meet."""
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
    if "train" in stock and budgets.promise(course) == budgets.FALLING_PASSES:
        handout = course.folder.parent / "student" / "handout.md"
        if handout.is_file() and budgets.CONSTANT_PASSES.encode() in handout.read_bytes():
            raise ValueError(
                f"{handout} says that a constant step size passes train, and now it may fail: "
                "undo your change to assignment.toml, or run `bellman assignment issue` again"
            )
