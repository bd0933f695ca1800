"""A planner at work, one iterate to a frame."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes

import planners
from bellman_lab.boards import board_of
from bellman_lab.plots.axes import panels
from bellman_lab.plots.board_cells import panel_size
from bellman_lab.plots.state_plots import common_view, values
from mdp_envs.options import check_int


class Movie(FuncAnimation):
    """An animation that a notebook shows as a player, whatever matplotlib's settings."""

    def __init__(self, figure: Any, draw: Any, frames: list[int]) -> None:
        super().__init__(figure, draw, frames, interval=300)
        self.figure = figure

    def _repr_html_(self) -> str:
        player = self.to_jshtml()
        plt.close(self.figure)  # or the last frame would show again, below the player
        return player


def animate(
    problem: Any, result: planners.Evaluation, *, ax: Axes | None = None, frames: int = 30
) -> Movie:
    """Animate a planner's iterates: each V, with the policy that is greedy for it.

    Args:
        problem: The ``MDP`` or environment that was solved.
        result: What a planner returned with ``history=True``.
        ax: The axes to draw on; by default new ones.
        frames: A longer history is thinned to so many, most of them early, where most happens.

    Returns:
        A matplotlib animation. At the end of a notebook's cell it shows itself. Elsewhere, keep
        it with ``.save("V.gif")``.

    Raises:
        ValueError: If the result has no history.

    Example:
        >>> import gymnasium as gym
        >>> grid = gym.make("BellmanGrid-v0", size=2)
        >>> movie = animate(grid, planners.value_iteration(grid, history=True), frames=2)
        >>> movie.to_jshtml().count("data:image/png")
        2
    """
    history = getattr(result, "history", None)
    if history is None:
        raise ValueError("this result has no history: call value_iteration(..., history=True)")
    shown = _thinned(len(history), check_int("frames", frames, 2))
    view = common_view(problem, history[shown], _policy_at(problem, result, history, shown[-1]))
    axes = ax or panels(size=panel_size(board_of(problem)))[1]

    def draw(k: int) -> None:
        axes.clear()
        values(problem, history[k], _policy_at(problem, result, history, k), ax=axes, **view)
        axes.set_title(f"{result.method}: step {k:,} of {len(history) - 1:,}")

    draw(0)
    return Movie(axes.figure, draw, shown)


def _policy_at(problem: Any, result: planners.Evaluation, history: np.ndarray, k: int) -> Any:
    """The policy that goes with iterate ``k``."""
    if result.objective.horizon is not None:  # the iterate has k steps to go
        return result.policy[-k] if k else None
    if isinstance(result, planners.Solution):
        asked = result.objective
        soft: dict[str, Any] = {"temperature": asked.temperature, "reference": asked.reference}
        return planners.greedy(problem, history[k], gamma=asked.gamma, **soft)
    return result.policy  # an evaluation holds it fixed


def _thinned(n: int, frames: int) -> list[int]:
    """At most ``frames`` of 0..n-1: the first, the last, and ever wider gaps between.

    >>> _thinned(243, 8)
    [0, 1, 2, 4, 12, 36, 99, 242]
    """
    if n <= frames:
        return list(range(n))
    skipped = (n - frames) * np.linspace(0, 1, frames) ** 6
    return (np.arange(frames) + skipped.round().astype(int)).tolist()
