"""The public names, and the pages of the reference, which mkdocstrings fills from docstrings."""

import inspect
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).parents[2]
PACKAGES = "mdp_envs", "planners", "agents", "bellman_lab"
PROBLEMS = "mdp_envs.problems"
WITHOUT_ALL = ["agents.offline"]  # modules in which every name without an underscore is public
# These need an optional library, so they are in no `__all__`, and load when first used.
ON_DEMAND = {"mdp_envs": ["MDPVectorEnv", "AECGame", "estimate"], "agents": ["RegretCallback"]}


def public_names() -> dict[str, dict[str, Any]]:
    """For each page of the reference, its objects by the names that a user writes.

    They are followed by the classes that they return, if those are on no page.
    """
    pages = {}
    for name in _public_modules():
        module = import_module(name)
        exported = [*_exported(module), *ON_DEMAND.get(name, [])]
        pages[name] = {f"{name}.{n}": getattr(module, n) for n in sorted(exported, key=str.lower)}
    builders = [entry.build for entry in import_module("mdp_envs").CATALOGUE.values()]
    builders = [getattr(builder, "func", builder) for builder in builders]  # of a partial
    pages[PROBLEMS] = {definition_of("", builder): builder for builder in builders}
    listed = [value for names in pages.values() for value in names.values()]
    for names in pages.values():
        for result in map(_result_class, list(names.values())):
            if result and not any(result is value for value in listed):
                names[definition_of("", result)] = result
                listed.append(result)
    return dict(sorted(pages.items(), key=lambda page: _position(page[0])))


def definition_of(name: str, value: Any) -> str:
    """The dotted path at which a function or class is defined. A constant keeps its ``name``."""
    is_defined = callable(value) and getattr(value, "__module__", "").startswith(PACKAGES)
    return f"{value.__module__}.{value.__name__}" if is_defined else name


def page(module: str, names: dict[str, Any]) -> str:
    """The Markdown of one page."""
    parts = [f"# `{module}`", _entry(module, members="false", show_root_heading="false")]
    listed = list(filter(inspect.isclass, names.values()))
    for name, value in names.items():
        short = name.rpartition(".")[2]
        heading = name if module == PROBLEMS else short
        options = {"heading": heading, "toc_label": short}
        # What a class inherits is shown with it, unless one of its bases has an entry to show that.
        if inspect.isclass(value) and not any(base in listed for base in value.__mro__[1:]):
            options["inherited_members"] = "true"
        parts.append(_entry(definition_of(name, value), **options))
    return "\n\n".join(parts)


def _entry(path: str, **options: str) -> str:
    lines = [f"      {name}: {value}" for name, value in options.items()]
    return "\n".join([f"::: {path}", "    options:", *lines])


def _public_modules() -> list[str]:
    """Every module that declares ``__all__``, and those of ``WITHOUT_ALL``."""
    files = [file for package in PACKAGES for file in (ROOT / package).rglob("*.py")]
    declared = [file for file in files if "\n__all__ = " in file.read_text("utf-8")]
    dotted = [".".join(file.relative_to(ROOT).with_suffix("").parts) for file in declared]
    return [*(name.removesuffix(".__init__") for name in dotted), *WITHOUT_ALL]


def _exported(module: ModuleType) -> list[str]:
    if hasattr(module, "__all__"):
        return module.__all__
    own = inspect.getmembers(module, lambda value: inspect.getmodule(value) is module)
    return [name for name, _ in own if not name.startswith("_")]


def _result_class(function: Any) -> type | None:
    result = function.__annotations__.get("return") if inspect.isfunction(function) else None
    return result if isinstance(result, type) and result.__module__.startswith(PACKAGES) else None


def _position(module: str) -> tuple[int, str]:
    return PACKAGES.index(module.partition(".")[0]), module
