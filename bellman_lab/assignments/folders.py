"""Writing several files and folders at once, so that a full disk leaves all of them or none."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

Content = bytes | Mapping[str, "Content"]  # of a file, or of all that is in a folder


def write_all(
    targets: Mapping[Path, Content], backup: Path | None = None, private: Path | None = None
) -> None:
    """Write every target under a hidden name, and then rename each into place.

    Args:
        targets: The content of each file or folder. A folder with none is not made.
        backup: A new folder, to which the targets that exist are moved. Without it, none may exist.
        private: A target that only its owner may read.

    Raises:
        OSError: It names the file by its final path. Nothing has changed.
    """
    with ExitStack() as cleanup, ExitStack() as undo:
        drafts = {}
        for target, content in targets.items():
            with _reported_as(target):
                hidden = TemporaryDirectory(prefix=".draft-", dir=target.parent)
            drafts[target] = Path(cleanup.enter_context(hidden), target.name)
            _write(content, drafts[target], target)
        if private:
            drafts[private].chmod(0o700)

        def move(source: Path, destination: Path) -> None:
            with _reported_as(destination):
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


def _write(content: Content, draft: Path, target: Path) -> None:
    if not isinstance(content, bytes):
        for name, inside in content.items():
            _write(inside, draft / name, target / name)
        return
    with _reported_as(target):
        draft.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # some file systems report a full disk only now


@contextmanager
def _reported_as(path: Path) -> Iterator[None]:
    """Make an error name ``path``, and not its draft."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
