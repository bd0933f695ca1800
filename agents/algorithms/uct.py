"""UCT: Monte Carlo tree search, as a player for games and for problems with one player."""

import math
import sys
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents import checks
from agents.core.action_selection import argmax
from agents.core.machine_code import jitable_allocating, kernel
from agents.core.samplers import ModelSampler, sample
from agents.core.spaces import state_showing
from mdp_envs import MDP, model_of
from mdp_envs.options import check_float, check_int, check_probability


class SearchSettings(NamedTuple):
    mask: NDArray[np.bool_]  # (S, A)
    sign: NDArray[np.float64]  # (S,), +1 where player 0 moves and -1 where player 1 does
    gamma: float
    simulations: int
    exploration: float
    depth: int


class SearchTree(NamedTuple):
    """A row for each of the N states in the tree."""

    tries: NDArray[np.float64]  # (N, A)
    mean: NDArray[np.float64]  # (N, A), of the returns that followed
    bound: NDArray[np.float64]  # (N, A), the upper confidence bounds
    legal: NDArray[np.bool_]  # (N, A)


@jitable_allocating
def most_promising(tree: SearchTree, node: int, sign: float, scale: float, u: float) -> int:
    """argmax_a  sign * mean(a) + scale * sqrt(log(all tries) / tries(a)). Untried ones go first."""
    log_tries = math.log(max(tree.tries[node].sum(), 1.0))
    for a in range(tree.tries.shape[1]):
        n = tree.tries[node, a]
        bonus = scale * math.sqrt(log_tries / n) if n > 0 else np.inf
        tree.bound[node, a] = sign * tree.mean[node, a] + bonus
    return argmax(tree.bound, tree.legal, node, 1.0, u)


@jitable_allocating
def search(model: ModelSampler, settings: SearchSettings, root: int) -> int:
    """The action tried most at ``root``, and of those the best, after simulating from there.

    Each simulation descends the tree by upper confidence, adds one state to it, plays on at
    random, and credits each step in the tree with its return.
    """
    mask, sign, gamma, simulations, exploration, depth = settings
    node_of = {root: 0}  # a state has one node, however it is reached
    shape = simulations + 1, mask.shape[1]
    tree = SearchTree(np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape, np.bool_))
    nodes, actions, rewards = np.zeros(depth, np.int64), np.zeros(depth, np.int64), np.zeros(depth)
    lowest, highest = np.inf, -np.inf  # of the returns so far: they give the bonus its scale

    for _ in range(simulations):
        scale = exploration * (highest - lowest if highest > lowest else 1.0)
        state, in_tree, t = root, True, 0
        for t in range(depth):
            if in_tree:
                in_tree = state in node_of  # a new state is added, and is the last in the tree
                nodes[t] = node_of.setdefault(state, len(node_of))
                tree.legal[nodes[t]] = mask[state]
                actions[t] = most_promising(tree, nodes[t], sign[state], scale, model.rng.random())
            else:  # a sign of 0 makes the values irrelevant, and the choice uniform
                nodes[t] = -1
                actions[t] = argmax(mask, mask, state, 0.0, model.rng.random())
            state, rewards[t], terminated = sample(model, state, actions[t], t)
            if terminated:
                break
        G = 0.0
        for k in range(t, -1, -1):
            G = rewards[k] + gamma * G
            node, a = nodes[k], actions[k]
            if node >= 0:
                tree.tries[node, a] += 1
                tree.mean[node, a] += (G - tree.mean[node, a]) / tree.tries[node, a]
        lowest, highest = min(lowest, G), max(highest, G)
    # Where the bonus outweighs the differences between actions, those are tried equally often.
    tree.legal[0] = tree.legal[0] & (tree.tries[0] == tree.tries[0].max())
    return argmax(tree.mean, tree.legal, 0, sign[root], model.rng.random())


def worth_trying(mdp: MDP, gamma: float, depth: int) -> NDArray[np.bool_]:
    """``(S, A)``: the legal actions, less those whose cost no future could make up for.

    Trying a vast penalty once would swamp the mean of every node above it, and the scale of the
    bonus. A player can always take the best immediate reward, so every state's value lies
    between ``steps`` times the least and the greatest of those. An action that costs more than
    that range is never the best.
    """
    sign = np.where(mdp.player, -1.0, 1.0)
    gain = np.where(mdp.mask, sign[:, None] * mdp.R, -np.inf)
    best = gain.max(axis=1)
    weights = np.ones(1) if mdp.reward_weights is None else mdp.reward_weights
    steps = depth if gamma == 1 else min(depth, 1 / (1 - gamma))
    value_range = steps * weights.max() * np.ptp(np.append(sign * best, 0))
    cost = np.where(mdp.mask, best[:, None] - gain, 0)
    return mdp.mask & (weights.min() * cost <= value_range)


class UCT:
    """Kocsis and Szepesvári's UCT. It learns nothing: it searches afresh before each move.

    Its random numbers depend on the seed and the state alone, so the player is one fixed policy,
    which can be scored exactly. Each search takes its state for the start of an episode.

    Args:
        env: An ``MDP``, or an environment with a model. A change to that model is followed.
        simulations: The episodes that each search samples.
        exploration: The weight of the bonus, in units of the range of the returns.
        depth: The most steps of a simulated episode.
        gamma: The discount. By default the model's.
        seed: By default a fresh one.

    Example:
        >>> bandit = MDP.from_arrays([[[1.0], [1.0]]], [[0, 1]], gamma=0)
        >>> UCT(bandit, simulations=20, seed=0).predict(0)
        (1, None)
    """

    def __init__(
        self,
        env: gym.Env | MDP,
        *,
        simulations: int = 1000,
        exploration: float = 0.7,
        depth: int = 200,
        gamma: float | None = None,
        seed: int | None = None,
    ) -> None:
        self.env, self.seed = env, checks.seed(seed)
        self.simulations, self.exploration = simulations, exploration
        self.depth, self.gamma = depth, gamma
        self._made_for: tuple = ()
        self._policy: NDArray[np.intp] | None = None
        self._follow_changes()

    @property
    def mdp(self) -> MDP:
        """The model that it searches."""
        return model_of(self.env)

    @property
    def policy(self) -> NDArray[np.intp]:
        """``(S,)``: its move in every state. The first call takes a search for each."""
        mdp = self._follow_changes()
        if self._policy is None:
            actions, live = mdp.mask.argmax(axis=1), np.flatnonzero(~mdp.terminal)
            actions[live] = [self._search(state) for state in live.tolist()]
            self._policy = actions
        return self._policy

    def predict(self, observation: Any, deterministic: bool = True) -> tuple[int, None]:
        """``(action, None)`` for one observation, as Stable-Baselines3 returns it.

        Raises:
            ValueError: If the observation does not tell which state to search from.
        """
        return self._search(state_showing(observation, self._follow_changes())), None

    def __repr__(self) -> str:
        return f"UCT({self.simulations:,} simulations a move)"

    def _search(self, state: int) -> int:
        model = self._sampler._replace(rng=np.random.default_rng([self.seed, state]))
        return int(kernel(search)(model, self._settings, state))

    def _follow_changes(self) -> MDP:
        mdp = self.mdp
        made_for = mdp, self.seed, self.simulations, self.exploration, self.depth, self.gamma
        if made_for != self._made_for:
            checks.takes_turns("UCT", mdp)
            depth = min(check_int("depth", self.depth), mdp.horizon or sys.maxsize)
            gamma = mdp.gamma if self.gamma is None else check_probability("gamma", self.gamma)
            self._settings = SearchSettings(
                mask=worth_trying(mdp, gamma, depth),
                sign=np.where(mdp.player, -1.0, 1.0),
                gamma=gamma,
                simulations=check_int("simulations", self.simulations),
                exploration=check_float("exploration", self.exploration, 0),
                depth=depth,
            )
            self._sampler = ModelSampler.of(mdp, np.random.default_rng(self.seed))
            self._policy = None
            self._made_for = made_for
        return mdp
