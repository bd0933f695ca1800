"""``bellman diagnose``"""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

from typer import Exit

import agents
from agents.diagnosis.diagnose import STEPS
from agents.reading.trained import SIGNATURE
from bellman_lab.cli import reports, terminal
from bellman_lab.cli.environments import import_file, is_in_python_file
from mdp_envs import extras

STATUS = {"passed": 0, "faulty": 1, "inconclusive": 3}  # 2 is for a mistake in the command
COLOURS = {"passed": "green", "faulty": "bold red", "inconclusive": "yellow"}


def run(name: str, actions: Any, steps: str | None, seed: int, as_json: bool) -> None:
    """Diagnose the learner that ``name`` stands for, and exit with the verdict's status."""
    lengths = STEPS if steps is None else _lengths(steps)
    with as_script(name):
        report = agents.diagnose(learner_named(name), actions=actions, steps=lengths, seed=seed)
    if as_json:
        reports.show({"learner": name, "passed": report.passed} | asdict(report))
    else:
        headline, *details = str(report).split("\n")
        terminal.show(f"{name}: {headline}", style=COLOURS[report.verdict])
        terminal.show(*details)
    raise Exit(STATUS[report.verdict])


def learner_named(name: str) -> Any:
    """What ``my_dqn.py``, ``my_dqn.py:function`` or ``stable_baselines3:DQN`` stands for."""
    place, _, attribute = (f"{name}:train" if name.endswith(".py") else name).rpartition(":")
    if not place:
        raise ValueError(
            f"{name} is no learner: name a Python file that has {SIGNATURE}, as in my_dqn.py, or "
            "a function or class, as in my_dqn.py:train_double or stable_baselines3:DQN"
        )
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    if place in extras.EXTRAS:
        extras.require(place, name)
    module = import_file(Path(place)) if is_in_python_file(name) else import_module(place)
    if not hasattr(module, attribute):
        raise ValueError(
            f"{place} has no {attribute!r}: define {SIGNATURE} in it, or name another function, "
            f"as in {place}:my_function. It trains a new learner, and returns functions of an "
            'observation: {"Q": q_network}, or {"policy": probabilities, "V": critic}'
        )
    return getattr(module, attribute)


@contextmanager
def as_script(name: str) -> Iterator[None]:
    """Run the user's code with no arguments of ours, and with its output apart from ours."""
    file = Path(name if name.endswith(".py") else name.rpartition(":")[0])
    arguments, sys.argv = sys.argv, [str(file)]
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:  # the script's own exit status is no verdict
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename) == file.resolve()]
        if not lines and isinstance(error, Exception):
            raise
        what = " ".join([f"{type(error).__name__}: {error}.", *getattr(error, "__notes__", [])])
        where = f"{file.name}, line {lines[-1]}" if lines else name
        raise RuntimeError(f"{where}: {what}") from error
    finally:
        sys.argv = arguments


def _lengths(typed: str) -> list[int]:
    try:
        return [int(part) for part in typed.split(",")]
    except ValueError:
        raise ValueError(f"--steps lists whole numbers, as in 20000,60000, not {typed}") from None
