"""Shapley's value iteration, for games in which both players move at once."""

from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
from numpy.typing import ArrayLike

from mdp_envs.progress import Progress
from planners.certificate.equilibrium import certify_equilibrium
from planners.certificate.shortest_path import check_game_ends
from planners.certificate.tolerance import Tolerance
from planners.operators.arrays import EPS, Values
from planners.operators.solver import Solver
from planners.results import Solution, accepted
from planners.task import Problem, Task, task_of
from planners.textbook.backward_induction import proved_backwards
from planners.textbook.policy_iteration import plain_solver
from planners.textbook.value_iteration import value_iteration_sweeps

MAX_SWEEPS = 20_000


def shapley_iteration(
    game: Problem,
    *,
    tol: float | None = None,
    history: bool = False,
    gamma: float | None = None,
    horizon: int | None = None,
    temperature: float = 0.0,
    reference: ArrayLike | None = None,
    terminal_values: ArrayLike | None = None,
) -> Solution:
    """Value iteration whose reduction is a matrix game: `V(s) <- max_x min_y x' Q(s) y`.

    Args:
        game: A model with `joint_actions = (m, n)`, in which action `i * n + j` is player 0's `i`
            against player 1's `j`.
        tol: The error bound to prove in every state. By default, 1e-8 of each state's own scale.
        history: Whether to keep every iterate.
        gamma: The discount. By default the model's.
        horizon: The number of steps. By default the model's own, if it has one.
        temperature: Must be 0.
        reference: Has no effect, since there is no temperature.
        terminal_values: `(S,)`: with a horizon, the value of each state after the last step.

    Returns:
        The values, with their proved `error_bounds`. The policy is over joint actions too: reshape
        it to `(S, m, n)` and sum over the other player's axis to get one side's strategy.

    Raises:
        NotConverged: If the sweeps stall or run out first.

    Example:
        >>> from mdp_envs import MDP
        >>> pennies = MDP.from_arrays([[[1.0]] * 4], [[3, 0, 0, 1]], gamma=0, joint_actions=(2, 2))
        >>> shapley_iteration(pennies).V.round(6)
        array([0.75])
    """
    task = task_of(game, gamma, horizon, temperature, reference, terminal_values).plain_if_small()
    if task.mdp.joint_actions is None:
        raise ValueError("this model has no `joint_actions`: use planners.value_iteration")
    if task.objective.horizon is not None:
        return proved_backwards(Solution, task, task.T_at, task.tolerance(tol), history=history)
    sweeps = value_iteration_sweeps(task.T, np.zeros(task.mdp.n_states))
    tolerance = task.tolerance(tol)
    return until_equilibrium("Shapley iteration", task, sweeps, tolerance, plain_solver, history)


def until_equilibrium(
    method: str,
    task: Task,
    iterates: Iterator[Values],
    tolerance: Tolerance,
    solver: Solver,
    history: bool = False,
) -> Solution:
    """Follow ``iterates`` until one is proved. A proof costs two solves, so it is tried seldom."""
    T, kept = task.T, []
    check_game_ends(T)
    try_below = 1.0  # the change, as a share of the tolerance, at which a proof is next tried
    with Progress(method, "sweeps") as progress:
        for previous, V in islice(pairwise(iterates), MAX_SWEEPS):
            if history:
                kept.append(previous)
            change = np.abs(V - previous)
            progress.advance(change=change.max())
            share = np.max(change / tolerance.allowed(V))
            is_last = (change <= 16 * EPS * np.abs(V)).all() or progress.done == MAX_SWEEPS
            if share <= try_below or is_last:
                found = certify_equilibrium(T, V, T.greedy(T.lookahead(V)), tolerance, solver)
                if tolerance.accepts(found.error_bounds, found.scale) or is_last:
                    break
                try_below = share / 2
    found = found._replace(iterations=progress.done, method=method)
    solution = Solution._of(task, found, np.stack([*kept, V]) if history else None)
    return accepted(solution, found, tolerance)
