"""A number and a choice for each state, where the states lie on no board."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bellman_lab.plots.axes import INFINITIES, Limits, finite_range, literal, room
from bellman_lab.wording import choice, number
from mdp_envs import MDP
from mdp_envs.pictures.canvas import BLUE, MUTED
from planners.printing import sides

MOST_COLOURS = 10


def bars(
    ax: Axes,
    mdp: MDP,
    states: Sequence[int],
    numbers: NDArray,
    chances: NDArray | None,
    label: str,
    colours: Colormap,
    limits: Limits | None,
) -> None:
    """A bar for each of ``states``, with its number and the policy's choice on the right.

    An infinite bar has a colour of its own, and runs off the edge.
    """
    shown, rows = numbers[list(states)], range(len(states))
    low, high = finite_range(np.concatenate([shown, [0], limits or []]))
    span = high - low
    left = low - span * (0.25 if -np.inf in shown else 0.03)
    right = high + span * (0.25 if np.inf in shown else 0.03)
    paint = [INFINITIES[value].colour if np.isinf(value) else colours(0.8) for value in shown]
    ax.barh(rows, shown.clip(left, right), height=min(0.7, 0.12 * len(rows)), color=paint)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.set(xlim=(left, right), ylim=(max(len(rows), 1) - 0.4, -0.6), xlabel=label)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))

    size = min(10, 0.75 * room(ax)[1] / max(len(rows), 1))
    ax.set_yticks(rows, [literal(mdp.states[s], 28) for s in states], size=size)
    is_all = len(rows) == mdp.n_states
    ax.set_ylabel("state" if is_all else f"state ({len(rows)} of {mdp.n_states:,})")

    def note(s: int) -> str:
        value = number(numbers[s], 4)
        if mdp.terminal[s]:
            return f"{value}  (terminal)"
        if chances is None:
            return value
        moves = (choice(mix.tolist(), actions, 1) for mix, actions in sides(mdp, chances[s]))
        return f"{value}  → " + " vs ".join(literal(move, 28) for move in moves)

    margin = ax.secondary_yaxis("right")
    margin.set_yticks(rows, [note(s) for s in states], size=size)
    margin.set_ylabel("" if chances is None else "value → action")
    margin.tick_params(length=0)
    margin.spines[:].set_visible(False)


def dots(
    ax: Axes, mdp: MDP, numbers: NDArray, chances: NDArray | None, label: str, limits: Limits | None
) -> None:
    """A dot for each numbered state, in the colour of the policy's likeliest action."""
    live = np.flatnonzero(~mdp.terminal & np.isfinite(numbers))
    size = float(np.clip(2000 / mdp.n_states, 1, 20))
    look: dict = {"s": size, "linewidths": 0, "rasterized": True}
    if chances is None:
        ax.scatter(live, numbers[live], color=BLUE, **look)
    elif mdp.n_actions <= MOST_COLOURS:
        action = chances.argmax(axis=1)[live]
        groups = {a: live[action == a] for a in np.unique(action)}
        marks = [ax.scatter(s, numbers[s], color=f"C{a}", **look) for a, s in groups.items()]
        names = [literal(mdp.actions[a], 20) for a in groups]
        beside: dict = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        ax.legend(marks, names, title="action", markerscale=(30 / size) ** 0.5, **beside)
    else:
        action, last = chances.argmax(axis=1)[live], mdp.n_actions - 1
        marked = ax.scatter(live, numbers[live], c=action, vmin=0, vmax=last, **look)
        bar = ax.figure.colorbar(marked, ax.inset_axes((1.03, 0, 0.04, 1)), label="action")
        ticks = np.linspace(0, last, 6).round().astype(int).tolist()
        bar.set_ticks(ticks, labels=[literal(mdp.actions[a], 12) for a in ticks])
    if limits:
        ax.update_datalim([(0, limit) for limit in limits])
        ax.autoscale_view()
    infinite = np.count_nonzero(np.isinf(numbers))
    ax.set_xlabel(f"state ({infinite:,} with infinite values not shown)" if infinite else "state")
    ax.set_ylabel(label)
