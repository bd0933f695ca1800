"""The Bellman operator is a contraction, and that bounds the error of value iteration.

    |T U - T V| <= gamma |U - V|
    |V_k - V*|  <= gamma^k / (1 - gamma) |V_1 - V_0|

where |.| is the largest entry. The second needs no knowledge of V*: one sweep gives it.
"""

import gymnasium as gym
import numpy as np

import planners
from bellman_lab import plots
from bellman_lab.lab import check, save

env = gym.make("mdp_envs:BellmanSlipGrid-v0")
rng = np.random.default_rng(0)
figure, (left, right) = plots.panels(1, 2)

for i, gamma in enumerate([0.5, 0.7, 0.9, 0.99]):
    # Back up pairs of random value functions, and see how much closer they come.
    ratios = []
    for U, V in rng.normal(scale=10, size=(200, 2, 25)):
        TU, TV = planners.bellman(env, U, gamma=gamma), planners.bellman(env, V, gamma=gamma)
        ratios.append(np.abs(TU - TV).max() / np.abs(U - V).max())
    check(f"gamma={gamma}: the largest ratio is {max(ratios):.6f}", max(ratios) <= gamma + 1e-12)
    left.scatter(np.full(200, gamma), ratios, color=f"C{i}", alpha=0.3, marker="_", s=200)

    # Run value iteration, and hold its true error against the bound. The goal attains it.
    iterates = planners.value_iteration(env, gamma=gamma, sweeps=30, history=True).history
    assert iterates is not None
    errors = np.abs(iterates - planners.solve(env, gamma=gamma).V).max(axis=1)
    bounds = gamma ** np.arange(31) / (1 - gamma) * np.abs(iterates[1] - iterates[0]).max()
    check(f"gamma={gamma}: no error exceeds its bound", (errors <= bounds + 1e-9).all())
    right.semilogy(errors, "o", color=f"C{i}", markersize=4, label=f"γ = {gamma}")
    right.semilogy(bounds, color=f"C{i}", linewidth=1)

left.plot([0.45, 1], [0.45, 1], "k--", linewidth=1, label="ratio = γ")
left.set(xlabel="discount γ", ylabel="|TU − TV| / |U − V|", title="One backup of 200 random pairs")
right.set(xlabel="sweep k", ylabel="max |V − V*|", title="The error (dots) and its bound (lines)")
left.legend()
right.legend()
save(figure, "contraction")
