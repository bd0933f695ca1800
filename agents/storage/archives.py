"""Files of arrays with a JSON header: no pickles, and never half written."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agents.core.compiling import is_ours
from mdp_envs.formats import disk
from mdp_envs.formats.archive import Format, format_name

VERSION = 1


def write(path: Any, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    with disk.naming(Path(path)):
        Format(kind, VERSION).write(Path(path), header, arrays)


def read(path: Any, kind: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header and arrays that ``write`` stored."""
    with disk.naming(Path(path)):
        return Format(kind, VERSION).read(Path(path))


def kind_of(path: Any) -> str | None:
    """The ``kind`` that the file was written as; None if it is not one of ours."""
    with disk.naming(Path(path)):
        return format_name(Path(path))


def saved_class(base: type, name: str, path: Any) -> Any:
    """The class of this package, descended from ``base``, that a file names."""
    classes: list[type] = [base]
    for cls in classes:  # the list grows by each one's subclasses
        classes += filter(is_ours, cls.__subclasses__())
        if cls.__name__ == name:
            return cls
    raise ValueError(f"{path} holds a {name}, which this release does not have: use {name}.load")
