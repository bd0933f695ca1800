"""A submission with full marks. Students get the signature and docstring of each question."""

import random

import gymnasium as gym
import numpy as np


def q_learning(Q: np.ndarray, log: list, alpha: float, gamma: float) -> np.ndarray:
    """Return Q after a Q-learning update for each transition of the log in turn.

    target = reward + gamma * max over b of Q[next_state, b], or just reward if terminated
    Q[state, action] += alpha * (target - Q[state, action])
    """
    for s, a, reward, after, _, terminated, _ in log:
        target = reward if terminated else reward + gamma * Q[after].max()
        Q[s, a] += alpha * (target - Q[s, a])
    return Q


def sarsa(Q: np.ndarray, log: list, alpha: float, gamma: float) -> np.ndarray:
    """Return Q after a SARSA update for each transition of the log in turn.

    target = reward + gamma * Q[next_state, next_action], or just reward if terminated
    Q[state, action] += alpha * (target - Q[state, action])
    """
    for s, a, reward, after, next_action, terminated, _ in log:
        target = reward if terminated else reward + gamma * Q[after, next_action]
        Q[s, a] += alpha * (target - Q[s, a])
    return Q


def train(env: gym.Env, gamma: float, steps: int) -> list:
    """Return an action for each state, learnt in at most `steps` calls of env.step.

    There are env.observation_space.n states and env.action_space.n actions.
        state, info = env.reset()
        next_state, reward, terminated, truncated, info = env.step(action)
    info["action_mask"][a] is 1 if a is legal in the state just reached, and 0 if not. Take only
    legal actions, and reset when an episode ends. The policy must be nearly optimal at gamma.
    """
    Q: list[dict] = [{} for _ in range(env.observation_space.n)]  # only legal actions get a value
    visits, rng = [[0] * env.action_space.n for _ in Q], random.Random(0)

    def noted(s: int, info: dict) -> int:
        Q[s] = Q[s] or dict.fromkeys(np.flatnonzero(info["action_mask"]).tolist(), 0.0)
        return s

    s = noted(*env.reset())
    for _ in range(steps):
        a = rng.choice(list(Q[s])) if rng.random() < 0.3 else max(Q[s], key=Q[s].get)
        after, reward, terminated, truncated, info = env.step(a)
        target = reward if terminated else reward + gamma * max(Q[noted(after, info)].values())
        visits[s][a] += 1
        Q[s][a] += 10 / (9 + visits[s][a]) * (target - Q[s][a])
        s = noted(*env.reset()) if terminated or truncated else after
    return [max(values, key=values.get, default=0) for values in Q]
