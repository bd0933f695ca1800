"""What the shape of a model means for an agent: where it can go, and which discount suits."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from mdp_envs import MDP

LOOPING_GAMMA = 0.99
NEVER = 2**62  # steps


def training_gamma(mdp: MDP) -> float:
    """The model's gamma, or 0.99 where that is 1 and episodes can loop.

    Undiscounted, a step that wastes time ties with one that makes progress: on FrozenLake,
    Q-learning then finds the right values and a policy that never finishes.
    """
    return LOOPING_GAMMA if mdp.gamma == 1 and can_loop(mdp) else mdp.gamma


def restart_after(gamma: float) -> int:
    """Where to cut off episodes that have no time limit: ten horizons, and 100 steps at least.

    Without restarts, an agent in an absorbing state would never see another.
    """
    return NEVER if gamma == 1 else max(100, round(10 / (1 - gamma)))


def can_loop(mdp: MDP) -> bool:
    """Whether legal play can come back to a state within an episode."""
    graph = moves(mdp)
    n_components, _ = connected_components(graph, connection="strong")
    return bool(n_components < mdp.n_states or graph.diagonal().any())


def reachable(mdp: MDP) -> np.ndarray:
    """``(S,)``: the states in which legal play can come to act."""
    distance = dijkstra(moves(mdp), indices=np.flatnonzero(mdp.initial), min_only=True)
    return np.isfinite(distance) & ~mdp.terminal


def moves(mdp: MDP) -> csr_array:
    """``(S, S)``: non-zero where a legal action can lead on without ending the episode."""
    rows, outcomes = mdp.outcomes.rows(), mdp.outcomes
    keep = mdp.mask.ravel()[rows] & ~outcomes.terminated
    edges = rows[keep] // mdp.n_actions, outcomes.next_state[keep]
    return csr_array((np.ones(len(edges[0])), edges), (mdp.n_states, mdp.n_states))
