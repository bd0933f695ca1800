"""Names, numbers and choices as short text."""

import math
from collections.abc import Sequence
from enum import Enum


def printable(name: object) -> str:
    r"""``name`` on one line, with nothing in it that a terminal would obey.

    >>> print(printable("café\x1b[2J"))
    café\x1b[2J
    """
    if isinstance(name, Enum):  # as MiniGrid's actions are
        return printable(name.name)
    if isinstance(name, tuple):
        return f"({', '.join(map(printable, name))})"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))


def shortened(text: str, longest: int) -> str:
    """``text``, cut to at most ``longest`` characters.

    >>> shortened("layout=S....G", 10)
    'layout=...'
    """
    return text if len(text) <= longest else text[: longest - 3] + "..."


def listed(items: Sequence[str], most: int) -> str:
    """The first few ``items``, and a sign that there are more.

    >>> listed(["up", "down", "left"], 2)
    'up, down, ...'
    """
    return ", ".join(items if len(items) <= most else [*items[:most], "..."])


def counted(n: int, noun: str) -> str:
    """``n`` with its noun.

    >>> counted(1, "seed"), counted(5_478, "state")
    ('1 seed', '5,478 states')
    """
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def number(value: float, digits: int = 8) -> str:
    """So many significant digits, or all that stand before the point; a dash for NaN.

    >>> number(2 / 3, 3), number(80961.5, 3), number(-0.0), number(-math.inf)
    ('0.667', '80,962', '0', '-inf')
    """
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 10**digits - 1 < abs(value) < 1e9 else f"{value:z,.{digits}g}"


def choice(chances: Sequence[float], actions: Sequence[object], most: int = 3) -> str:
    """What a policy does in one state, the likeliest action first.

    >>> choice([0.25, 0, 0.75], ["rest", "walk", "run"])
    'run (75%), rest (25%)'
    """
    taken = sorted((a for a, p in enumerate(chances) if p > 0), key=lambda a: -chances[a])
    if len(taken) == 1:
        return printable(actions[taken[0]])
    return listed([f"{printable(actions[a])} ({100 * chances[a]:.3g}%)" for a in taken], most)
