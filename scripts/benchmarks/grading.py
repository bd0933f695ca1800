"""Grading at the size of a real class. Run it from the checkout's root:

python -m scripts.benchmarks.grading speed [KIND]   time a class of 200; planning by default
python -m scripts.benchmarks.grading marks [KIND]   right and wrong solutions for each of 100 ids
python -m scripts.benchmarks.grading gradescope     the zip's two scripts in 768 MB; needs PyPI
"""

import json
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from bellman_lab.assignments import course, gradebook, gradescope, issuing
from bellman_lab.assignments.cases import Case, call
from bellman_lab.assignments.creating import KINDS, create
from bellman_lab.assignments.matching import match
from bellman_lab.assignments.questions import Question
from bellman_lab.assignments.roster import Student
from bellman_lab.assignments.sandbox.isolation import Sandbox, is_root, strongest
from bellman_lab.assignments.sandbox.runner import plain

samples = import_module("tests.bellman_lab.assignments.samples")
psutil = import_module("psutil")  # it comes with Dask

NAMED = "it is named"  # only counted: a wrong loop that never settles can stop anywhere
CAP = 768 * 2**20  # Gradescope's default memory


def assignment(root: Path, kind: str) -> course.Course:
    create(kind, root / kind)
    return course.load(root / kind)


def speed(root: Path, kind: str = "planning", students: str = "200") -> bool:
    work, codes = assignment(root, kind), list(samples.correct(kind).values())
    (root / "class").mkdir()
    for n in range(int(students)):
        (root / "class" / f"s{n}.py").write_text(codes[n % len(codes)])
    if work.personal_questions:
        issuing.issue(work, [Student(f"s{n}") for n in range(int(students))])
    start, isolation = time.perf_counter(), strongest()
    rows = match(root / "class", work.roster(), None)
    gradebook.grade_class(work, rows, Sandbox(isolation, [work.folder, root / "class"]))
    gradebook.write(work, rows, {})
    full = sum(row.report is not None and row.report.score == row.report.points for row in rows)
    print(f"{len(rows)} graded {isolation.value} in {time.perf_counter() - start:.0f} s")
    print(f"{full} with full marks")
    return full == len(rows)


def marks(root: Path, kind: str = "all", students: str = "100") -> bool:
    """Count how often each claim holds. The samples are our own, so they run in this process."""
    held: dict[str, list[bool]] = defaultdict(list)
    for one in KINDS if kind == "all" else [kind]:
        work = assignment(root, one)
        for n in range(int(students)):
            for name, cases in work.cases_for(Student(f"s{n}")).items():
                for claim, holds, detail in claims(one, work.questions[name], cases, n):
                    held[claim].append(holds)
                    if not holds and claim != NAMED:
                        print(f"NOT SO: {claim}. s{n}, {name}, secret {work.secret}: {detail}")
        print(f"{one} is done", flush=True)
    for claim, results in held.items():
        print(f"{sum(results):,} of {len(results):,}: {claim}")
    return all(all(results) for claim, results in held.items() if claim != NAMED)


def claims(kind: str, question: Question, cases: list[Case], seed: int) -> Iterator[tuple]:
    name = question.path.stem
    for style, code in samples.correct(kind).items():
        mark = samples.marked(code, name, cases)
        yield "a right solution gets full marks", mark.score == 1, f"{style}: {mark}"
    for i, (mistake, function) in enumerate(question.wrong_solutions):
        random.seed(seed + 1)  # not the seed with which it failed when the case was drawn
        shown = [case for case in cases if case.mistakes and case.mistakes[i][1] is not None]
        verdicts = (case.verdict(partial(answer, function)) for case in shown)
        yield "a listed wrong solution loses marks", any(verdicts), mistake
    for words, questions, old, new in samples.LISTED:
        if name in questions:
            mark = samples.marked(samples.mistaken(old, new), name, cases)
            found, detail = samples.named(mark), f"{new}: {mark}"
            yield "a student's listed mistake loses marks", mark.score < 1, detail
            yield "it is given no other name", words in found or not found, detail
            yield NAMED, words in found, detail
    for asked, old, new in samples.SUBTLE:
        if name == asked:
            mark = samples.marked(samples.subtly_mistaken(name, old, new), name, cases)
            yield "a mistake that few instances show loses marks", mark.score < 1, new
    for questions, old, new in samples.UNLISTED:
        if name in questions:
            mark = samples.marked(samples.mistaken(old, new), name, cases)
            yield "an unlisted mistake loses marks", mark.score < 1, f"{new}: {mark}"
            yield "an unlisted mistake is given no name", not samples.named(mark), f"{new}: {mark}"


def answer(function: Callable, given: dict) -> object:
    return plain(call(function, given))


def autograder(root: Path, kind: str = "planning") -> bool:
    ZipFile(gradescope.build(assignment(root, kind))).extractall(root / "source")
    for name in "submission", "results":
        (root / name).mkdir()
    large_array = (
        "large_array = b'x' * 350 * 2**20\n"  # with NumPy, nearly all that a submission may have
    )
    (root / "submission" / "work.py").write_text(samples.correct(kind)["loops"] + large_array)
    (root / "submission_metadata.json").write_text(
        json.dumps({"users": [{"email": "s1@example.edu"}]})
    )
    env = os.environ | {"AUTOGRADER_ROOT": str(root)}
    subprocess.run(["bash", root / "source" / "setup.sh"], env=env, check=True)

    if is_root():
        env["PATH"] = ""  # as on Gradescope, there is then no bubblewrap
    capped = [which("prlimit"), f"--as={CAP}", which("bash"), root / "source" / "run_autograder"]
    # The system caps each process. Their sum is sampled.
    child, start, peak = psutil.Popen(capped, env=env), time.perf_counter(), 0
    while child.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [child, *child.children(True)]))
        time.sleep(0.01)
    print(f"run_autograder: {time.perf_counter() - start:.0f} s, {peak / 2**20:.0f} MB in all")
    tests = json.loads((root / "results" / "results.json").read_text())["tests"]
    print({test["name"]: test["status"] for test in tests})
    return peak < CAP and all(test["status"] == "passed" for test in tests)


if __name__ == "__main__":
    trials: dict = {"speed": speed, "marks": marks, "gradescope": autograder}
    if len(sys.argv) < 2 or sys.argv[1] not in trials:
        sys.exit(__doc__)
    with TemporaryDirectory() as folder:
        sys.exit(not trials[sys.argv[1]](Path(folder), *sys.argv[2:]))
