import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mdp_envs import CATALOGUE


@pytest.mark.parametrize(
    ("line", "unneeded"),
    [
        ("--help", {"numpy", "gymnasium"}),
        ("solve --help", {"numpy", "gymnasium"}),
        ("list", {"numba", "matplotlib", "torch", "scipy"}),
        ("solve BellmanTwoStates-v0", {"matplotlib", "torch", "agents"}),
    ],
)
def test_a_command_loads_only_what_it_needs(line, unneeded):
    code = (
        "import sys; from bellman_lab.cli import main\n"
        f"assert main({line.split()}) == 0\n"
        f"sys.exit(' '.join({unneeded} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_process_exits_with_the_status():
    command = [sys.executable, "-m", "bellman_lab", "list", "Nothing-v0"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("line", "status", "written"),
    [
        ("compare BellmanTwoStates-v0 --steps 200 --seeds 2 --out .", 0, {".csv", ".png"}),
        ("solve BellmanGrid-v0 --horizon 2 --csv best.csv --json", 0, {".csv"}),
        ("check Taxi-v4 --set fickle_passenger=true --steps 20000", 1, set()),
        ("list Nothing-v0", 2, set()),
    ],
)
def test_a_closed_pipe_loses_no_file_and_no_status(line, status, written, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "bellman_lab", *line.split()]
    done = subprocess.run(command, stdout=writer, stderr=writer, cwd=tmp_path)
    os.close(writer)
    assert done.returncode == status
    assert {path.suffix for path in tmp_path.iterdir() if path.stat().st_size} == written


def test_no_arguments_show_the_help(bellman):
    result = bellman("")
    assert result.status == 0 and "compare" in result.out


def test_list_shows_every_id_and_its_options(bellman):
    listed = bellman("list").out
    assert all(name in listed for name in CATALOGUE)
    assert [entry["id"] for entry in bellman("list --json").json] == list(CATALOGUE)
    assert "win_chance" in bellman("list BellmanGambler-v0").out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("slove", "slove"),
        ("list BellmanGrd-v0", "did you mean BellmanGrid-v0"),
        ("solve", "PROBLEM"),
        ("solve BellmanGrid-v0 --gama 1", "--gama"),
        ("solve BellmanGrid-v0 --gamma high", "--gamma"),
        ("solve BellmanGrid-v0 --gamma 1.5", "gamma"),
        ("solve BellmanGrid-v0 --gamma nan", "gamma"),
        ("solve BellmanGrid-v0 --gamma 0.5 --set gamma=0.6", "twice"),
        ("solve BellmanGrid-v0 --horizon 0", "--horizon"),
        ("solve BellmanGrid-v0 --temperature -1", "temperature"),
        ("solve BellmanGrid-v0 --reference home.csv", "--temperature"),
        ("solve BellmanGrid-v0 --tol 1e-30", "error bound"),
        ("solve BellmanGrid-v0 --set size", "NAME=VALUE"),
        ("solve BellmanGrid-v0 --set size=big", "size must be an integer"),
        ("solve BellmanGrid-v0 --set size=3 --set size=4", "twice"),
        ("solve BellmanGrid-v0 --set sise=3", "no option 'sise'"),
        ("solve BellmanGrid-v0 --plot values.doc", ".png"),
        ("solve BelmanGrid-v0", "did you mean BellmanGrid-v0"),
        ("solve [/bold]", "'[/bold]'"),
        ("solve Taxi-v3", "Taxi-v4"),
        ("solve CartPole-v1", "continuous"),
        ("solve Blackjack-v1 --set max_states=5", "--set max_states=N"),
        ("solve nowhere:Thing-v0", "nowhere"),
        ("solve FrozenLake-v1 --set is_slippery=no", "true or false"),
        ("solve FrozenLake-v1 --set map_name=5x5", "5x5"),
        ("solve FrozenLake-v1 --set ice=1", "no option 'ice'"),
        ("solve missing.csv", "missing.csv: No such file"),
        ("solve home.csv", "--gamma"),
        ("solve home.csv --gamma 1 --set initial=moon", "moon"),
        ("solve home.csv --gamma 1 --csv home.csv --overwrite", "the problem itself"),
        ("solve junk.npz", "junk.npz"),
        ("solve junk.zip", "must end in"),
        ("compare BellmanGrid-v0 --agents qlearning", "q_learning"),
        ("compare BellmanGrid-v0 --agents sarsa,sarsa", "twice"),
        ("compare BellmanGrid-v0 --seeds 0", "--seeds"),
        ("compare BellmanGrid-v0 --threshold nan", "--threshold"),
        ("compare BellmanGrid-v0 --out home.csv", "cannot write"),
        ("compare BellmanTicTacToe-v0 --agents ppo", "minimax_q"),
        ("compare BellmanInspection-v0", "at once: `bellman solve` finds"),
        ("score BellmanGrid-v0 missing.npy", "missing.npy"),
        ("score BellmanGrid-v0 short.npy", "25 actions"),
        ("score BellmanGrid-v0 junk.zip", "no policy"),
        ("score BellmanGrid-v0 short.npy --stochastic", "for agents"),
        ("score BellmanGrid-v0 short.npy --max-regret nan", "--max-regret"),
        ("assignment new juggling week1", "juggling"),
        ("check Pendulum-v1", "cannot be listed"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(bellman, line, cause):
    np.save("short.npy", np.zeros(3, dtype=int))
    for junk in "junk.npz", "junk.zip":
        Path(junk).write_text("not an archive")
    result = bellman(line)
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("error: ") and result.err.count("\n") == 1
    assert cause in result.err and "BELLMAN_TRACEBACK" not in result.err


def test_remedies_are_given_as_they_are_typed(bellman):
    error = bellman("solve BellmanGrid-v0 --tol 1e-30").err
    assert error.endswith("Pass a larger --tol\n") and "`" not in error
    Path("old.csv").write_bytes(Path("home.csv").read_text().replace("away", "é").encode("cp1252"))
    assert "--set encoding=cp1252" in bellman("solve old.csv --gamma 0.5").err
    assert bellman("solve old.csv --gamma 0.5 --set encoding=cp1252").status == 0


def test_a_traceback_can_be_asked_for(bellman, monkeypatch):
    monkeypatch.setenv("BELLMAN_TRACEBACK", "1")
    with pytest.raises(ValueError, match="no discount"):
        bellman("solve home.csv")
