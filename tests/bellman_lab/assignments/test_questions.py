"""The questions themselves. The samples are our own, so they run in this process."""

import json
import random
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

from bellman_lab.assignments import answers, course
from bellman_lab.assignments.answers import Wrong
from bellman_lab.assignments.cases import Source
from bellman_lab.assignments.config import Problems
from bellman_lab.assignments.creating import create
from bellman_lab.assignments.draws import Draws, seed_for
from bellman_lab.assignments.kinds import KINDS, QUESTIONS, design
from bellman_lab.assignments.roster import Student
from bellman_lab.assignments.sandbox.runner import plain
from mdp_envs import MDP
from tests.bellman_lab.assignments import samples

VERSION_1 = Path(__file__).with_name("version_1")
LEDGE = [row.split() for row in [". . . .", "S . . +5", "-9 -9 -9 -9"]]


def cases(question, student="s1"):
    return QUESTIONS[question](Source(Draws(seed_for("k", student, question)), Problems(), None))


def complaints(code, question, its_cases):
    namespace, found = {}, []
    exec(code, namespace)
    for case in its_cases:
        arguments = deepcopy(case.arguments) | ({"env": case.env} if case.env else {})
        try:
            case.judge(plain(namespace[question](*arguments.values())))
        except Wrong as wrong:
            found.append(str(wrong))
    return found


def fingerprint(its_cases):
    return course.digest(json.dumps([plain(case.arguments) for case in its_cases]))[:16]


@pytest.mark.parametrize("kind", KINDS)
def test_right_answers_in_any_style_pass(kind):
    codes = samples.correct(kind)
    asked = [name for name in QUESTIONS if f"def {name}(" in codes["reference"]]
    assert asked
    for question in asked:
        its_cases = cases(question)
        for code in codes.values():
            assert complaints(code, question, its_cases) == []


@pytest.mark.parametrize(("name", "questions", "old", "new"), samples.SLIPS)
def test_each_mistake_fails_and_is_named(name, questions, old, new):
    for question in questions:
        found = complaints(samples.mistaken(old, new), question, cases(question))
        assert any(f"consistent with {name}: at state" in text for text in found), question
        assert all(name in text for text in found if "consistent with" in text)


def test_an_unknown_mistake_is_not_given_a_name():
    found = complaints(samples.mistaken("total = 0.0", "total = 0.5"), "backup", cases("backup"))
    assert len(found) == 3
    assert "consistent" not in " ".join(found)


@pytest.mark.parametrize("question", ["value_iteration", "minimax", "soft_optimum"])
def test_right_values_do_not_excuse_a_bad_policy(question):
    first_legal = "reference" if question == "soft_optimum" else "[row[0] for row in legal]"
    code = samples.correct("beyond")["loops"] + (
        f"right = {question}\n"
        f"def {question}(P, legal, *rest):\n"
        f"    reference = legal\n"
        f"    return right(P, legal, *rest)[0], {first_legal}\n"
    )
    assert ["policy loses" in c for c in complaints(code, question, cases(question))] == [True] * 3


def test_every_style_of_learner_passes_on_a_map_with_a_decoy(tmp_path):
    (tmp_path / "m.txt").write_text(". . . . .\n. # . . .\nS . +2 # G\nH H H H H\n")
    create("learning", tmp_path, tmp_path / "m.txt")
    case = course.load(tmp_path).cases("train", "seed", None)[0]
    random.seed(0)
    case.env.action_space.seed(0)
    for code in samples.correct("learning").values():
        assert complaints(code, "train", [case]) == []


def test_random_play_fails_training():
    for case in cases("train"):
        with pytest.raises(Wrong, match="loses most at state"):
            case.judge([[1 / 3] * 3] * 8)


def test_any_tie_break_passes_and_a_near_tie_does_not():
    mdp = MDP.from_arrays([[[1.0]] * 3], [[0.3, 0.1 + 0.2, 0.29]], gamma=0.5)
    for policy in [0], [1], [[0.5, 0.5, 0]]:
        answers.judge_policy(mdp, policy, np.array([0.6]), 1e-6)
    with pytest.raises(Wrong, match=r"loses 0\.02 "):
        answers.judge_policy(mdp, [2], np.array([0.6]), 1e-6)


NONSENSE = [None, "1", [], {"x": 1}, [[1], [1, 2]], [10**400] * 8, [float("nan")] * 8, [[0] * 8, 1]]


@pytest.mark.parametrize("question", QUESTIONS)
def test_nonsense_is_wrong_and_nothing_worse(question):
    case = cases(question)[0]
    for answer in [*NONSENSE, [0.5] * 8, ["1"] * 8, [2, 0, 0]]:
        with pytest.raises(Wrong):
            case.judge(answer)


def test_behaviours_on_a_map_small_enough_to_solve_by_eye():
    assert design.behaviours(LEDGE, 0.9, 0, -0.1) == {((1, 3), True)}
    assert design.behaviours(LEDGE, 0.9, 0, 2) == {(None, False)}
    two_exits = [["+1", "S", "+1"]]
    assert design.behaviours(two_exits, 0.9, 0, 0) == {((0, 0), False), ((0, 2), False)}


def test_no_one_choice_answers_two_design_tasks():
    its_cases = cases("design")
    for choice in design.SURVEY[::7]:
        assert len(complaints(f"def design(task): return {choice}", "design", its_cases)) >= 2


def test_students_differ_but_the_case_of_an_id_does_not_matter():
    one, same, other = (fingerprint(cases("backup", name)) for name in ("s1", "S1", "s2"))
    assert one == same != other


def test_version_1_sets_the_instances_that_it_always_did():
    """If this fails, courses under way would change: keep the old draws, or raise FORMAT."""
    stored = course.load(VERSION_1)
    drawn = stored.cases_for(stored.roster()[0])
    found = {name: fingerprint(its_cases) for name, its_cases in drawn.items()}
    hidden = [np.round(case.env.unwrapped.R, 9).tolist() for case in drawn["train"]]
    found["hidden"] = course.digest(json.dumps(hidden))[:16]
    assert set(QUESTIONS) < set(found)
    assert found == json.loads((VERSION_1 / "fingerprints.json").read_text())
    assert fingerprint(stored.cases_for(Student("s2"))["backup"]) != found["backup"]
