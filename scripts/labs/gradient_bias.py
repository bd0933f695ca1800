"""Does a policy-gradient estimator point the right way on average?

On the token task the true gradient g is known. The mean m of many sampled gradients splits into
a multiple of g, which only changes the step size, and a part across g, which changes what is
learnt. Both are measured here at the reference policy, with no KL penalty.
"""

from collections.abc import Callable
from functools import partial

import gymnasium as gym
import numpy as np
from numpy.linalg import norm
from scipy.stats import binom

from agents import language
from bellman_lab import plots
from bellman_lab.lab import check, save

G = 16  # responses to one prompt, which form a group
BATCHES, RESPONSES = 30, 16_000  # so many estimates, each from so many responses
ESTIMATORS: dict[str, Callable] = {
    "REINFORCE": language.Reinforce,
    "RLOO": language.RLOO,
    "group mean": partial(language.GRPO, divide_by_std=False, divide_by_length=False),
    "... ÷ std": partial(language.GRPO, divide_by_length=False),
    "... ÷ length": partial(language.GRPO, divide_by_std=False),
    "GRPO: both": language.GRPO,
}

env = gym.make("mdp_envs:BellmanTokens-v0")
reference = language.reference_of(env)
exact = language.policy_gradient(env, reference)


def gradients(estimator: Callable, group_size: int) -> np.ndarray:
    """``(BATCHES, S, A)``: independent estimates of the gradient."""
    groups = RESPONSES // group_size
    agent = estimator(env, seed=0, temperature=0, group_size=group_size, batch_size=groups)
    return np.array([agent.gradient() for _ in range(BATCHES)])


def split(samples: np.ndarray, g: np.ndarray) -> tuple[float, float, float]:
    """The mean as a multiple of ``g``; the angle between them; the angle that noise would give."""
    scales = np.tensordot(samples, g) / np.sum(g * g)
    across = samples - scales[:, None, None] * g
    noise = np.sqrt(across.var(axis=0, ddof=1).sum() / len(samples))
    angles = np.arctan2([norm(across.mean(axis=0)), noise], scales.mean() * norm(g))
    return scales.mean(), *np.degrees(angles)


names = list(ESTIMATORS)
results = [split(gradients(estimator, G), exact) for estimator in ESTIMATORS.values()]
scale, angle, noise = np.transpose(results)
print(f"groups of {G}    scale   angle   from noise alone")
for i, name in enumerate(names):
    print(f"{name:14} {scale[i]:5.3f} {angle[i]:6.1f}° {noise[i]:6.1f}°")

check("REINFORCE and RLOO have scale 1", np.allclose(scale[:2], 1, atol=0.01))
check("a group mean has scale (G - 1) / G", abs(scale[2] - (G - 1) / G) < 0.01)
check("those three point the right way, up to noise", (angle < 2 * noise)[:3].all())
check("dividing by std or by length turns the gradient", (angle > 4 * noise)[3:].all())

# Why does dividing by the standard deviation turn the gradient? It gives each prompt a scale of
# its own, which depends on that prompt's chance of success p.
prompts = env.get_wrapper_attr("mdp").states.prompts
success = np.array([language.expected_reward(env, reference, prompt=x) for x in prompts])


def predicted_scales(group_size: int, p: np.ndarray) -> np.ndarray:
    """E[sqrt(K (G - K))] / (G p (1 - p)), where K of the G responses are right."""
    K = np.arange(group_size + 1)
    mean = binom.pmf(K, group_size, p[:, None]) @ np.sqrt(K * (group_size - K))
    return mean / (group_size * p * (1 - p))


def measured_scales(group_size: int) -> np.ndarray:
    """The scale of each prompt's gradient. A prompt has a block of the states to itself."""
    samples = gradients(ESTIMATORS["... ÷ std"], group_size)
    blocks = np.split(np.arange(len(exact)), len(prompts))
    return np.array([split(samples[:, block], exact[block])[0] for block in blocks])


measured = {group_size: measured_scales(group_size) for group_size in (2, 4, 16)}
for group_size, scales in measured.items():
    agree = np.allclose(scales, predicted_scales(group_size, success), rtol=0.05)
    check(f"groups of {group_size}: each prompt's scale is within 5% of theory", agree)

figure, (left, middle, right) = plots.panels(1, 3, size=(4.6, 4.2))
left.bar_label(left.barh(names, scale), fmt="%.2f", padding=-32, color="white")
left.axvline(1, color="k", linewidth=1, zorder=0)
left.set(xlabel="mean update, as a multiple of the gradient", title=f"Scale, groups of {G}")
middle.barh(names, angle)
middle.plot(noise, names, "k|", markersize=22, label="from sampling noise alone")
middle.set(xlabel="angle from the gradient (degrees)", title=f"Direction, groups of {G}")
middle.legend(loc="upper right", markerscale=0.5)
for ax in left, middle:
    ax.set_ylabel("estimator")
    ax.invert_yaxis()

p = np.geomspace(0.01, 0.9, 100)
for group_size, scales in measured.items():
    (line,) = right.semilogx(p, predicted_scales(group_size, p), label=f"groups of {group_size}")
    right.plot(success, scales, "o", color=line.get_color())
right.set(xlabel="a prompt's chance of success", ylabel="scale of that prompt's gradient")
right.set_title("÷ std: theory (lines), measured (dots)")
right.legend()
save(figure, "gradient_bias")
