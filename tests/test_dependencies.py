"""The dependencies are those that are imported, and a job that needs an extra names it."""

import re
import sys
import tomllib
from pathlib import Path

import gymnasium as gym
import pytest

import planners
from bellman_lab.cli import main
from mdp_envs import extras

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PACKAGES = {"mdp_envs", "planners", "agents", "bellman_lab"}


def declared(extra=None):
    """The names under which the dependencies, or those of an extra, are imported."""
    lines = PROJECT["optional-dependencies"][extra] if extra else PROJECT["dependencies"]
    return {
        re.match(r"[\w-]+", line)[0].replace("-", "_").replace("pillow", "PIL") for line in lines
    }


def test_what_is_imported_is_declared_and_the_reverse():
    files = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    code = "".join(path.read_text("utf-8") for path in files if "kinds" not in path.parts)
    statement = r"(?m)^ *(?:import (\w+)[\w.]*(?: as \w+)?$|from (\w+)[\w.]* import )"
    imported = {"".join(names) for names in re.findall(statement, code)}
    imported -= PACKAGES | sys.stdlib_module_names
    optional = set().union(*(declared(extra) for extra, _ in extras.EXTRAS.values()))
    assert imported - optional == declared()


@pytest.mark.parametrize("package", extras.EXTRAS)
def test_the_extra_that_is_named_installs_the_package(package):
    assert package in declared(extras.EXTRAS[package][0])


def test_a_data_frame_names_its_extra(monkeypatch):
    best = planners.solve(gym.make("BellmanTwoStates-v0"))
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r'to_pandas needs pandas.*"\.\[pandas\]"'):
        best.to_pandas()


def test_diagnosing_a_missing_library_names_its_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    assert main(["diagnose", "stable_baselines3:DQN"]) == 2
    assert ".[sb3]" in capsys.readouterr().err
