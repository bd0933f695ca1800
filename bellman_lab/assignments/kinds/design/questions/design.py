"""A low discount favours near exits, slip makes pits risky, and a step reward delays leaving."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lu_factor, lu_solve
from solution import design

import planners
from bellman_lab.assignments import Draws, Wrong, numbers
from mdp_envs import MDP, Cell, Grid
from mdp_envs.maps import MOVES
from mdp_envs.problems.grid import grid

RANGES = {"gamma": (0.1, 0.99), "slip": (0.0, 0.5), "step_reward": (-5.0, 5.0)}
SURVEY = list(product((0.3, 0.6, 0.9, 0.99), (0.0, 0.2, 0.4), (-4.0, -1.0, -0.1, 0.0, 2.0)))
GUESSABLE = 0.4  # no behaviour is set that more than this share of the survey produces
TIE = 1e-9  # actions whose values are closer are equally good
FLOAT_ERROR = 1e-13  # the relative error allowed to one sum of doubles
MAX_CELLS = 225

Layout = list[list[str]]


class Behaviour(NamedTuple):
    """Where a walker that happens never to slip ends up."""

    exit: tuple[int, int] | None  # None if it walks for ever
    daring: bool = False  # whether it stands next to a pit on the way

    def __str__(self) -> str:
        if self.exit is None:
            return "never leaves"
        manner = "standing next to a pit on the way" if self.daring else "never next to a pit"
        return f"leaves at row {self.exit[0]}, column {self.exit[1]}, {manner}"


def draw(seed: str, number: int, instances: int, model: MDP | None, jitter: float) -> dict:
    layout, tasks = map_and_tasks(seed, instances, model, jitter)
    goal, daring = tasks[number - 1][0]
    task = {"number": number, "layout": layout, "exit": goal and list(goal), "daring": daring}
    return {"task": task, "for_another": tasks[number % instances][1]}


@lru_cache(maxsize=1)
def map_and_tasks(seed: str, instances: int, model: MDP | None, jitter: float) -> tuple:
    """One student's map, and behaviours to bring about on it, each with a choice that does."""
    draws = Draws(seed)
    for _ in range(20):
        layout = varied(draws, model, jitter) if model else ledge(draws)
        if len(possible := worth_setting(layout)) >= instances:
            return layout, draws.shuffled(possible)[:instances]
    raise ValueError(
        f"the map allows only {len(possible)} behaviours that are hard to guess, and {instances} "
        "instances are wanted: add exits or pits to it, or set fewer `instances`"
    )


def statement(task: dict) -> str:
    picture = "\n".join("    " + " ".join(f"{cell:>6}" for cell in row) for row in task["layout"])
    return f"Task {task['number']}: the optimal walker {asked_in(task)}.\n\n{picture}\n"


def asked_in(task: dict) -> Behaviour:
    return Behaviour(task["exit"] and tuple(task["exit"]), task["daring"])


def judge(answer: Any, task: dict) -> None:
    layout, wanted = task["layout"], asked_in(task)
    choice = numbers(answer, "(gamma, slip, step_reward)", (3,)).tolist()
    for value, (name, (low, high)) in zip(choice, RANGES.items(), strict=True):
        if not low <= value <= high:
            raise Wrong(f"{name} is {value:g}, but must be from {low:g} to {high:g}.")
    if others := behaviours(layout, *choice) - {wanted}:
        raise Wrong(
            f"With these numbers an optimal walker {min(map(str, others))}. "
            f"The task is that every optimal walker {wanted}."
        )


WRONG_ON_EVERY_INSTANCE = True
WRONG = {"the numbers of another task": lambda for_another: for_another}

EXAMPLE = {
    "task": {"number": 0, "layout": [["+1", "S", ".", "+2"]], "exit": [0, 0], "daring": False}
}


def worked(task: dict) -> Iterator[tuple]:
    rows = [" ".join(row) for row in task["layout"]]
    for gamma, slip, pay in (0.9, 0, 0), design(task):
        Q = planners.solve(grid(layout=rows, gamma=gamma, slip=slip, step_reward=pay)).Q[1]
        moves = {name: round(float(value), 4) for name, value in zip(MOVES, Q, strict=True)}
        yield f"Q at S, with gamma {gamma}, slip {slip} and step_reward {pay}", moves


def behaviours(layout: Layout, gamma: float, slip: float, step_reward: float) -> set[Behaviour]:
    """What optimal walkers do, however they break ties."""
    rows = [" ".join(row) for row in layout]
    mdp = grid(layout=rows, gamma=gamma, slip=slip, step_reward=step_reward)
    optimal, (height, width) = optimal_actions(mdp), (len(layout), len(layout[0]))
    known: dict[tuple[int, bool], set[Behaviour]] = {}

    def neighbours(s: int) -> list[int]:
        row, column = divmod(s, width)
        places = [(row + down, column + right) for down, right in MOVES.values()]
        return [
            i * width + j if 0 <= i < height and 0 <= j < width and layout[i][j] != "#" else s
            for i, j in places
        ]

    def onward(s: int, daring: bool) -> set[Behaviour]:
        if mdp.terminal[s]:
            return {Behaviour(divmod(s, width), daring)}
        if (s, daring) not in known:
            known[s, daring] = {Behaviour(None)}  # the answer if the walk comes back here
            beside = neighbours(s)
            near = daring or any(layout[t // width][t % width][0] == "-" for t in beside)
            routes = [onward(beside[a], near) for a in np.flatnonzero(optimal[s])]
            known[s, daring] = set().union(*routes)
        return known[s, daring]

    return onward(int(mdp.initial.argmax()), False)


def optimal_actions(mdp: MDP) -> NDArray[np.bool_]:
    """``(S, A)``: the actions within ``TIE`` of the best, by policy iteration on dense arrays.

    Which tasks a student gets depends on these ties, and ``TIE`` is finer than the accuracy that
    the planners promise. This is accurate to rounding, and does not change when they do.
    """
    P, R, states = mdp.P, mdp.R, np.arange(mdp.n_states)
    policy, tried = R.argmax(axis=1), set()
    while policy.tobytes() not in tried:
        tried.add(policy.tobytes())
        # The transpose needs no pivoting, which would mix a vast value into unrelated states.
        factors = lu_factor((np.eye(len(states)) - mdp.gamma * P[states, policy]).T)
        V = lu_solve(factors, R[states, policy], trans=1)
        Q = R + mdp.gamma * (P @ V)
        gaps = Q.max(axis=1, keepdims=True) - Q
        is_best = gaps[states, policy] <= np.spacing(16 * np.abs(V))
        policy = np.where(is_best, policy, Q.argmax(axis=1))
    return gaps <= np.maximum(TIE, FLOAT_ERROR * np.abs(V))[:, None]


def worth_setting(layout: Layout) -> list[tuple[Behaviour, tuple]]:
    """The behaviours that some choices in the survey produce, but too few to hit by a guess."""
    found = {choice: behaviours(layout, *choice) for choice in SURVEY}
    results = {choice: only.pop() for choice, only in found.items() if len(only) == 1}
    counts, choices = Counter(results.values()), {b: choice for choice, b in results.items()}
    rare = [b for b, n in counts.items() if n <= GUESSABLE * len(SURVEY)]
    return [(behaviour, choices[behaviour]) for behaviour in sorted(rare, key=str)]


def ledge(draws: Draws) -> Layout:
    """A near exit and a richer far one, each reached along a row of pits or the long way round."""
    width = draws.integer(5, 7)
    near, far = draws.integer(2, width - 3), width - 1
    layout = [["."] * width for _ in range(4)] + [[f"{-draws.integer(8, 20)}"] * width]
    layout[1][1] = layout[2][1] = layout[2][near + 1] = "#"
    layout[2][0] = "S"
    layout[2][near], layout[2][far] = f"{draws.number(1, 3):+}", f"{draws.number(8, 15):+}"
    if draws.integer(0, 1):
        layout.reverse()
    return [row[::-1] for row in layout] if draws.integer(0, 1) else layout


def varied(draws: Draws, model: MDP, jitter: float) -> Layout:
    """Your map, on which every goal, prize and pit is an exit with its own payoff."""
    world = model.states
    if not isinstance(world, Grid):
        raise ValueError("a design task needs a grid map (.txt or .map) as its model")
    if (world.cells == Cell.START).sum() != 1 or Cell.CLIFF in world.cells or any(world.wind):
        raise ValueError("the map of a design task needs exactly one S, and no cliff or wind")
    if len(world) > MAX_CELLS:
        raise ValueError(f"the map of a design task may have at most {MAX_CELLS} cells")
    if (world.payoffs[world.cells == Cell.PIT] >= 0).any():
        raise ValueError("the pits of a design task must cost something: draw floor with dots")
    letters = {Cell.FLOOR: ".", Cell.START: "S", Cell.WALL: "#"}

    def text(row: int, column: int) -> str:
        scale = 1 + jitter * draws.number(-1, 1)
        return letters.get(world.cells[row, column], f"{world.payoffs[row, column] * scale:+.2f}")

    return [[text(i, j) for j in range(world.shape[1])] for i in range(world.shape[0])]
