"""The ``.npz`` format, which holds all of a model and never uses pickle.

It has the arrays of ``MDP.table``, the options that are arrays, and ``header``: JSON text with
the format's name and version and the remaining options. A grid world has its map in place of
the labels of its states: the arrays ``cells`` and ``payoffs``, and ``grid`` in the header.
"""

import json
import zipfile
import zlib
from collections.abc import Hashable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mdp_envs.model import MDP
from mdp_envs.outcomes import Outcomes
from mdp_envs.problems.grid import Grid

FORMAT, VERSION = "bellman-lab MDP", 1
MAX_BYTES = 2**33  # of the arrays, unpacked
TABLE = "first", "next_state", "probability", "reward", "terminated"  # as `Outcomes` orders them
OPTIONS = "initial", "terminal", "mask", "player"

# What NumPy, zipfile and json raise on a file that is cut short or altered.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError, ValueError)


def write(mdp: MDP, file: BinaryIO) -> None:
    if mdp.horizon is not None or not mdp.observations.are_state_numbers:
        raise ValueError("the format holds neither observations nor a horizon")
    grid = mdp.states if isinstance(mdp.states, Grid) else None
    header = {
        "format": FORMAT,
        "version": VERSION,
        "gamma": mdp.gamma,
        "joint_actions": mdp.joint_actions,
        "states": None if grid else _plain_labels("states", mdp.states),
        "actions": _plain_labels("actions", mdp.actions),
    }
    arrays: dict[str, Any] = {k: v for k, v in mdp.options.items() if isinstance(v, np.ndarray)}
    arrays |= zip(TABLE, mdp.table, strict=True)
    if grid:
        header["grid"] = _plain((grid.wind, tuple(grid.jumps.items())))
        arrays |= {"cells": grid.cells, "payoffs": grid.payoffs}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)
    _check_size(sum(array.nbytes + 128 for array in arrays.values()))  # 128: the .npy heading
    np.savez(file, **arrays)


def read(path: Path, **changes: Any) -> MDP:
    arrays = _arrays(path)
    try:
        header = json.loads(arrays["header"].tobytes())
        version = int(header["version"]) if header["format"] == FORMAT else None
    except (KeyError, TypeError, ValueError, RecursionError):
        version = None
    if version is None:
        raise ValueError(
            f"the file was not written by MDP.save (it holds {', '.join(arrays) or 'nothing'}); "
            "for arrays of your own, use np.load and MDP.from_arrays"
        )
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"the file has format version {version}, and this release reads up to {VERSION}: "
            "upgrade bellman-lab"
        )
    try:
        table = Outcomes(*(arrays[name] for name in TABLE))
        options: dict[str, Any] = {name: arrays[name] for name in OPTIONS}
        options["reference"] = arrays.get("reference")
        options |= {name: header[name] for name in ("gamma", "joint_actions")}
        options |= {name: _label(header[name]) for name in ("states", "actions")}
        if "grid" in header:
            wind, jumps = _label(header["grid"])
            options["states"] = Grid.checked(arrays["cells"], arrays["payoffs"], wind, dict(jumps))
        S, A = arrays["mask"].shape
        mdp = MDP(table, (S, A), **options)
    except (KeyError, TypeError, ValueError, ZeroDivisionError, RecursionError) as error:
        raise ValueError(f"the file is damaged: {error!r}") from None
    return mdp.replace(**changes) if changes else mdp


def _arrays(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
                members = archive.namelist() if size <= MAX_BYTES else []
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                    for name in members
                }
        except DAMAGE as error:
            raise ValueError(
                f"the file is cut short, damaged, or not a model saved as .npz ({error})"
            ) from None
    _check_size(size)
    return arrays


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"the model takes {size / 2**30:,.1f} GiB, and the limit for a file is "
            f"{MAX_BYTES // 2**30} GiB"
        )


def _plain_labels(name: str, labels: Sequence[Hashable]) -> Any:
    try:
        return None if labels == range(len(labels)) else [_plain(label) for label in labels]
    except TypeError as error:
        raise ValueError(
            f"{error}: use numbers, text, bytes, None, and tuples or frozensets of them, "
            f"or save mdp.replace({name}=[str(label) for label in mdp.{name}])"
        ) from None


def _plain(label: Any) -> Any:
    """A label as JSON data, from which ``_label`` makes an equal one."""
    if label is None or isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple):
        return [_plain(part) for part in label]
    if isinstance(label, frozenset):
        return {"frozenset": [_plain(part) for part in label]}
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    if isinstance(label, Fraction):
        return {"fraction": [label.numerator, label.denominator]}
    if isinstance(label, np.integer | np.float32 | np.bool_):
        return label.item()
    raise TypeError(f"the label {label!r} cannot be saved without pickle")


def _label(data: Any) -> Any:
    match data:
        case list():
            return tuple(map(_label, data))
        case {"frozenset": parts}:
            return frozenset(map(_label, parts))
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case {"fraction": [int(numerator), int(denominator)]}:
            return Fraction(numerator, denominator)
    return data
