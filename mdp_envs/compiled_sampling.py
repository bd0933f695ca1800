"""Importing this lets compiled loops call ``draw`` and ``draw_outcome`` from ``sampling.py``."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload, register_jitable

from mdp_envs import sampling
from mdp_envs.jit import INLINE
from mdp_envs.outcomes import Outcomes

register_jitable(**INLINE)(sampling.draw)


@overload(sampling.draw_outcome, jit_options=INLINE, strict=False)
def _draw_outcome(source: Any, row: Any, u: Any) -> Callable:
    return sampling.from_table if source.instance_class is Outcomes else sampling.from_function
