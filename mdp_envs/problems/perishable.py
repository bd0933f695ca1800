"""Ordering stock that spoils, after De Moor, Gijsbrechts and Boute (2022).

Each day an order is placed, demand is served, and what is left of the oldest stock expires. An
order arrives ``lead_time`` days later, and then keeps for ``life`` days. A unit costs 3 to order, 5
if short, 7 if it expires and 1 if it is held over. Demand is a gamma variable, rounded.

A state is the orders on their way and then the stock by age, newest first. So there are
``(max_order + 1) ** (life + lead_time - 1)`` states: 121 by default, and 1,771,561 with six parts.
"""

from collections.abc import Callable

import numpy as np

from mdp_envs.model import MDP
from mdp_envs.options import check_float, check_int, check_positive

MAX_DEMAND = 100  # it has the chance of all the tail

Stock = tuple[int, ...]


def perishable(
    life: int = 2,
    lead_time: int = 1,
    issue: str = "lifo",
    max_order: int = 10,
    mean_demand: float = 4.0,
    order_cost: float = 3.0,
    shortage_cost: float = 5.0,
    wastage_cost: float = 7.0,
    holding_cost: float = 1.0,
    gamma: float = 0.99,
) -> MDP:
    """``issue`` says which stock is sold first: the newest, "lifo", or the oldest, "fifo"."""
    life, on_order = check_int("life", life, 1, 20), check_int("lead_time", lead_time, 1, 20) - 1
    if str(issue).lower() not in ("lifo", "fifo"):
        raise ValueError(f"issue must be 'lifo' or 'fifo', not {issue!r}")
    is_fifo, serve = issue.lower() == "fifo", _serving(life)
    order_cost = check_float("order_cost", order_cost)
    shortage_cost = check_float("shortage_cost", shortage_cost)
    wastage_cost = check_float("wastage_cost", wastage_cost)
    holding_cost = check_float("holding_cost", holding_cost)

    def day(state: Stock, order: int, demand: int) -> tuple[Stock, float]:
        on_the_way, stock = state[:on_order], state[on_order:]
        left, short = serve(stock[::-1] if is_fifo else stock, demand)
        left = left[::-1] if is_fifo else left
        expired, held = left[-1], sum(left) - left[-1]
        cost = order_cost * order + shortage_cost * short
        cost += wastage_cost * expired + holding_cost * held
        return (order,) + on_the_way + left[:-1], -cost  # noqa: RUF005

    parts = [f"due in {days}" for days in range(on_order, 0, -1)] + [
        f"age {n}" for n in range(life)
    ]
    size = check_int("max_order", max_order) + 1
    return MDP.from_events(
        day,
        states=dict.fromkeys(parts, size),
        actions=size,
        events=_demand(check_positive("mean_demand", mean_demand)),
        gamma=gamma,
        initial=(0,) * len(parts),
    )


def _serving(ages: int) -> Callable[[Stock, int], tuple[Stock, int]]:
    """A function that serves demand from the first of ``ages`` piles on: what is left, and unmet.

    Compiled code cannot build a tuple in a loop, so there is a function for each length.
    """
    if ages == 1:
        return lambda stock, demand: ((max(stock[0] - demand, 0),), max(demand - stock[0], 0))
    serve_rest = _serving(ages - 1)

    def serve(stock: Stock, demand: int) -> tuple[Stock, int]:
        left, unmet = serve_rest(stock[1:], max(demand - stock[0], 0))
        return (max(stock[0] - demand, 0),) + left, unmet  # noqa: RUF005

    return serve


def _demand(mean: float, shape: float = 4.0) -> np.ndarray:
    from scipy.special import gammainc

    below = gammainc(shape, (np.arange(MAX_DEMAND) + 0.5) * shape / mean)
    return np.diff(below, prepend=0, append=1)
