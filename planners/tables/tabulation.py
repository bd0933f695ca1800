"""From a model to the table that the planners work on."""

from weakref import WeakKeyDictionary

import numpy as np

from mdp_envs import MDP
from planners.compiling import compiled
from planners.tables.table import EPS, ZEROS, Flags, Table, Values

_tables: WeakKeyDictionary[MDP, Table] = WeakKeyDictionary()


def table_of(mdp: MDP, gamma: float) -> Table:
    """Every action that has outcomes, legal or not."""
    table = _tables.get(mdp)
    if table is None:
        table = _tables[mdp] = _tabulate(mdp)
    return table if table.gamma == gamma else table.but(gamma=gamma)


def _tabulate(mdp: MDP) -> Table:
    """The model's own arrays, shared where they can be."""
    stored, ending, noise, R = mdp.table, ZEROS, ZEROS, mdp.R
    narrowest, widest, ends, sign = _scan(
        stored.indptr, stored.terminated, mdp.player, mdp.terminal
    )
    # Stored probabilities are off by up to 1.5 * widest * EPS, and a sum adds 0.5 * widest * EPS.
    precision = (2 * widest + 4) * EPS
    if stored.reward.ndim == 1:
        sizes = stored.row_sums(np.maximum(stored.probability, 1e-100) * np.abs(stored.reward))
        noise = precision * sizes.reshape(R.shape)
    if ends:
        stored, ending = stored.select(~stored.terminated), mdp.ending
    first, successor = stored.indptr.view(np.uint32), stored.next_state.view(np.uint32)
    arrays = first, successor, stored.probability, R, ending, noise, ZEROS, sign
    table = Table.of(*arrays, mdp.gamma, 0.0, precision)
    return table if narrowest else table.but(R=np.where(mdp.defined, R, table.forbidden))


@compiled
def _scan(
    first: np.ndarray, terminated: Flags, player: np.ndarray, terminal: Flags
) -> tuple[int, int, bool, np.ndarray]:
    """The fewest and the most outcomes in a row, whether any is an ending, and the signs."""
    narrowest, widest, ends, sign = first[1], first[1], False, np.empty(len(player), np.int8)
    for row in range(len(first) - 1):
        width = np.int32(first[row + 1] - first[row])
        narrowest, widest = min(narrowest, width), max(widest, width)
    for i in range(len(terminated)):
        ends |= terminated[i]
    for s in range(len(player)):
        sign[s] = 0 if terminal[s] else 1 - 2 * player[s]
    return narrowest, widest, ends, sign


def softened(table: Table, mdp: MDP, temperature: float, reference: Values | None) -> Table:
    """Scale the reference to sum to 1, and pay beta * log(its sum) with the reward instead."""
    weights = mdp.mask * (1.0 if reference is None else reference)
    weights[mdp.terminal] = mdp.mask[mdp.terminal]
    total = weights.sum(axis=1, keepdims=True)
    if not total.all():
        raise ValueError(
            f"the reference gives no weight to any legal action of {mdp.describe(total.argmin())}"
        )
    # A policy's probabilities are meant to sum to 1. A large beta would magnify their rounding.
    is_policy = np.abs(total - 1) <= mdp.n_actions * EPS
    price = np.where(is_policy, 0.0, temperature) * table.sign[:, None]
    precision = table.precision + (mdp.n_actions + 4) * EPS  # for the sums over actions
    noise = precision * np.abs(price) * (1 + np.abs(np.log(total)))
    return table.but(
        R=table.R + price * np.log(total),
        noise=table.full(table.noise) + noise + EPS * np.abs(mdp.R) * (price != 0),
        reference=weights / total,
        temperature=temperature,
        precision=precision,
    )


def reward_scale(mdp: MDP) -> float:
    """The largest |R|; or, if gains and losses cancel all through R, the size of those."""
    table, net = table_of(mdp, mdp.gamma), float(max(mdp.R.max(), -mdp.R.min()))
    gross = float(table.noise.max(initial=0)) / table.precision
    return net if net > gross / 100 else gross
