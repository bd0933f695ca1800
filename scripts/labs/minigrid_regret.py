"""PPO on MiniGrid: how far is it from optimal, and where does it go wrong?

The agent sees a 7x7 patch ahead of it, and is paid less the later it reaches the goal. The exact
model of the environment gives the optimum, and each policy's value, without one evaluation episode.
It needs the extras `sb3` and `minigrid`.
"""

import gymnasium as gym
from minigrid.wrappers import ImgObsWrapper

import agents
import planners
from bellman_lab import plots
from bellman_lab.lab import check, save
from mdp_envs import MDP

STEPS = 3000  # few, so that there are mistakes left to see

env = ImgObsWrapper(gym.make("MiniGrid-Empty-Random-6x6-v0"))
mdp = MDP.from_env(env)
optimum = planners.solve(mdp).start_value
print(f"{mdp}: the optimum is {optimum:.6f}")

# The observation holds small codes, not colours, so it must not be divided by 255.
model = agents.make("ppo", env, seed=0, gamma=0.9, policy_kwargs={"normalize_images": False})
callback = agents.RegretCallback(mdp, every=250, deterministic=False)
model.learn(STEPS, callback=callback)

steps, regrets = zip(
    *[(entry["steps"], entry["regret"]) for entry in callback.history], strict=True
)
policy = agents.policy_of(model, mdp, deterministic=False)
score = planners.score(mdp, policy)
check(f"the regret falls from {regrets[0]:.3f} to {regrets[-1]:.3f}", regrets[-1] < regrets[0] / 2)
check("the states' losses sum to it", abs(score.regret_by_state.sum() - score.regret) < 1e-9)

figure, (curve, worst) = plots.panels(1, 2, size=(6.2, 5))
curve.plot(steps, regrets, marker="o")
curve.set(xlabel="steps of training", ylabel="exact regret", ylim=(0, None))
curve.set_title(f"PPO as it samples, against an optimum of {optimum:.4f}")
plots.worst_states(mdp, policy, count=6, ax=worst).set_title("Where it loses most")
save(figure, "minigrid_regret")
