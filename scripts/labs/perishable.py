"""Perishable stock: how much do a base-stock rule and a DQN lose against the optimum?

A base-stock rule orders up to a level, and so counts on stock that is about to expire. The optimum
does not. Each policy's cost is exact, so no episode is simulated to rank them. It needs the extra
`sb3`.
"""

import gymnasium as gym
import numpy as np

import agents
import planners
from bellman_lab import plots
from bellman_lab.lab import check, save
from mdp_envs import MDPEnv, model_of

STEPS = 8000

mdp = model_of(gym.make("BellmanPerishable-v0"))
best = planners.solve(mdp)
print(f"{mdp}: the least discounted cost is {-best.start_value:.4f}")


def order_up_to(level: int) -> np.ndarray:
    return mdp.tabulate(lambda stock: max(level - sum(stock), 0))


levels = range(11)
regrets = [planners.score(mdp, order_up_to(level)).regret for level in levels]
level = int(np.argmin(regrets))
daily = [-planners.average_reward(mdp, policy).gain for policy in (order_up_to(level), None)]
print(f"order up to {level}: regret {regrets[level]:.2f}; {daily[0]:.3f} a day, not {daily[1]:.3f}")
check("even the best base-stock rule is not optimal", regrets[level] > 1)

# The network sees the two stock levels. Stock lasts two days, so it need not look far ahead.
# It learns sooner from rewards near 0, which have the same best policy.
seen = mdp.replace(
    observations=np.array(mdp.states, np.float32) / 10, observation_space=gym.spaces.Box(0, 1, (2,))
)
env = gym.wrappers.TransformReward(
    gym.wrappers.TimeLimit(MDPEnv(seen), 100), lambda r: float(r) / 10 + 1.6
)
dqn = agents.make("dqn", env, seed=0, gamma=0.8, learning_rate=lambda left: 5e-3 * left)
learned = agents.policy_of(dqn.learn(STEPS), seen)
regret = planners.score(mdp, learned).regret
check(
    f"the DQN's regret of {regret:.2f} is under half that of never ordering",
    regret < regrets[0] / 2,
)

figure, (by_level, by_stock) = plots.panels(1, 2, size=(5.6, 4.4))
by_level.plot(levels, regrets, marker="o", label="base-stock rule")
by_level.axhline(regret, color="C1", label=f"DQN after {STEPS:,} steps")
by_level.set(xlabel="level ordered up to", ylabel="exact regret", title="What each policy loses")
by_level.legend()
old = [mdp.states.index((0, units)) for units in range(11)]
policies = {"base-stock rule": order_up_to(level), "DQN": learned, "optimum": best.policy}
for name, policy in policies.items():
    by_stock.plot(policy[old] if policy.ndim == 1 else policy[old].argmax(axis=1), "o-", label=name)
by_stock.set(xlabel="units that expire tonight", ylabel="order", title="With no fresh stock")
by_stock.legend()
save(figure, "perishable")
