"""Q-learning and SARSA against the exact optimum: `bellman compare BellmanSlipGrid-v0` in Python.

Q-learning aims at the optimal policy. SARSA aims at the best policy for an agent that keeps
exploring, so some of its regret stays.
"""

import gymnasium as gym
import numpy as np

import agents
import planners
from bellman_lab import plots
from bellman_lab.lab import check, save
from planners.printing import upward

env = gym.make("mdp_envs:BellmanSlipGrid-v0")

# The environment knows its own model, so a planner can find the optimum...
best = planners.solve(env)
print(f"V*(start) = {best.start_value:.6f}, to within {upward(best.error_bound)}\n")

# ...and any policy can be scored against it. The agent itself sees only samples.
agent = agents.QLearning(env, seed=0).learn(200_000)
print(planners.score(env, agent.policy), "\n")

# One seed says little. Here are ten of each agent, each scored twenty times as it learns.
checkpoints = np.geomspace(1_000, 500_000, 20).round().astype(int).tolist()
results = agents.compare(
    env, ["q_learning", "sarsa"], steps=500_000, seeds=10, checkpoints=checkpoints, n_jobs=1
)
print(results, "\n")

regret = results.final("q_learning").mean
check(
    f"Q-learning ends within 1% of the optimum: regret {regret:.3f}",
    regret < best.start_value / 100,
)
save(plots.comparison(env, results)[0, 0].figure, "compare_agents")
