"""Results as text."""

from decimal import ROUND_CEILING, Context
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdp_envs import MDP

SHOWN_STATES = 10
NEGLIGIBLE = 1e-8  # what cannot be told from 0 within this is printed as a plain 0

SEES_EVERYTHING = "Some states look alike. The optimum is that of an agent who sees everything."


def upward(bound: float) -> str:
    """A bound to two digits. It is rounded up, or what is printed would not be a bound.

    >>> upward(3.73e-11), upward(1e-6), upward(0.0), upward(np.inf)
    ('3.8e-11', '1.0e-06', '0.0e+00', 'inf')
    """
    return f"{float(Context(2, ROUND_CEILING).create_decimal(repr(float(bound)))):.1e}"


def to_proved_digits(value: float, bound: float, most: int = 8) -> str:
    """``value`` to the last decimal place whose unit is at least ``bound``.

    >>> to_proved_digits(29.97083255, 2e-13), to_proved_digits(29.97083255, 2e-3)
    ('29.970833', '29.97')
    >>> to_proved_digits(123456.0, 700), to_proved_digits(0.0, 1e-9), to_proved_digits(0.3, 2)
    ('1.23e+05', '0', '0 ± 2.3e+00')
    """
    if not np.isfinite(value) or bound == 0 or (value == 0 and bound <= NEGLIGIBLE):
        return f"{value:z.{most}g}"
    digits = np.floor(np.log10(abs(value) or 1e-320)) - np.ceil(np.log10(bound)) + 1
    if digits >= 1:
        return f"{value:.{int(min(digits, most))}g}"
    rough = float(f"{value:.1g}") if abs(value) > bound else 0.0  # not even one digit is proved
    return f"{rough:g} ± {upward(bound + abs(value - rough))}"


def without_rounding(V: NDArray, bounds: NDArray) -> NDArray:
    """``V``, with 0 for each entry that is tiny and cannot be told from 0.

    >>> without_rounding(np.array([100, 3e-15, 1e-9]), np.full(3, 1e-13)).tolist()
    [100.0, 0.0, 1e-09]
    """
    return np.where(np.abs(V) <= np.minimum(bounds, NEGLIGIBLE), 0.0, V)


def facts(title: str, **named: object) -> str:
    """A title, and under it a line for each fact, named as its attribute is."""
    width = max(map(len, named))
    return "\n".join([title, *(f"  {name:<{width}}  {fact}" for name, fact in named.items())])


def first_numbers(array: NDArray) -> str:
    """An array on one line."""
    return np.array2string(array, 1000, precision=4, threshold=SHOWN_STATES)


def first_states(mdp: MDP, V: NDArray, policy: NDArray, heading: str) -> str:
    """A table of the first states' values and actions."""
    rows = [("state", heading, "action")]
    for s in range(min(len(V), SHOWN_STATES)):
        rows.append((str(mdp.states[s]), f"{V[s]:.8g}", _choice(mdp, s, policy[s])))
    left, middle = (max(len(row[i]) for row in rows) for i in (0, 1))
    lines = [f"  {s:<{left}}  {value:>{middle}}  {action}" for s, value, action in rows]
    if len(V) > SHOWN_STATES:
        lines.append(f"  ... and {len(V) - SHOWN_STATES:,} more")
    return "\n".join(lines)


def sides(mdp: MDP, chances: NDArray) -> list[tuple[NDArray, Any]]:
    """Chances, ``(..., A)``, with their actions; or each player's own, where both move at once."""
    if mdp.joint_actions is None:
        return [(chances, mdp.actions)]
    m, n = mdp.joint_actions
    joint = chances.reshape(*chances.shape[:-1], m, n)
    pairs = [action for action in mdp.actions if isinstance(action, tuple) and len(action) == 2]
    first, second = [pair[0] for pair in pairs[::n]], [pair[1] for pair in pairs[:n]]
    is_named = list(product(first, second)) == list(mdp.actions)
    return [
        (joint.sum(axis=-1), first if is_named else range(m)),
        (joint.sum(axis=-2), second if is_named else range(n)),
    ]


def _choice(mdp: MDP, s: int, rule: Any) -> str:
    if mdp.terminal[s]:
        return "(terminal)"
    if np.ndim(rule) == 0:
        return str(mdp.actions[rule])
    return " against ".join(_mixture(*side) for side in sides(mdp, rule))


def _mixture(chances: NDArray, actions: Any) -> str:
    likeliest = [a for a in np.argsort(-chances, kind="stable")[:3] if chances[a] > 0]
    shown = ", ".join(f"{actions[a]} {chances[a]:.0%}" for a in likeliest)
    return shown + ", ..." * int(np.count_nonzero(chances) > 3)
