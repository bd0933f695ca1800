"""Versioned files: named arrays and a JSON header in a ``.npz``, never with pickle.

Models, agents and the runs of an experiment are all stored this way. Wrap a call in
``disk.naming(path)`` to have the file's name before its errors.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdp_envs.errors import InputError
from mdp_envs.formats import disk

MAX_BYTES = 2**33  # of the arrays, unpacked
NPY_HEADING_BYTES = 128

# What NumPy and zipfile raise on a file that is cut short or altered.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class WrongFormat(InputError):
    """A sound ``.npz`` that holds something else than was asked for.

    Attributes:
        found: The name of the format that it has, or None if it has no header of ours.
    """

    def __init__(self, message: str, found: str | None) -> None:
        super().__init__(message)
        self.found = found


@dataclass(frozen=True)
class Format:
    """One kind of versioned file.

    Attributes:
        name: What the header calls this kind, such as ``"tabular agent"``.
        version: The version that is written. Every earlier one is read too.
        compressed: Which of the two layouts is written. A compressed file has its header as a
            NumPy string, with the name under ``"kind"``. A plain one, which is faster for large
            arrays, has it as UTF-8 bytes, with the name under ``"format"``.

    Example:
        >>> path = getfixture("tmp_path") / "counts.npz"
        >>> counts = Format("counts", version=1)
        >>> counts.write(path, {"seed": 3}, {"n": np.arange(2)})
        >>> counts.read(path)
        ({'kind': 'counts', 'version': 1, 'seed': 3}, {'n': array([0, 1])})
    """

    name: str
    version: int
    compressed: bool = True

    def write(self, path: Path, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        """Write ``arrays``, and ``header`` as JSON, whole or not at all."""
        if any(array.dtype.hasobject for array in arrays.values()):
            raise ValueError("an array of Python objects cannot be saved without pickle")
        name_field = "kind" if self.compressed else "format"
        text = json.dumps({name_field: self.name, "version": self.version, **header})
        stored = np.array(text) if self.compressed else np.frombuffer(text.encode(), np.uint8)
        members = {"header": stored, **arrays}
        _check_size(sum(array.nbytes + NPY_HEADING_BYTES for array in members.values()))
        with disk.replacing(path) as file:
            (np.savez_compressed if self.compressed else np.savez)(file, **members)

    def read(self, path: Path) -> tuple[dict[str, Any], dict[str, NDArray]]:
        """The header, whose ``"version"`` is the file's own, and the arrays.

        Raises:
            WrongFormat: If the file holds something else.
            ValueError: If it is damaged, too large, or from a later release.
            MemoryError: If it is sound, but does not fit in memory.
        """
        arrays = _read_arrays(path)
        found, header = _parse_header(arrays.get("header"))
        if found != self.name:
            content = f"a saved {found}" if found else ", ".join(arrays) or "nothing"
            raise WrongFormat(f"the file is not a saved {self.name} (it holds {content})", found)
        if not 1 <= header["version"] <= self.version:
            raise ValueError(
                f"the file has format version {header['version']}, and this release reads up to "
                f"{self.version}: upgrade bellman-lab"
            )
        del arrays["header"]
        return header, arrays


def format_name(path: Path) -> str | None:
    """The name of a file's ``Format``, from its header alone; None for arrays of other origin."""
    return _parse_header(_read_arrays(path, only="header.npy").get("header"))[0]


def _parse_header(stored: NDArray | None) -> tuple[str | None, dict[str, Any]]:
    if stored is None:
        return None, {}
    try:
        header = json.loads(stored.tobytes() if stored.dtype == np.uint8 else str(stored))
        header["version"] = int(header["version"])
        return str(header["format"] if stored.dtype == np.uint8 else header["kind"]), header
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        return None, {}


def _read_arrays(path: Path, only: str | None = None) -> dict[str, NDArray]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = [m for m in archive.infolist() if only in (None, m.filename)]
                size = sum(member.file_size for member in members)
                if size <= MAX_BYTES:
                    return {m.filename.removesuffix(".npy"): _array(archive, m) for m in members}
        except _DAMAGE as error:
            raise ValueError(f"the file is cut short, damaged, or not a .npz ({error})") from None
        except MemoryError as error:
            raise MemoryError(f"there is not enough memory to load {path}: {error}") from None
    raise _too_large(size)


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray:
    try:
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except MemoryError:
        # An altered shape can ask for any amount of memory. The checksums tell which it is.
        if (altered := archive.testzip()) is not None:
            raise zipfile.BadZipFile(f"{altered} fails its checksum") from None
        raise


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise _too_large(size)


def _too_large(size: int) -> ValueError:
    return ValueError(
        f"the arrays take {size / 2**30:,.1f} GiB, and the limit for a file is "
        f"{MAX_BYTES // 2**30} GiB"
    )
