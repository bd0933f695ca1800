"""The two things that every lab ends with: a printed check, and a saved figure."""

from pathlib import Path
from typing import Any

from mdp_envs.formats import disk

FOLDER = Path("results", "labs")


def check(claim: str, holds: Any) -> None:
    """Print a claim that holds. One that does not stops the lab, with a non-zero exit status.

    >>> check("two halves make one", 0.5 + 0.5 == 1)
    ok: two halves make one
    """
    if not holds:
        raise SystemExit(f"FAILED: {claim}")
    print(f"ok: {claim}")


def save(figure: Any, name: str) -> None:
    """Write ``results/labs/NAME.png``, in place of the one from the lab's last run."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with disk.replacing(FOLDER / f"{name}.png") as file:
        figure.savefig(file, format="png", dpi=130)
    print(f"figure: {FOLDER / name}.png")
