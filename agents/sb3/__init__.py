"""The bridge to Stable-Baselines3. Torch is loaded only when a model is made or used."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from mdp_envs import extras


def require(package: str = "stable_baselines3") -> None:
    """Raise ``ImportError``, with the command that installs it, if ``package`` is missing."""
    extras.require(package, "a deep agent")


def library(package: str) -> ModuleType:
    """Import ``package``, or say how to install it."""
    require(package)
    return import_module(package)


def is_a(value: Any, name: str) -> bool:
    """Whether ``value`` is of the library's class ``name``. It imports nothing."""
    return any(
        kind.__name__ == name and kind.__module__.startswith(("stable_baselines3.", "sb3_contrib."))
        for kind in type(value).__mro__
    )


def is_algorithm(cls: Any) -> bool:
    """Whether ``cls`` is a class such as ``PPO``."""
    base = sys.modules.get("stable_baselines3.common.base_class")  # no model exists without it
    return base is not None and isinstance(cls, type) and issubclass(cls, base.BaseAlgorithm)


def is_model(agent: Any) -> bool:
    """Whether ``agent`` is a model, such as ``PPO(...)`` returns."""
    return is_a(agent, "BaseAlgorithm")


def policy_network(agent: Any) -> Any:
    """A model's ``policy``, or ``agent`` if it is one itself; otherwise None."""
    if is_model(agent):
        return agent.policy
    return agent if is_a(agent, "BasePolicy") else None
