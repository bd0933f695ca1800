from dataclasses import replace
from functools import cache

import pytest
from typer.testing import CliRunner

from bellman_lab.assignments import course
from bellman_lab.cli.assignment import app
from tests.bellman_lab.assignments import samples


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `bellman assignment ...` in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """An assignment of any kind, made once and with a fixed secret. Tests must not change it."""

    @cache
    def stock(kind):
        samples.new(kind, root := tmp_path_factory.mktemp(kind))
        return replace(course.load(root), secret="0" * 64)

    return stock
