"""The states in which a policy loses most, each with its choice beside the best one."""

import math
import textwrap
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

import planners
from agents.reading.problems import with_model
from bellman_lab.boards import action_names, by_parts
from bellman_lab.excerpts import costliest
from bellman_lab.plots.axes import literal, panels, room
from bellman_lab.wording import number
from mdp_envs import MDP, model_of
from mdp_envs.labels import Labels
from mdp_envs.options import check_int
from mdp_envs.pictures.canvas import GREEN, PANEL, RED
from mdp_envs.pictures.precision import one_precision
from mdp_envs.policies import PolicyLike, as_table

CAPTION_POINTS = 50  # the room for a card's title and its two actions


def worst_states(
    problem: Any,
    policy: PolicyLike,
    *,
    count: int = 4,
    gamma: float | None = None,
    horizon: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show the states that cost a policy most regret, with its action beside the best one.

    A state appears as its environment draws it, or by name if it has no picture. Its cost is its
    entry in the score's ``regret_by_state``. With a horizon the best action may depend on the
    step, and the one shown is for the step at which the state costs most. Of a policy that
    mixes actions, the costliest is shown, with its chance.

    Args:
        problem: An ``MDP`` or an environment, with one player.
        policy: ``(S,)`` actions, ``(S, A)`` probabilities or a dict. For an agent, pass
            ``agents.policy_of(agent, problem)``.
        count: The most states to show. Those that cost nothing are left out.
        gamma: The discount; by default the model's.
        horizon: The number of steps that count; by default the model's.
        ax: The axes to fill; by default new ones.

    Returns:
        The axes. Each state is one of its ``child_axes``, the costliest first.

    Example:
        >>> import gymnasium as gym
        >>> ax = worst_states(gym.make("Taxi-v4"), np.zeros(500, dtype=int), gamma=0.9, count=2)
        >>> len(ax.child_axes)
        2
    """
    problem, count = with_model(problem), check_int("count", count)
    mdp = model_of(problem)
    chances = as_table(policy, mdp)
    score = planners.score(mdp, chances, gamma=gamma, horizon=horizon)
    lost = score.regret_by_state
    worst = costliest(lost, count)

    ax = ax or panels(size=(max(5.6, 2.6 * len(worst)), 3.8))[1]
    ax.set(xticks=[], yticks=[], xlabel=f"of a regret of {number(score.regret, 3)}")
    ax.set_ylabel("costliest states")
    ax.spines[:].set_visible(False)
    if not worst:
        ax.text(0.5, 0.5, "nothing is lost", ha="center", transform=ax.transAxes)
        return ax

    solution = planners.solve(mdp, gamma=gamma, horizon=horizon)
    best, gaps = _best_actions_and_gaps(mdp, solution, chances, worst)
    names, write = action_names(problem), one_precision(lost[worst])
    for i, (card, s) in enumerate(zip(_cards(ax, len(worst)), worst, strict=True)):
        taken = np.flatnonzero(chances[s])
        a = taken[np.argmax(chances[s, taken] * gaps[i, taken])]
        share = "" if len(taken) == 1 else f" ({chances[s, a]:.0%})"
        _draw_state(card, mdp, s)
        card.set_title(f"loses {write(lost[s])}", size=10, pad=4)
        _caption(card, 0, f"agent: {names[a]}{share}", RED)
        _caption(card, 1, f"best: {names[best[i]]}", GREEN)
    return ax


def _best_actions_and_gaps(
    mdp: MDP, solution: planners.Solution, chances: NDArray, states: list[int]
) -> tuple[NDArray, NDArray]:
    """For each of ``states`` an optimal action, and V* - Q* of each action.

    With a horizon, they are those of the step at which the state costs the policy most.
    """
    gamma, H = solution.objective.gamma, solution.objective.horizon
    if H is None:
        V, Q = solution.V[states, None], solution.Q[states]
        return solution.policy[states], np.subtract(V, Q, out=np.zeros_like(Q), where=Q != V)
    P, A = mdp.sparse_P, mdp.n_actions
    rows = P[(A * np.array(states)[:, None] + np.arange(A)).ravel()]
    weights = np.ones(H) if mdp.reward_weights is None else mdp.reward_weights
    present, costs, gaps = mdp.initial, [], []  # the chance of being in each state at step h
    for h in range(H):
        later = solution.V[h + 1] if h + 1 < H else np.zeros(mdp.n_states)
        Q = weights[h] * mdp.R[states] + gamma * (rows @ later).reshape(-1, A)
        gaps.append(solution.V[h, states, None] - Q)
        costs.append(gamma**h * present[states] * (chances[states] * gaps[h]).sum(axis=1))
        present = (present[:, None] * chances).ravel() @ P
    at_worst = np.array(gaps)[np.argmax(costs, axis=0), range(len(states))]
    return np.where(mdp.mask[states], at_worst, np.inf).argmin(axis=1), at_worst


def _cards(ax: Axes, n: int) -> list[Axes]:
    """``n`` small axes inside ``ax``, in the grid that makes them largest."""
    width, height = room(ax)

    def side(columns: int) -> float:
        return min(width / columns, height / math.ceil(n / columns) - CAPTION_POINTS)

    columns = max(range(1, n + 1), key=side)
    rows, caption = math.ceil(n / columns), CAPTION_POINTS / height
    w, h = 1 / columns, 1 / rows
    corners = [(w * (i % columns), 1 - h * (1 + i // columns)) for i in range(n)]
    return [
        ax.inset_axes((x + 0.04 * w, y + 0.62 * caption, 0.92 * w, max(h - caption, h / 4)))
        for x, y in corners
    ]


def _draw_state(card: Axes, mdp: MDP, state: int) -> None:
    if isinstance(mdp.states, Labels):
        card.imshow(mdp.states.picture(state))
    else:
        label = mdp.states[state]
        name = by_parts(label, mdp.state_parts or (["state"] if isinstance(label, Real) else None))
        words = textwrap.fill(literal(name, 70), 12)
        card.text(0.5, 0.5, words, ha="center", va="center", size=10, in_layout=False)
        card.set(facecolor=PANEL, box_aspect=1)
    card.set(xticks=[], yticks=[])
    card.spines[:].set_visible(False)


def _caption(card: Axes, line: int, words: str, colour: str) -> None:
    below: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    look: dict[str, Any] = {"ha": "center", "va": "top", "size": 9.5, "in_layout": False}
    card.annotate(literal(words, 28), (0.5, 0), (0, -4 - 13 * line), color=colour, **below, **look)
