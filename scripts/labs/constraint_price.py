"""The price of a constraint: how much reward does one more unit of risk buy?

The walker must keep the discounted number of steps beside the cliff within a budget. The best
reward is a concave function of that budget, and its slope is the multiplier lambda: the price
at which the ordinary problem, with rewards R - lambda * cost, has the same optimum.
"""

import gymnasium as gym
import numpy as np

import planners
from bellman_lab import plots
from bellman_lab.lab import check, save
from mdp_envs import MDP, model_of

MAP = [
    "......",
    "......",
    "S....G",
    "#CCCC#",
]
mdp = model_of(gym.make("BellmanGrid-v0", layout=MAP, slip=0.1, cliff_reward=-1))
cost = np.zeros(mdp.R.shape)
cost[13:17] = 1  # any action in the four cells above the cliff

# Solve it for many budgets.
budgets = np.linspace(0.2, 4, 39)
found = [planners.constrained(mdp, cost, budget) for budget in budgets]
rewards = np.array([solution.start_value for solution in found])
prices = np.array([solution.multipliers[0] for solution in found])

slopes = np.diff(rewards) / np.diff(budgets)
between = (prices[1:] - 1e-6 <= slopes) & (slopes <= prices[:-1] + 1e-6)
check("each slope lies between the prices at its two ends", all(between))
unconstrained = planners.solve(mdp).start_value
check("a budget that is not used up costs nothing", np.isclose(rewards[-1], unconstrained))
check("and it has no price", prices[-1] == 0)

# Charge the price instead of imposing the budget, and refund what the budget would have cost.
budget, solution, price = budgets[13], found[13], prices[13]
priced = MDP.from_arrays(mdp.P, mdp.R - price * cost * ~mdp.terminal[:, None], **mdp.options)
dual = planners.solve(priced).start_value + price * budget
check(f"a price of {price:.4f} gives the same {dual:.4f}", np.isclose(dual, solution.start_value))
mixed = np.count_nonzero(solution.policy[~mdp.terminal].max(axis=1) < 1 - 1e-9)
check("one constraint makes the policy random in one state", mixed == 1)

figure, (left, middle, right) = plots.panels(1, 3, size=(4.9, 3.8))
left.plot(budgets, rewards, ".-")
left.set(ylabel="best reward within the budget", title="What a budget buys")
middle.plot(budgets, prices, ".")
middle.set(ylabel="multiplier λ", title="Its price is the slope")
for ax in left, middle:
    ax.set_xlabel("budget of steps beside the cliff")
V = planners.evaluate(mdp, solution.policy).V
plots.values(mdp, V, solution.policy, ax=right).set_title(f"The policy for a budget of {budget:g}")
save(figure, "constraint_price")
