"""Markov decision processes, and Gymnasium environments that expose their exact P and R.

Importing this package registers every id in ``CATALOGUE`` with Gymnasium.
"""

from importlib import import_module
from typing import Any

from mdp_envs.audit import check_steps
from mdp_envs.catalogue import CATALOGUE, register
from mdp_envs.derived.horizon import with_horizon
from mdp_envs.derived.memory import with_memory
from mdp_envs.derived.opponents import versus
from mdp_envs.env import MDPEnv
from mdp_envs.errors import ModelUnknown
from mdp_envs.files import load, load_policy
from mdp_envs.foreign import model_of, time_limit
from mdp_envs.grid_states import Grid
from mdp_envs.maps import Cell
from mdp_envs.model import MDP
from mdp_envs.reach import goal_warnings

__all__ = [
    "CATALOGUE",
    "MDP",
    "Cell",
    "Grid",
    "MDPEnv",
    "ModelUnknown",
    "check_steps",
    "goal_warnings",
    "load",
    "load_policy",
    "model_of",
    "time_limit",
    "versus",
    "with_horizon",
    "with_memory",
]

# These load Numba or PettingZoo.
_ON_DEMAND = {"MDPVectorEnv": "vector", "estimate": "events.building", "AECGame": "aec"}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_DEMAND[name]}"), name)


register()
