"""UCT: Monte Carlo tree search, as a player for games and for problems with one player."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents import checks
from agents.core.choosing import argmax
from agents.core.compiling import jitable, kernel
from agents.core.spaces import Numbering
from agents.core.worlds import Simulator, sample
from mdp_envs import MDP, model_of
from mdp_envs.options import check_float, check_int, check_probability


class Search(NamedTuple):
    sign: NDArray[np.float64]  # (S,), +1 where player 0 moves and -1 where player 1 does
    gamma: float
    simulations: int
    exploration: float
    depth: int


class Tree(NamedTuple):
    """A row for each of the N states in the tree."""

    tries: NDArray[np.float64]  # (N, A)
    mean: NDArray[np.float64]  # (N, A), of the returns that followed
    bound: NDArray[np.float64]  # (N, A), the upper confidence bounds
    legal: NDArray[np.bool_]  # (N, A)


@jitable
def most_promising(tree: Tree, node: int, sign: float, scale: float, u: float) -> int:
    """argmax_a  sign * mean(a) + scale * sqrt(log(all tries) / tries(a)). Untried ones go first."""
    log_tries = math.log(max(tree.tries[node].sum(), 1.0))
    for a in range(tree.tries.shape[1]):
        n = tree.tries[node, a]
        bonus = scale * math.sqrt(log_tries / n) if n > 0 else np.inf
        tree.bound[node, a] = sign * tree.mean[node, a] + bonus
    return argmax(tree.bound, tree.legal, node, 1.0, u)


@jitable
def search(world: Simulator, settings: Search, root: int) -> int:
    """The action tried most at ``root``, after simulating episodes from there.

    Each simulation descends the tree by upper confidence, adds one state to it, plays on at
    random, and credits each step in the tree with its return.
    """
    sign, gamma, simulations, exploration, depth = settings
    node_of = {root: 0}  # a state has one node, however it is reached
    shape = simulations + 1, world.mask.shape[1]
    tree = Tree(np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape, np.bool_))
    nodes, actions, rewards = np.zeros(depth, np.int64), np.zeros(depth, np.int64), np.zeros(depth)
    lowest, highest = np.inf, -np.inf  # of the returns so far: they give the bonus its scale

    for _ in range(simulations):
        scale = exploration * (highest - lowest if highest > lowest else 1.0)
        state, in_tree, t = root, True, 0
        for t in range(depth):
            if in_tree:
                in_tree = state in node_of  # a new state is added, and is the last in the tree
                nodes[t] = node_of.setdefault(state, len(node_of))
                tree.legal[nodes[t]] = world.mask[state]
                actions[t] = most_promising(tree, nodes[t], sign[state], scale, world.rng.random())
            else:  # a sign of 0 makes the values irrelevant, and the choice uniform
                nodes[t] = -1
                actions[t] = argmax(world.mask, world.mask, state, 0.0, world.rng.random())
            state, rewards[t], terminated, _ = sample(world, state, actions[t])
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
    return argmax(tree.tries, tree.legal, 0, 1.0, world.rng.random())


class UCT:
    """Kocsis and Szepesvári's UCT. It learns nothing: it searches afresh before each move.

    A search samples ``simulations`` episodes of at most ``depth`` steps from the model. Its random
    numbers depend on the seed and the state alone, so the player is one fixed policy, which can
    be scored exactly. ``exploration`` weighs the bonus, in units of the range of returns.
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
        self.mdp = model_of(env)
        checks.takes_turns("UCT", self.mdp)
        self.seed = checks.seed(seed)
        self.settings = Search(
            sign=np.where(self.mdp.player, -1.0, 1.0),
            gamma=self.mdp.gamma if gamma is None else check_probability("gamma", gamma),
            simulations=check_int("simulations", simulations),
            exploration=check_float("exploration", exploration, 0),
            depth=check_int("depth", depth),
        )
        self._states = Numbering(gym.spaces.Discrete(self.mdp.n_states))
        self._world = Simulator.of(self.mdp, seed=0)

    def predict(self, observation: Any, deterministic: bool = True) -> tuple[int, None]:
        """``(action, None)`` for one state, as Stable-Baselines3 returns it."""
        state = self._states.number(observation)
        world = self._world._replace(rng=np.random.default_rng([self.seed, state]))
        return kernel(search)(world, self.settings, state), None

    @cached_property
    def policy(self) -> NDArray[np.intp]:
        """``(S,)``: its move in every state. That takes a search for each."""
        actions = self.mdp.mask.argmax(axis=1)
        for state in np.flatnonzero(~self.mdp.terminal):
            actions[state], _ = self.predict(state)
        return actions

    def __repr__(self) -> str:
        return f"UCT({self.settings.simulations:,} simulations a move)"
