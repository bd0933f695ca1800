"""Making a new assignment from the stock files. Each folder in ``kinds`` is a kind."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

import tomlkit

import mdp_envs
from bellman_lab.assignments import course, folders, migration
from bellman_lab.assignments.config import FORMAT, Problems, validated
from bellman_lab.assignments.issuing import TEMPLATES, Handout
from bellman_lab.assignments.questions import Unfair

KINDS = sorted(path.parent.name for path in migration.STOCK.glob("*/assignment.toml"))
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
    private, own = _stock_files(kind), NO_MODEL
    if model:
        mdp_envs.load(model, **options)  # so that an error names this file, not our copy
        private[copy := f"model{model.suffix.lower()}"] = model.read_bytes()
        own = f'model = "{copy}"\nmodel_options = {_inline(options)}'
    elif options:
        raise ValueError(f"{min(options)} can only be an option of your own model: give --model")
    stock = private["assignment.toml"].decode()
    if model and "$model" not in stock:
        raise ValueError(f"no question of the kind {kind} is set on a model: drop --model")
    text = (TEMPLATES / "assignment.toml").read_text("utf-8") + stock
    document = tomlkit.parse(Template(text).substitute(format=FORMAT, model=own))
    document["title"] = root.resolve().name if kind == "blank" else kind.title()

    try:
        public = _public_files(private, document, changes)
    except Unfair as refusal:
        if refusal.settings.keys() & changes.keys():
            raise
        public = _public_files(private, document, refusal.settings)
    is_new = not root.exists()
    root.mkdir(parents=True, exist_ok=True)
    try:
        folders.write_all({instructor: private, student: public}, private=instructor)
    except OSError:
        if is_new:
            with suppress(OSError):
                root.rmdir()
        raise


def _stock_files(kind: str) -> dict[str, bytes]:
    """The files of a kind, the shared ones that it imports, and a new secret."""
    folder = migration.STOCK / kind
    paths = [*folder.glob("*.*"), *folder.glob("questions/*.py")]
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    for path in migration.SHARED.glob("*.py"):
        if any(f"from {path.stem} import".encode() in content for content in files.values()):
            files[f"questions/{path.name}"] = path.read_bytes()
    return files | {"secret.txt": f"{secrets.token_hex(32)}\n".encode()}


def _public_files(private: dict[str, bytes], document: Any, changes: Mapping) -> dict[str, bytes]:
    """Put ``document`` with these changes among the private files, and issue a copy of them."""
    for name, value in changes.items():
        section = "limits" if name == "seconds" else "problems"
        if name not in document[section] or name.startswith("model"):
            raise ValueError(f"--set cannot change {name} in this kind of assignment")
        changed = document.unwrap()
        changed[section][name] = value
        validated(changed)
        document[section][name] = value
    private["assignment.toml"] = document.as_string().encode()
    with TemporaryDirectory() as scratch:
        folders.write_all({Path(scratch, "instructor"): private})
        return Handout(course.load(Path(scratch))).files()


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
