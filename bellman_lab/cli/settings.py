"""What ``--set NAME=VALUE`` means."""

import ast
import warnings
from collections.abc import Collection
from typing import Any

WORDS = {"true": True, "false": False, "none": None}


def read_settings(typed: list[str], state_names: Collection[str] = ()) -> dict[str, Any]:
    """Each value as Python would read it, or else as text.

    The settings in ``state_names`` name a state, so there "7" stays text, unless it is a dict.

    >>> read_settings(["size=10", "is_slippery=false", "map_name=8x8", "wind=[0, 1]"])
    {'size': 10, 'is_slippery': False, 'map_name': '8x8', 'wind': [0, 1]}
    """
    settings: dict[str, Any] = {}
    for setting in typed:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or not name.isidentifier():
            raise ValueError(f"--set takes NAME=VALUE, such as size=10, not {setting!r}")
        if name in settings:
            raise ValueError(f"--set gives {name} twice")
        is_state = name in state_names and not text.startswith("{")
        settings[name] = text if is_state else _value(text)
    return settings


def _value(text: str) -> Any:
    # Python would misread two kinds of map: it takes a wall for a comment, and ... for Ellipsis.
    if text == "..." or ("#" in text and text[0] not in "[({'\""):
        return text
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return WORDS.get(text.lower(), text)
