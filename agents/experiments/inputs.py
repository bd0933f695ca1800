"""The files that a run reads. As in a build tool, its result holds until one of them changes."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from agents.experiments.descriptions import is_library_file
from agents.reading.randomness import profiling

Digests = dict[str, str | None]  # by path, as it was given to `open`; None for a missing file

CODE_SUFFIXES = ".py", ".pyc", ".nbi", ".nbc"  # code is covered by the factory's description
SYSTEM_FOLDERS = "/dev/", "/proc/", "/sys/"
QUESTIONS = {
    getattr(f, "__code__", None)
    for f in (os.path.exists, os.path.isfile, Path.exists, Path.is_file)
}

_recording: ContextVar[Digests | None] = ContextVar("recording", default=None)


@contextmanager
def files_read() -> Iterator[Digests]:
    """A dict that gains the digest of each data file that this thread opens to read."""
    _listen()
    digests: Digests = {}
    token = _recording.set(digests)
    try:
        yield digests
    finally:
        _recording.reset(token)


@contextmanager
def noting_files_sought() -> Iterator[None]:
    """Within ``files_read``, also record the files of which the user's code asks if they exist.

    Settings that are read only if their file is there may appear later. The question raises no
    audit event, so a profiler listens for it, which is too slow to leave on during training.
    """
    if (digests := _recording.get()) is None:
        yield
        return

    def on_call(frame: Any, event: str, _: Any) -> None:
        is_question = event == "call" and frame.f_code in QUESTIONS
        if is_question and not is_library_file(frame.f_back.f_code.co_filename):
            _record(frame.f_locals[frame.f_code.co_varnames[0]], digests)

    with profiling(on_call):
        yield


def are_unchanged(digests: Digests) -> bool:
    """Whether each file is still as ``files_read`` found it."""
    return all(_digest(path) == digest for path, digest in digests.items())


@cache  # an audit hook cannot be removed, so it is added once
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "sqlite3.connect") or (digests := _recording.get()) is None:
        return
    file, flags = arguments[0], arguments[2] if event == "open" else os.O_RDONLY
    if not flags & (os.O_WRONLY | os.O_CREAT):
        _record(file, digests)


def _record(file: Any, digests: Digests) -> None:
    if not isinstance(file, str | bytes | os.PathLike):
        return
    path = os.fsdecode(file)
    is_data = not path.endswith(CODE_SUFFIXES) and not path.startswith(SYSTEM_FOLDERS)
    if is_data and path not in digests and not is_library_file(path):
        digests[path] = None  # first, because taking the digest opens the file again
        digests[path] = _digest(path)


def _digest(path: str) -> str | None:
    if not (Path(path).is_file() and os.access(path, os.R_OK)):
        return None
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
