"""Noticing a misspelt state in a table of transitions.

A slip makes a state of its own. In the next_state column that state has no rows, so it would be
read as terminal. In the state column it is never entered, so its action would be lost. Either is
taken for a slip only if another state's name is close, and the two would fit together as one.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from mdp_envs.formats.names import loosely

MAX_COMPARISONS = 1_000_000  # a table with more pairs of words than this was not typed
SAMPLE = 50  # the names from which it is judged whether closeness is usual in a table
NUMBERED = re.compile(r"([^\d-]*)(\d{1,15})")
LETTER = r"[^\W\d_]"
# What tells the members of a series apart: the 3 of "s3", the b of "room b", the B of "roomB".
SERIAL = re.compile(rf"[-+]?\d+|(?<!{LETTER}){LETTER}(?!{LETTER})|(?<=[a-z])[A-Z](?![a-z])")


def find_slip(
    states: Sequence[Hashable], has_rows: NDArray[np.bool_], is_suspect: NDArray[np.bool_]
) -> tuple[int, int] | None:
    """A suspect state and the one that it was probably meant for, or None.

    Args:
        states: The labels.
        has_rows: ``(S, A)``, true where the table has rows for the pair.
        is_suspect: ``(S,)``, true for a state that has no rows or is never entered.
    """
    if not is_suspect.any():
        return None
    names = [loosely(label) for label in states]
    is_live = np.asarray(has_rows.any(axis=1))
    if stray := _stray_number(names, is_live, is_suspect):
        return stray
    if not isinstance(states[0], str):
        return None
    same_name, same_serial = defaultdict(list), defaultdict(list)
    serials = [tuple(map(str.casefold, SERIAL.findall(str(label)))) for label in states]
    for s in np.flatnonzero(is_live).tolist():
        same_name[names[s]].append(s)
        same_serial[serials[s]].append(s)

    def close_to(s: int) -> list[int]:
        return [t for t in same_serial[serials[s]] if t != s and is_slip(names[s], names[t])]

    suspects = np.flatnonzero(is_suspect).tolist()
    for s in suspects:
        if twins := [t for t in same_name[names[s]] if t != s]:
            return s, twins[0]
    if sum(len(same_serial[serials[s]]) for s in suspects) > MAX_COMPARISONS:
        return None
    for s in suspects:
        if meant := [t for t in close_to(s) if not (has_rows[s] & has_rows[t]).any()]:
            # Among names such as HHT and HTT, or the boards of a game, closeness means nothing.
            sound = np.flatnonzero(is_live & ~is_suspect)[:SAMPLE].tolist()
            crowded = sum(not is_suspect[close_to(t)].all() for t in sound)
            return None if crowded > max(len(sound) / 2, 2) else (s, meant[0])
    return None


def _stray_number(
    names: list[str], is_live: NDArray[np.bool_], is_suspect: NDArray[np.bool_]
) -> tuple[int, int] | None:
    """A state with no rows that has a digit too many, as s22 has beside s1, s2 and s3.

    The rest of its series must be consecutive. A number such as 99 or 100 is taken as meant.
    """
    series: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for s, name in enumerate(names):
        if match := NUMBERED.fullmatch(name):
            series[match[1]][int(match[2])] = s
    for state_of in series.values():
        *others, last = sorted(state_of)
        s, digits = state_of[last], str(last)
        is_apart = len(others) > 2 and others[-1] - others[0] < len(others) < last - others[0]
        if is_apart and is_suspect[s] and not is_live[s] and last % 10 and set(digits) != {"9"}:
            shorter = [int(digits[:i] + digits[i + 1 :] or -1) for i in range(len(digits))]
            if meant := [state_of[n] for n in shorter if n in state_of and is_live[state_of[n]]]:
                return s, meant[0]
    return None


def is_slip(a: str, b: str) -> bool:
    """Whether two names differ by a letter or a swap, or by two letters inside a long word.

    >>> is_slip("goood", "good"), is_slip("wron", "worn"), is_slip("maintainance", "maintenance")
    (True, True, True)
    >>> is_slip("in", "win"), is_slip("employed", "unemployed")
    (False, False)
    """
    length, head = max(len(a), len(b)), _shared_start(a, b)
    tail = _shared_start(a[head:][::-1], b[head:][::-1])
    x, y = a[head : len(a) - tail], b[head : len(b) - tail]  # the parts that differ
    changed = max(len(x), len(y))
    if changed == 1:
        return length > 3 or (length == 3 and head > 0)
    is_inside_a_long_word = length >= 8 and head > 1 and tail > 0
    return changed == 2 and length >= 3 and (x == y[::-1] or is_inside_a_long_word)


def _shared_start(a: str, b: str) -> int:
    shorter = min(len(a), len(b))
    return next((i for i in range(shorter) if a[i] != b[i]), shorter)
