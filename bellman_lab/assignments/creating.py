"""Making a new assignment from the stock files."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

import tomlkit

import mdp_envs
from bellman_lab.assignments import budgets, course, folders, issuing, templates
from bellman_lab.assignments.config import FORMAT, Problems, validated
from bellman_lab.assignments.kinds import KINDS

NO_MODEL = '# model = "maze.txt"\n# model_options = { gamma = 0.9, slip = 0.2 }'


def create(
    kind: str, root: Path, model: Path | None = None, settings: Mapping[str, Any] | None = None
) -> None:
    """Write the instructor's and the students' folders under ``root``, both or neither.

    Args:
        kind: One of ``KINDS``.
        root: The assignment's folder, which may exist.
        model: The file of the instructor's own model.
        settings: Each is a setting under [problems], or else an option of the model.
    """
    if kind not in KINDS:
        raise ValueError(f"there is no kind {kind!r}: choose from {', '.join(KINDS)}")
    instructor, student = root / "instructor", root / "student"
    for folder in instructor, student:
        if folder.exists():
            raise FileExistsError(f"{folder} exists already: choose another folder")
    options = dict(settings or {})
    changes = {name: options.pop(name) for name in Problems.model_fields if name in options}
    if model:
        mdp_envs.load(model, **options)  # so that an error names this file, not our copy
    elif options:
        raise ValueError(f"{min(options)} can only be an option of your own model: give --model")

    document = _stock_settings(kind, model, options)
    _change(document, changes)
    private = {
        "assignment.toml": document.as_string().encode(),
        "secret.txt": f"{secrets.token_hex(32)}\n".encode(),
        "solution.py": templates.text(f"{kind}.py").encode(),
        "handout.md": templates.text(f"{kind}.md").encode(),
    }
    if model:
        private[_copy_of(model)] = model.read_bytes()
    with TemporaryDirectory() as scratch:
        trial = Path(scratch, "instructor")
        folders.write_all(folders.under(trial, private), [trial])
        draft = course.load(trial.parent)
        if kind == "learning" and model and not changes.keys() & budgets.BUDGETS[0].keys():
            _change(document, budgets.smallest_fair_budget(draft) | changes)
            private["assignment.toml"] = document.as_string().encode()
            draft = replace(draft, settings=validated(document.unwrap()))
        public = issuing.Handout(draft).files()

    files = folders.under(instructor, private) | folders.under(student, public)
    is_new = not root.exists()
    root.mkdir(parents=True, exist_ok=True)
    try:
        folders.write_all(files, [instructor, student], private=instructor)
    except OSError:
        if is_new:
            with suppress(OSError):
                root.rmdir()
        raise


def _copy_of(model: Path) -> str:
    return f"model{model.suffix.lower()}"


def _stock_settings(kind: str, model: Path | None, options: dict[str, Any]) -> tomlkit.TOMLDocument:
    """The ``assignment.toml`` of this kind, with its comments."""
    own = f'model = "{_copy_of(model)}"\nmodel_options = {_inline(options)}' if model else NO_MODEL
    text = Template(templates.text("assignment.toml")).substitute(
        format=FORMAT, title=kind.capitalize(), model=own, kind=templates.text(f"{kind}.toml")
    )
    return tomlkit.parse(text)


def _inline(options: dict[str, Any]) -> str:
    table = tomlkit.inline_table()
    for name, value in options.items():
        try:
            table[name] = value
        except (TypeError, ValueError):
            raise ValueError(
                f"assignment.toml cannot hold {name}={value!r}: it holds text, numbers, true, "
                "false, lists, and dicts whose keys are in quotes"
            ) from None
    return table.as_string()


def _change(document: Any, changes: Mapping[str, Any]) -> None:
    """Give new values to settings that the document lists."""
    for name, value in changes.items():
        section = "limits" if name == "seconds" else "problems"
        if name not in document[section] or name.startswith("model"):
            raise ValueError(f"--set cannot change {name} in this kind of assignment")
        changed = document.unwrap()
        changed[section][name] = value
        validated(changed)
        document[section][name] = value
