"""Values and policies along one axis, where the states are labelled by numbers."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bellman_lab.boards import are_numbers
from bellman_lab.excerpts import FEW_STATES
from bellman_lab.plots import keys
from bellman_lab.plots.axes import Limits, legend, literal
from mdp_envs import MDP
from mdp_envs.lookup import NUMERAL
from mdp_envs.pictures.canvas import BLUE, MUTED, RULE

SHORTEST = 11  # fewer states are better shown one by one, unless there is nothing to choose


class NumberLine(NamedTuple):
    """The live states in the order of their labels."""

    states: NDArray[np.intp]
    labels: NDArray[np.float64]
    is_linked: bool  # whether neighbours lead to each other, so that a line may join them

    @property
    def dot_area(self) -> float:
        return float(np.clip(1500 / len(self.states), 1, 30))


def line_of(mdp: MDP) -> NumberLine | None:
    """The number line of a problem whose many states are numbers, or else None."""
    live = np.flatnonzero(~mdp.terminal)
    if len(live) < (SHORTEST if mdp.n_actions > 1 else 3) or mdp.joint_actions is not None:
        return None
    if not are_numbers([_as_number(mdp.states[int(live[0])])]):
        return None
    labels: Any = live
    if mdp.states != range(mdp.n_states):
        labels = [_as_number(mdp.states[s]) for s in live.tolist()]
        if not are_numbers(labels):
            return None
    order = np.argsort(labels)
    states, moves = live[order], mdp.moves()
    linked = moves[states[:-1], states[1:]] + moves[states[1:], states[:-1]] > 0
    is_linked = mdp.state_parts is not None or linked.mean() > 0.9
    if not is_linked and mdp.n_states <= FEW_STATES:
        return None
    return NumberLine(states, np.array(labels, dtype=float)[order], is_linked)


def _as_number(label: Hashable) -> Hashable:
    """A table that names one state in words, such as "end", has its numbers as text too."""
    if isinstance(label, tuple) and len(label) == 1:
        return label[0]
    return float(label) if isinstance(label, str) and NUMERAL.fullmatch(label) else label


def values(
    ax: Axes,
    mdp: MDP,
    line: NumberLine,
    numbers: NDArray,
    chances: NDArray | None,
    label: str,
    limits: Limits | None,
) -> None:
    """A line through the numbers. A dot on it has the colour of the policy's likeliest action."""
    shown = numbers[line.states]
    has_actions = chances is not None and mdp.n_actions > 1
    _frame(ax, mdp, line, shown, label, limits)
    if line.is_linked:
        ax.plot(line.labels, shown, color=MUTED if has_actions else BLUE, linewidth=1.8, zorder=1)
    dots: dict = {"s": line.dot_area, "linewidths": 0, "rasterized": len(shown) > 2000}
    if chances is not None and has_actions:
        likeliest = chances[line.states].argmax(axis=1)
        colours = keys.action_colours(ax, mdp, np.unique(likeliest).tolist())
        ax.scatter(line.labels, shown, c=colours[likeliest], **dots)
    elif not line.is_linked or len(shown) <= FEW_STATES:
        ax.scatter(line.labels, shown, color=BLUE, **dots)


def action_values(
    ax: Axes, mdp: MDP, line: NumberLine, Q: NDArray, label: str, limits: Limits | None
) -> None:
    """A line for each action, which breaks where the action is illegal."""
    shown = Q[line.states]
    _frame(ax, mdp, line, shown, label, limits)
    look: dict = {"marker": "o", "markersize": line.dot_area**0.5 * 0.7, "markeredgewidth": 0}
    lines = ax.plot(line.labels, shown, linestyle="-" if line.is_linked else "none", **look)
    names = [literal(action, 24) for action in mdp.actions]
    legend(ax, dict(zip(names, lines, strict=True)), title=keys.action_label(mdp))


def policy(ax: Axes, mdp: MDP, line: NumberLine, chances: NDArray) -> None:
    """The action against the state. Where a policy mixes, a dot's area shows the chance."""
    chances, heights = chances[line.states], keys.action_positions(mdp)
    _frame(ax, mdp, line, heights, keys.action_label(mdp), (heights.min(), heights.max()))
    place, action = np.nonzero(chances)
    if line.is_linked and len(place) == len(chances):
        ax.step(line.labels, heights[action], where="mid", color=RULE, linewidth=1.2, zorder=1)
    share = chances[place, action] / chances.max(axis=1)[place]
    ax.scatter(line.labels[place], heights[action], line.dot_area * share, BLUE, linewidths=0)
    ax.yaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=not (heights % 1).any()))
    if not are_numbers(mdp.actions):
        named = range(0, mdp.n_actions, 1 + mdp.n_actions // 20)
        ax.set_yticks(named, [literal(mdp.actions[a], 24) for a in named])
        ax.set_ylim(-0.5, mdp.n_actions - 0.5)


def _frame(
    ax: Axes, mdp: MDP, line: NumberLine, shown: NDArray, label: str, limits: Limits | None
) -> None:
    if limits:
        ax.update_datalim([(line.labels[0], limit) for limit in limits])
        ax.autoscale_view()
    infinite = np.count_nonzero(np.isinf(shown))
    note = f" ({infinite:,} infinite values not shown)" if infinite else ""
    ax.set(xlabel=keys.state_label(mdp) + note, ylabel=label)
    whole = not (line.labels % 1).any()
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))
