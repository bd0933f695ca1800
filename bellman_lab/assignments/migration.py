"""Opening folders of format 1, whose questions had no files. Files are added, and none changes."""

from pathlib import Path
from typing import Any

import tomlkit

from bellman_lab.assignments import folders
from bellman_lab.assignments.config import Settings

STOCK = Path(__file__).with_name("kinds")
FIRST_KINDS = "planning", "learning", "design", "beyond"
SHARED = STOCK / "shared"


def add_question_files(folder: Path, settings: Settings) -> None:
    """Write the file of each question that is set by its name alone, or by ``arguments``."""
    stock = {
        path.stem: path.read_text("utf-8")
        for kind in (*FIRST_KINDS, "format_1")  # the last keeps what old handouts ask for
        for path in (STOCK / kind).glob("questions/*.py")
    }
    arguments = tomlkit.loads((STOCK / "format_1" / "arguments.toml").read_text("utf-8")).unwrap()
    files = {}
    for name, entry in settings.questions.items():
        if (path := folder / "questions" / f"{name}.py").exists():
            continue
        if entry.arguments is not None:
            files[path] = stock["on_random_models"].replace("NAME", name).encode()
        elif settings.format == 1 and name in arguments:
            order = f"\n\nARGUMENTS = {arguments[name]}  # whatever solution.py calls them\n"
            files[path] = (stock[name] + order).encode()
        else:
            raise ValueError(f"assignment.toml sets the question {name}, and there is no {path}")
    if files:
        shared = {
            folder / "questions" / path.name: path.read_bytes() for path in SHARED.glob("*.py")
        }
        files |= {path: content for path, content in shared.items() if not path.exists()}
        (folder / "questions").mkdir(exist_ok=True)
        folders.write_all(files)


def rebuild(root: Path, handout: Path, checks: dict[str, Any]) -> None:
    """Make an assignment that sets what the ``checks.json`` of a handout of format 1 describes."""
    settings = checks["settings"]
    stock = b"".join((STOCK / kind / "solution.py").read_bytes() for kind in FIRST_KINDS)
    code = ["from _stock import *", "policy_iteration = value_iteration"]  # for the result alone
    for name, entry in settings["questions"].items():
        if entry["arguments"] is None:
            del entry["arguments"], entry["tolerance"]
        else:  # the handout has the answers, in the order of the instances
            code.append(f"def {name}(*_, left={checks['answers'][name]}): return left.pop(0)")
    settings["problems"] = {k: v for k, v in settings["problems"].items() if v is not None}
    files = {
        "assignment.toml": tomlkit.dumps(settings).encode(),
        "solution.py": "\n".join(code).encode(),
        "_stock.py": stock,
        "secret.txt": b"0" * 64,
    }
    if model := settings["problems"].get("model"):
        files[model] = (handout / model).read_bytes()
    folders.write_all({root / "instructor": files})
