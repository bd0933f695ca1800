"""Q-learning is off-policy: its target looks at the best next action, not the one taken."""

from _logs import TINY, misread_logs, random_updates, toward, worked_updates
from solution import q_learning

draw = random_updates

WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    **misread_logs(q_learning),
    "the target of SARSA": toward(lambda values, taken: values[taken]),
    "a max started at 0": toward(lambda values, taken: values.max(initial=0)),
}

EXAMPLE = TINY
worked = worked_updates(q_learning)
