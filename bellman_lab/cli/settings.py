"""What ``--set NAME=VALUE`` means, in every command."""

import ast
import math
import shlex
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}


def read_settings(typed: Sequence[str], state_names: Collection[str] = ()) -> dict[str, Any]:
    """Read each value as a Python literal, or else as text.

    ``true``, ``false``, ``none`` and ``inf`` are literals too, in any letter case.

    Args:
        typed: What followed each ``--set``.
        state_names: The settings whose value names a state of a table. There 7 stays text,
            as it is in the table.

    Example:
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
        value = _value(text)
        settings[name] = (
            text if name in state_names and not isinstance(value, str | dict | list) else value
        )
    return settings


def read_file_settings(typed: Sequence[str], model: Path) -> dict[str, Any]:
    """The settings for the reader of ``model``. In a table, some of them name states."""
    from mdp_envs.files import is_table  # imported late, so that help is quick

    settings = read_settings(typed)
    state_names = settings.keys() & {"initial", "terminal"}
    if state_names and is_table(model, **settings):
        return read_settings(typed, state_names)
    return settings


@contextmanager
def remedies_as_typed(file: Path | None, flags: Collection[str] = ("gamma",)) -> Iterator[None]:
    """Where ``file`` needs an option to be read, say how that is typed on the command line.

    ``flags`` are the options that have one of their own. Any other is given with ``--set``.
    """
    from mdp_envs.errors import OptionNeeded

    try:
        yield
    except OptionNeeded as error:
        option, value = error.option, shlex.quote(str(error.example))
        typed = f"--{option} {value}" if option in flags else f"--set {option}={value}"
        raise ValueError(f"{file}: {error.cause}, as in {typed}") from None


def _value(text: str) -> Any:
    # Python would misread two kinds of map: it takes a wall for a comment, and ... for Ellipsis.
    if text == "..." or ("#" in text and text[0] not in "[({'\""):
        return text
    try:
        with warnings.catch_warnings(action="ignore"):  # a SyntaxWarning, on text such as 1in2
            return ast.literal_eval(_Words().visit(ast.parse(text, mode="eval")))
    except (ValueError, SyntaxError, TypeError):
        return text


class _Words(ast.NodeTransformer):
    """Replaces each of ``WORDS`` with its value, also inside a list or a dict."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        word = node.id.lower()
        return ast.Constant(WORDS[word]) if word in WORDS else node
