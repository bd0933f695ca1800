"""This text goes into the handout. `rewards` are those of one episode, in order."""

# To set a question of your own, copy this file under its name, and list it in assignment.toml.
# The solution is the function of that name: define it here, or import it as below.

from collections.abc import Iterator

import numpy as np
from solution import discounted_return


def draw(rng: np.random.Generator) -> dict:
    """One instance: the arguments of the solution, by name."""
    return {"rewards": rng.integers(-5, 6, size=8).tolist(), "gamma": rng.integers(50, 96) / 100}


# The rest is optional. Each of these fails one of a student's instances, and feedback names it.
WRONG = {
    "gamma left out": lambda rewards: sum(rewards),
    "the first reward discounted too": lambda rewards, gamma: (
        gamma * discounted_return(rewards, gamma)
    ),
}

EXAMPLE = {"rewards": [1, 0, 8], "gamma": 0.5}


def worked(rewards: list, gamma: float) -> Iterator[tuple]:
    for t in range(len(rewards)):
        yield f"the sum as far as rewards[{t}]", discounted_return(rewards[: t + 1], gamma)
