"""What planners raise. Each error has fields, so that no caller need read its prose."""

from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from typing import Any

import numpy as np

from planners.operators.arrays import Flags, Indices


class Remedy(Enum):
    """A way out of an error, with its words in Python. The command line has words of its own."""

    DISCOUNT = "use gamma below 1"
    HORIZON = "use a horizon"
    AVERAGE_REWARD = "use planners.average_reward"
    LARGER_TOL = "pass a larger `tol`"
    BEST_SO_FAR = "take the best result from this error's `solution`"
    SOLVE = "use planners.solve or planners.evaluate, which do not depend on sweeps"
    LOWER_TEMPERATURE = "lower the temperature"
    REFERENCE = "give a `reference` policy"
    TERMINAL = "mark final states as terminal"
    ONE_START = "choose one start with mdp.replace(initial=...)"


class PlanningError(Exception):
    """The base of ``NotConverged`` and ``UndefinedValue``.

    Attributes:
        cause: What went wrong.
        remedies: The ways out.
    """

    cause: str
    remedies: tuple[Remedy, ...]

    def __str__(self) -> str:
        return self.explain([remedy.value for remedy in self.remedies])

    def explain(self, remedies: Sequence[str]) -> str:
        """The cause, followed by these words for the remedies."""
        advice = ", or ".join(remedies)
        return f"{self.cause}. {advice[0].upper()}{advice[1:]}" if advice else self.cause


class NotConverged(PlanningError, RuntimeError):
    """The bound asked for could not be proved.

    Attributes:
        solution: The best result that was found, with its true bound; or None.
    """

    def __init__(self, cause: str, solution: Any = None, *remedies: Remedy) -> None:
        super().__init__(cause, solution, *remedies)
        self.cause, self.solution, self.remedies = cause, solution, remedies


class UndefinedValue(PlanningError, ValueError):
    """The objective has no value here, as where the total reward would be inf - inf.

    Attributes:
        states: The numbers of the states that have none.
    """

    def __init__(self, cause: str, states: Any, *remedies: Remedy) -> None:
        super().__init__(cause, states, *remedies)
        self.cause, self.remedies = cause, remedies
        self.states: Indices = np.flatnonzero(states)


class Infeasible(ValueError):
    """No policy keeps within the budgets of ``constrained``."""


def name_states(label_of: Callable[[int], Hashable], states: Flags) -> str:
    """Words for a set of states.

    >>> name_states("abc".__getitem__, np.array([True, False, True]))
    "states 'a', 'c'"
    """
    found = np.flatnonzero(states)
    shown = ", ".join(repr(label_of(int(s))) for s in found[:5])
    more = f" and {len(found) - 5:,} more" * (len(found) > 5)
    return f"state{'s' * (len(found) > 1)} {shown}{more}"
