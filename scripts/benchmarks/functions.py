"""Time ``MDP.from_function`` beside the user's own function, and its refusal of a large model.

python -m scripts.benchmarks.functions
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.stats import gamma

import planners
from mdp_envs import MDP

DEMAND = np.diff(gamma(4).cdf(np.arange(100) + 0.5), prepend=0, append=1).tolist()


def perishable(life: int, lead_time: int, newest_first: bool) -> dict[str, Any]:
    """De Moor, Gijsbrechts and Boute's inventory. A state is the orders due, then stock by age."""

    def day(state: tuple[int, ...], order: int) -> Iterator[tuple]:
        due, stock = (order, *state[: lead_time - 1]), state[lead_time - 1 :]
        ages = range(life) if newest_first else range(life - 1, -1, -1)
        for demand, chance in enumerate(DEMAND):
            left, short = list(stock), demand
            for age in ages:
                sold = min(left[age], short)
                left[age] -= sold
                short -= sold
            cost = 3 * order + 5 * short + 7 * left[-1] + sum(left[:-1])
            yield chance, (*due, *left[:-1]), -cost

    return {"outcomes": day, "initial": (0,) * (life + lead_time - 1), "actions": range(11)}


def machines(count: int) -> dict[str, Any]:
    """Machines that wear out, with a letter each. A pair has one outcome or two."""
    worse = {"n": "u", "u": "w", "w": "b", "b": "b"}  # new, used, worn, broken

    def shift(state: str, action: str) -> Iterator[tuple]:
        verb, number = action.split()
        i = int(number)
        if verb == "mend":
            yield 1.0, state[:i] + "n" + state[i + 1 :], -3.0
        else:
            output = 2.0 * (state[i] != "b") - 0.1 * state.count("b")
            yield 0.7, state, output
            yield 0.3, state[:i] + worse[state[i]] + state[i + 1 :], output

    actions = [f"{verb} {i}" for verb in ("run", "mend") for i in range(count)]
    return {"outcomes": shift, "initial": "n" * count, "actions": actions}


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """The process time of a job, and its result."""
    began = time.process_time()
    result = job()
    return time.process_time() - began, result


def build(name: str, problem: dict[str, Any]) -> None:
    def call_for_every_pair() -> None:
        outcomes, actions = problem["outcomes"], problem["actions"]
        for state in mdp.states:
            for action in actions:
                deque(outcomes(state, action), maxlen=0)

    building, mdp = timed(lambda: MDP.from_function(**problem, gamma=0.99))
    calling, _ = timed(call_for_every_pair)
    print(
        f"{name}: {mdp.n_states:,} states and {len(mdp.table.next_state):,} outcomes in "
        f"{building:.2f} s, {building / calling:.2f}x the function's own {calling:.2f} s; "
        f"optimum {planners.solve(mdp).start_value:.6f}"
    )


def refusal(problem: dict[str, Any]) -> str:
    try:
        return f"built {MDP.from_function(**problem, gamma=0.99)}"
    except ValueError as error:
        return str(error)


def main() -> None:
    build("Perishable stock (target: 1.5x)", perishable(4, 1, newest_first=True))
    build("Machines", machines(8))
    seconds, message = timed(lambda: refusal(perishable(4, 2, newest_first=False)))
    print(f"Perishable stock of 161,051 states, after {seconds:.1f} s: {message}")


if __name__ == "__main__":
    main()
