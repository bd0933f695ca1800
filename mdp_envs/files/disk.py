"""Reading and writing text, and replacing a file whole or not at all."""

import csv
import io
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

MAX_TEXT_BYTES = 2**28
ENCODING = "utf-8-sig"  # UTF-8, with or without a byte-order mark


def read_text(path: Path, encoding: str) -> str:
    """The text of a file, with every kind of line ending turned into a newline."""
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise ValueError(
            f"the file has {size / 2**20:,.0f} MiB, and the limit for text is "
            f"{MAX_TEXT_BYTES // 2**20} MiB: use MDP.from_outcomes and .npz for a model this large"
        )
    try:
        return path.read_text(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not {error.encoding} text: save the file as UTF-8, "
            'or name its encoding, such as encoding="cp1252" or encoding="utf-16"'
        ) from None
    except LookupError:
        raise ValueError(f"there is no text encoding called {encoding!r}") from None


def write_csv(file: BinaryIO, header: Iterable[str], rows: Iterable[Iterable]) -> None:
    text = io.TextIOWrapper(file, ENCODING, newline="")  # Excel needs the mark for accents
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(rows)
    text.detach()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of ``path`` once it has been written in full."""
    path = path.resolve()  # write through a link, not over it
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path.name}: there is no folder {path.parent}")
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the name of the file before any complaint about its content."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
