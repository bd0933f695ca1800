"""Importing this lets compiled loops call ``draw`` and ``draw_outcome`` from ``sampling.py``."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload, register_jitable

from mdp_envs import sampling
from mdp_envs.outcomes import Outcomes

# Counting references to a loop's arrays would take seven times as long as its arithmetic.
# Without Numba's runtime (`_nrt`) none are counted, and no array can be made.
OPTIONS: Any = {"forceinline": True, "error_model": "numpy", "_nrt": False}

register_jitable(**OPTIONS)(sampling.draw)


@overload(sampling.draw_outcome, jit_options=OPTIONS, strict=False)
def _draw_outcome(source: Any, row: Any, u: Any) -> Callable:
    return sampling.from_table if source.instance_class is Outcomes else sampling.from_function
