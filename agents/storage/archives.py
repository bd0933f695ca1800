"""Files of arrays with a JSON header: no pickles, and never half written."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from agents.core.compiling import is_ours
from mdp_envs.files.disk import replacing
from mdp_envs.files.npz import DAMAGE

VERSION = 1


def write(path: Any, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    if any(array.dtype.hasobject for array in arrays.values()):
        raise ValueError("an array of Python objects cannot be saved without pickle")
    text = json.dumps({"kind": kind, "version": VERSION, **header})
    with replacing(Path(path)) as file:
        np.savez_compressed(file, header=np.array(text), **arrays)


def read(path: Any, kind: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header and arrays that ``write`` stored."""
    found, version, header, arrays = _contents(path)
    if found != kind:
        raise ValueError(f"{path} is not a saved {kind}, or it is damaged")
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}: "
            "upgrade bellman-lab"
        )
    return header, arrays


def kind_of(path: Any) -> str | None:
    """The ``kind`` that the file was written as; None if it is not one of ours."""
    return _contents(path, header_only=True)[0]


def saved_class(base: type, name: str, path: Any) -> Any:
    """The class of this package, descended from ``base``, that a file names."""
    classes: list[type] = [base]
    for cls in classes:  # the list grows by each one's subclasses
        classes += filter(is_ours, cls.__subclasses__())
        if cls.__name__ == name:
            return cls
    raise ValueError(f"{path} holds a {name}, which this release does not have: use {name}.load")


def _contents(
    path: Any, header_only: bool = False
) -> tuple[str | None, int, dict[str, Any], dict[str, Any]]:
    with Path(path).open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            arrays = {name: archive[name] for name in (["header"] if header_only else archive)}
            header = json.loads(str(arrays.pop("header")))
            return header["kind"], int(header["version"]), header, arrays
        except (*DAMAGE, KeyError, TypeError):
            return None, 0, {}, {}
