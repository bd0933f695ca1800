"""Time models from events, from the function to a proved optimum, each in a new process.

    python -m scripts.benchmarks.events [CASE ...] [--mdpax PYTHON]

Importing is not timed, and compiling the model's function is. ``--mdpax`` names a Python that has
mdpax, which then solves the perishable cases of up to 161,051 states by its two solvers.
"""

import argparse
import json
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

RATES = 0.15 + 0.35 * np.eye(3)  # of each queue, by where the spare server helps


def perishable(life: int, lead_time: int, issue: str) -> Any:
    from mdp_envs.problems.perishable import perishable

    return perishable(life, lead_time, issue)


def three_queues(buffer: int) -> Any:
    """Three queues in series, uniformised. A spare server helps at one of them."""
    from mdp_envs import MDP

    def tick(state: tuple, helped: int, event: int) -> tuple[tuple, float]:
        x, y, z = state
        cost = (x + 1.5 * y + 2 * z) / buffer
        if event == 0:
            x = min(x + 1, buffer)
        elif event == 1 and x > 0 and y < buffer:
            x, y = x - 1, y + 1
        elif event == 2 and y > 0 and z < buffer:
            y, z = y - 1, z + 1
        elif event == 3 and z > 0:
            z -= 1
        return (x, y, z), -cost

    def chances(state: tuple, helped: int) -> tuple:
        return 0.2, RATES[helped, 0], RATES[helped, 1], RATES[helped, 2]

    return MDP.from_events(tick, states=(buffer + 1,) * 3, actions=3, events=chances, gamma=0.99)


def machines(count: int) -> Any:
    """Machines that wear faster when worn, of which one can be renewed. It uses lists."""
    from mdp_envs import MDP

    def shift(state: tuple, renewed: int, worn: int) -> tuple[list, float]:
        wear = list(state)
        cost = sum([level**2 for level in wear]) / 20
        if renewed < count:
            wear[renewed], cost = 0, cost + 4
        if worn < count:
            wear[worn] = min(wear[worn] + 1, 7)
        return wear, -cost

    def chances(state: tuple, renewed: int) -> list:
        each = [(1 + level) / (10 * count) for level in state]
        return each + [1 - sum(each)]  # noqa: RUF005

    return MDP.from_events(
        shift, states=(8,) * count, actions=count + 1, events=chances, gamma=0.98
    )


CASES: dict[str, Callable[[], Any]] = {
    "perishable-14k": partial(perishable, 4, 1, "lifo"),
    "perishable-161k": partial(perishable, 4, 2, "fifo"),
    "perishable-1.8m": partial(perishable, 5, 2, "fifo"),
    "three-queues-10m": partial(three_queues, 215),
    "machines-262k": partial(machines, 6),
    "machines-2m": partial(machines, 7),  # nothing was tuned to this one
}
RACED = "perishable-14k", "perishable-161k"


def ours(case: str) -> dict[str, Any]:
    import planners

    began = perf_counter()
    best = planners.solve(CASES[case]())
    return {"seconds": perf_counter() - began, "states": len(best.V), "value": best.start_value}


def mdpax(case: str, solver: str) -> dict[str, Any]:
    import jax

    jax.config.update("jax_enable_x64", True)  # in single precision it never converges
    from mdpax import solvers
    from mdpax.problems.perishable_inventory import de_moor_single_product as problems

    life, lead_time, issue = CASES[case].args  # type: ignore[attr-defined]
    began = perf_counter()
    problem = problems.DeMoorSingleProductPerishable(
        max_useful_life=life, lead_time=lead_time, issue_policy=issue
    )
    found = getattr(solvers, solver)(problem, gamma=0.99, epsilon=1e-4, verbose=0).solve()
    found.policy.block_until_ready()
    return {"seconds": perf_counter() - began}


def apart(python: str, call: str) -> dict[str, Any]:
    """The result of a ``call`` of this module in a new process, with its peak memory in GB."""
    code = f"from scripts.benchmarks.events import *; report({call})"
    done = subprocess.run([python, "-c", code], stdout=subprocess.PIPE, check=True, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def report(result: dict[str, Any]) -> None:
    print(json.dumps(result | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--mdpax", metavar="PYTHON")
    options = parser.parse_args()
    for case in options.cases:
        mine = apart(sys.executable, f"ours({case!r})")
        line = "{states:>11,} states {seconds:6.1f} s {GB:5.2f} GB   V* {value:.6f}".format(**mine)
        if options.mdpax and case in RACED:
            calls = (f"mdpax({case!r}, {name!r})" for name in ("ValueIteration", "PolicyIteration"))
            theirs = min(apart(options.mdpax, call)["seconds"] for call in calls)
            line += f"   mdpax {theirs:.1f} s, {theirs / mine['seconds']:.1f}x"
        print(f"{case:17} {line}", flush=True)


if __name__ == "__main__":
    main()
