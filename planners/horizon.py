"""Finite horizons: the loop of backward induction, and the bound on its rounding."""

from collections.abc import Callable

import numpy as np

from planners.games.matrix_games import equilibria
from planners.progress import Progress
from planners.proofs.optimum import Tolerance
from planners.results import Solution, accepted
from planners.tables import kernels
from planners.tables.backups import lookaheads
from planners.tables.table import EPS, UNDERFLOW, Table, Values, largest
from planners.tables.threads import over_states
from planners.task import Task

MAX_BYTES = 2**33  # for the results of every step


Backup = Callable[[int, Table, Values, Values], float]  # see `_usual_backup`


def solve_horizon(task: Task, tolerance: Tolerance, history: bool = False) -> Solution:
    mixed: list[Values] = []  # the policy of each step, where both players move at once

    def matrix_games(h: int, table: Table, following: Values, V: Values) -> float:
        V[:], policy, error = equilibria(task.at(h).mdp, lookaheads(table, following))
        mixed.append(policy)
        return error

    if task.mdp.joint_actions is not None:
        _check_size(task, numbers=1 + 2 * task.mdp.n_actions)
    backup = _usual_backup if task.mdp.joint_actions is None else matrix_games
    V, bound = backwards(task, lambda h: task.at(h).table, backup)
    policy, kept = np.stack(mixed[::-1]) if mixed else None, as_history(V) if history else None
    solution = Solution(task, V, policy, bound, len(V), "backward induction", history=kept)
    return accepted(solution, tolerance.required(V))


def as_history(V: Values) -> Values:
    """The values of every step, in the order in which they were found."""
    return np.vstack([np.zeros(V.shape[1]), V[::-1]])


def _usual_backup(h: int, table: Table, following: Values, V: Values) -> float:
    """Fill ``V`` with the values of step h. Returns the error that it adds beyond rounding."""
    over_states(kernels.fill_backups, table, following, V)
    return 0.0


def backwards(
    task: Task, table_at: Callable[[int], Table], backup: Backup = _usual_backup
) -> tuple[Values, float]:
    """The values of every step, ``(H, S)``, and a proved bound on their rounding."""
    _check_size(task, numbers=1)
    H, S = task.objective.horizon or 0, task.mdp.n_states
    V = np.zeros((H + 1, S))
    error = bound = following = 0.0
    table = None
    with Progress("backward induction", "steps", H) as progress:
        for h in reversed(range(H)):
            previous, table = table, table_at(h)
            if table is not previous:
                available = table.available
                reward = np.abs(table.R).max(initial=0, where=available)
                noise = table.full(table.noise).max(initial=0, where=available)
            added = backup(h, table, V[h + 1], V[h]) + noise + UNDERFLOW * (reward > 0)
            # The backup shrinks the error so far by gamma, and adds its own rounding.
            rounding = table.precision * (reward + following) * (13 if table.temperature else 1)
            error = (table.gamma * error + rounding + added) * (1 + 4 * EPS)
            bound, following = max(bound, error), largest(V[h])
            progress.advance()
    if np.isnan(V.max()):
        raise ValueError(f"the value is inf - inf at {task.name(np.isnan(V.max(axis=0)))}")
    return V[:H], float(bound)


def _check_size(task: Task, numbers: int) -> None:
    """Refuse a horizon at which so many ``numbers`` for each state and step would not fit."""
    H, S = task.objective.horizon or 0, task.mdp.n_states
    if (size := 8 * H * S * numbers) > MAX_BYTES:
        raise ValueError(
            f"the results for {S:,} states at {H:,} steps would take {size / 2**30:,.0f} GiB; "
            f"the limit is {MAX_BYTES // 2**30} GiB. Use a shorter horizon, or none"
        )
