"""A submission with full marks. Students get the signature and docstring of each question."""

import math

import gymnasium as gym
import numpy as np


def sample_averages(arms: int, pulls: list) -> np.ndarray:
    """Return Q, the mean reward of each arm, which is 0 for an arm that was never pulled.

    pulls lists (arm, reward). After an arm's n-th pull, Q[arm] += (reward - Q[arm]) / n.
    """
    Q, N = np.zeros(arms), np.zeros(arms)
    for arm, reward in pulls:
        N[arm] += 1
        Q[arm] += (reward - Q[arm]) / N[arm]
    return Q


def ucb(payouts: np.ndarray, c: float, steps: int) -> list:
    """Return the arms that UCB pulls in the next `steps` steps, after one pull of every arm.

    payouts[a, n] is what arm a pays when it has been pulled n times before, so the first pulls
    paid payouts[:, 0]. At each step, pull the arm with the largest Q[a] + c * sqrt(ln(t) / N[a]).
    N[a] counts the pulls of a so far, t is the sum of N, and Q[a] is the mean that a has paid.
    """
    totals, N, chosen = payouts[:, 0].astype(float), np.ones(len(payouts), dtype=int), []
    for _ in range(steps):
        arm = np.argmax(totals / N + c * np.sqrt(np.log(N.sum()) / N))
        totals[arm] += payouts[arm, N[arm]]
        N[arm] += 1
        chosen.append(arm)
    return chosen


def gradient_bandit(H: np.ndarray, pulls: list, alpha: float) -> np.ndarray:
    """Return the preferences H after an update for each (arm, reward) in turn.

    With pi = softmax(H), for every arm b:
    H[b] += alpha * (reward - baseline) * ((b == arm) - pi[b])
    The baseline is the mean of the rewards before this one, and 0 for the first.
    """
    baseline = 0.0
    for n, (arm, reward) in enumerate(pulls, 1):
        pi = np.exp(H) / np.exp(H).sum()
        H = H + alpha * (reward - baseline) * (np.eye(len(H))[arm] - pi)
        baseline += (reward - baseline) / n
    return H


def play(env: gym.Env, steps: int) -> None:
    """Pull arms `steps` times, and earn as much as you can. Nothing is returned.

    There are env.action_space.n arms. Call env.reset() once, and then for each pull:
        _, reward, _, _, _ = env.step(arm)
    """
    env.reset()
    arms = range(env.action_space.n)
    Q, N = [env.step(arm)[1] for arm in arms], [1 for _ in arms]
    for t in range(len(arms), steps):
        width = 2 * math.sqrt(math.log(t))
        bounds = [Q[a] + width / math.sqrt(N[a]) for a in arms]
        arm = bounds.index(max(bounds))
        N[arm] += 1
        Q[arm] += (env.step(arm)[1] - Q[arm]) / N[arm]
