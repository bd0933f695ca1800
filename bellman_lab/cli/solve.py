"""``bellman solve``"""

import math
from collections.abc import Iterable
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.table import Column, Table
from rich.text import Text

import planners
from bellman_lab.boards import ARROWS, Board, action_names, board_of
from bellman_lab.cli import reports, saving, terminal
from bellman_lab.cli.problems import Problem
from bellman_lab.excerpts import is_bandit, worth_listing
from bellman_lab.wording import choice, number, printable
from mdp_envs import MDP
from mdp_envs.formats.disk import replacing, write_csv
from mdp_envs.formats.names import cell_of_part, cells_of
from mdp_envs.label_columns import Column as LabelColumn
from mdp_envs.pictures.precision import one_precision
from mdp_envs.policies import as_probabilities
from planners import Solution
from planners.by_label import table_of
from planners.printing import SEES_EVERYTHING, sides, to_proved_digits, upward, without_rounding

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
        _write_csv(table, best)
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
    mdp = problem.mdp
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
    if mdp.n_states <= LARGEST_MAP**2 and (grid := _map(board_of(problem.env), V, policy)):
        terminal.show(grid)
        return
    states, names = worth_listing(mdp, policy), action_names(problem.env)
    headers = ["action"] if mdp.joint_actions is None else ["player 0", "player 1"]
    table = terminal.table("state", "value", *headers, numeric=["value"])
    for s, chances in zip(states, as_probabilities(policy[states], mdp.n_actions), strict=True):
        mixes = [(chances, names)] if mdp.joint_actions is None else sides(mdp, chances)
        moves = [Text("(terminal)", "dim")] if mdp.terminal[s] else starmap(choice, mixes)
        table.add_row(printable(mdp.states[s]), number(V[s]), *moves)
    terminal.show(table)
    if len(states) < mdp.n_states:
        terminal.show("", f"These {len(states)} states are near the start. --csv FILE writes all.")


def _map(board: Board | None, V: NDArray, policy: NDArray) -> Table | None:
    """The grid with each cell's value above its arrow, or None if it cannot be shown so."""
    if board is None or board.titles or policy.ndim > 1 or max(board.state.shape) > LARGEST_MAP:
        return None
    if not np.isin(policy[board.state[board.has_choice]], list(board.moves)).all():
        return None
    (rows, columns), write = board.state.shape, one_precision(board.spread(V))

    def cell(place: tuple[int, int]) -> Text:
        s, word = board.state[place], board.word(place)
        if s < 0:
            return Text(word, "dim")
        below = ARROWS[board.moves[policy[s]]] if board.has_choice[place] else word
        return Text.assemble(write(V[s]), "\n", (below, "bold cyan"))

    for gap in 2, 1:
        grid = Table.grid(*(Column(justify="center") for _ in range(columns)), padding=(1, gap))
        for row in range(rows):
            grid.add_row(*(cell((row, column)) for column in range(columns)))
        if terminal.fits(grid):
            return grid
    return None


def _write_csv(path: Path, best: Solution) -> None:
    """The table of ``best.to_pandas()``. ``bellman score`` reads it."""
    table = table_of(best, as_file=True)
    columns = [_cells(title, column) for title, column in table.items()]
    with replacing(path) as file:
        write_csv(file, cells_of(list(table)), zip(*columns, strict=True))


def _cells(title: str, column: LabelColumn | NDArray) -> Iterable:
    if not isinstance(column, LabelColumn):
        return map(np.generic.item, column)
    is_whole = title in ("state", "action")
    cells = cells_of(column.values) if is_whole else list(map(cell_of_part, column.values))
    return np.array([*cells, ""], dtype=object)[column.codes]  # so -1 is a blank


def _draw(path: Path, problem: Problem, best: Solution) -> None:
    plots = saving.plotting()
    has_steps = best.objective.horizon is not None
    if is_bandit(problem.mdp) and not has_steps:
        ax = plots.q_values(problem.env, best.Q, label="Q*")
    else:
        ax = plots.values(problem.env, *_first_step(best), label="V*" + " at step 0" * has_steps)
    width, height = ax.figure.get_size_inches()
    ax.figure.set_size_inches(max(width, 7), height + 0.6)  # room for the title
    saving.save_figure(ax.figure, f"{printable(problem.title)}\n{best.objective}", path)
