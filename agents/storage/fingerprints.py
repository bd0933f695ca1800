"""Digests that tell whether earlier work, compiled code or a finished run, still applies."""

import dis
import hashlib
import inspect
import site
import sys
import sysconfig
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher
from numba.extending import is_jitted

import mdp_envs.sampling

GLOBAL_READS = "LOAD_GLOBAL", "LOAD_NAME"
OUR_PACKAGES = {"agents", "planners", "mdp_envs"}
LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)

# This package's source and the sampler, as they were imported: all that decides what is learned.
SOURCES = [*sorted(Path(__file__).parents[1].rglob("*.py")), Path(mdp_envs.sampling.__file__)]
SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, SOURCES))).hexdigest()[:16]


def fingerprint(value: Any) -> str:
    """A digest of ``value``. A user's functions and classes count by content, not by name.

    >>> fingerprint(lambda x: 2 * x) == fingerprint(lambda x: 3 * x)
    False
    """
    return _ContentHasher().hash(value)


class _ContentHasher(NumpyHasher):
    """joblib's hasher, taught to look inside code and at the values that the code reads."""

    def __init__(self) -> None:
        super().__init__(hash_name="sha1")
        self.opened: list[Any] = []

    def save(self, value: Any) -> None:
        if isinstance(value, CodeType):
            value = value.co_code, value.co_consts, value.co_names, value.co_varnames
        elif isinstance(value, frozenset):
            value = set(value)  # which joblib sorts
        elif isinstance(value, staticmethod | classmethod):
            value = value.__func__
        elif isinstance(value, property):
            value = value.fget, value.fset
        elif inspect.ismethod(value):
            value = value.__func__, value.__self__
        elif is_jitted(value):
            value = value.py_func
        if inspect.isfunction(value) or isinstance(value, type | ModuleType):
            value = self._content(value)
        super().save(value)

    def _content(self, code: Any) -> Any:
        """What stands for a function, class or module: a library's by name, a user's in full."""
        module = module_of(code)
        name = f"{module}.{getattr(code, '__qualname__', '')}"
        if any(code is other for other in self.opened):  # it may refer to itself
            return name
        self.opened.append(code)
        if _is_library(module):
            package = sys.modules.get(module.partition(".")[0])
            version = str(getattr(package, "__version__", ""))
            settings = _closure(code) if "<locals>" in name else []  # those of its maker's caller
            return name, version, getattr(code, "__code__", None), settings
        if inspect.isfunction(code):
            names = _names(code.__code__) & set(code.__globals__)
            read = {key: code.__globals__[key] for key in names}
            return code.__code__, code.__defaults__, code.__kwdefaults__, _closure(code), read
        members = {
            key: member
            for key, member in vars(code).items()
            if inspect.isfunction(member) or not key.startswith(("__", "_abc_"))
            if not inspect.isdatadescriptor(member) or isinstance(member, property)
        }
        return name, getattr(code, "__bases__", ()), members


def module_of(code: Any) -> str:
    """Where a function, class or module was written, whatever ``functools.wraps`` has claimed."""
    if inspect.isfunction(code):
        return code.__globals__.get("__name__", "__main__")
    return code.__name__ if isinstance(code, ModuleType) else code.__module__


def _closure(function: Any) -> list[Any]:
    return [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]


def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    if package in OUR_PACKAGES or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return module != "__main__" and file.startswith(LIBRARY_FOLDERS)


def _names(code: CodeType) -> set[str]:
    """The global names that ``code`` may read, those of its inner functions included."""
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    own = {step.argval for step in dis.get_instructions(code) if step.opname in GLOBAL_READS}
    return own.union(*inner)
