"""A question of the instructor's own: their solution says what the right answer is."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from bellman_lab.assignments.answers import FLOAT_ERROR, Expected
from bellman_lab.assignments.cases import Case, Source
from bellman_lab.assignments.config import Question
from bellman_lab.assignments.kinds.planning import Instance, on_models


def custom(source: Source, question: Question, solution: Callable[..., Any]) -> list[Case]:
    names = question.arguments or []

    def case(instance: Instance) -> Case:
        arguments = instance.arguments(*names)
        try:
            right = np.array(solution(*deepcopy(arguments).values()), dtype=float)
        except Exception as error:
            raise ValueError(f"its function in solution.py gave no numbers: {error!r}") from error
        if not np.isfinite(right).all():
            raise ValueError("its function in solution.py must return finite numbers")
        # A vast entry cannot be computed to an absolute tolerance.
        tolerance = question.tolerance + FLOAT_ERROR * np.abs(right) / (1 - instance.mdp.gamma)
        return Case(arguments, Expected("answer", right, tolerance).judge)

    return on_models(source, case, game="player" in names)
