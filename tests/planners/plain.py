"""A plain dense solver to hold the planners against, and models of middling size for it."""

import numpy as np
from scipy.special import logsumexp

from mdp_envs import MDP


def toy(*states, gamma=1.0, **options):
    """A model from each state's list of actions, each a list of (p, next, reward[, ends])."""
    table = [[[(*o, False)[:4] for o in action] for action in state] for state in states]
    return MDP.from_toy_text(table, gamma=gamma, **{"initial": 0} | options)


def end(reward):
    """An action that pays ``reward`` and ends the episode."""
    return [(1, 0, reward, True)]


def go(state, reward=0):
    return [(1, state, reward)]


def corridor(S, p, step=-1.0, prize=0.0, pit=False):
    """Walk left or right, as meant with chance p, to an exit on the right and perhaps a pit."""
    s, a, _ = np.ogrid[:S, :2, :1]
    to = np.clip(s + np.array([[-1, 1], [1, -1]]), 0, S - 1)
    terminal = (np.arange(S) == S - 1) | (np.arange(S) == 0) & pit
    reward = (step + prize * (to == S - 1)) * ~terminal[s]
    options = {"gamma": 1, "terminal": terminal, "initial": int(pit)}
    return MDP.from_outcomes((S, 2), s, a, to, [p, 1 - p], reward, **options)


def random_model(seed, S=8, A=3, gamma=0.9, game=False, **options):
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.full(S, 0.3), (S, A))
    player = np.arange(S) % 2 if game else None
    return MDP.from_arrays(P, rng.normal(size=(S, A)), gamma=gamma, player=player, **options)


def uniform(mdp):
    return mdp.mask / mdp.mask.sum(axis=1, keepdims=True)


def backup(mdp, V, temperature=0.0, reference=1.0):
    sign = 1 - 2 * mdp.player[:, None]
    Q = np.where(mdp.mask, sign * (mdp.R + mdp.gamma * mdp.P @ V), -np.inf)
    best = temperature * logsumexp(Q / temperature, 1, reference) if temperature else Q.max(axis=1)
    return sign[:, 0] * best * ~mdp.terminal


def optimum(mdp, **soft):
    """V*, by value iteration until nothing changes."""
    V = np.zeros(mdp.n_states)
    for _ in range(100_000):
        previous, V = V, backup(mdp, V, **soft)
        if np.abs(V - previous).max() <= 1e-15 * np.abs(V).max():
            return V
    raise AssertionError("the plain solver is too slow for this model")


def chain(mdp, policy):
    policy = np.eye(mdp.n_actions)[policy] if np.ndim(policy) == 1 else policy
    policy = policy * ~mdp.terminal[:, None]
    return np.einsum("sa,sat->st", policy, mdp.P), (policy * mdp.R).sum(axis=1)


def value(mdp, policy):
    P, R = chain(mdp, policy)
    return np.linalg.solve(np.eye(len(R)) - mdp.gamma * P, R)
