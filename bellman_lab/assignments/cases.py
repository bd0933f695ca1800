"""A case is one call of a student's function, with the way to judge what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from bellman_lab.assignments.config import FORMAT, Problems
from bellman_lab.assignments.draws import Draws
from mdp_envs import MDP

MAX_DRAWS = 200


@dataclass(frozen=True)
class Case:
    """One instance of a question."""

    arguments: dict[str, Any]  # passed in this order
    judge: Callable[[Any], object]  # raises `Wrong`
    discriminating: bool = True  # false if a known mistake or random play would pass
    env: gym.Env | None = None  # stays with the grader, and is stepped on request
    statement: str = ""  # what the student must be shown beforehand


@dataclass(frozen=True)
class Source:
    """All that the instances of one question, for one student, are made from."""

    draws: Draws
    problems: Problems
    model: MDP | None  # the instructor's own
    format: int = FORMAT

    def first_discriminating(self, draw: Callable[[], Case]) -> Case:
        """The first case drawn that only a right answer passes."""
        for _ in range(MAX_DRAWS):
            if (case := draw()).discriminating:
                return case
        raise ValueError(
            f"in {MAX_DRAWS} instances, random play was nearly optimal or a known mistake gave "
            "the right answer: change the model or the settings under [problems]"
        )

    def instances(self, draw: Callable[["Source"], Case]) -> list[Case]:
        """As many discriminating cases as the settings ask for."""
        return [
            self.first_discriminating(lambda: draw(self)) for _ in range(self.problems.instances)
        ]
