"""Fine-tuning buys reward with KL from the reference. Who pays a fair price?

The frontier is the most reward that any policy earns at each KL. The optimum of
reward - beta * KL is the point where its slope is beta. Every mark in the figure is exact: the
learners see samples, but their policies are scored by summing over all responses.
"""

import gymnasium as gym
import numpy as np

import planners
from agents import language
from bellman_lab import plots
from bellman_lab.lab import check, save

BETAS = 1.0, 0.5, 0.3, 0.2, 0.1
SHOWN = 0.3  # the right panel follows the runs at this beta
CHECKPOINTS = np.geomspace(2_000, 500_000, 12).astype(int)
METHODS = {
    "REINFORCE": language.Reinforce,
    "RLOO": language.RLOO,
    "GRPO": language.GRPO,
    "DPO": language.DPO,
}
MARKERS = {"REINFORCE": "s", "RLOO": "o", "GRPO": "^", "DPO": "D", "best-of-n": "x"}

env = gym.make("mdp_envs:BellmanTokens-v0")
optimum = planners.solve(env, temperature=SHOWN).policy

# Train each method at each beta. At one beta, also follow its distance from the optimum.
policies: dict[str, list] = {name: [] for name in METHODS}
distances: dict[str, list] = {name: [] for name in METHODS}
for name, method in METHODS.items():
    for beta in BETAS:
        agent = method(env, seed=0, temperature=beta)
        for steps in np.diff(CHECKPOINTS, prepend=0):
            agent.learn(steps)
            if beta == SHOWN:
                distances[name].append(language.kl(env, agent.policy, optimum))
        policies[name].append(agent.policy)

# Best-of-n trains nothing: it keeps the best of n responses from the reference.
reference = language.reference_of(env)
policies["best-of-n"] = [language.best_of_n(env, reference, 2**i) for i in range(1, 9)]

# Each policy is a point: the KL that it pays, and the reward that it gets.
print(f"reward at KL, for beta = {BETAS}, or for n = 2, 4, 8, ..., 256")
points, gaps = {}, {}
for name, found in policies.items():
    points[name] = [(language.kl(env, pi), language.expected_reward(env, pi)) for pi in found]
    gaps[name] = [language.best_reward(env, kl) - reward for kl, reward in points[name]]
    print(f"{name:10}", *(f"{reward:.3f} at {kl:.3f} " for kl, reward in points[name]))
print("furthest below the frontier:", *(f"{name} {max(gap):.3f} " for name, gap in gaps.items()))

final = {name: distance[-1] for name, distance in distances.items()}
check("no policy is above the frontier", all(min(gap) > -1e-9 for gap in gaps.values()))
check("RLOO ends within 0.001 nats of the optimum", final["RLOO"] < 0.001)
check("RLOO's baseline takes it nearer the optimum", final["RLOO"] < final["REINFORCE"])
check("GRPO stays away from it, since its objective is another", final["GRPO"] > 0.1)

figure, (left, right) = plots.panels(1, 2, size=(6.2, 4.8))
curve, optima = language.frontier(env), language.frontier(env, BETAS)
left.plot([*curve.kl, 3], [*curve.reward, curve.reward[-1]], "k", linewidth=1, label="frontier")
left.plot(optima.kl, optima.reward, "k.", label="optimum at β")
for beta, kl, reward in zip(BETAS, optima.kl, optima.reward, strict=True):
    left.annotate(f"{beta:g}", (kl, reward), (-6, 7), textcoords="offset points", ha="right")
for name, marker in MARKERS.items():
    left.plot(*np.transpose(points[name]), marker, fillstyle="none", markersize=7, label=name)
left.set(xlabel="KL from the reference (nats)", ylabel="expected reward", xlim=(-0.15, 3))
left.set(ylim=(None, 1.08), title=f"After {CHECKPOINTS[-1]:,} tokens at each β")
left.legend(loc="lower right")

for name, distance in distances.items():
    right.loglog(CHECKPOINTS, distance, marker=MARKERS[name], fillstyle="none", label=name)
right.set(xlabel="tokens sampled", ylabel="KL from the optimum (nats)")
right.set_title(f"Learning at β = {SHOWN}")
right.legend()
save(figure, "fine_tuning_frontier")
