"""Copying a simulator with all that it can reach, so that the original is never stepped.

``copy.deepcopy`` will not do. It rebuilds an ``EzPickle`` from its constructor's arguments, and
it shares functions, whose closures and globals may lead back to the original or to a generator.
Functions are shared here too, but the variables that they use are listed as ``Variable``s, which
hold copies for as long as the simulator's copy runs.
"""

import dis
import site
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding

from mdp_envs.simulators import objects
from mdp_envs.simulators.chance import Unexplorable
from mdp_envs.simulators.generators import Dealer, GeneratorStandIn
from mdp_envs.simulators.watching import GUARDED

LARGE = 32  # a list or dict this long is guarded against writes, since comparing it would be slow
INSTALLED = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
TRUSTED = ("gymnasium", "minigrid", "mdp_envs")  # these keep no state and no chance in globals


class Variable(NamedTuple):
    """A global, a class attribute or a closure's cell: ``getattr(owner, name)``."""

    owner: Any
    name: str
    copy: Any

    @property
    def value(self) -> Any:
        """What it holds now: ABSENT for a global that no code has yet assigned."""
        return getattr(self.owner, self.name, objects.ABSENT)


class Copier:
    """``Copier(...).copy(value)`` copies objects, keeping whatever they share shared.

    Args:
        dealer: Supplies a stand-in for each generator.
        packages: Installed packages whose code is the simulator's own, to be searched for globals.
        substitute: Maps a wrapper to the environment to be copied in its place, or to itself.
        guarded: Whether large lists and dicts become ones that report a write.
    """

    def __init__(
        self,
        dealer: Dealer,
        packages: set[str],
        substitute: Callable[[gym.Wrapper], Any],
        guarded: bool,
    ) -> None:
        self._dealer, self._packages, self._substitute = dealer, packages, substitute
        self._guarded, self._within_large = guarded, False
        self._copies: dict[int, tuple[Any, Any]] = {}  # by id: the original, kept alive; its copy
        self._variables: dict[tuple[int, str], Variable | None] = {}
        self._place = "env"  # the attribute that is being copied, for a refusal
        self._follow(seeding, "np_random")

    @property
    def variables(self) -> list[Variable]:
        return [variable for variable in self._variables.values() if variable is not None]

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Within this, every variable holds its copy."""
        variables = self.variables
        originals = [variable.value for variable in variables]
        try:
            for owner, name, copy in variables:
                objects.bind(owner, name, copy)
            yield
        finally:
            for (owner, name, _), original in zip(variables, originals, strict=True):
                objects.bind(owner, name, original)

    def copy(self, value: Any) -> Any:
        if type(value) in (int, float, str, bool):
            return value
        if id(value) not in self._copies:
            self._remember(value, self._copy_anew(value))
        return self._copies[id(value)][1]

    def _remember(self, value: Any, copy: Any) -> Any:
        self._copies[id(value)] = value, copy
        return copy

    def _copy_anew(self, value: Any) -> Any:
        kind = type(value)
        if kind is tuple or kind is frozenset:
            items = list(map(self.copy, value))
            return value if all(a is b for a, b in zip(items, value, strict=True)) else kind(items)
        if kind in (list, dict):
            return self._copy_container(value)
        if kind is np.ndarray and value.dtype != object:
            return self._copy_array(value)
        if (replacement := self._dealer.replacement(value)) is not value:
            return replacement
        if isinstance(value, types.FunctionType | type):
            self._remember(value, value)
            if isinstance(value, type):
                self._search_class(value)
            else:
                self._search_function(value)
            return value
        if isinstance(value, types.MethodType | types.BuiltinMethodType):
            return self._copy_method(value)
        if objects.is_immutable(kind) or objects.is_shared(value):
            return value
        if isinstance(value, gym.Wrapper) and (other := self._substitute(value)) is not value:
            return self.copy(other)
        self.copy(kind)
        return self._copy_plain(value) if objects.is_plain(kind) else self._copy_by_recipe(value)

    def _copy_container(self, value: Any) -> Any:
        outside = self._within_large
        self._within_large = self._guarded and (outside or len(value) >= LARGE)
        copy = self._remember(
            value, (GUARDED[type(value)] if self._within_large else type(value))()
        )
        if isinstance(value, list):
            list.extend(copy, map(self.copy, value))
        else:
            dict.update(copy, [(self.copy(key), self.copy(item)) for key, item in value.items()])
        self._within_large = outside
        return copy

    def _copy_array(self, array: np.ndarray) -> np.ndarray:
        if (view := objects.view_of(array)) is None:
            return array.copy(order="K")
        return np.ndarray(array.shape, array.dtype, self.copy(view[0]), view[1], array.strides)

    def _copy_method(self, method: Any) -> Any:
        owner = self.copy(method.__self__)
        if owner is method.__self__ or isinstance(owner, types.ModuleType):
            return method
        if isinstance(method, types.MethodType) and type(owner) is type(method.__self__):
            return types.MethodType(self.copy(method.__func__), owner)
        return getattr(owner, method.__name__)

    def _copy_plain(self, value: Any) -> Any:
        copy = self._remember(value, objects.blank(type(value)))
        attributes, place = {}, self._place
        for name, attribute in objects.attributes_of(value).items():
            self._place = f"{type(value).__name__}.{name}" if isinstance(value, gym.Env) else place
            attributes[name] = self.copy(attribute)
        self._place = place
        if isinstance(value, gym.Space | gym.Env) and not isinstance(value, gym.Wrapper):
            # These make their generator on first use, which would look like a change of state.
            attributes["_np_random"] = attributes.get("_np_random") or GeneratorStandIn(
                self._dealer
            )
        objects.set_attributes(copy, attributes)
        return copy

    def _copy_by_recipe(self, value: Any) -> Any:
        try:
            build, arguments, *rest = objects.recipe_of(value)
            copy = self._remember(value, build(*self.copy(arguments)))
            guarded, self._guarded = self._guarded, False  # the recipe's lists are not kept
            objects.finish(copy, *map(self.copy, rest))
            self._guarded = guarded
        except Exception as error:
            raise Unexplorable(
                f"{self._place} holds a {type(value).__name__}, which cannot be copied ({error}). "
                "Make the environment without it, or keep what it stands for in plain attributes"
            ) from None
        return copy

    def _follow(self, owner: Any, name: str) -> None:
        """List a variable, and copy its value."""
        if (id(owner), name) in self._variables:
            return
        self._variables[id(owner), name] = None
        value, place = getattr(owner, name, objects.ABSENT), self._place
        self._place = "a closure" if isinstance(owner, types.CellType) else f"`{name}`"
        try:
            copy = self.copy(value)
        except Unexplorable:
            if self._may_hold_state(value):
                raise
            return  # such as a log file; the real steps show whether it matters
        finally:
            self._place = place
        if copy is not value or not (callable(value) or isinstance(value, types.ModuleType)):
            self._variables[id(owner), name] = Variable(owner, name, copy)

    def _may_hold_state(self, value: Any) -> bool:
        """Whether using this very object, for want of a copy, could change the user's simulator."""
        is_stateful = isinstance(value, (*objects.CONTAINERS, types.GeneratorType, gym.Env))
        return is_stateful or self._is_own_code(type(value))

    def _search_class(self, kind: type) -> None:
        for base in filter(self._is_own_code, kind.__mro__):
            for name, member in list(vars(base).items()):
                if isinstance(member, property):
                    self.copy((member.fget, member.fset))
                elif isinstance(member, staticmethod | classmethod):
                    self.copy(member.__func__)
                elif isinstance(member, types.FunctionType):
                    self.copy(member)
                elif not (
                    hasattr(member, "__get__")
                    or name.startswith(("__", "_abc_"))
                    or objects.is_immutable(base)
                ):
                    self._follow(base, name)

    def _search_function(self, function: Any) -> None:
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the cell is empty
                self._follow(cell, "cell_contents")
        module = sys.modules.get(function.__globals__.get("__name__"))
        if not self._is_own_code(function):
            return
        for name in "__defaults__", "__kwdefaults__":
            if getattr(function, name):
                self._follow(function, name)
        for name in list(vars(function)):
            if not name.startswith("_"):
                self._follow(function, name)
        if getattr(module, "__dict__", None) is not function.__globals__:
            module = self._copies.setdefault(
                -id(function.__globals__), (None, _Namespace(function.__globals__))
            )[1]
        names = _names_in(function.__code__)
        used = sorted((names.read & function.__globals__.keys()) | names.assigned)
        for name in used:
            self._follow(module, name)
        imported = map(sys.modules.get, sorted(names.imported))
        for value in [*map(function.__globals__.get, used), *imported]:
            if isinstance(value, types.ModuleType) and self._is_own_code(value):
                for attribute in sorted(names.every & vars(value).keys()):
                    self._follow(value, attribute)

    def _is_own_code(self, code: Any) -> bool:
        """Whether a module, class or function belongs to the simulator, and not to a library."""
        name = code.__name__ if isinstance(code, types.ModuleType) else str(code.__module__)
        package = name.partition(".")[0]
        if package in TRUSTED or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        return package in self._packages or not file.startswith(INSTALLED)


class _Namespace:
    """The globals of code that was run without a module, as attributes."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.__dict__ = variables


class _Names(NamedTuple):
    read: set[str]  # globals
    assigned: set[str]  # globals
    imported: set[str]  # modules
    every: set[str]  # these include attributes


@cache
def _names_in(code: types.CodeType) -> _Names:
    """The names that some code uses, with those of the functions within it."""
    instructions = list(dis.get_instructions(code))

    def used_by(operation: str) -> set[str]:
        return {i.argval for i in instructions if i.opname == operation}

    names = _Names(
        used_by("LOAD_GLOBAL"), used_by("STORE_GLOBAL"), used_by("IMPORT_NAME"), set(code.co_names)
    )
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            for own, inner in zip(names, _names_in(constant), strict=True):
                own.update(inner)
    return names
