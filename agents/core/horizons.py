"""How far ahead an agent looks: the discount that it trains with, and where episodes are cut."""

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from mdp_envs import MDP
from mdp_envs.foreign import time_limit
from mdp_envs.options import check_int

LOOPING_GAMMA = 0.99
NEVER = 2**62  # steps


def training_gamma(mdp: MDP) -> float:
    """The model's gamma, or 0.99 where that is 1 and episodes can loop.

    Undiscounted, a step that wastes time ties with one that makes progress: on FrozenLake,
    Q-learning then finds the right values and a policy that never finishes.
    """
    return LOOPING_GAMMA if mdp.gamma == 1 and can_loop(mdp) else mdp.gamma


def can_loop(mdp: MDP) -> bool:
    """Whether legal play can come back to a state within an episode, as far as can be told."""
    if not mdp.is_stored:
        return True
    graph = mdp.moves()
    n_components, _ = connected_components(graph, connection="strong")
    return bool(n_components < mdp.n_states or graph.diagonal().any())


def never_ends(mdp: MDP | None) -> bool:
    """Whether there is a model, and no step in it terminates."""
    if mdp is not None and mdp.computed is not None:
        return mdp.computed.ending is None and not mdp.terminal.any()
    return mdp is not None and not mdp.outcomes.terminated.any()


def reachable(moves: csr_array, start: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """``(S,)``: the states of ``start``, and those that ``(S, S)`` moves lead to from them."""
    return np.isfinite(dijkstra(moves > 0, indices=np.flatnonzero(start), min_only=True))


def can_end(mdp: MDP, start: NDArray[np.bool_], taken: NDArray[np.bool_]) -> bool:
    """Whether the ``(S, A)`` actions that are ``taken`` can lead from ``start`` to an ending."""
    reached = reachable(mdp.replace(mask=taken).moves(), start)
    return bool(mdp.ending[taken & reached[:, None]].any())


def chance_of_outlasting(mdp: MDP, steps: int, policy: NDArray | None = None) -> float:
    """The chance that an episode goes on after ``steps``: under ``policy``, or at most."""
    chance = 1.0 * ~mdp.terminal  # from each state
    for _ in range(steps):
        by_action = (mdp.sparse_P @ chance).reshape(mdp.mask.shape) * mdp.mask
        before = chance
        chance = by_action.max(axis=1) if policy is None else (policy * by_action).sum(axis=1)
        if (before - chance).max() < 1e-12:
            break
    return float(mdp.initial @ chance)


def ends_in_one_step(mdp: MDP | None) -> bool:
    """Whether there is a model, and every step in it terminates, as in a bandit."""
    return mdp is not None and mdp.is_stored and bool(mdp.outcomes.terminated.all())


def longest_episode(env: gym.Env | MDP, gamma: float, episode_steps: int | None = None) -> int:
    """The steps after which an episode is cut off: ``episode_steps``, within the time limit.

    With neither, it is 10 / (1 - gamma), and 100 at least. Without restarts, an agent in an
    absorbing state would never see another.
    """
    limit = time_limit(env)
    if episode_steps is not None:
        return min(check_int("episode_steps", episode_steps), limit or NEVER)
    if limit is not None:
        return limit
    return NEVER if gamma == 1 else max(100, round(10 / (1 - gamma)))
