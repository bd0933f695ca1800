"""The bridge to Stable-Baselines3. Torch is loaded only when a model is made or used."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def require(package: str = "stable_baselines3") -> None:
    if find_spec(package) is None:
        raise ImportError(
            f"deep agents need {package}: pip install stable-baselines3 sb3-contrib, "
            'or in a clone, pip install ".[sb3]"'
        )


def library(package: str) -> ModuleType:
    """Import ``package``, or say how to install it."""
    require(package)
    return import_module(package)


def is_algorithm(cls: Any) -> bool:
    base = sys.modules.get("stable_baselines3.common.base_class")  # no model exists without it
    return base is not None and isinstance(cls, type) and issubclass(cls, base.BaseAlgorithm)


def is_model(agent: Any) -> bool:
    return is_algorithm(type(agent))
