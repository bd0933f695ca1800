"""What is a policy worth, if all we have is a log of another one?

The direct method counts the log's transitions into a model, and evaluates the policy on that.
Its error has two parts. Noise in the counts fades like 1 / sqrt(n). Pairs that the log never
shows have to be guessed, and if the logger never takes them, no amount of data helps.
"""

import gymnasium as gym
import numpy as np

import planners
from agents.offline import collect, estimate_model
from bellman_lab import plots
from bellman_lab.lab import check, save

SIZES, SEEDS = np.array([100, 300, 1_000, 3_000, 10_000, 30_000, 100_000]), 20
RIGHT = 3

env = gym.make("mdp_envs:BellmanSlipGrid-v0")
target = planners.solve(env).policy
truth = planners.evaluate(env, target).start_value

uniform = np.full((25, 4), 0.25)
never_right = np.full((25, 4), 1 / 3)
never_right[:, RIGHT] = 0
LOGGERS = {
    "uniform": uniform,
    "the target, 20% random": 0.8 * np.eye(4)[target] + 0.2 * uniform,
    "never moves right": never_right,
}


def study(logger: np.ndarray) -> np.ndarray:
    """``(3, SEEDS, SIZES)``: the error, the weight that is guessed, and the pairs never seen."""
    found = np.empty((3, SEEDS, len(SIZES)))
    for seed in range(SEEDS):
        log = collect(env, logger, SIZES[-1], seed=seed)
        for i, size in enumerate(SIZES):
            model = estimate_model(log.first(size), env)
            estimate = model.evaluate(target)
            error = abs(estimate.value - truth)
            found[:, seed, i] = error, estimate.unseen_weight, model.unseen.sum()
    return found


studies = {name: study(logger) for name, logger in LOGGERS.items()}
error, guessed, unseen = {}, {}, {}
print(f"true value {truth:.3f}; medians of {SEEDS} logs of", *SIZES, "transitions")
for name, found in studies.items():
    error[name], guessed[name], unseen[name] = np.median(found, axis=1)
    print(f"{name}\n  error     ", *(f"{x:7.2f}" for x in error[name]))
    print("  never seen", *(f"{x:7.0f}" for x in unseen[name]))

check("a uniform log comes to show every pair", unseen["uniform"][-1] == 0)
check("its estimate ends within 2% of the truth", error["uniform"][-1] < 0.02 * truth)
check("a log that never goes right stays wrong", error["never moves right"][-1] > 0.5 * truth)
check("and the estimate says that it is mostly a guess", guessed["never moves right"][-1] > 0.5)

figure, axes = plots.panels(1, 3, size=(4.6, 4.8))
for name, found in studies.items():
    for ax, by_seed in zip(axes, found, strict=True):
        low, median, high = np.quantile(by_seed, [0.25, 0.5, 0.75], axis=0)
        ax.semilogx(SIZES, median, "o-", markersize=4, label=name)
        ax.fill_between(SIZES, low, high, alpha=0.2)
        ax.set_xlabel("transitions logged")
axes[0].set(yscale="log", ylabel="|estimate - true value|", title="Error: median and quartiles")
axes[1].set(ylabel="discounted chance of an unseen pair", title="How much is a guess")
axes[2].set(ylabel="pairs never seen, of 100", title="What the log lacks")
figure.legend(handles=axes[0].lines, title="logging policy", loc="outside lower center", ncols=3)
save(figure, "off_policy_evaluation")
