"""One vast number in the instructor's model excuses no wrong answer, and fails no right one."""

from dataclasses import replace

import numpy as np
import pytest

from bellman_lab.assignments import course
from bellman_lab.assignments.creating import create
from bellman_lab.assignments.sandbox.runner import answer_of
from mdp_envs import MDP
from tests.bellman_lab.assignments import samples

LOW, HIGH, APART = range(3)
STAY, MOVE, THIRD = range(3)


def model(oddity):
    """Staying low pays 1 a step, and staying high 3: so V* is about (27, 30), by moving up."""
    third, apart = {
        "penalty": ((1.0, LOW, -1e10, False), 0.0),
        "trap": ((1.0, APART, 0.0, False), -1e10),
        "unreachable prize": ((1.0, LOW, -5.0, False), 1e15),
    }[oddity]
    P = [
        [[(1.0, LOW, 1.0, False)], [(1.0, HIGH, 0.0, False)], [third]],
        [[(1.0, HIGH, 3.0, False)], [(1.0, LOW, 0.0, False)], [third]],
        [[(1.0, APART, apart / 3, False)]] * 3,
    ]
    entries = [(s, a, t, p, r, end) for s, a in np.ndindex(3, 3) for p, t, r, end in P[s][a]]
    return MDP.from_outcomes((3, 3), *zip(*entries, strict=True), gamma=0.9, initial=[1, 0, 0])


ODDITIES = pytest.mark.parametrize("oddity", ["penalty", "trap", "unreachable prize"])


def last_case(question, oddity, **settings):
    changes = {"model": model(oddity), "instances": 2, "steps": 3000} | settings
    return replace(question, settings=question.settings | changes).cases("seed")[-1]


def answer(code, question, case):
    exec(code, namespace := {})
    return answer_of(namespace[question], case.arguments(case.values()))


def fault(case, given):
    return str(case.verdict(lambda _: given) or "")


@ODDITIES
@pytest.mark.parametrize("name", ["backup", "value_iteration", "policy_iteration"])
def test_right_values_pass_and_one_that_is_a_little_off_does_not(stock, oddity, name):
    case = last_case(stock("planning").questions[name], oddity)
    for code in samples.correct("planning").values():
        right = answer(code, name, case)
        assert not fault(case, right)
    V = right if name == "backup" else right[0]
    V[LOW] += 0.001
    assert "V[0] is" in fault(case, right)


@ODDITIES
def test_a_given_policy_is_evaluated_to_the_size_of_each_value(stock, oddity):
    case = last_case(stock("planning").questions["evaluate_policy"], oddity)
    for code in samples.correct("planning").values():
        V = answer(code, "evaluate_policy", case)
        assert not fault(case, V)
    V[LOW] *= 1.0001
    assert "V[0] is" in fault(case, V)


@ODDITIES
def test_right_values_do_not_excuse_staying_low(stock, oddity):
    case = last_case(stock("planning").questions["value_iteration"], oddity)
    V, policy = answer(samples.correct("planning")["reference"], "value_iteration", case)
    assert "From state 0, where it takes action 0" in fault(case, [V, [STAY, *policy[1:]]])


@pytest.mark.parametrize(
    ("oddity", "version"),
    [("penalty", 1), ("trap", 1), ("penalty", 2), ("trap", 2), ("unreachable prize", 2)],
)
def test_training_must_do_more_than_avoid_the_penalty(stock, oddity, version):
    case = last_case(stock("learning").questions["train"], oddity, format=version)
    mdp = case.values()["env"].unwrapped.mdp  # the actions are shuffled
    stay, up = mdp.R.argmax(axis=1).tolist(), int(mdp.P[LOW, :, HIGH].argmax())
    assert not fault(case, [up, *stay[1:]])
    assert "loses most at state 0" in fault(case, stay)


def test_an_own_question_allows_the_rounding_of_a_vast_entry_and_no_more(tmp_path):
    create("blank", tmp_path)
    folder = tmp_path / "instructor"
    with (folder / "assignment.toml").open("a") as file:
        file.write('[questions.rewards]\npoints = 1\narguments = ["P"]\n')
    with (folder / "solution.py").open("a") as file:
        file.write("def rewards(P): return [[one[0][2] / 3 for one in row] for row in P]\n")
    case = last_case(course.load(tmp_path).questions["rewards"], "unreachable prize")
    right = np.array(case.instance["expected"])
    assert not fault(case, np.nextafter(right, np.inf).tolist())
    right[LOW, STAY] += 1e-4
    assert "answer[0][0]" in fault(case, right.tolist())


def test_a_vast_pit_changes_no_route_that_avoids_it(stock):
    behaviours = stock("design").questions["design"].defined["behaviours"]
    for gamma, route in (0.8, ((0, 0), False)), (0.9, ((0, 4), True)):
        for pit in "-9", "-10000000000":
            layout = [["+1", "S", ".", ".", "+1.5"], ["#", "#", pit, "#", "#"]]
            assert behaviours(layout, gamma, 0, 0) == {route}
