"""Noticing, in a few microseconds, whether any of a simulator's objects has been changed."""

import types
from collections import deque
from collections.abc import Callable, Container, Iterable
from copy import copy
from itertools import chain
from typing import Any

import gymnasium as gym
import numpy as np

from mdp_envs.simulators import objects
from mdp_envs.simulators.generators import GENERATORS

MUTATORS = (
    "__setitem__ __delitem__ __iadd__ __imul__ __ior__ append extend insert pop remove clear sort "
    "reverse popitem setdefault update"
)


class Guarded:
    """A list or dict that calls ``before_write`` with itself, so it need not be compared."""

    before_write: Callable[[Any], None] | None = None

    def __reduce_ex__(self, protocol: Any) -> tuple:
        """A copy is an ordinary list or dict."""
        return (dict, (dict(self),)) if isinstance(self, dict) else (list, (list(self),))  # type: ignore[call-overload]


def _guarded(kind: type) -> type:
    def reporting(write: Callable) -> Callable:
        def method(self: Guarded, *arguments: Any, **keywords: Any) -> Any:
            if self.before_write is not None:
                self.before_write(self)
            return write(self, *arguments, **keywords)

        return method

    writes = [name for name in MUTATORS.split() if hasattr(kind, name)]
    return type(kind.__name__, (Guarded, kind), {n: reporting(getattr(kind, n)) for n in writes})


GUARDED: dict[type, type] = {list: _guarded(list), dict: _guarded(dict)}


class Inventory:
    """The objects that can be reached from ``roots``, by kind, short of those in ``excluded``.

    ``roots`` pairs each object with its name, and ``names`` gives the path to each object found.
    """

    def __init__(self, roots: Iterable[tuple[str, Any]], excluded: Container[int] = ()) -> None:
        self.names: dict[int, str] = {}
        self.namespaces: list[dict[str, Any]] = []  # the `__dict__` of each plain object
        self.environments: list[gym.Env] = []
        self.slots: list[tuple[Any, str]] = []  # the attributes in `__slots__`
        self.containers: list[Any] = []
        self.guarded: list[Any] = []
        self.arrays: list[np.ndarray] = []
        self.viewed: set[int] = set()  # the ids of the arrays whose memory another shares
        self.opaque: list[Any] = []  # written in C, and none of the above
        self._found: list[Any] = []  # kept alive, so that no id is used again
        waiting = deque(roots)
        while waiting:
            name, value = waiting.popleft()
            is_new = id(value) not in self.names and id(value) not in excluded
            if is_new and not objects.is_immutable(type(value)):
                self.names[id(value)] = name
                self._found.append(value)
                waiting.extend(self._sort(name, value))

    def _sort(self, name: str, value: Any) -> Iterable[tuple[str, Any]]:
        """Put an object with its kind, and return the objects that it holds."""
        if isinstance(value, tuple | frozenset):
            return ((name, item) for item in value)
        if objects.is_container(type(value)):
            (self.guarded if isinstance(value, Guarded) else self.containers).append(value)
            items = [*value, *value.values()] if isinstance(value, dict) else value
            return ((name, item) for item in items)
        if isinstance(value, types.MethodType | types.BuiltinMethodType):
            return [(name, value.__self__)]
        if type(value) is np.ndarray and value.dtype != object:
            if view := objects.view_of(value):
                self.viewed.add(id(view[0]))
                return [(name, view[0])]
            self.arrays.append(value)
        elif isinstance(
            value, (*GENERATORS, types.FunctionType, gym.Space, memoryview)
        ) or objects.is_shared(value):
            pass
        elif objects.is_plain(type(value)):
            prefix = "" if isinstance(value, gym.Env) else f"{name}."
            self.environments += [value] if isinstance(value, gym.Env) else []
            self.slots += [(value, slot) for slot in objects.slot_names(type(value))]
            if hasattr(value, "__dict__"):
                self.namespaces.append(vars(value))
                self.names[id(vars(value))] = prefix
            return [(prefix + key, item) for key, item in objects.attributes_of(value).items()]
        elif type(value) is np.ndarray:
            self.arrays.append(value)  # its bytes are the addresses of its items
            return ((name, item) for item in value.flat)
        else:
            self.opaque.append(value)
        return ()


class Watch:
    """Shallow copies of namespaces, containers and arrays, against which they are compared.

    Python compares the items of two containers by identity first, so this is quick where nothing
    has changed.

    >>> board = [[0, 0], [0, 0]]
    >>> watch = Watch([], [board, *board], [])
    >>> board[1][0] = 1
    >>> watch.is_unchanged()
    False
    """

    def __init__(
        self, namespaces: list[dict], containers: list[Any], arrays: list[np.ndarray]
    ) -> None:
        self._containers = [*namespaces, *containers]
        self._copies = list(map(copy, self._containers))
        # Equal dicts may have their keys in another order, which a queue or a cache can rest on.
        self._dicts = [container for container in containers if isinstance(container, dict)]
        self._keys = list(chain.from_iterable(self._dicts))
        self._arrays, self._bytes = arrays, list(map(np.ndarray.tobytes, arrays))

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Watch | None":
        """A watch on these objects themselves, or None if one of them cannot be watched."""
        namespaces, containers, arrays = [], [], []
        for value in values:
            if objects.is_container(type(value)):
                containers.append(value)
            elif type(value) is np.ndarray:
                arrays.append(value)
            elif objects.is_plain(type(value)) and not objects.slot_names(type(value)):
                namespaces.append(getattr(value, "__dict__", {}))
            elif not isinstance(value, tuple | frozenset):
                return None
        return cls(namespaces, containers, arrays)

    def is_unchanged(self) -> bool:
        try:
            if self._containers != self._copies:
                return False
            if self._dicts and list(chain.from_iterable(self._dicts)) != self._keys:
                return False
        except Exception:  # an array has taken another's place, and they give no single answer
            return False
        return not self._arrays or list(map(np.ndarray.tobytes, self._arrays)) == self._bytes
