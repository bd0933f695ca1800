"""Loading and saving a model, in the format that the file's suffix names."""

from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from mdp_envs.files import transition_tables
from mdp_envs.formats import disk, npz
from mdp_envs.model import MDP
from mdp_envs.problems.grid import grid

TABLES, MAPS = (".csv", ".tsv"), (".txt", ".map")
SUFFIXES = (".npz", *TABLES, *MAPS)
FROZEN_LAKE: dict[str, Any] = {
    "gamma": 1.0,
    "slip": 2 / 3,
    "step_reward": 0,
    "pit_reward": 0,
    "goal_reward": 1,
    "goal_ends": True,
    "actions": ("left", "down", "right", "up"),
}


class Loaded(NamedTuple):
    mdp: MDP
    without_rows: tuple[Hashable, ...] = ()  # states of a CSV that are terminal for want of rows


def load(path: str | PathLike[str], *, gamma: float | None = None, **options: Any) -> MDP:
    """The model in a ``.npz`` file, a ``.csv`` of transitions, or a grid map (``.txt``, ``.map``).

    A CSV holds no discount, so it needs ``gamma``. It starts in the state of its first row, unless
    it has an initial column or ``initial`` is a name or ``{name: chance}``. ``decimal`` settles
    whether 1,234 is more than a thousand. Text files take ``encoding``, by default UTF-8. Other
    options go to the grid builder for a map, and otherwise to ``MDP``. A map whose floor is
    written F is a frozen lake, and its options default to ``FROZEN_LAKE``.
    """
    return read(path, gamma=gamma, **options).mdp


def read(
    path: str | PathLike[str],
    *,
    gamma: float | None = None,
    encoding: str = disk.ENCODING,
    **options: Any,
) -> Loaded:
    """As ``load``, and with the states that have no rows, among which a misspelt name shows."""
    path = Path(path)
    suffix = path.suffix.lower()
    if gamma is not None:
        options["gamma"] = gamma
    with disk.naming(path):
        if suffix == ".npz":
            return Loaded(_saved(path, options))
        if suffix not in SUFFIXES:
            raise ValueError(
                f"a model's file must end in one of {', '.join(SUFFIXES)}; "
                "from a spreadsheet, save it as CSV"
            )
        text = disk.read_text(path, encoding)
        if suffix in MAPS:
            return Loaded(_map(text, options))
        if gamma is None:
            raise ValueError("a CSV holds no discount: give gamma, which is 1 for none")
        return Loaded(*transition_tables.read(text, **options))


def _saved(path: Path, changes: dict[str, Any]) -> MDP:
    keywords = npz.read(path)
    try:
        mdp = MDP(**keywords)
    except npz.ALTERED as error:
        raise ValueError(f"the file is damaged: {error!r}") from None
    return mdp.replace(**changes) if changes else mdp


def _map(layout: str, options: dict[str, Any]) -> MDP:
    """The grid world of a map, under the rules that its letters stand for."""
    letters = set(layout.upper())
    is_lake = "F" in letters
    mdp = grid(layout=layout, **(FROZEN_LAKE | options if is_lake else options))
    if is_lake and (others := sorted(letters & set(".#$C+-−"))):
        raise ValueError(
            f"the map has F, which stands for FrozenLake's rules, and also {others[0]!r}, "
            "which FrozenLake lacks: write the floor as . for the rules of BellmanGrid-v0"
        )
    return mdp
