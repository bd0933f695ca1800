"""Writing several files at once, so that a full disk leaves all of them or none."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory


def under(folder: Path, files: Mapping[str, bytes]) -> dict[Path, bytes]:
    """The same files, by their paths in ``folder``."""
    return {folder / name: content for name, content in files.items()}


def write_all(
    files: Mapping[Path, bytes],
    targets: Sequence[Path],
    backup: Path | None = None,
    private: Path | None = None,
) -> None:
    """Write ``files`` under a hidden name, and then rename each of ``targets`` into place.

    Args:
        files: The content for each path, which is one of the targets or lies below one.
        targets: The files and folders to make.
        backup: A new folder, to which the targets that exist are moved. Without it, none may exist.
        private: A target that only its owner may read.

    Raises:
        OSError: It names the file by its final path. Nothing has changed.
    """
    with ExitStack() as cleanup, ExitStack() as undo:
        drafts = {}
        for target in targets:
            with _blaming(target):
                hidden = TemporaryDirectory(prefix=".draft-", dir=target.parent)
                drafts[target] = Path(cleanup.enter_context(hidden), target.name)
        for path, content in files.items():
            target = next(target for target in targets if path.is_relative_to(target))
            with _blaming(path):
                _write(drafts[target] / path.relative_to(target), content)
        if private:
            drafts[private].chmod(0o700)

        def move(source: Path, destination: Path) -> None:
            with _blaming(destination):
                source.rename(destination)
            undo.callback(destination.rename, source)

        if backup and (replaced := [target for target in targets if target.exists()]):
            backup.mkdir()
            undo.callback(backup.rmdir)
            for target in replaced:
                move(target, backup / target.name)
        for target, draft in drafts.items():
            if draft.exists():
                move(draft, target)
        undo.pop_all()


def unused(path: Path) -> Path:
    """``path``, or the first of ``path-2``, ``path-3``, ... that does not exist."""
    numbered = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(candidate for candidate in numbered if not candidate.exists())


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # some file systems report a full disk only now


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
