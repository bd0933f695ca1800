"""The actions of a finite Gymnasium space, in a fixed order."""

import math
from collections.abc import Hashable
from enum import IntEnum
from itertools import product
from typing import Any

import numpy as np
from gymnasium import spaces

MAX_ACTIONS = 100_000


class NamedAction(IntEnum):
    """An environment's own number for an action, which prints as its name."""

    def __str__(self) -> str:
        return self.name


def actions_of(space: spaces.Space) -> list[Any]:
    """Every action of ``space``, as ``step`` takes it. The last part of an action varies fastest.

    >>> actions_of(spaces.Discrete(2, start=5)), actions_of(spaces.MultiBinary(2))[1]
    ([5, 6], array([0, 1], dtype=int8))
    """
    if isinstance(space, spaces.Discrete):
        return [action for (action,) in _combinations([range(space.start, space.start + space.n)])]
    if isinstance(space, spaces.Tuple):
        return _combinations([actions_of(part) for part in space.spaces])
    if isinstance(space, spaces.Dict):
        values = _combinations([actions_of(part) for part in space.values()])
        return [dict(zip(space.keys(), action, strict=True)) for action in values]
    if isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape, int), np.ones(space.shape, int)
    elif isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "iub":
        low, high = space.low, space.high
    else:
        raise ValueError(
            f"the actions in {space} cannot be listed: offer finitely many, "
            "as gymnasium.wrappers.DiscretizeAction does"
        )
    parts = [range(int(a), int(b) + 1) for a, b in zip(low.flat, high.flat, strict=True)]
    return [np.array(action, space.dtype).reshape(low.shape) for action in _combinations(parts)]


def _combinations(parts: list[Any]) -> list[tuple]:
    if math.prod(len(part[: MAX_ACTIONS + 1]) for part in parts) > MAX_ACTIONS:
        raise ValueError(f"there are more than {MAX_ACTIONS:,} actions: offer fewer")
    return list(product(*parts))


def as_label(value: Any) -> Hashable:
    """An action or an observation as plain numbers, text and tuples.

    >>> as_label({"cell": np.array([1, 2]), "key": np.True_})
    ((1, 2), True)
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        value = list(value.values())
    return tuple(map(as_label, value)) if isinstance(value, list | tuple) else value
