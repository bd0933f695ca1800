"""With two states a value function is a point in the plane, and a planner draws a path.

The values of all policies fill a polygon, with V* at its top right corner. Value iteration
creeps there from any point, inside the polygon or not. Policy iteration jumps between corners.
"""

from itertools import product

import gymnasium as gym
import numpy as np

import planners
from bellman_lab import plots
from bellman_lab.lab import check, save

env = gym.make("mdp_envs:BellmanTwoStates-v0")
best = planners.solve(env).V

# Every policy is two numbers: the chance of the second action in each state.
chances = product(np.linspace(0, 1, 21), repeat=2)
cloud = np.array([planners.evaluate(env, [[1 - p, p], [1 - q, q]]).V for p, q in chances])
corners = np.array([planners.evaluate(env, actions).V for actions in product([0, 1], repeat=2)])

sweeps = planners.value_iteration(env, V0=[50, 60], sweeps=60, history=True).history
jumps = planners.policy_iteration(env, policy0=[0, 0], history=True).history
assert sweeps is not None and jumps is not None

check(f"one backup takes (50, 60) to {sweeps[1]}", np.allclose(sweeps[1], [62.2, 59.3]))
check(f"V* = {best.round(6)} is the best in both states", np.allclose(cloud.max(axis=0), best))
on_corners = all(np.isclose(V, corners).all(axis=1).any() for V in jumps)
check("policy iteration lands on corners only", on_corners)
check(f"it reaches V* with policy number {len(jumps)}", np.allclose(jumps[-1], best))
error = np.abs(sweeps[-1] - best).max()
check(f"60 sweeps of value iteration still leave an error of {error:.3f}", error > 0.01)

figure, ax = plots.panels(size=(7, 6))
ax.scatter(*cloud.T, s=5, color="silver", label="stochastic policies")
ax.scatter(*corners.T, s=60, color="black", marker="s", label="deterministic policies")
ax.plot(*sweeps.T, "o-", markersize=4, label="value iteration from (50, 60)")
ax.plot(*jumps.T, "o--", label="policy iteration from the first actions")
ax.annotate("V*", best, xytext=(-22, 2), textcoords="offset points")
ax.set(xlabel="V(s1)", ylabel="V(s2)", title="Two ways to the optimum")
ax.legend()
save(figure, "value_plane")
