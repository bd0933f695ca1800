"""Grading: calling a submission's functions on its cases, for one student or for a class."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from bellman_lab.assignments.answers import Wrong
from bellman_lab.assignments.cases import Case
from bellman_lab.assignments.course import Course, Questions
from bellman_lab.assignments.reports import Mark, Report
from bellman_lab.assignments.roster import Student
from bellman_lab.assignments.sandbox.isolation import Isolation, Sandbox
from bellman_lab.assignments.sandbox.process import Failure, Process
from bellman_lab.assignments.settings import Settings, validated
from bellman_lab.assignments.submissions import Entry, cells_of, collect
from bellman_lab.wording import printable
from mdp_envs.files import disk

Row = tuple[Entry, Report | None]

TRAINING_TRIALS = 10  # on an instructor's model, a budget may be enough for some students only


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
    workers = Parallel(min(jobs or cpu_count(), max(len(ready), 1)), return_as="generator")
    done = workers(delayed(grade_student)(course, *work, sandbox) for work in ready.values())
    progress = tqdm(done, total=len(ready), disable=None, leave=False)
    reports = dict(zip(ready, progress, strict=True))
    return [(entry, reports.get(entry)) for entry in entries]


def grade_student(course: Course, student: Student, file: Path, sandbox: Sandbox) -> Report:
    return grade(file, course.cases_for(student), course.settings, sandbox)


def rehearse(course: Course, sandbox: Sandbox) -> None:
    """Refuse limits, or a step budget, that even the instructor's solution cannot meet."""
    asked = course.settings.questions  # an instructor's own may be solved with our planners
    by_luck = "train" in asked and course.model is not None
    for n in range(TRAINING_TRIALS if by_luck else 1):
        cases = course.cases_for(Student(f"trial{n}"))
        stock = {name: cases[name] for name in asked if asked[name].arguments is None}
        report = grade(course.folder / "solution.py", stock, course.settings, sandbox)
        for mark in report.marks:
            if mark.score < mark.points:
                raise ValueError(
                    f"your solution.py loses marks on {mark.question}, so right answers would too: "
                    "mend it, or raise the limits, `steps` or `regret` in assignment.toml. "
                    + " ".join([mark.feedback, *report.notes])
                )


def check_publicly(folder: Path, file: Path) -> Report:
    """A student's own file on the public instances, within the limits of the real grading."""
    path = folder / "checks.json"
    if not path.is_file():
        raise FileNotFoundError(f"there is no {path}: name the handout's folder with --folder")

    def replayed(answers: list[Any]) -> Callable[..., Any]:
        return lambda *_: answers.pop(0)

    with disk.naming(path):
        try:
            checks = json.loads(disk.read_text(path, disk.ENCODING))
            public = Questions(folder, validated(checks["settings"]))
            cases = {
                name: public.cases(name, checks["seeds"][name], replayed(checks["answers"][name]))
                for name in public.settings.questions
            }
        except (KeyError, TypeError, json.JSONDecodeError):
            raise ValueError("it is damaged: get a new copy of the handout") from None
    return grade(file, cases, public.settings, Sandbox(Isolation.NONE))


def grade(file: Path, cases: dict[str, list[Case]], settings: Settings, sandbox: Sandbox) -> Report:
    """Each case earns an equal share of its question's points."""
    try:
        cells = cells_of(file)
    except ValueError as error:
        return nothing_earned(settings, f"The submission could not be read: {error}.")
    marks, process, calls = [], None, sum(map(len, cases.values()))
    skipped: list[str] = []
    left_out: list[str] = []
    try:
        for name, its_cases in cases.items():
            while process is None:
                process = Process(sandbox, settings.limits, calls)
                try:
                    skipped = process.load(cells, experiments=not left_out)
                except Failure as failure:
                    if left_out:
                        raise
                    process.close()
                    process = None
                    left_out = [f"Loops and calls outside your functions were skipped: {failure}."]
            passed, complaints, failed = _ask(process, name, its_cases)
            if failed:  # the next question gets a fresh start
                process.close()
                process = None
            points, total = settings.questions[name].points, len(its_cases)
            score = points if passed == total else round(points * passed / total, 4)
            feedback = " ".join([f"Right on {passed} of {total} instances.", *complaints])
            marks.append(Mark(name, score, points, printable(feedback)))
    except Failure as failure:
        return nothing_earned(settings, f"The code outside the functions failed: {failure}.")
    finally:
        if process:
            process.close()
    notes = left_out + [f"Code that failed was skipped: {why}" for why in skipped]
    return Report(marks, list(map(printable, notes)))


def _ask(process: Process, name: str, cases: list[Case]) -> tuple[int, list[str], bool]:
    """How many cases pass, what to tell the student, and whether the function failed to answer."""
    passed, wrong, failed = 0, [], []
    for number, case in enumerate(cases, 1):
        try:
            case.judge(process.call(name, case))
            passed += 1
        except Wrong as complaint:
            wrong.append(f"Instance {number}: {complaint}")
        except Failure as failure:
            failed.append(f"Instance {number} got no answer, and ended the question: {failure}.")
            break
    wrong.sort(key=lambda complaint: "consistent with" not in complaint)
    return passed, wrong[:1] + failed, bool(failed)


def nothing_earned(settings: Settings, why: str) -> Report:
    marks = [Mark(name, 0.0, q.points, "Not run.") for name, q in settings.questions.items()]
    return Report(marks, [printable(why)])
