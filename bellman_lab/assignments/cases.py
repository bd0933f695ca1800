"""A case is one call of a student's function, with the way to judge what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from bellman_lab.assignments.draws import Draws
from bellman_lab.assignments.settings import Problems
from mdp_envs import MDP

MAX_DRAWS = 200


@dataclass(frozen=True)
class Case:
    arguments: dict[str, Any]  # passed in this order
    judge: Callable[[Any], object]  # raises `Wrong`
    telling: bool = True  # false if a known mistake, or random play, would pass
    env: gym.Env | None = None  # stays with the grader, and is stepped on request
    statement: str = ""  # what the student must be shown beforehand


@dataclass(frozen=True)
class Source:
    """All that the instances of one question, for one student, are made from."""

    draws: Draws
    problems: Problems
    model: MDP | None  # the instructor's own

    def telling(self, draw: Callable[[], Case]) -> Case:
        """The first case drawn that only a right answer passes."""
        for _ in range(MAX_DRAWS):
            if (case := draw()).telling:
                return case
        raise ValueError(
            f"in {MAX_DRAWS} instances, random play was nearly optimal or a known mistake gave "
            "the right answer: change the model or the settings under [problems]"
        )

    def instances(self, draw: Callable[["Source"], Case]) -> list[Case]:
        """As many telling cases as the settings ask for."""
        return [self.telling(lambda: draw(self)) for _ in range(self.problems.instances)]
