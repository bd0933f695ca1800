"""The kinds of Python object that a simulator may be made of, as far as copying them goes."""

import enum
import sys
import types
from collections import deque
from contextlib import suppress
from copy import deepcopy
from decimal import Decimal
from fractions import Fraction
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from mdp_envs.wrappers import cache_by_class

IMMUTABLE = (
    *(type(None), bool, int, float, complex, str, bytes, range, Fraction, Decimal, enum.Enum),
    *(np.number, np.bool_, np.dtype, np.ufunc, type, types.ModuleType, types.EllipsisType),
)
ABSENT = enum.Enum("Absent", "ABSENT").ABSENT  # type: ignore[attr-defined]
CONTAINERS = (list, dict, set, deque, bytearray)
# Sequences of numbers that are written in C, by package and name, so that none need be imported.
NUMBER_SEQUENCES = {
    ("array", "array"),
    *(("pygame", name) for name in ("Color", "FRect", "Rect", "Vector2", "Vector3")),
}
# Objects of these packages draw, log or describe. They are shared, and are no part of a state.
SHARED_PACKAGES = ("logging", "matplotlib", "pathlib", "PIL", "pygame", "re", "tqdm")
SHARED_CLASSES = ("EnvSpec", "_lru_cache_wrapper", "_ArrayFunctionDispatcher")

_is_shared: WeakKeyDictionary[type, bool] = WeakKeyDictionary()


@cache_by_class
def is_immutable(kind: type) -> bool:
    """Whether values of this class never change, and compare and hash by value."""
    return issubclass(kind, IMMUTABLE) or kind is object


@cache_by_class
def is_container(kind: type) -> bool:
    """Whether values of this class are their items, which can be replaced in place."""
    return issubclass(kind, CONTAINERS) or (package_of(kind), kind.__name__) in NUMBER_SEQUENCES


def is_shared(value: Any) -> bool:
    """Whether a simulator and its copy may both use this very object, as they may an ``MDP``."""
    kind = type(value)
    if kind not in _is_shared:
        is_game_piece = is_container(kind) or kind.__module__ == "pygame.sprite"
        _is_shared[kind] = (
            (package_of(kind) in SHARED_PACKAGES and not is_game_piece)
            or (package_of(kind) == "numba" and callable(value))  # a compiled function
            or kind.__name__ in SHARED_CLASSES
            or _copies_as_itself(value)
        )
    return _is_shared[kind]


def _copies_as_itself(value: Any) -> bool:
    if is_plain(type(value)) and hasattr(type(value), "__deepcopy__"):
        with suppress(Exception):
            return deepcopy(value) is value
    return False


@cache_by_class
def is_plain(kind: type) -> bool:
    """Whether the class is written in Python throughout, so that its attributes are all it has."""
    try:
        blank(kind)
    except TypeError:
        return False
    return package_of(kind) != "pandas"  # its objects keep weak references to each other


def blank(kind: type) -> Any:
    """An object of a plain class, as yet without attributes."""
    base = types.SimpleNamespace if issubclass(kind, types.SimpleNamespace) else object
    return base.__new__(kind)


def attributes_of(value: Any) -> dict[str, Any]:
    """The attributes of a plain object, those in ``__slots__`` included."""
    if not (names := slot_names(type(value))):
        return getattr(value, "__dict__", {})
    slots = {name: getattr(value, name) for name in names if hasattr(value, name)}
    return getattr(value, "__dict__", {}) | slots


def set_attributes(value: Any, attributes: dict[str, Any]) -> None:
    """Fill a new plain object, past any ``__setattr__`` or property of its class."""
    slots = slot_names(type(value))
    for name, attribute in attributes.items():
        if name in slots:
            object.__setattr__(value, name, attribute)
        else:
            vars(value)[name] = attribute


def bind(owner: Any, name: str, value: Any) -> None:
    """Set an attribute, or remove it if ``value`` is ABSENT."""
    if value is not ABSENT:
        setattr(owner, name, value)
    elif hasattr(owner, name):
        delattr(owner, name)


@cache_by_class
def slot_names(kind: type) -> tuple[str, ...]:
    members = (item for base in kind.__mro__ for item in vars(base).items())
    slots = (name for name, member in members if isinstance(member, types.MemberDescriptorType))
    return tuple(name for name in slots if name != "__dict__")


def recipe_of(value: Any) -> tuple:
    """How pickle would rebuild ``value``: a function, its arguments, a state, items and pairs."""
    if package_of(type(value)) == "torch" and hasattr(value, "numpy"):
        return sys.modules["torch"].from_numpy, (value.numpy(force=True).copy(),), None, [], []
    recipe = value.__reduce_ex__(4)
    if isinstance(recipe, str):  # it is a global, which pickle saves by name
        return (lambda: value), (), None, [], []
    build, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    return build, arguments, state, list(items or ()), list(pairs or ())


def finish(value: Any, state: Any, items: list, pairs: list) -> None:
    """Give a newly built object the rest of its recipe."""
    if state is not None and hasattr(value, "__setstate__"):
        value.__setstate__(state)
    elif state is not None:
        for attributes in state if isinstance(state, tuple) else [state]:
            set_attributes(value, attributes or {})
    for item in items:
        value.append(item)
    for key, item in pairs:
        value[key] = item


def view_of(array: np.ndarray) -> tuple[np.ndarray, int] | None:
    """The array whose memory this one shares, and the offset into it; or None if it has its own."""
    base = array.base
    if type(base) is not np.ndarray or not base.flags.forc or array.dtype == object:
        return None
    return base, array.ctypes.data - base.ctypes.data


def give_own_class(value: Any, members: dict[str, Any]) -> None:
    """Move an object to a new subclass of its class, of the same name, that has these members."""
    kind = type(value)
    value.__class__ = types.new_class(
        kind.__name__,
        (kind,),
        exec_body=lambda body: body.update(members, __module__=kind.__module__),
    )


def package_of(value: Any) -> str:
    """The top-level package in which a class or function was written."""
    return str(getattr(value, "__module__", "")).partition(".")[0]
