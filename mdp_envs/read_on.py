"""Noticing a table that was made for the same problem with its states in another order.

An array does not say which state each row is for, and two models of one problem may number their
states differently. So the model that a table was read on is remembered while the table lives.
"""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROUNDS = 50  # a state's signature depends on what can happen in this many steps

_models: dict[int, Any] = {}  # by the id of a table


def read_on(mdp: Any, table: NDArray[np.float64]) -> NDArray[np.float64]:
    """``table`` itself, noted as having a row for each state of ``mdp``."""
    _models[id(table)] = mdp
    weakref.finalize(table, _models.pop, id(table), None)
    return table


def check_state_order(table: Any, mdp: Any) -> None:
    """Refuse a table that was read on ``mdp``'s own problem with other state numbers.

    A table for another problem, such as one with other rewards, may be meant for this one too.
    """
    source = _models.get(id(table), mdp)
    if source is mdp or source.mask.shape != mdp.mask.shape:
        return
    if not (source.is_stored and mdp.is_stored):
        return
    ours, theirs = _signatures(mdp), _signatures(source)
    rounding = 1e-10 * np.abs(ours).max()
    is_same_problem = np.abs(np.sort(ours) - np.sort(theirs)).max() <= rounding
    if is_same_problem and np.abs(ours - theirs).max() > rounding:
        raise ValueError(
            "this table was read on a model of the same problem whose states are in another "
            "order, so its rows would go to the wrong states here. Score it on the model that it "
            "was read on, which for a wrapped environment is MDP.from_env(env) with the wrappers. "
            "If the rows are meant as they stand, pass table.copy()"
        )


def _signatures(mdp: Any) -> NDArray[np.float64]:
    """``(S,)``: a number for each state that does not depend on how states are numbered.

    It is the value of an arbitrary policy for arbitrary rewards, and 0 where no episode acts.
    """
    from scipy.sparse.csgraph import dijkstra

    steps = dijkstra(mdp.moves(), indices=np.flatnonzero(mdp.initial), min_only=True)
    legal = mdp.mask & (np.isfinite(steps) & ~mdp.terminal)[:, None]
    weights = np.random.default_rng(0).dirichlet(np.ones(mdp.n_actions))
    rewards = 1 + np.arcsinh(mdp.R) + mdp.initial[:, None]
    V = np.zeros(mdp.n_states)
    for _ in range(ROUNDS):
        V = np.where(legal, rewards + (mdp.sparse_P @ V).reshape(legal.shape), 0) @ weights
    return V
