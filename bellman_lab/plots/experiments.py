"""The results of ``agents.compare``."""

from typing import Any

import numpy as np
from gymnasium.envs.toy_text import TaxiEnv
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullFormatter

import planners
from agents import Comparison, Interval
from agents.reading.problems import with_model
from bellman_lab.boards import board_of
from bellman_lab.plots.axes import literal, panels
from bellman_lab.plots.mistakes import worst_states
from bellman_lab.plots.states import common_view, regret_map, values
from bellman_lab.wording import number
from mdp_envs import model_of
from mdp_envs.pictures.canvas import MUTED, RULE

LABELS = {"q_error": "max |Q − Q*|", "mean_q_error": "mean |Q − Q*|"}
MARKERS = {np.inf: "^", -np.inf: "v"}


def regret_curves(
    results: Comparison, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each agent's mean over the seeds as it learns, within its 95% interval.

    An infinite mean is a triangle on the edge of the plot.

    Args:
        results: What ``agents.compare`` returned.
        metric: One of ``results.metrics``; by default regret, or in a game exploitability.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Example:
        >>> import agents, gymnasium as gym
        >>> results = agents.compare(gym.make("BellmanShop-v0"), steps=100, seeds=2, n_jobs=1)
        >>> regret_curves(results).get_ylabel()
        'exact regret'
    """
    metric, steps = metric or results.metrics[0], np.array(results.steps)
    curves = {agent: results.curve(agent, metric) for agent in results.agents}
    ax = ax or panels()[1]
    key = {}
    for rank, (agent, curve) in enumerate(curves.items()):
        key[literal(agent, 30)] = _curve(ax, steps, curve, rank)
    means = np.array([curve.mean for curve in curves.values()])
    for infinity, marker in MARKERS.items():
        if infinity in means:
            key[f"{infinity:+}"] = Line2D([], [], color=MUTED, marker=marker, linestyle="none")
            ax.margins(y=0.1 + 0.06 * len(curves))  # to keep the marks clear of the curves

    optima = {"value": results.optimal_value, "episode_return": results.optimal_episode_return}
    if (optimum := optima.get(metric)) is not None and np.isfinite(optimum):
        key["optimum"] = ax.axhline(optimum, color=MUTED, linestyle="--")
    if metric not in (*optima, "normalized"):
        _scale_for_losses(ax, means)
    if not np.isfinite(means).any():
        ax.set_yticks([])  # a scale would lend the infinite marks a size
    _scale_for_steps(ax, steps)
    label = LABELS.get(metric, f"exact {metric.replace('_', ' ')}")
    ax.set(xlabel="steps of training", ylabel=label)
    ax.grid(color=RULE, linewidth=0.5)
    ax.legend(key.values(), key, framealpha=0.9, edgecolor="none")
    return ax


def comparison(
    problem: Any, results: Comparison, agent: str | None = None, *, axes: Any = None
) -> Any:
    """Draw four panels: the optimum, what an agent learned, all the curves, and where it loses.

    The policy shown is that of the median seed. The last panel is a map of the regret, or where
    a map would not tell, the costliest states. In a game it is the error of Q.

    Args:
        problem: The ``MDP`` or environment that was compared.
        results: What ``agents.compare`` returned.
        agent: The label of the agent to show; by default the first.
        axes: Four axes to draw on; by default a new 2x2 array.

    Returns:
        The axes.

    Raises:
        ValueError: If the results are of another problem.

    Example:
        >>> import agents, gymnasium as gym
        >>> shop = gym.make("BellmanShop-v0")
        >>> comparison(shop, agents.compare(shop, steps=100, seeds=2, n_jobs=1)).shape
        (2, 2)
    """
    problem = with_model(problem)
    if not model_of(problem).same_as(results.mdp):
        raise ValueError("these results are of another problem: pass the one that was compared")
    agent = results.agents[0] if agent is None else agent
    final, metric = results.values(agent)[:, -1], results.metrics[0]
    name, n = literal(agent, 30), len(results.seeds)
    median = np.argsort(final, kind="stable")[n // 2]
    policy = results.policies(agent)[median]
    best = results.optimum
    best_V, best_policy = best.V, best.policy
    V = planners.evaluate(problem, policy, gamma=results.gamma).V
    if best.objective.horizon is not None:  # show the first step
        best_V, best_policy, V = best_V[0], best_policy[0], V[0]

    axes = _four_panels(problem) if axes is None else axes
    first, second, third, fourth = np.ravel(axes)
    view = common_view(problem, np.stack([best_V, V]), best_policy)
    values(problem, best_V, best_policy, ax=first, label="V*", **view)
    first.set_title(f"The optimum\nstart value {number(best.start_value, 6)}")
    values(problem, V, policy, ax=second, label="exact value of the policy", **view)
    learner = f"{name}, median seed" if n > 1 else name
    second.set_title(f"Learned by {learner}\n{metric} {number(final[median], 3)}")
    regret_curves(results, ax=third)
    third.set_title(f"Mean of {n} seeds, with 95% intervals" if n > 1 else "One seed")
    if results.mdp.is_game:
        regret_curves(results, "mean_q_error", ax=fourth).set_title("Distance from Q*")
    elif board_of(problem) is None or isinstance(getattr(problem, "unwrapped", None), TaxiEnv):
        worst_states(problem, policy, gamma=results.gamma, ax=fourth)
        fourth.set_title(f"Where {learner}{',' * (n > 1)} loses most")
    else:
        regret_map(problem, results.regret_by_state(agent).mean(axis=0), ax=fourth)
        fourth.set_title(f"Where {name} loses, mean of seeds" if n > 1 else f"Where {name} loses")
    return axes


def _four_panels(problem: Any) -> Any:
    figure, axes = panels(2, 2, _panel_size(problem))
    if board_of(problem) is None:  # lay each row out alone, so that long names squeeze only bars
        rows = figure.add_gridspec(2, 1)
        for i, (left, right) in enumerate(axes):
            halves = rows[i].subgridspec(1, 2)
            left.set_subplotspec(halves[0])
            right.set_subplotspec(halves[1])
    return axes


def _panel_size(problem: Any) -> tuple[float, float]:
    board = board_of(problem)
    if board is None:
        return 6.6, 4.8
    rows, columns = board.state.shape
    if columns > 2 * rows:
        return 7, 3.4
    return (5.4, 4.4) if columns <= 8 else (6.6, 5.4)


def _curve(ax: Axes, steps: np.ndarray, curve: Interval, rank: int) -> Line2D:
    """A mean within its band. Infinite means are marked on the edge, in a row for each rank."""
    mean, low, high = np.where(np.isfinite(curve), curve, np.nan)
    (line,) = ax.plot(steps, mean, marker="o", markersize=3, linewidth=1.8)
    ax.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    inset = 0.02 + 0.03 * rank  # as a share of the height
    for infinity, marker in MARKERS.items():
        if len(at := steps[curve.mean == infinity]):
            height = np.full(len(at), 1 - inset if infinity > 0 else inset)
            ax.plot(at, height, marker, color=line.get_color(), transform=ax.get_xaxis_transform())
    return line


def _scale_for_steps(ax: Axes, steps: np.ndarray) -> None:
    """Logarithmic where the checkpoints spread out."""
    gaps = np.diff(steps)
    if steps[0] > 0 and len(gaps) > 1 and gaps[-1] > 10 * gaps[0]:
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))


def _scale_for_losses(ax: Axes, means: np.ndarray) -> None:
    """Logarithmic where the losses span decades, but linear near 0, which they may reach."""
    losses = means[np.isfinite(means) & (means > 0)]
    if losses.size and losses.max() > 20 * losses.min():
        least = max(losses.min(), 1e-5 * losses.max())
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.4)
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.autoscale_view()
    if not (means < 0).any():
        ax.set_ylim(0, None if losses.size else 1)
        for line in ax.lines:
            line.set(clip_on=False, in_layout=False)  # or a curve at 0 would be half hidden
