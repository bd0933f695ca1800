"""A job that needs an optional package names an extra that exists."""

import re
import sys
import tomllib
from pathlib import Path

import gymnasium as gym
import pytest

import planners
from bellman_lab.cli import main
from mdp_envs import extras

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("package", extras.EXTRAS)
def test_the_extra_that_is_named_installs_the_package(package):
    lines = PROJECT["optional-dependencies"][extras.EXTRAS[package][0]]
    assert package in [re.split("[<>]", line)[0].replace("-", "_") for line in lines]


def test_a_data_frame_names_its_extra(monkeypatch):
    best = planners.solve(gym.make("BellmanTwoStates-v0"))
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r'to_pandas needs pandas.*"\.\[pandas\]"'):
        best.to_pandas()


def test_diagnosing_a_missing_library_names_its_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    assert main(["diagnose", "stable_baselines3:DQN"]) == 2
    assert ".[sb3]" in capsys.readouterr().err
