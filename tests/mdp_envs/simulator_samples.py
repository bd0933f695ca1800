"""Simulators in the styles in which people write them. None knows that it will be explored."""

import random
from collections import deque
from dataclasses import dataclass
from enum import Enum

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def backward_induction(mdp, horizon=None, policy=None):
    """The start value of the optimum, or of an (S, A) policy, by plain backward induction."""
    V, P = np.zeros(mdp.n_states), mdp.sparse_P
    for h in reversed(range(horizon or mdp.horizon)):
        weight = 1 if mdp.reward_weights is None else mdp.reward_weights[h]
        Q = weight * mdp.R + mdp.gamma * (P @ V).reshape(mdp.mask.shape)
        V = np.where(mdp.mask, Q, -np.inf).max(1) if policy is None else (policy * Q).sum(1)
    return mdp.initial @ V


class Simple(gym.Env):
    """Starts at ``x = 0``. ``rule(env, action)`` changes the state and returns (reward, ended)."""

    def __init__(self, rule, n=10, actions=2, **attributes):
        self.observation_space, self.action_space = spaces.Discrete(n), spaces.Discrete(actions)
        self.rule, self.begin = rule, attributes

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        for name, make in self.begin.items():
            setattr(self, name, make())
        return self.x, {}

    def step(self, action):
        reward, ended = self.rule(self, action)
        return self.x, reward, ended, False, {}


class Easy21(gym.Env):
    """David Silver's game, with the `random` module. The dealer here draws at most twice."""

    observation_space = spaces.Tuple((spaces.Discrete(41, start=-9), spaces.Discrete(11)))
    action_space = spaces.Discrete(2)

    def card(self):
        value = random.randint(1, 4) * 3
        return value if random.random() < 2 / 3 else -value

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            random.seed(seed)
        self.player, self.dealer = random.choice([3, 6, 9]), random.choice([3, 9])
        return (self.player, self.dealer), {}

    def step(self, action):
        if action == 1:
            self.player += self.card()
            bust = not 1 <= self.player <= 21
            return (self.player, self.dealer), -int(bust), bust, False, {}
        total = self.dealer
        for _ in range(2):
            if 1 <= total < 17:
                total += self.card()
        reward = np.sign(self.player - total) if 1 <= total <= 21 else 1
        return (self.player, self.dealer), reward, True, False, {}


class Shop(gym.Env):
    """Stock with a lead time: a deque, a binomial, a mask, and a clock that truncates."""

    def __init__(self, days=12):
        self.days = days
        self.observation_space = spaces.MultiDiscrete([5, 3])
        self.action_space = spaces.Discrete(3)
        self.pipeline = deque([0], maxlen=1)
        self.rng = np.random.default_rng()

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.stock, self.day, self.demand = 2, 0, None
        self.pipeline.append(0)
        return np.array([self.stock, 0]), {}

    def action_masks(self):
        return [self.stock + self.pipeline[0] + order <= 4 for order in range(3)]

    def step(self, order):
        self.stock = min(self.stock + self.pipeline[0], 4)
        self.pipeline.append(order)
        self.demand = self.rng.binomial(3, 0.4)
        sold = min(self.demand, self.stock)
        self.stock -= sold
        self.day += 1
        reward = 5.0 * sold - 2 * order - 0.5 * self.stock
        return np.array([self.stock, order]), reward, False, self.day >= self.days, {}


class Maze(gym.Env):
    """Arrays changed in place, NumPy's global generator, and a picture in a dict."""

    MOVES = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])

    def __init__(self):
        self.board = np.zeros((3, 3), dtype=np.uint8)
        self.middle_row = self.board[1]
        self.observation_space = spaces.Dict(
            board=spaces.Box(0, 1, (3, 3), np.uint8), place=spaces.Box(0, 2, (2,), np.float32)
        )
        self.action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            np.random.seed(seed)  # noqa: NPY002
        self.board[:] = 0
        self.middle_row[np.random.choice(3, 2, replace=False)] = 1  # noqa: NPY002
        self.place = np.zeros(2, dtype=int)
        return self.observe(), {}

    def observe(self):
        return {"board": self.board.copy(), "place": self.place.astype(np.float32)}

    def step(self, action):
        if np.random.rand() < 0.2:  # noqa: NPY002
            action = np.random.randint(4)  # noqa: NPY002
        self.place += self.MOVES[action]
        np.clip(self.place, 0, 2, out=self.place)
        coin, self.board[tuple(self.place)] = int(self.board[tuple(self.place)]), 0
        return self.observe(), coin - 0.1, not self.middle_row.any(), False, {}


class Condition(Enum):
    GOOD, WORN, BROKEN = range(3)


@dataclass(slots=True)
class Machine:
    condition: Condition = Condition.GOOD


class Factory(gym.Env, gym.utils.EzPickle):
    """Objects with slots, an enum, several uniform draws at once, and an action of two parts."""

    def __init__(self):
        gym.utils.EzPickle.__init__(self)
        self.machines, self.wear = [Machine(), Machine()], 0.3
        self.observation_space = spaces.MultiBinary(2)  # a worn machine looks like a good one
        self.action_space = spaces.MultiBinary(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        for machine in self.machines:
            machine.condition = Condition.GOOD
        return np.zeros(2, np.int8), {}

    def step(self, repairs):
        wears = self.np_random.uniform(size=2) < self.wear
        for machine, repair, worse in zip(self.machines, repairs, wears, strict=True):
            machine.condition = Condition(0 if repair else min(machine.condition.value + worse, 2))
        broken = np.array([m.condition is Condition.BROKEN for m in self.machines], np.int8)
        return broken, 2 - broken.sum() - 1.5 * repairs.sum(), False, False, {}


class Noughts(gym.Env):
    """Three cells in a row of five, against a random opponent: a string, and a mask in `info`."""

    observation_space = spaces.Text(5, min_length=5, charset=".XO")
    action_space = spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cells, self.free = ["."] * 5, set(range(5))
        return ".....", {"action_mask": np.ones(5, np.int8)}

    def step(self, action):
        self.free.remove(action)
        self.cells[action] = "X"
        won = "XXX" in "".join(self.cells)
        if self.free and not won:
            order = sorted(self.free)
            self.np_random.shuffle(order)
            self.free.remove(order[0])
            self.cells[order[0]] = "O"
        mask = np.array([cell == "." for cell in self.cells], np.int8)
        return "".join(self.cells), float(won), won or not self.free, False, {"action_mask": mask}


class Corridor(gym.Env):
    """Sutton and Barto's short corridor, in which all three states look alike."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return 0, {}

    def step(self, action):
        move = 1 if action == 0 else -1
        self.cell = max(self.cell + (-move if self.cell == 1 else move), 0)
        return 0, -1, self.cell == 3, False, {}
