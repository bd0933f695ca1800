"""Games in which both players move at once, so that optimal play may be mixed."""

from typing import Unpack

import numpy as np

from planners.games.matrix_games import equilibria
from planners.games.responses import respond
from planners.horizon import solve_horizon
from planners.progress import Progress
from planners.proofs.optimum import Tolerance
from planners.proofs.undiscounted import check_game_ends
from planners.results import Solution, accepted
from planners.tables.backups import lookaheads
from planners.tables.table import EPS
from planners.task import Keywords, Problem, Task, task_of

MAX_ITERATIONS = 20_000


def shapley_iteration(
    game: Problem, *, tol: float | None = None, history: bool = False, **objective: Unpack[Keywords]
) -> Solution:
    """Value iteration whose reduction is a matrix game: V(s) <- max_x min_y x' Q(s) y.

    The model's actions are joint: with ``joint_actions = (m, n)``, action ``i * n + j`` is
    player 0's ``i`` against player 1's ``j``. So is the policy: reshape it to ``(S, m, n)`` and
    sum over the other player's axis to get one side's strategy.
    """
    task = task_of(game, **objective)
    if task.mdp.joint_actions is None:
        raise ValueError("this model has no `joint_actions`: use planners.value_iteration")
    if task.objective.horizon is not None:
        return solve_horizon(task, task.tolerance(tol), history)
    return solve_simultaneous(task, task.tolerance(tol), accelerated=False, history=history)


def solve_simultaneous(
    task: Task, tolerance: Tolerance, accelerated: bool, history: bool = False
) -> Solution:
    """If ``accelerated``, each V is what player 0's strategy guarantees (Hoffman and Karp)."""
    check_game_ends(task.table, task.name)
    method = "Hoffman-Karp iteration" if accelerated else "Shapley iteration"
    V = np.zeros(task.mdp.n_states)
    trail, exact = [V], tolerance.tenth()
    with Progress(method, "sweeps") as progress:
        for iteration in range(1, MAX_ITERATIONS + 1):
            previous, (V, policy, _) = V, equilibria(task.mdp, lookaheads(task.table, V))
            if accelerated:
                V = respond(task, policy[None], 1, exact).V
            trail += [V] * history
            change, required = np.abs(V - previous).max(), tolerance.required(V)
            progress.advance(change=change)
            stalled = change <= 16 * EPS * np.abs(V).max() or iteration == MAX_ITERATIONS
            if change <= required or stalled:
                # V* lies between what the best responses to the two strategies get.
                high, low = (respond(task, policy[None], player, exact) for player in (0, 1))
                bound = max(np.abs(r.V - V).max() + r.error_bound for r in (high, low))
                if bound * (1 + EPS) <= required or stalled:
                    break
    kept = np.stack(trail) if history else None
    solution = Solution(task, V, policy, float(bound * (1 + EPS)), iteration, method, history=kept)
    return accepted(solution, required)
