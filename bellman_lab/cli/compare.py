"""``bellman compare``"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from bellman_lab.cli import options, saving, terminal
from bellman_lab.cli.problems import Problem, open_problem
from bellman_lab.wording import number, printable
from mdp_envs.options import amount

if TYPE_CHECKING:
    from agents import Comparison, Interval

TABULAR_BUDGET, DEEP_BUDGET = (500_000, 10), (20_000, 3)  # steps and seeds
QUICK_STEPS, QUICK_STATES = 20_000_000, 1_000  # less tabular work is done before workers start
SHOWN = {
    "regret": "regret",
    "exploitability": "exploitability",
    "episode_return": "episode return",
    "cumulative_regret": "cumulative regret",
    "q_error": "max Q error",
}
RUNNING = "Running"


def compare(
    name: options.ProblemName,
    settings: options.Settings = None,
    gamma: options.Gamma = None,
    time_limit: options.TimeLimit = None,
    names: Annotated[
        str | None,
        Option(
            "--agents",
            metavar="A,B",
            help="Such as q_learning,ppo,dqn. By default q_learning,sarsa, or minimax_q in a game.",
        ),
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, help="For each run: 500,000, or 20,000 beside a deep agent.")
    ] = None,
    seeds: Annotated[
        int | None, Option(min=1, help="Runs of each agent: 10, or 3 beside a deep agent.")
    ] = None,
    checkpoints: Annotated[int, Option(min=1, help="How often each run is scored.")] = 20,
    threshold: Annotated[
        float | None, Option(min=0, help="Show the steps taken to reach this regret.")
    ] = None,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="For the CSV and the figure. Nothing is replaced.")
    ] = Path("results"),
    workers: Annotated[
        int | None,
        Option(
            min=1, help="Processes. All cores, unless the job is short.", rich_help_panel=RUNNING
        ),
    ] = None,
    dask: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on this Dask scheduler.", rich_help_panel=RUNNING),
    ] = None,
    resume: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="Keep each finished run here, and do none of them again.",
            rich_help_panel=RUNNING,
        ),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Train agents over many seeds, and score them exactly as they learn."""
    import agents
    from agents import registry

    problem = open_problem(name, settings, gamma, time_limit)
    if names is None:
        names = "minimax_q" if problem.mdp.is_game else "q_learning,sarsa"
    entrants = [agent.strip().lower() for agent in names.split(",")]
    for agent in entrants:
        registry.check_fit(agent, problem.mdp)
    if len(set(entrants)) < len(entrants):
        raise ValueError(f"--agents names an agent twice: {names}")
    if threshold is not None:
        amount("--threshold", threshold)
    is_deep = any(agent in registry.DEEP for agent in entrants)
    budget = DEEP_BUDGET if is_deep else TABULAR_BUDGET
    steps, seeds = steps or budget[0], seeds or budget[1]
    is_short = steps * seeds * len(entrants) <= QUICK_STEPS and problem.mdp.n_states <= QUICK_STATES
    if is_short and not is_deep and workers is None and dask is None:
        workers = 1

    saving.prepare(out)
    with _cluster(dask):
        report = problem.introduce(gamma)
        if not as_json:
            problem.headline()
        results = agents.compare(
            problem.env,
            entrants,
            steps=steps,
            seeds=seeds,
            checkpoints=_spread(checkpoints, steps),
            gamma=gamma,
            n_jobs=workers,
            resume=resume,
        )

    table, figure = saving.claim(out, problem.title.replace(name, Path(name).stem, 1))
    results.to_csv(table)  # first of all: the rest can be made from it, or soon again
    if not as_json:
        _show(results, threshold)
        terminal.show(f"Wrote {table}")
    _draw(figure, problem, results)
    if as_json:
        terminal.show_json(report | _report(results, threshold) | {"csv": table, "figure": figure})
    else:
        terminal.show(f"Wrote {figure}")


def _spread(checkpoints: int, steps: int) -> list[int]:
    """Checkpoints at equal ratios, since most is learned early.

    >>> _spread(4, 500_000)
    [1000, 7937, 62996, 500000]
    """
    first = min(max(steps / 500, 100), max(steps / 10, 1))
    return sorted({round(step) for step in np.geomspace(steps, first, min(checkpoints, steps))})


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to the Dask scheduler at ``address``, if there is one."""
    if address is None:
        yield
        return
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise ImportError('--dask needs Dask: pip install "dask[distributed]"') from None
    with Client(address, timeout=10), joblib.parallel_config(backend="dask"):
        yield


def _figures(results: "Comparison", agent: str, threshold: float | None) -> dict[str, "Interval"]:
    figures = {metric: results.final(agent, metric) for metric in results.metrics}
    if threshold is not None:
        figures["steps_to_threshold"] = results.steps_to(agent, threshold)
    return figures


def _report(results: "Comparison", threshold: float | None) -> dict[str, Any]:
    return {
        "gamma": results.gamma,
        "optimal_value": results.optimal_value,
        "optimal_episode_return": results.optimal_episode_return,
        "metric": results.metrics[0],
        "threshold": threshold,
        "seeds": results.seeds,
        "checkpoints": results.steps,
        "agents": {
            agent: {m: x._asdict() for m, x in _figures(results, agent, threshold).items()}
            | {"training_gamma": runs[0].training_gamma, "curve": results.curve(agent)._asdict()}
            for agent, runs in results.runs.items()
        },
    }


def _show(results: "Comparison", threshold: float | None) -> None:
    figures = {agent: _figures(results, agent, threshold) for agent in results.agents}
    titles = SHOWN | {"steps_to_threshold": f"steps to reach {threshold}"}
    n = len(results.seeds)
    mean = f"mean of {n} seeds" if n > 1 else "one seed"
    table = terminal.table("exact score", "agent", mean, "95% interval" * (n > 1), numeric=[mean])
    for metric, title in titles.items():
        known = {a: x for a in figures if (x := figures[a].get(metric)) and not np.isnan(x.mean)}
        style = "bold cyan" if metric == results.metrics[0] else None
        for i, (agent, (middle, low, high)) in enumerate(known.items()):
            between = f"{number(low, 4)} to {number(high, 4)}" * (n > 1)
            table.add_row(title * (i == 0), agent, number(middle, 4), between, style=style)
        table.add_section()

    terminal.show(f"After {results.steps[-1]:,} steps of training", table)
    terminal.show(
        f"The optimal value at gamma={results.gamma:.15g} is {number(results.optimal_value)}."
    )
    if results.optimal_episode_return is not None:
        terminal.show(
            f"The best episode return, undiscounted over {results.time_limit:,} "
            f"step{'s' * (results.time_limit != 1)}, is {number(results.optimal_episode_return)}."
        )
    trained_at = results.runs[results.agents[0]][0].training_gamma
    if trained_at != results.gamma:
        terminal.show(f"Episodes can loop, so the agents trained at gamma={trained_at:.15g}.")
    if any(np.isinf(row[results.metrics[0]].mean) for row in figures.values()):
        terminal.show("A policy that may never finish can lose without limit: try --gamma 0.99.")


def _draw(path: Path, problem: Problem, results: "Comparison") -> None:
    figure = saving.plotting().comparison(problem.env, results)[0, 0].figure
    title = f"{printable(problem.title)}, gamma={results.gamma:.15g}"
    figure.suptitle(title, size=14, weight="bold", parse_math=False)
    saving.save_figure(figure, path)
