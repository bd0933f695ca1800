"""``bellman compare``"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from rich.table import Table

import agents
from agents import Comparison, Interval, registry
from agents.experiments.comparison import discount_notes
from agents.experiments.training_functions import is_training_function
from agents.reading.trained import call
from bellman_lab.cli import reports, saving, terminal
from bellman_lab.cli.diagnose import as_script, learner_named
from bellman_lab.cli.problems import Problem
from bellman_lab.wording import counted, number, printable
from mdp_envs import MDP, extras
from mdp_envs.options import check_float

TABULAR_BUDGET, DEEP_BUDGET = (500_000, 10), (20_000, 3)  # steps and seeds
SHORT_STEPS, SHORT_STATES = 20_000_000, 1_000  # a job within both ends before workers pay off
USUAL_EPISODE = 100  # steps, for that estimate
TITLES = {
    "regret": "regret",
    "exploitability": "exploitability",
    "episode_return": "episode return",
    "cumulative_regret": "cumulative regret",
    "cumulative_episodic_regret": "episodes' total regret",
    "q_error": "max Q error",
}


class Experiment(NamedTuple):
    """What is to be trained, with the defaults filled in."""

    agents: dict[str, Any]  # by label
    steps: int | None  # by episodes, the most that a run may take
    episodes: int | None
    seeds: int
    checkpoints: list[int]
    is_short: bool


def plan(
    mdp: MDP,
    typed_agents: str | None,
    steps: int | None,
    episodes: int | None,
    seeds: int | None,
    checkpoints: int,
) -> Experiment:
    """Check the agents, and fill in the defaults that suit them."""
    if typed_agents is None:
        typed_agents = "minimax_q" if mdp.is_game else "q_learning,sarsa"
    names = [name.strip() for name in typed_agents.split(",")]
    chosen = dict(_agent(name, mdp) for name in names)
    if len(chosen) < len(names):
        raise ValueError(f"--agents names an agent twice: {typed_agents}")

    is_deep = any(agent not in registry.TABULAR for agent in chosen.values())
    usual_steps, usual_seeds = DEEP_BUDGET if is_deep else TABULAR_BUDGET
    steps, seeds = steps if episodes else steps or usual_steps, seeds or usual_seeds
    work = (steps or USUAL_EPISODE * (episodes or 0)) * seeds * len(names)
    is_short = work <= SHORT_STEPS and mdp.n_states <= SHORT_STATES and not is_deep
    spread = _spread(checkpoints, episodes or steps or usual_steps)
    return Experiment(chosen, steps, episodes, seeds, spread, is_short)


def _agent(name: str, mdp: MDP) -> tuple[str, Any]:
    """The label and the agent for one of our names, or for the user's own learner."""
    if name.endswith(".py") or ":" in name:
        with as_script(name):
            learner = learner_named(name)
        return name, partial(_train, name, learner) if is_training_function(learner) else learner
    registry.check_fit(name.lower(), mdp)
    return name.lower(), name.lower()


def _train(name: str, function: Any, env_id: str, gamma: float, steps: int, seed: int) -> Any:
    with as_script(name):
        return call(function, env_id, gamma, steps, seed)


def run(
    problem: Problem,
    experiment: Experiment,
    threshold: float | None,
    out: Path,
    workers: int | None,
    dask: str | None,
    resume: Path | None,
    as_json: bool,
) -> None:
    """Train the agents, show their scores, and write a CSV and a figure into ``out``."""
    if threshold is not None:
        check_float("--threshold", threshold, 0)
    if experiment.is_short and workers is None and dask is None:
        workers = 1
    saving.prepare(out)
    with _cluster(dask):
        problem.introduce(as_json)
        results = agents.compare(
            problem.env,
            experiment.agents,
            steps=experiment.steps,
            episodes=experiment.episodes,
            seeds=experiment.seeds,
            checkpoints=experiment.checkpoints,
            n_jobs=workers,
            resume=resume,
            **problem.objective,
        )

    # The results are shown whatever happens to the files, since they are what took long to make.
    finals = {agent: _finals(results, agent, threshold) for agent in results.agents}
    written: dict[str, Path | None] = {"csv": None, "figure": None}
    try:
        for kind, path in _write_files(problem, results, out):
            written[kind] = path
    finally:
        if as_json:
            reports.show(problem.report | _report(results, finals, threshold) | written)
        else:
            length = counted(results.checkpoints[-1], results.unit.removesuffix("s"))
            terminal.show(f"After {length} of training", "")
            terminal.show(_table(results, finals, threshold), "", *_notes(results))
            for saved in filter(None, written.values()):
                terminal.show(f"Wrote {saved}")


def _write_files(problem: Problem, results: Comparison, out: Path) -> Iterator[tuple[str, Path]]:
    """Write the CSV and then the figure, and name each when it is whole."""
    without_folder = problem.title.replace(problem.name, Path(problem.name).stem, 1)
    table, picture = saving.claim(out, without_folder)
    try:
        results.to_csv(table, per_episode=results.unit == "episodes")
    except BaseException:
        table.unlink()  # the empty file that held its name
        raise
    yield "csv", table
    figure = saving.plotting().comparison(problem.env, results)[0, 0].figure
    saving.save_figure(figure, f"{printable(problem.title)}, gamma={results.gamma:.15g}", picture)
    yield "figure", picture


def _spread(checkpoints: int, steps: int) -> list[int]:
    """Checkpoints at equal ratios, since most is learned early.

    >>> _spread(4, 500_000)
    [1000, 7937, 62996, 500000]
    """
    first = max(steps / 500, min(steps / 10, 100), 1)
    return sorted({round(step) for step in np.geomspace(steps, first, min(checkpoints, steps))})


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to the Dask scheduler at ``address``, if there is one."""
    if address is None:
        yield
        return
    extras.require("distributed", "--dask")
    from distributed import Client

    with Client(address, timeout=10), joblib.parallel_config(backend="dask"):
        yield


Finals = dict[str, dict[str, Interval]]  # by agent, and then by metric


def _finals(results: Comparison, agent: str, threshold: float | None) -> dict[str, Interval]:
    metrics = results.metrics + results.episode_metrics
    finals = {metric: results.final(agent, metric) for metric in metrics}
    if threshold is not None:
        finals["steps_to_threshold"] = results.steps_to(agent, threshold)
    return finals


def _report(results: Comparison, finals: Finals, threshold: float | None) -> dict[str, Any]:
    return {
        "gamma": results.gamma,
        "optimal_value": results.optimal_value,
        "optimal_episode_return": results.optimal_episode_return,
        "is_aliased": results.mdp.is_aliased,
        "metric": results.metrics[0],
        "threshold": threshold,
        "seeds": results.seeds,
        "unit": results.unit,
        "checkpoints": results.checkpoints,
        "agents": {
            agent: {metric: final._asdict() for metric, final in finals[agent].items()}
            | {"training_gamma": runs[0].training_gamma, "curve": results.curve(agent)._asdict()}
            for agent, runs in results.runs.items()
        },
    }


def _table(results: Comparison, finals: Finals, threshold: float | None) -> Table:
    n = len(results.seeds)
    headers = [f"mean of {n} seeds", "95% interval"] if n > 1 else ["one seed"]
    table = terminal.table("exact score", "agent", *headers, numeric=headers[:1])
    metrics = results.metrics + results.episode_metrics
    titles = {metric: title for metric, title in TITLES.items() if metric in metrics}
    if threshold is not None:
        titles["steps_to_threshold"] = f"steps to reach {threshold:g}"
    for metric, title in titles.items():
        style = "bold cyan" if metric == results.metrics[0] else None
        known = [agent for agent in finals if not np.isnan(finals[agent][metric].mean)]
        for agent in known:
            mean, low, high = (number(x, 4) for x in finals[agent][metric])
            cells = [mean, f"{low} to {high}"] if n > 1 else [mean]
            table.add_row(title if agent == known[0] else "", agent, *cells, style=style)
        table.add_section()
    return table


def _notes(results: Comparison) -> Iterator[str]:
    yield f"The optimal value at gamma={results.gamma:.15g} is {number(results.optimal_value)}."
    if results.time_limit is not None and results.optimal_episode_return is not None:
        steps, best = counted(results.time_limit, "step"), number(results.optimal_episode_return)
        yield f"The best episode return, undiscounted over {steps}, is {best}."
    yield from discount_notes(results)
    if any(np.isinf(results.values(agent)[:, -1]).any() for agent in results.agents):
        yield "A policy that may never finish can lose without limit: try --gamma 0.99."
