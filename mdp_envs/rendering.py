"""Showing a state of any model: in its own way if its labels have one, or else by its outcomes."""

from collections.abc import Callable
from typing import Any

from mdp_envs.labels import Labels, Picture
from mdp_envs.model import MDP


def text(mdp: MDP, state: int) -> str:
    """A state for a terminal."""
    if isinstance(mdp.states, Labels):
        return mdp.states.text(state)
    from mdp_envs.backup_diagram import backup_text

    return backup_text(mdp, state)


def picture(mdp: MDP, state: int) -> Picture:
    """A state as a ``(height, width, 3)`` array of bytes."""
    if isinstance(mdp.states, Labels):
        return mdp.states.picture(state)
    from mdp_envs.backup_diagram import backup_picture

    return backup_picture(mdp, state)


MODES: dict[str, Callable[[MDP, int], Any]] = {"ansi": text, "rgb_array": picture}
