"""One agent under every combination of some settings."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from agents import registry


class Variant(NamedTuple):
    """One agent of a sweep."""

    factory: Callable[..., Any]  # with the settings filled in
    algorithm: str
    settings: dict[str, Any]  # as a table shows them: numbers, text or None


def sweep(agent: str | Callable[..., Any], /, **settings: Any) -> dict[str, Variant]:
    """An agent for each combination of the settings, to pass to ``compare``.

    Each setting gets a column of its own in the results. Join sweeps in a list, or with ``|``.

    Args:
        agent: A name, a class or a factory, as for ``compare``.
        **settings: For each of the agent's keywords, a list of values to try. A dict gives the
            values your own names, as functions and arrays need. A single value is always used.

    Returns:
        The agents, by label.

    Example:
        >>> list(sweep("dyna_q", planning_steps=[0, 5], alpha=0.1))
        ['dyna_q planning_steps=0', 'dyna_q planning_steps=5']
    """
    if "seed" in settings:
        raise ValueError("every agent of a sweep gets the same seeds: pass seeds= to compare")
    algorithm = label_of(agent)
    factory = partial(registry.make, agent) if isinstance(agent, str) else agent
    choices = {keyword: _named(keyword, values) for keyword, values in settings.items()}
    variants = {}
    for names in product(*choices.values()):
        shown = dict(zip(choices, names, strict=True))
        values = {keyword: choices[keyword][name] for keyword, name in shown.items()}
        varied = [f"{key}={name}" for key, name in shown.items() if _is_list(settings[key])]
        label = " ".join([algorithm, *varied])
        variants[label] = Variant(partial(factory, **values), algorithm, shown)
    return variants


def label_of(agent: str | Callable[..., Any]) -> str:
    """What an agent is called in results, unless the user gives it a label."""
    if isinstance(agent, str):
        return agent
    maker = agent.func if isinstance(agent, partial) else agent
    return getattr(maker, "__name__", type(maker).__name__)


def _is_list(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str)


def _named(keyword: str, values: Any) -> dict[Any, Any]:
    """The values of one setting, each under what a table shows of it."""
    if isinstance(values, Mapping):
        pairs = [(_shown(name), value) for name, value in values.items()]
    else:
        pairs = [(_shown(value), value) for value in (values if _is_list(values) else [values])]
    if not pairs:
        raise ValueError(f"{keyword} has no values to try")
    if len(dict(pairs)) < len(pairs):
        raise ValueError(
            f"the values of {keyword} need different names, not {[name for name, _ in pairs]}: "
            "leave out repeats, or pass a dict from names to values"
        )
    return dict(pairs)


def _shown(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return float(f"{value:.12g}")  # np.linspace gives 0.30000000000000004
    if isinstance(value, int | str | None):
        return value
    return label_of(value) if callable(value) else str(value)
