"""Each lab checks its own claims, and stops if one fails."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from PIL import Image

import agents
from bellman_lab.lab import check
from mdp_envs import CATALOGUE

SCRIPTS = Path(__file__).parents[2] / "scripts"

LABS = sorted(
    lab.relative_to(SCRIPTS).with_suffix("").as_posix() for lab in SCRIPTS.glob("labs/**/*.py")
)

# Every lab must print a check. Some must print more: a closed form, or separate work in NumPy.
PRINTS = {
    "labs/contraction": "gamma=0.9: the largest ratio is 0.900000",
    "labs/discount": "gamma=0.99: 1605 sweeps",
    "labs/slip": "slip=0: the firm-ground plan loses 0.000",
    "labs/policy_evaluation": "28.997855",
    "labs/value_plane": "[86.788991 84.954128]",
    "labs/reward_perturbation": "ok: a constant moves it by exactly the bound",
    "labs/temperature": "V* is 29.971",
    "labs/constraint_price": "ok: each slope lies between the prices",
    "labs/baird": "ok: with all three, the error passes a million",
    "labs/fine_tuning_frontier": "ok: no policy is above the frontier",
    "labs/gradient_bias": "ok: a group mean has scale (G - 1) / G",
    "labs/off_policy_evaluation": "true value 29.971",
    "labs/minigrid_regret": "the optimum is 0.971875",
    "labs/perishable": "the least discounted cost is 1603.5974",
    "compare_agents": "V*(start) = 29.970833",
    "score_sb3": "29.970833",
}


@pytest.mark.parametrize("script", dict.fromkeys([*LABS, *PRINTS]))
def test_a_lab_prints_its_check_and_draws_one_figure(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(SCRIPTS / f"{script}.py"), run_name="__main__")
    assert PRINTS.get(script, "ok: ") in capsys.readouterr().out
    (figure,) = Path("results/labs").iterdir()
    assert figure.stem == Path(script).name and Image.open(figure).width > 800
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in plt.gcf().axes)
    plt.close("all")


def test_every_lab_is_listed_in_the_manual():
    for page, folder in ("labs.md", "labs"), ("course.md", "labs/book"):
        manual = (SCRIPTS.parent / "docs" / page).read_text("utf-8")
        assert all(f"`{lab.name}`" in manual for lab in (SCRIPTS / folder).glob("*.py"))


def test_the_course_names_only_problems_learners_and_functions_that_exist():
    page = (SCRIPTS.parent / "docs" / "course.md").read_text("utf-8")
    for name in re.findall(r"`([A-Za-z_0-9]+)`", page):
        assert f"Bellman{name}-v0" in CATALOGUE or name in agents.NAMES
    for package, name in re.findall(r"`(agents|planners)\.(\w+)`", page):
        assert hasattr(import_module(package), name)


def test_a_false_claim_stops_a_lab():
    with pytest.raises(SystemExit, match="FAILED: one is two"):
        check("one is two", False)
