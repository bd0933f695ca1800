import pytest
from typer.testing import CliRunner

from bellman_lab.cli.assignment import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `bellman assignment ...` in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
