"""The figure that sums up a comparison."""

from typing import Any

import numpy as np
from gymnasium.envs.toy_text import TaxiEnv

import planners
from agents import Comparison
from agents.reading.problems import with_model
from bellman_lab.boards import board_of
from bellman_lab.excerpts import is_bandit
from bellman_lab.plots import action_plots
from bellman_lab.plots.axes import literal, panels
from bellman_lab.plots.curves import regret_curves
from bellman_lab.plots.mistakes import worst_states
from bellman_lab.plots.state_plots import common_view, regret_map, values
from bellman_lab.wording import number
from mdp_envs import model_of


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
    if is_bandit(results.mdp):
        action_plots.q_values(problem, best.Q, ax=first, label="Q*")
        action_plots.policy(problem, policy, ax=second)
    else:
        view = common_view(problem, np.stack([best_V, V]), best_policy)
        values(problem, best_V, best_policy, ax=first, label="V*", **view)
        values(problem, V, policy, ax=second, label="exact value of the policy", **view)
    first.set_title(f"The optimum\nstart value {number(best.start_value, 6)}")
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
        return 7, 3.8
    return (5.6, 4.8) if columns <= 8 else (6.8, 5.6)
