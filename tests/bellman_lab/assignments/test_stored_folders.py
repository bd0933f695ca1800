"""Folders of format 1 open, lose nothing, keep the tasks that were issued, and can be graded.

``format_1.zip`` holds a folder of each kind as Bellman Lab 0.1.0 wrote it, each with a model and a
roster, and the fingerprints of the instances that version drew. The folder ``own`` adds questions
of the instructor's own, and a stock solution whose parameters have other names.
"""

import csv
import json
import shutil
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pytest

import planners
from bellman_lab.assignments import course
from bellman_lab.assignments.migration import FIRST_KINDS
from bellman_lab.assignments.roster import Student
from tests.bellman_lab.assignments import samples

VERSION_1 = Path(__file__).with_name("version_1")


@pytest.fixture(autouse=True)
def unpacked(run):
    ZipFile(Path(__file__).with_name("format_1.zip")).extractall()


def fingerprint(cases):
    given = [{name: case.instance[name] for name in case.parameters} for case in cases]
    return course.digest(json.dumps([given, []]))[:16]


def as_another_planner_might(solve):
    """Values that are off by as much as the planners allow, and the last of any tied actions."""

    def perturbed(mdp, **objective):
        best = solve(mdp, **objective)
        noise = 1 + 1e-8 * np.random.default_rng(0).uniform(-1, 1, best.Q.shape)
        policy = best.policy
        if policy.ndim == 1:
            tied = mdp.mask & np.isclose(best.Q, best.V[:, None], rtol=1e-12, atol=0)
            policy = mdp.n_actions - 1 - tied[:, ::-1].argmax(axis=1)
        return SimpleNamespace(
            V=best.V * noise[:, 0],
            Q=best.Q * noise,
            policy=policy,
            start_value=best.start_value * noise[0, 0],
            error_bounds=1e-8 * np.abs(best.V),
        )

    return perturbed


def test_design_tasks_are_the_same_whatever_the_last_digits_of_a_solve(monkeypatch):
    monkeypatch.setattr(planners, "solve", as_another_planner_might(planners.solve))
    stored = course.load(Path("design"))
    found = {f"{s.id} design": fingerprint(stored.cases_for(s)["design"]) for s in stored.roster()}
    assert found == json.loads(Path("fingerprints.json").read_text())["design"]


@pytest.mark.parametrize("kind", [*FIRST_KINDS, "own"])
def test_a_right_submission_gets_full_marks_and_nothing_is_lost(run, kind):
    before = {path: path.read_bytes() for path in Path(kind).rglob("*.*")}
    right = Path(kind, "instructor", "solution.py").read_text()
    if kind == "learning":  # this one takes fewer steps. grade and issue still run the stored one
        right = samples.correct(kind)["matrices"]
    samples.write({"in/s1.py": right})
    handout = Path(kind, "issued/s1" if kind == "design" else "student")
    run(f"check in/s1.py --folder {handout}")
    assert "has changed" not in run(f"grade {kind} in --jobs 1")
    with Path(kind, "instructor", "results", "gradebook.csv").open(encoding="utf-8-sig") as file:
        totals = {row["id"]: row["total"] for row in csv.DictReader(file)}
    assert totals == {"s1": "115.0" if kind == "own" else "100.0", "s2": ""}
    assert {path: path.read_bytes() for path in before} == before

    if kind == "learning":
        samples.edit("learning/instructor/questions/train.py", "TRIALS = 100", "TRIALS = 10")
        samples.edit("learning/instructor/assignment.toml", "instances = 3", "instances = 2")
    roster = course.load(Path(kind)).roster()
    run(f"issue {kind}")
    assert course.load(Path(kind)).roster() == roster
    run(f"check in/s1.py --folder {handout}")


def test_an_old_folder_has_the_mended_train_but_no_masks_that_students_never_saw():
    shutil.copytree(VERSION_1, "all")
    solutions = [Path(kind, "instructor", "solution.py").read_text() for kind in FIRST_KINDS]
    samples.write({"all/instructor/solution.py": "\n".join(solutions)})
    stored = course.load(Path("all"))
    cases = stored.cases_for(stored.roster()[0])["train"]
    unmasked = samples.mistaken(' if info["action_mask"][a]', "")
    assert samples.marked(unmasked, "train", cases).score == 1
    assert samples.marked(samples.mistaken("0.1, gamma,", "0.1, 0,"), "train", cases).score == 0


def test_an_own_question_keeps_its_tolerance():
    cases = course.load(Path("own")).cases_for(Student("s1"))["q_values"]
    for shift, passes in (0.009, True), (0.011, False):
        for case in cases:
            assert passes == (not case.verdict(lambda v, by=shift: np.add(v["expected"], by)))


def test_a_model_with_a_doubtful_spelling_still_opens():
    model = Path("planning", "instructor", "model.csv")
    model.write_text(model.read_text().replace(",b,", ",harbor,").replace("\nb,", "\nharbour,"))
    assert "harbor" in course.load(Path("planning")).loaded.mdp.states
