"""From what is typed on the command line to an environment and an objective."""

import ast
import inspect
import sys
import warnings
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from bellman_lab.cli import terminal
from mdp_envs import MDP, MDPEnv, files, goal_warnings, model_of
from mdp_envs.files.formats import TABLES
from mdp_envs.foreign import time_limit
from mdp_envs.options import chance

WORDS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True)
class Problem:
    name: str  # the id or the path, as typed
    settings: dict[str, Any]
    env: gym.Env
    without_rows: tuple[Hashable, ...] = ()  # states of a CSV that are terminal for want of rows

    @property
    def mdp(self) -> MDP:
        return model_of(self.env)

    @property
    def title(self) -> str:
        """The name with its settings, each cut short if it is long."""
        pairs = (f"{name}={value}" for name, value in self.settings.items())
        return " ".join([self.name, *(p if len(p) <= 30 else p[:27] + "..." for p in pairs)])

    def objective(
        self, gamma: float | None, horizon: int | None, temperature: float, reference: Path | None
    ) -> dict[str, Any]:
        """The keywords of a planner."""
        weights = None
        if reference is not None:
            if temperature == 0:
                raise ValueError("--reference has no effect without a --temperature")
            weights = files.load_policy(reference, self.mdp)
            weights = np.eye(self.mdp.n_actions)[weights] if weights.ndim == 1 else weights
        return {
            "gamma": gamma,
            "horizon": horizon,
            "temperature": temperature,
            "reference": weights,
        }

    def introduce(self, gamma: float | None, horizon: int | None = None) -> dict[str, Any]:
        """Warn of likely mistakes, and return the part of a report that names the problem."""
        mdp, limit = self.mdp, time_limit(self.env)
        cautions = goal_warnings(mdp, gamma=gamma, time_limit=horizon or limit)
        cautions = [c.replace("gamma=", "--gamma ") for c in cautions]
        remedy = "--horizon" if horizon else "--time-limit"
        cautions = [c.replace("a limit of", remedy) for c in cautions]
        if rowless := self.without_rows:
            names = ", ".join(map(repr, rowless[:20])) + ", ..." * (len(rowless) > 20)
            cautions.append(f"Terminal for lack of rows ({len(rowless):,}), or misspelt: {names}")
        for caution in cautions:
            terminal.warn(caution)
        return {
            "problem": self.name,
            "settings": self.settings,
            "n_states": mdp.n_states,
            "n_actions": mdp.n_actions,
            "time_limit": limit,
            "states_without_rows": rowless,
            "warnings": cautions,
        }

    def headline(self) -> None:
        S, A = self.mdp.mask.shape
        size = f"{S:,} state{'s' * (S != 1)}, {A:,} action{'s' * (A != 1)}"
        terminal.show(f"{self.title}: {size}" + ", two players" * self.mdp.is_game, style="bold")


def open_problem(
    name: str,
    typed: list[str] | None,
    gamma: float | None = None,
    limit: int | None = None,
    table_gamma: float | None = None,
) -> Problem:
    """The environment with this id, or the one whose model is in this file.

    ``table_gamma`` is the discount of a CSV for which none is given.
    """
    path = Path(name)
    is_table = path.suffix.lower() in TABLES
    settings = read_settings(typed or [], names=["initial"] if is_table else [])
    if gamma is not None:
        chance("gamma", gamma)
        if "gamma" in settings:
            raise ValueError("the discount is given twice: keep --gamma, and drop --set gamma")
    if path.suffix.lower() not in files.SUFFIXES and (name in gym.registry or not path.is_file()):
        return Problem(name, settings, _make(name, settings, limit))

    gamma = table_gamma if is_table and gamma is None else gamma
    if is_table and gamma is None and "gamma" not in settings and path.exists():
        raise ValueError(f"{name} holds no discount: give one with --gamma, which is 1 for none")
    keywords: dict[str, Any] = {"gamma": gamma, **settings}
    try:
        mdp, without_rows = files.read(path, **keywords)
    except TypeError as error:
        raise TypeError(f"{name}: {_about_options(error)}") from None
    env = MDPEnv(mdp) if limit is None else gym.wrappers.TimeLimit(MDPEnv(mdp), limit)
    return Problem(name, settings, env, without_rows)


def read_settings(typed: list[str], names: list[str]) -> dict[str, Any]:
    """Each ``name=value`` as Python would read it, or else as text. ``names`` name a state.

    >>> read_settings(["size=10", "is_slippery=false", "map_name=8x8", "wind=[0, 1]"], [])
    {'size': 10, 'is_slippery': False, 'map_name': '8x8', 'wind': [0, 1]}
    """
    settings: dict[str, Any] = {}
    for setting in typed:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or not name.isidentifier():
            raise ValueError(f"--set takes NAME=VALUE, such as size=10, not {setting!r}")
        if name in settings:
            raise ValueError(f"--set gives {name} twice")
        settings[name] = text if name in names and text[:1] != "{" else _value(text)
    return settings


def _value(text: str) -> Any:
    if "#" not in text or text[0] in "[({'\"":  # a wall in a map, which Python takes for a comment
        with suppress(ValueError, SyntaxError, TypeError), warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
            return text if value is ... else value
    return WORDS.get(text.lower(), text)


def _make(name: str, settings: dict[str, Any], limit: int | None) -> gym.Env:
    if ":" in name and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # module:Name-v0 may be a module of the user's, here
    if limit is not None and "max_episode_steps" in settings:
        raise ValueError("the time limit is given twice: keep --time-limit")
    keywords: dict[str, Any] = {"max_episode_steps": limit, **settings}
    try:
        with warnings.catch_warnings(record=True) as caught:  # held back, should an error follow
            env = gym.make(name, **keywords)
    except (gym.error.NameNotFound, gym.error.NamespaceNotFound):
        raise ValueError(_unknown(name)) from None
    except gym.error.Error as error:
        raise ValueError(_unknown(name) if "Malformed" in str(error) else str(error)) from None
    except TypeError as error:
        raise TypeError(_about_options(error)) from None
    except (LookupError, AssertionError) as error:
        raise ValueError(f"{name} cannot be made with the options {settings}: {error!r}") from None
    for warning in caught:
        terminal.warn(str(warning.message))

    # Gymnasium's environments take any text for true, "no" and "off" included.
    for option, parameter in inspect.signature(type(env.unwrapped)).parameters.items():
        if isinstance(parameter.default, bool) and settings.get(option, True) not in (True, False):
            raise ValueError(f"{option} must be true or false, not {settings[option]!r}")
    return env


def _unknown(name: str) -> str:
    close = get_close_matches(name, gym.registry, n=1)
    hint = f"did you mean {close[0]}?" if close else "`bellman list` shows the environments"
    return f"there is no environment or file called {name!r}: {hint}"


def _about_options(error: TypeError) -> str:
    """Python's complaint about a keyword, without the call that Gymnasium appends to it."""
    message = str(error).partition(" was raised from the environment creator")[0]
    _, found, keyword = message.partition("got an unexpected keyword argument")
    return f"there is no option{keyword}" if found else message
