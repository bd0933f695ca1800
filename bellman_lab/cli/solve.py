"""``bellman solve``"""

import math
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.table import Column, Table
from rich.text import Text

import planners
from bellman_lab.boards import Board, board_of
from bellman_lab.cli import reports, saving, terminal
from bellman_lab.cli.problems import Problem
from bellman_lab.excerpts import worth_listing
from bellman_lab.wording import choice, number, printable
from mdp_envs import MDP
from mdp_envs.formats.disk import replacing, write_csv
from mdp_envs.formats.names import cells_of
from mdp_envs.policies import as_probabilities
from planners import Solution
from planners.printing import SEES_EVERYTHING, sides, to_proved_digits, upward, without_rounding

ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
LARGEST_MAP = 12  # cells a side


def run(
    problem: Problem,
    tol: float | None,
    table: Path | None,
    plot: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    if table is not None and table.resolve() == Path(problem.name).resolve():
        raise ValueError(f"--csv would replace the problem itself, {table}: choose another name")
    saving.check_target(table, (".csv",), overwrite)
    saving.check_target(plot, saving.PICTURES, overwrite)
    best = planners.solve(problem.mdp, tol=tol, **problem.objective)

    if table is not None:
        _write_csv(table, problem.mdp, best)
    if plot is not None:
        _draw(plot, problem, best)
    problem.introduce(as_json)
    if as_json:
        reports.show(problem.report | _report(problem.mdp, best))
        return
    _show(problem, best)
    if written := [str(path) for path in (table, plot) if path is not None]:
        terminal.show("", f"Wrote {' and '.join(written)}")


def _first_step(best: Solution) -> tuple[NDArray, NDArray]:
    """V and the policy, without the step axis that a horizon gives them."""
    if best.objective.horizon is None:
        return best.V, best.policy
    return best.V[0], best.policy[0]


def _report(mdp: MDP, best: Solution) -> dict[str, Any]:
    report = reports.about(best.objective) | {
        "start_value": best.start_value,
        "start_value_bound": best.start_value_bound,
        "error_bound": best.error_bound,
        "method": best.method,
        "iterations": best.iterations,
        "states": [str(state) for state in mdp.states],
        "actions": [str(action) for action in mdp.actions],
        "V": best.V,
        "error_bounds": best.error_bounds,
        "policy": best.policy,
    }
    if mdp.joint_actions is not None:
        report["players"] = [
            {"actions": [str(action) for action in actions], "policy": mix}
            for mix, actions in sides(mdp, best.policy)
        ]
    return report


def _show(problem: Problem, best: Solution) -> None:
    mdp, board = problem.mdp, board_of(problem.env)
    facts = {
        "start value": to_proved_digits(best.start_value, best.start_value_bound)
        + ", for player 0" * mdp.is_game,
        "objective": str(best.objective),
        "error bound": upward(best.error_bound),
        "method": best.method,
    }
    terminal.show("", terminal.facts(facts), "")
    if mdp.is_aliased:
        terminal.show(SEES_EVERYTHING, "")
    if math.isinf(best.start_value):
        terminal.show(
            "A --gamma below 1, a --horizon or planners.average_reward ranks such play.", ""
        )
    if best.objective.horizon is not None:
        terminal.show("At the first step:")

    V, policy = _first_step(best)
    V = without_rounding(V, best.error_bounds if best.V.ndim == 1 else best.error_bounds[0])
    if board is not None and (grid := _map(board, V, policy)):
        terminal.show(grid)
        return
    states = worth_listing(mdp, policy)
    headers = ["action"] if mdp.joint_actions is None else ["player 0", "player 1"]
    table = terminal.table("state", "value", *headers, numeric=["value"])
    for s, chances in zip(states, as_probabilities(policy[states], mdp.n_actions), strict=True):
        mixes = [(chances, board.actions)] if board and not mdp.is_game else sides(mdp, chances)
        moves = [Text("(terminal)", "dim")] if mdp.terminal[s] else starmap(choice, mixes)
        table.add_row(printable(mdp.states[s]), number(V[s]), *moves)
    terminal.show(table)
    if len(states) < mdp.n_states:
        terminal.show("", f"These {len(states)} states are near the start. --csv FILE writes all.")


def _map(board: Board, V: NDArray, policy: NDArray) -> Table | None:
    """The grid with each cell's value above its arrow, or None if it cannot be shown so."""
    rows, columns = board.state.shape
    if set(board.actions) != set(ARROWS) or policy.ndim > 1 or max(rows, columns) > LARGEST_MAP:
        return None

    def cell(place: tuple[int, int], digits: int) -> Text:
        s, word = board.state[place], board.word(place)
        if s < 0:
            return Text(word, "dim")
        below = ARROWS[board.actions[policy[s]]] if board.has_choice[place] else word
        return Text.assemble(number(V[s], digits), "\n", (below, "bold cyan"))

    for digits, gap in (4, 2), (3, 2), (3, 1):  # ever tighter
        grid = Table.grid(*(Column(justify="center") for _ in range(columns)), padding=(1, gap))
        for row in range(rows):
            grid.add_row(*(cell((row, column), digits) for column in range(columns)))
        if terminal.fits(grid):
            return grid
    return None


def _write_csv(path: Path, mdp: MDP, best: Solution) -> None:
    """A row for each state, or for each action that has a chance: ``bellman score`` reads it."""
    is_mixed = best.policy.ndim > best.V.ndim
    if is_mixed:
        *place, action = np.nonzero(best.policy)
    else:
        place, action = list(np.indices(best.V.shape).reshape(best.V.ndim, -1)), best.policy.ravel()

    # A place is [state], or with a horizon [step, state].
    columns: dict[str, NDArray] = {} if best.objective.horizon is None else {"step": place[0]}
    columns["state"] = np.array(cells_of(mdp.states), dtype=object)[place[-1]]
    columns["action"] = np.array(cells_of(mdp.actions), dtype=object)[action]
    if is_mixed:
        columns["probability"] = best.policy[*place, action]
    columns["value"] = best.V[*place]

    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    with replacing(path) as file:
        write_csv(file, columns, rows)


def _draw(path: Path, problem: Problem, best: Solution) -> None:
    plots = saving.plotting()
    figure, ax = plots.panels(size=(8, 6))
    label = "V*" if best.objective.horizon is None else "V* at step 0"
    plots.values(problem.env, *_first_step(best), ax=ax, label=label)
    saving.save_figure(figure, f"{printable(problem.title)}\n{best.objective}", path)
