"""What ``--json`` prints."""

import json
import math
from typing import Any

import numpy as np


def show(report: Any) -> None:
    print(json.dumps(plain(report), allow_nan=False))


def about(objective: Any) -> dict[str, Any]:
    """The part of a report that says which objective a result answers."""
    return {
        "objective": str(objective),
        "gamma": objective.gamma,
        "horizon": objective.horizon,
        "temperature": objective.temperature,
    }


def plain(value: Any) -> Any:
    """``value`` as JSON can hold it. Python's ``float`` and JavaScript's ``Number`` read it back.

    >>> plain({"V": np.array([1, -np.inf, np.nan])})
    {'V': [1.0, '-Infinity', None]}
    """
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {math.inf: "Infinity", -math.inf: "-Infinity"}.get(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)
