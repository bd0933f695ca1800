"""SARSA is on-policy: it learns the value of the behaviour that made the log."""

from _logs import TINY, misread_logs, random_updates, toward, worked_updates
from solution import sarsa

draw = random_updates

WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    **misread_logs(sarsa),
    "the target of Q-learning": toward(lambda values, taken: values.max()),
}

EXAMPLE = TINY
worked = worked_updates(sarsa)
