"""A verdict, before it is put into words."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.diagnosis.answers import Answers
from agents.diagnosis.predictions import RIGHT, Explanation

# Before so many steps, a target network that is renewed every 10,000 looks frozen or stuck.
LONG_RUN = 40_000


class Finding(NamedTuple):
    """A verdict, and the answers on which it rests."""

    verdict: Literal["passed", "faulty", "inconclusive"]
    answers: Answers
    reason: str = ""
    faults: tuple[str, ...] = ()  # likeliest first; none if what is wrong is no known fault
    explanation: Explanation = RIGHT  # the faults that together predict `answers` best
    gaps: NDArray[np.float64] | None = None  # Q(s, 1) - Q(s, 0) under a fault seen in the policy
