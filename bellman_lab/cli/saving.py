"""Writing results, and never over a file that the user has not given up."""

import re
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from mdp_envs.formats.disk import replacing

PICTURES = (".png", ".pdf", ".svg")


def check_target(path: Path | None, suffixes: tuple[str, ...], overwrite: bool) -> None:
    """Refuse, before any work is done, a file that could not or should not be written."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{path} must end in {' or '.join(suffixes)}")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists: choose another name, or pass --overwrite")
    prepare(path.parent)


def prepare(folder: Path) -> None:
    """Make the folder, and find out now whether it can be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(f"cannot write in the folder {folder}: {error.strerror}") from None


def claim(folder: Path, title: str) -> tuple[Path, Path]:
    """Paths for a CSV and a figure that no earlier or simultaneous run has: NAME, NAME-2, ..."""
    name = re.sub(r"[^\w=.-]+", "_", title)[:80].strip("._") or "results"
    for n in count(1):
        stem = name if n == 1 else f"{name}-{n}"
        table, figure = folder / f"{stem}.csv", folder / f"{stem}.png"
        if not figure.exists():
            with suppress(FileExistsError):
                table.touch(exist_ok=False)
                break
    return table, figure


def plotting() -> Any:
    """``bellman_lab.plots``, set to draw for files. It is slow to load, and so loaded late."""
    import matplotlib

    matplotlib.use("agg")
    from bellman_lab import plots

    return plots


def save_figure(figure: Any, title: str, path: Path) -> None:
    from matplotlib.pyplot import close

    figure.suptitle(title.replace("$", r"\$"), size=13, wrap=True)  # a name is no mathematics
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)
    close(figure)
