"""Making a new assignment from the stock files."""

import json
import re
import secrets
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

import mdp_envs
from bellman_lab.assignments import budgets, course, issuing, templates
from bellman_lab.assignments.kinds import KINDS
from bellman_lab.assignments.settings import FORMAT, Problems, validated


def create(kind: str, root: Path, model: Path | None = None, typed: Sequence[str] = ()) -> None:
    """Write the instructor's and the students' folders under ``root``, both or neither.

    Each ``NAME=VALUE`` in ``typed`` is a setting under [problems], or else an option of the model.
    """
    if kind not in KINDS:
        raise ValueError(f"there is no kind {kind!r}: choose from {', '.join(KINDS)}")
    for name in "instructor", "student":
        if (root / name).exists():
            raise FileExistsError(f"{root / name} exists already: choose another folder")
    options = _parsed(typed)
    changes = {name: options.pop(name) for name in Problems.model_fields if name in options}
    if model:
        mdp_envs.load(model, **options)  # so that a complaint names this file, not our copy
    elif options:
        raise ValueError(f"{min(options)} can only be an option of your own model: give --model")
    with TemporaryDirectory() as name:
        draft = Path(name)
        _write_instructor(kind, draft / "instructor", model, options)
        _change(draft, changes)
        if kind == "learning" and model and not changes.keys() & budgets.BUDGETS[0].keys():
            _change(draft, budgets.least_enough(course.load(draft)) | changes)
        issuing.issue(course.load(draft))
        for name in "instructor", "student":
            shutil.copytree(draft / name, root / name)


def _parsed(typed: Sequence[str]) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(typed))
    except tomllib.TOMLDecodeError:
        raise ValueError(
            "--set takes NAME=VALUE as in TOML, once for each name, such as slip=0.2 or "
            f"goal_ends=true, not {' '.join(typed)!r}"
        ) from None


def _write_instructor(kind: str, folder: Path, model: Path | None, options: dict[str, Any]) -> None:
    folder.mkdir(mode=0o700)
    own = '# model = "maze.txt"\n# model_options = { gamma = 0.9, slip = 0.2 }'
    if model:
        name = f"model{model.suffix.lower()}"
        shutil.copyfile(model, folder / name)
        pairs = ",".join(f" {key} = {json.dumps(value)}" for key, value in options.items())
        own = f"model = {json.dumps(name)}\nmodel_options = {{{pairs} }}"
    settings = Template(templates.text("assignment.toml")).substitute(
        format=FORMAT, title=kind.capitalize(), model=own, kind=templates.text(f"{kind}.toml")
    )
    (folder / "assignment.toml").write_text(settings, "utf-8")
    (folder / "secret.txt").write_text(secrets.token_hex(32) + "\n", "utf-8")
    (folder / "solution.py").write_text(templates.text(f"{kind}.py"), "utf-8")
    (folder / "handout.md").write_text(templates.text(f"{kind}.md"), "utf-8")


def _change(root: Path, changes: Mapping[str, Any]) -> None:
    """Rewrite these values in the settings, and keep the comments."""
    path = root / "instructor" / "assignment.toml"
    text = path.read_text("utf-8")
    for name, value in changes.items():
        found = re.search(rf"(?m)^{name} = (\S+)", text)
        if not found or name.startswith("model"):
            raise ValueError(f"--set cannot change {name} in this kind of assignment")
        text = text[: found.start(1)] + json.dumps(value) + text[found.end(1) :]
    validated(tomllib.loads(text))  # so that a complaint does not name the draft
    path.write_text(text, "utf-8")
