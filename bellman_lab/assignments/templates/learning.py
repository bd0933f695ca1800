"""The reference solution. Students get the signature and docstring of each question."""

import gymnasium as gym
import numpy as np


def q_learning(Q: np.ndarray, log: list, alpha: float, gamma: float) -> np.ndarray:
    """Return Q after a Q-learning update, of step size alpha, for each transition in turn."""
    for s, a, reward, after, _, terminated, _ in log:
        target = reward if terminated else reward + gamma * Q[after].max()
        Q[s, a] += alpha * (target - Q[s, a])
    return Q


def sarsa(Q: np.ndarray, log: list, alpha: float, gamma: float) -> np.ndarray:
    """Return Q after a SARSA update, of step size alpha, for each transition in turn."""
    for s, a, reward, after, next_action, terminated, _ in log:
        target = reward if terminated else reward + gamma * Q[after, next_action]
        Q[s, a] += alpha * (target - Q[s, a])
    return Q


def train(env: gym.Env, gamma: float, steps: int) -> np.ndarray:
    """Return an action for each state, learnt in at most `steps` calls of env.step.

    env follows Gymnasium, with env.observation_space.n states and env.action_space.n actions.
    info["action_mask"] is 1 for the legal actions. The policy must be nearly optimal at gamma.
    """
    shape = env.observation_space.n, env.action_space.n  # type: ignore[attr-defined]
    Q, visits, rng = np.zeros(shape), np.zeros(shape), np.random.default_rng(0)
    s, info = env.reset()
    for _ in range(steps):
        legal = np.flatnonzero(info["action_mask"])
        Q[s, info["action_mask"] == 0] = -np.inf
        a = rng.choice(legal) if rng.random() < 0.3 else Q[s].argmax()
        after, reward, terminated, truncated, info = env.step(a)
        Q[after, info["action_mask"] == 0] = -np.inf
        visits[s, a] += 1
        alpha = 10 / (9 + visits[s, a])
        q_learning(Q, [(s, a, reward, after, None, terminated, truncated)], alpha, gamma)
        s, info = env.reset() if terminated or truncated else (after, info)
    return Q.argmax(axis=1)
