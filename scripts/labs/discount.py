"""What patience costs: value iteration slows down as gamma nears 1, and policy iteration does not.

Each sweep shrinks the change by gamma. The first change here is the goal's 10, so the change
falls below 1e-6 after 1 + log(1e-7) / log(gamma) sweeps, which is about 16 / (1 - gamma).
"""

from functools import partial
from timeit import repeat

import gymnasium as gym
import numpy as np

import planners
from bellman_lab import plots
from bellman_lab.lab import check, save

env = gym.make("mdp_envs:BellmanSlipGrid-v0")
gammas = np.array([0.5, 0.7, 0.9, 0.97, 0.99, 0.997])
methods = {
    "value iteration": partial(planners.value_iteration, env, until_change=1e-6),
    "policy iteration": partial(planners.policy_iteration, env),
}

counts, seconds = {}, {}
for name, method in methods.items():
    runs = [partial(method, gamma=gamma) for gamma in gammas]
    counts[name] = [run().iterations for run in runs]
    seconds[name] = np.array([min(repeat(run, number=1, repeat=3)) for run in runs])

predicted = np.ceil(1 + np.log(1e-7) / np.log(gammas)).astype(int)
for gamma, sweeps, expected in zip(gammas, counts["value iteration"], predicted, strict=True):
    check(f"gamma={gamma}: {sweeps} sweeps, and the formula says {expected}", sweeps == expected)
most = max(counts["policy iteration"])
check(f"policy iteration never needs more than {most} policies", most < min(predicted))

figure, (left, right) = plots.panels(1, 2)
horizons = 1 / (1 - gammas)
for name in methods:
    left.loglog(horizons, counts[name], "o-", label=name)
    right.loglog(horizons, 1000 * seconds[name], "o-", label=name)
left.set(ylabel="sweeps, or policies", title="Iterations")
right.set(ylabel="milliseconds", title="Wall time on this computer")
for ax in left, right:
    ax.set_xticks(horizons, gammas)
    ax.set_xticks([], minor=True)
    ax.set_xlabel("discount γ, spaced by log 1 / (1 − γ)")
    ax.legend()
save(figure, "discount")
