"""One vast number in the instructor's model excuses no wrong answer, and fails no right one."""

from copy import deepcopy

import numpy as np
import pytest

from bellman_lab.assignments.answers import Wrong
from bellman_lab.assignments.cases import Source
from bellman_lab.assignments.config import Problems, Question
from bellman_lab.assignments.draws import Draws
from bellman_lab.assignments.kinds import QUESTIONS, design
from bellman_lab.assignments.kinds.custom import custom
from bellman_lab.assignments.random_models import model_from
from bellman_lab.assignments.sandbox.runner import plain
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
    return model_from(P, gamma=0.9, initial=[1, 0, 0])


ODDITIES = pytest.mark.parametrize("oddity", ["penalty", "trap", "unreachable prize"])


def source(oddity, version=2):
    return Source(Draws("seed"), Problems(instances=2), model(oddity), version)


def answer(code, question, case):
    namespace = {}
    exec(code, namespace)
    return plain(namespace[question](*deepcopy(case.arguments).values()))


@ODDITIES
@pytest.mark.parametrize("question", ["backup", "value_iteration", "policy_iteration"])
def test_right_values_pass_and_one_that_is_a_little_off_does_not(oddity, question):
    case = QUESTIONS[question](source(oddity))[-1]
    for code in samples.correct("planning").values():
        case.judge(right := answer(code, question, case))
    V = right if question == "backup" else right[0]
    V[LOW] += 0.001
    with pytest.raises(Wrong, match=r"V\[0\] is"):
        case.judge(right)


@ODDITIES
def test_a_given_policy_is_evaluated_to_the_size_of_each_value(oddity):
    case = QUESTIONS["evaluate_policy"](source(oddity))[-1]
    for code in samples.correct("planning").values():
        case.judge(V := answer(code, "evaluate_policy", case))
    V[LOW] *= 1.0001
    with pytest.raises(Wrong, match=r"V\[0\] is"):
        case.judge(V)


@ODDITIES
def test_right_values_do_not_excuse_staying_low(oddity):
    case = QUESTIONS["value_iteration"](source(oddity))[-1]
    V, policy = answer(samples.correct("planning")["reference"], "value_iteration", case)
    with pytest.raises(Wrong, match="From state 0, where it takes action 0"):
        case.judge([V, [STAY, *policy[1:]]])


@pytest.mark.parametrize(
    ("oddity", "version"),
    [("penalty", 1), ("trap", 1), ("penalty", 2), ("trap", 2), ("unreachable prize", 2)],
)
def test_training_must_do_more_than_avoid_the_penalty(oddity, version):
    case = QUESTIONS["train"](source(oddity, version))[0]
    R = case.env.unwrapped.R  # the actions are shuffled
    stay = R.argmax(axis=1).tolist()
    up = int(case.env.unwrapped.P[LOW, :, HIGH].argmax())
    case.judge([up, *stay[1:]])
    with pytest.raises(Wrong, match="loses most at state 0"):
        case.judge(stay)


def test_an_own_question_allows_the_rounding_of_a_vast_entry_and_no_more():
    def rewards(P):
        return [[outcomes[0][2] / 3 for outcomes in row] for row in P]

    case = custom(source("unreachable prize"), Question(points=1, arguments=["P"]), rewards)[-1]
    right = np.array(rewards(case.arguments["P"]))
    case.judge(np.nextafter(right, np.inf).tolist())
    right[LOW, STAY] += 1e-4
    with pytest.raises(Wrong, match=r"answer\[0\]\[0\]"):
        case.judge(right.tolist())


def test_a_vast_pit_changes_no_route_that_avoids_it():
    def layout(pit):
        return [["+1", "S", ".", ".", "+1.5"], ["#", "#", pit, "#", "#"]]

    for gamma, route in (0.8, ((0, 0), False)), (0.9, ((0, 4), True)):
        assert design.behaviours(layout("-10000000000"), gamma, 0, 0) == {route}
        assert design.behaviours(layout("-9"), gamma, 0, 0) == {route}
