"""What if the rewards are a little wrong?

Changing each reward by at most delta moves V* by at most delta / (1 - gamma). Adding delta to all
of them reaches that bound, and changes no decision. Noise does change decisions, but the policy
planned on the wrong rewards loses at most 2 delta / (1 - gamma) on the true ones.
"""

import gymnasium as gym
import numpy as np

import planners
from bellman_lab import plots
from bellman_lab.lab import check, save
from mdp_envs import MDP, model_of

true = model_of(gym.make("BellmanSlipGrid-v0"))
best = planners.solve(true)
rng = np.random.default_rng(0)


def consequences(error: np.ndarray) -> tuple[float, float]:
    """Plan with rewards that are off by ``error``: how far V* moves, and what the plan loses."""
    found = planners.solve(MDP.from_arrays(true.P, true.R + error, gamma=true.gamma))
    return np.abs(found.V - best.V).max(), planners.score(true, found.policy).worst_regret


# For each delta, try random errors of up to that size, and then the same error everywhere.
deltas = np.geomspace(0.01, 10, 100)
bounds = deltas / (1 - true.gamma)
moved, lost = np.transpose([consequences(rng.uniform(-d, d, true.R.shape)) for d in deltas])
shifted, harmless = np.transpose([consequences(np.full(true.R.shape, d)) for d in deltas])

check(f"noise moves V* by at most {max(moved / bounds):.0%} of the bound", all(moved <= bounds))
check("a constant moves it by exactly the bound", np.allclose(shifted, bounds))
check("a constant loses nothing", not harmless.any())
check(f"noise loses at most {max(lost / bounds) / 2:.0%} of its bound", all(lost <= 2 * bounds))

figure, (left, right) = plots.panels(1, 2)
left.loglog(deltas, bounds, "k--", label="δ / (1 − γ), reached by a constant")
left.loglog(deltas, moved, ".", label="uniform noise")
left.set(ylabel="largest change in V*", title="The values move")
right.loglog(deltas, 2 * bounds, "k--", label="2δ / (1 − γ)")
right.loglog(deltas, lost, ".", label="uniform noise")
right.set_yscale("symlog", linthresh=0.01, linscale=0.5)
right.set(ylim=(-0.003, 400), ylabel="worst regret on the true rewards", title="The policy loses")
for ax in left, right:
    ax.set_xlabel("largest change in a reward, δ")
    ax.legend(loc="upper left")
save(figure, "reward_perturbation")
