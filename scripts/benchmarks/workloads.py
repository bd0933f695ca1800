"""Planning workloads in a form every solver can take.

Each family returns ``Problem(P, R, gamma)``: ``P`` is a CSR matrix with one row per
state-action pair (row ``s * A + a``) and ``R`` is the ``(S, A)`` expected reward.
Nothing here imports the project, so the same arrays go to it and to its peers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree
from scipy.stats import poisson


class Problem(NamedTuple):
    P: sp.csr_matrix
    R: np.ndarray
    gamma: float


def _problem(successors: np.ndarray, probs: np.ndarray, R: np.ndarray, gamma: float) -> Problem:
    """Assemble from ``(S, A, K)`` successors and probabilities; repeats are summed."""
    S, A, K = successors.shape
    data = np.array(np.broadcast_to(probs, successors.shape), dtype=float).ravel()
    P = sp.csr_matrix((data, successors.ravel(), np.arange(0, S * A * K + 1, K)), (S * A, S))
    P.sum_duplicates()
    P.eliminate_zeros()
    return Problem(P, np.ascontiguousarray(R, dtype=float), gamma)


SLIPS = [[0, 2, 3], [1, 2, 3], [2, 0, 1], [3, 0, 1]]  # each move, then those at right angles


def _neighbours(n: int) -> np.ndarray:
    """The cells above, below, left and right of each cell of an n x n grid, or the cell itself."""
    row, col = np.divmod(np.arange(n * n)[:, None], n)
    down, right = np.array([[-1, 1, 0, 0], [0, 0, -1, 1]])
    return np.clip(row + down, 0, n - 1) * n + np.clip(col + right, 0, n - 1)


def slip_grid(n: int, gamma: float, seed: int = 0) -> Problem:
    """An n x n grid, 15% walls, 0.2 sideways slip, -1 a step, +10 a step at one goal."""
    rng = np.random.default_rng(seed)
    wall = rng.random(n * n) < 0.15
    goal = int(rng.integers(n * n))
    row, col = np.divmod(np.arange(n * n), n)
    wall[np.abs(row - row[goal]) + np.abs(col - col[goal]) <= 2] = False
    targets = _neighbours(n)
    successors = np.where(wall[targets], np.arange(n * n)[:, None], targets)[:, SLIPS]
    successors[goal] = goal
    R = np.full((n * n, 4), -1.0)
    R[goal] = 10.0
    return _problem(successors, np.array([0.8, 0.1, 0.1]), R, gamma)


def garnet(S: int, A: int, branching: int, gamma: float, seed: int = 0) -> Problem:
    """A random MDP: every pair leads to ``branching`` uniformly drawn states."""
    rng = np.random.default_rng(seed)
    probs = rng.dirichlet(np.ones(branching), (S, A))
    return _problem(rng.integers(S, size=(S, A, branching)), probs, rng.random((S, A)), gamma)


def dense(S: int, A: int, gamma: float, seed: int = 0) -> Problem:
    """A random MDP in which every transition has positive probability."""
    rng = np.random.default_rng(seed)
    probs = rng.dirichlet(np.ones(S), (S, A))
    return _problem(np.tile(np.arange(S), (S, A, 1)), probs, rng.random((S, A)), gamma)


def inventory(capacity: int, orders: int, gamma: float, seed: int = 0) -> Problem:
    """Lost-sales stock control: Poisson demand, a fixed order cost and a holding cost."""
    mean = orders / np.random.default_rng(seed).uniform(2.8, 3.2)
    demand = np.arange(orders)
    probs = poisson.pmf(demand, mean)
    probs /= probs.sum()
    order = np.arange(orders)
    stock = np.minimum(np.arange(capacity + 1)[:, None] + order, capacity)
    left = np.maximum(stock[:, :, None] - demand, 0)
    R = 4.0 * (stock - left @ probs) - 2.0 * order - 5.0 * (order > 0) - 0.002 * stock
    return _problem(left, probs, R, gamma)


def tandem_queue(buffer: int, gamma: float, seed: int = 0) -> Problem:
    """Two queues in series, uniformised; each server runs slow or, at a price, fast."""
    arrival = np.random.default_rng(seed).uniform(0.24, 0.26)
    n = buffer + 1
    x, y = np.divmod(np.arange(n * n), n)
    here = x * n + y
    arrive = np.minimum(x + 1, buffer) * n + y
    forward = np.where((x > 0) & (y < buffer), here - n + 1, here)
    leave = np.where(y > 0, here - 1, here)
    successors = np.repeat(np.stack([arrive, forward, leave, here], 1)[:, None], 4, 1)
    rates = np.array([[0.15, 0.15], [0.15, 0.35], [0.35, 0.15], [0.35, 0.35]])
    probs = np.column_stack([np.full(4, arrival), rates, 1 - arrival - rates.sum(1)])
    R = -(x + 2.0 * y)[:, None] / buffer - 2.0 * rates.sum(1)
    return _problem(successors, probs, R, gamma)


def forest(S: int, gamma: float, seed: int = 0) -> Problem:
    """Wait or cut an ageing stand that may burn down."""
    fire = np.random.default_rng(seed).uniform(0.005, 0.015)
    successors = np.zeros((S, 2, 2), dtype=int)
    successors[:, 0, 0] = np.minimum(np.arange(S) + 1, S - 1)
    R = np.column_stack([np.zeros(S), 100 * np.tanh(np.arange(S) / 150) ** 3])
    return _problem(successors, np.array([1 - fire, fire]), R, gamma)


def token_tree(vocabulary: int, length: int, gamma: float, seed: int = 0) -> Problem:
    """Every prefix of a sentence is a state; the last token earns a random reward."""
    S = (vocabulary**length - 1) // (vocabulary - 1)
    child = np.arange(S + 1)[:, None] * vocabulary + 1 + np.arange(vocabulary)
    R = np.where(child >= S, np.random.default_rng(seed).random(child.shape), 0.0)
    R[S] = 0.0
    return _problem(np.minimum(child, S)[:, :, None], np.ones(1), R, gamma)


def terrain(n: int, gamma: float, seed: int = 0) -> Problem:
    """A slippery n x n grid with a random cost in each cell, five prizes and scattered pits."""
    rng = np.random.default_rng(seed)
    successors = _neighbours(n)[:, SLIPS]
    R = -rng.uniform(0.2, 2, (n * n, 1)) - rng.uniform(0, 0.1, (n * n, 4))
    final = rng.choice(n * n, 5 + n * n // 200, replace=False)
    successors[final] = final[:, None, None]
    R[final] = np.append(rng.uniform(1, 5, 5), np.full(len(final) - 5, -3.0))[:, None]
    return _problem(successors, np.array([0.7, 0.15, 0.15]), R, gamma)


def patrol(n: int, gamma: float, seed: int = 0) -> Problem:
    """A slippery n x n grid that never ends: its one prize sends the walker back to a corner."""
    successors, R = _neighbours(n)[:, SLIPS], np.zeros((n * n, 4))
    prize = int(np.random.default_rng(seed).integers(n * n // 2, n * n))
    successors[prize], R[prize] = 0, 1.0
    return _problem(successors, np.array([0.8, 0.1, 0.1]), R, gamma)


def foraging(n: int, gamma: float, seed: int = 0) -> Problem:
    """A slippery n x n grid in which every cell and action pays a random amount."""
    R = np.random.default_rng(seed).random((n * n, 4))
    return _problem(_neighbours(n)[:, SLIPS], np.array([0.8, 0.1, 0.1]), R, gamma)


def birth_death(S: int, gamma: float, seed: int = 0) -> Problem:
    """One long queue, with five service rates that cost more the faster they are."""
    here, rates = np.arange(S), np.linspace(0.2, 0.55, 5)
    arrival = np.random.default_rng(seed).uniform(0.39, 0.41)
    moves = np.stack([np.minimum(here + 1, S - 1), np.maximum(here - 1, 0), here], 1)
    probs = np.column_stack([np.full(5, arrival), rates, 1 - arrival - rates])
    R = -np.sqrt(here)[:, None] / 10 - 5 * rates**2
    return _problem(np.repeat(moves[:, None], 5, 1), probs, R, gamma)


def leaky_garnet(S: int, gamma: float, seed: int = 0) -> Problem:
    """A random MDP in which one state in a thousand absorbs at no reward."""
    rng = np.random.default_rng(seed)
    successors, R = rng.integers(S, size=(S, 5, 5)), rng.random((S, 5))
    final = np.arange(0, S, 1000)
    successors[final], R[final] = final[:, None, None], 0.0
    return _problem(successors, rng.dirichlet(np.ones(5), (S, 5)), R, gamma)


def savings(assets: int, choices: int, gamma: float, seed: int = 0) -> Problem:
    """Consume or save, with five persistent incomes. A choice is the share of wealth to keep."""
    incomes = np.exp(np.linspace(-1, 1, 5) * np.random.default_rng(seed).uniform(0.5, 0.7))
    shocks = np.exp(-1.5 * np.subtract.outer(np.arange(5), np.arange(5)) ** 2.0)
    shocks /= shocks.sum(axis=1, keepdims=True)
    held, income = np.divmod(np.arange(assets * 5), 5)
    step = 20 / assets
    wealth = (1.03 * step * held + incomes[income])[:, None]
    kept = (wealth * np.linspace(0, 0.99, choices) / step).astype(int).clip(max=assets - 1)
    successors = 5 * kept[:, :, None] + np.arange(5)
    return _problem(successors, shocks[income][:, None], np.log(wealth - step * kept), gamma)


def seasons(phases: int, width: int, gamma: float, seed: int = 0) -> Problem:
    """A cycle of phases, in which each action leads to three states of the next phase."""
    rng, S = np.random.default_rng(seed), phases * width
    next_phase = (np.arange(S) // width + 1) % phases
    successors = width * next_phase[:, None, None] + rng.integers(width, size=(S, 4, 3))
    return _problem(successors, rng.dirichlet(np.ones(3), (S, 4)), rng.random((S, 4)), gamma)


def three_queues(buffer: int, gamma: float, seed: int = 0) -> Problem:
    """Three queues in series, uniformised. A spare server helps at one of them."""
    arrival, n = np.random.default_rng(seed).uniform(0.19, 0.21), buffer + 1
    here = np.arange(n**3, dtype=np.int32)
    x, y, z = np.unravel_index(here, (n, n, n))
    moves = [
        np.where(x < buffer, here + n * n, here),
        np.where((x > 0) & (y < buffer), here - n * n + n, here),
        np.where((y > 0) & (z < buffer), here - n + 1, here),
        np.where(z > 0, here - 1, here),
    ]
    rates = 0.15 + (1 - arrival - 0.45) * np.eye(3)
    R = np.repeat(-(x + 1.5 * y + 2.0 * z)[:, None] / buffer, 3, 1)
    successors = np.repeat(np.stack(moves, 1)[:, None], 3, 1)
    return _problem(successors, np.column_stack([np.full(3, arrival), rates]), R, gamma)


def river(S: int, gamma: float, seed: int = 0) -> Problem:
    """A long corridor: drift down to a small prize, or swim against the current to a large one."""
    on = np.random.default_rng(seed).uniform(0.3, 0.4)
    moves = np.array([[-1, -1, -1], [1, 0, -1]])
    R = np.zeros((S, 2))
    R[0, 0], R[-1, 1] = 0.005, 1.0
    successors = (np.arange(S)[:, None, None] + moves).clip(0, S - 1)
    return _problem(successors, np.array([on, 0.95 - on, 0.05]), R, gamma)


def fishery(S: int, gamma: float, seed: int = 0) -> Problem:
    """Catch a share of a stock, which then grows logistically, with a random shock."""
    stock, growth = np.linspace(0, 1, S)[:, None], np.random.default_rng(seed).uniform(0.3, 0.5)
    catch = stock * np.linspace(0, 0.9, 25)
    left, shocks = stock - catch, np.linspace(0.8, 1.2, 7)
    grown = (left + growth * left * (1 - left))[:, :, None] * shocks
    successors = np.rint(grown.clip(0, 1) * (S - 1)).astype(int)
    return _problem(successors, np.array([1, 6, 15, 20, 15, 6, 1]) / 64, np.sqrt(catch), gamma)


def roads(S: int, gamma: float, seed: int = 0) -> Problem:
    """Drive to one junction of a random plane network. A turn is sometimes missed."""
    rng = np.random.default_rng(seed)
    places = rng.random((S, 2))
    length, near = KDTree(places).query(places, range(2, 8))
    successors = np.stack([near, np.roll(near, 1, axis=1)], axis=2)
    R = -length * np.sqrt(S) * rng.uniform(1, 2, near.shape)
    successors[0], R[0] = 0, 0.0
    return _problem(successors, np.array([0.9, 0.1]), R, gamma)


def admission(servers: int, gamma: float, seed: int = 0) -> Problem:
    """Admit or refuse two classes of calls, which pay differently and share the servers."""
    load, n = np.random.default_rng(seed).uniform(0.2, 0.25), servers + 1
    x, y = np.divmod(here := np.arange(n * n), n)
    admits = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (x + y < servers)[:, None, None]
    leave = np.column_stack([here - n * (x > 0), here - (y > 0), here])
    ends = np.column_stack([0.3 * x, 0.2 * y]) / n
    rest = np.column_stack([ends, 1 - 2 * load - ends.sum(axis=1)])
    successors = np.dstack([here[:, None, None] + admits * [n, 1], leave[:, None].repeat(4, 1)])
    probs = np.dstack([np.full(admits.shape, load), rest[:, None].repeat(4, 1)])
    return _problem(successors, probs, load * admits @ [3.0, 1.0], gamma)


def fleet(machines: int, gamma: float, seed: int = 0) -> Problem:
    """Machines with six levels of wear. Each step renews at most one, and one of them wears."""
    here, strides = np.arange(6**machines)[:, None], 6 ** np.arange(machines)
    wear = here // strides % 6
    renewed = np.hstack([here, here - wear * strides])[:, :, None]
    successors = renewed + strides * (renewed // strides % 6 < 5)
    rates = np.random.default_rng(seed).dirichlet(np.full(machines, 5.0))
    R = -(wear**2).sum(axis=1, keepdims=True) / 10 - 3.0 * (np.arange(machines + 1) > 0)
    return _problem(successors, rates, R, gamma)


def renumbered(problem: Problem, seed: int = 0) -> Problem:
    """The same problem with its states in a random order."""
    (S, A), P = problem.R.shape, problem.P
    old = np.random.default_rng(seed).permutation(S)
    rows = P[(old[:, None] * A + np.arange(A)).ravel()]
    shuffled = sp.csr_matrix((rows.data, np.argsort(old)[rows.indices], rows.indptr), P.shape)
    shuffled.sort_indices()
    return Problem(shuffled, problem.R[old], problem.gamma)


SUITE: dict[str, Callable[[int], Problem]] = {
    "grid-8": lambda seed: slip_grid(8, 0.99, seed),
    "grid-50": lambda seed: slip_grid(50, 0.99, seed),
    "grid-300": lambda seed: slip_grid(300, 0.999, seed),
    "garnet-100k": lambda seed: garnet(100_000, 10, 10, 0.99, seed),
    "garnet-thin": lambda seed: garnet(100_000, 4, 2, 0.999, seed),
    "dense-1k": lambda seed: dense(1_000, 20, 0.99, seed),
    "inventory-5k": lambda seed: inventory(5_000, 40, 0.999, seed),
    "queue-200": lambda seed: tandem_queue(200, 0.999, seed),
    "forest-100k": lambda seed: forest(100_000, 0.999, seed),
    "tokens-8x7": lambda seed: token_tree(8, 7, 0.99, seed),
}

OTHERS: dict[str, Callable[[int], Problem]] = {
    "terrain-200": lambda seed: terrain(200, 0.995, seed),
    "patrol-100": lambda seed: patrol(100, 0.999, seed),
    "foraging-200": lambda seed: foraging(200, 0.99, seed),
    "birth-death-50k": lambda seed: birth_death(50_000, 0.9999, seed),
    "leaky-garnet-50k": lambda seed: leaky_garnet(50_000, 0.99, seed),
    "garnet-300": lambda seed: garnet(300, 5, 5, 0.95, seed),
    "grid-150-myopic": lambda seed: slip_grid(150, 0.9, seed),
    "queue-60": lambda seed: tandem_queue(60, 0.99, seed),
    "savings": lambda seed: savings(500, 60, 0.96, seed),
}

# These were written after the search, which was not tuned to them.
UNSEEN: dict[str, Callable[[int], Problem]] = {
    "fishery": lambda seed: fishery(5_000, 0.98, seed),
    "roads": lambda seed: roads(30_000, 0.999, seed),
    "admission": lambda seed: admission(150, 0.999, seed),
    "fleet": lambda seed: fleet(6, 0.99, seed),
}

# Each takes a scale of the number of states. `scripts/benchmarks/structure.py` tries two of them.
GROWING: dict[str, Callable[[float], Problem]] = {
    "seasons": lambda scale: seasons(round(1000 * scale), 100, 0.9999),
    "river": lambda scale: river(round(100_000 * scale), 0.99999),
    "three-queues": lambda scale: three_queues(round(100 * scale ** (1 / 3)) - 1, 0.999),
}

LARGE: dict[str, Callable[[int], Problem]] = {
    "grid-1000": lambda seed: slip_grid(1_000, 0.999, seed),
    "garnet-1m": lambda seed: garnet(1_000_000, 10, 10, 0.99, seed),
    "grid-3163": lambda seed: slip_grid(3_163, 0.999, seed),
}


def error_bound(problem: Problem, V: np.ndarray) -> float:
    """An upper bound on ``max |V - V*|``, from one Bellman backup done with SciPy alone."""
    P, R, gamma = problem
    backup = (R + gamma * (P @ V).reshape(R.shape)).max(axis=1)
    return float(np.abs(backup - V).max() / (1 - gamma))
