"""Every command with its options. Each imports its work only when run, so that help is quick."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from bellman_lab.cli.assignment import app as assignment
from bellman_lab.cli.shared_options import (
    AsJson,
    Gamma,
    Horizon,
    ProblemName,
    Settings,
    TimeLimit,
    with_objective,
)

app = Typer(
    help="Solve Markov decision processes exactly, and score learning against the optimum.",
    epilog="Start with: bellman compare BellmanSlipGrid-v0",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(assignment, name="assignment")


@app.command("list")
def list_problems(
    name: Annotated[
        str | None, Argument(metavar="ID", help="Show the options of this environment.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the built-in environments, or the options of one."""
    from bellman_lab.cli.listing import run

    run(name, as_json)


@app.command()
@with_objective
def solve(
    problem: Any,
    tol: Annotated[float | None, Option(metavar="E", help="The error bound to prove.")] = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write every state's value and action.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw them, as .png, .pdf or .svg.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace those files.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find the optimal values and policy, with a proved error bound."""
    from bellman_lab.cli.solve import run

    run(problem, tol, csv, plot, overwrite, as_json)


@app.command()
def compare(
    name: ProblemName,
    settings: Settings = None,
    gamma: Gamma = None,
    time_limit: TimeLimit = None,
    agents: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Such as sarsa,ppo,mine.py. By default q_learning,sarsa, or minimax_q in a game.",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        Option(min=1, metavar="N", help="For each run: 500,000, or 20,000 if an agent is deep."),
    ] = None,
    episodes: Annotated[
        int | None, Option(min=1, metavar="N", help="Train for N episodes, and record each.")
    ] = None,
    seeds: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Runs of each agent: 10, or 3 if an agent is deep."),
    ] = None,
    checkpoints: Annotated[
        int, Option(min=1, metavar="N", help="How many times each run is scored.")
    ] = 20,
    threshold: Annotated[
        float | None, Option(metavar="X", help="Show the steps taken to reach this regret.")
    ] = None,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="For the CSV and the figure. Nothing is replaced.")
    ] = Path("results"),
    workers: Annotated[
        int | None, Option(min=1, metavar="N", help="Processes: all cores, or 1 for a short job.")
    ] = None,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    resume: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep finished runs here, and repeat none.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train agents over many seeds, and score them exactly."""
    from bellman_lab.cli.compare import plan, run
    from bellman_lab.cli.problems import open_problem

    problem = open_problem(name, settings, gamma, time_limit)
    experiment = plan(problem.mdp, agents, steps, episodes, seeds, checkpoints)
    run(problem, experiment, threshold, out, workers, dask, resume, as_json)


@app.command()
@with_objective
def score(
    problem: Any,
    policy: Annotated[
        Path,
        Argument(
            metavar="POLICY",
            help="A table in .npy or .csv, a saved agent, a Stable-Baselines3 .zip, "
            "or a function or agent in a Python file, as my_file.py:name.",
            dir_okay=False,
        ),
    ],
    stochastic: Annotated[
        bool, Option("--stochastic", help="Score an agent as it explores, not its best actions.")
    ] = False,
    max_regret: Annotated[
        float | None,
        Option(metavar="X", help="Exit with status 1 if the regret, or exploitability, is more."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure exactly how far a policy falls short of the optimum."""
    from bellman_lab.cli.score import run

    run(problem, policy, stochastic, max_regret, as_json)


@app.command()
def play(
    name: ProblemName,
    settings: Settings = None,
    gamma: Gamma = None,
    horizon: Horizon = None,
    time_limit: TimeLimit = None,
    player: Annotated[int, Option(min=0, max=1, metavar="P", help="Your side in a game.")] = 0,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="Repeat the same luck.")] = None,
) -> None:
    """Move with the keyboard, and see what each move cost against Q*."""
    from bellman_lab.cli.play import run
    from bellman_lab.cli.problems import open_problem

    problem = open_problem(name, settings, gamma, time_limit)
    run(problem.with_objective(horizon, temperature=0, reference=None), player, seed)


@app.command()
def check(
    name: ProblemName,
    settings: Settings = None,
    steps: Annotated[int, Option(min=1, metavar="N", help="How long to play.")] = 100_000,
    seed: Annotated[int, Option(min=0, metavar="N", help="The seed of the environment.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Test an environment's step() against its table.

    Exit with status 1 if they disagree.
    """
    from bellman_lab.cli.check import run
    from bellman_lab.cli.problems import open_problem

    # No step depends on the discount, so a CSV needs none.
    run(open_problem(name, settings, table_gamma=1.0), steps, seed, as_json)


@app.command()
def diagnose(
    learner: Annotated[
        str,
        Argument(
            metavar="LEARNER",
            help="A file with train(env_id, gamma, steps, seed), my_file.py:function, "
            "or a class such as stable_baselines3:DQN.",
        ),
    ],
    actions: Annotated[
        str | None,
        Option(metavar="KIND", help="discrete or continuous. By default, the first that runs."),
    ] = None,
    steps: Annotated[
        str | None,
        Option(metavar="N,N", help="The length of each run: by default from 2000 to 144000."),
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="The seed of the first run.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Find out whether an implementation is right, or name its bug.

    Exit with status 0 if it passes, 1 if it is faulty, and 3 if that is not settled.
    """
    from bellman_lab.cli.diagnose import run

    run(learner, actions, steps, seed, as_json)
