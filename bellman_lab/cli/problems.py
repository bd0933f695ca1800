"""From what is typed on the command line to an environment and an objective."""

import inspect
import re
import sys
import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym

from bellman_lab.cli import terminal
from bellman_lab.cli.settings import read_settings
from bellman_lab.wording import counted, listed, shortened
from mdp_envs import MDP, MDPEnv, files, goal_warnings, model_of, time_limit
from mdp_envs.files.models import TABLES
from mdp_envs.options import check_probability
from mdp_envs.policies import as_probabilities


@dataclass(frozen=True)
class Problem:
    name: str  # the id or the path, as typed
    settings: dict[str, Any]
    env: gym.Env
    objective: dict[str, Any]  # the keywords of a planner
    without_rows: tuple[Hashable, ...] = ()  # states of a CSV that are terminal for want of rows

    @cached_property
    def mdp(self) -> MDP:
        return model_of(self.env)

    @property
    def title(self) -> str:
        """The name with its settings."""
        settings = (shortened(f"{name}={value}", 30) for name, value in self.settings.items())
        return " ".join([self.name, *settings])

    def with_objective(
        self, horizon: int | None, temperature: float, reference: Path | None
    ) -> "Problem":
        objective = self.objective | {"horizon": horizon, "temperature": temperature}
        if reference is not None:
            if temperature == 0:
                raise ValueError("--reference has no effect without a --temperature")
            policy = files.load_policy(reference, self.mdp)
            objective["reference"] = as_probabilities(policy, self.mdp.n_actions)
        return replace(self, objective=objective)

    @cached_property
    def cautions(self) -> list[str]:
        """What is probably a mistake, with its remedy as it would be typed."""
        gamma, horizon = self.objective["gamma"], self.objective.get("horizon")
        limit_option = "--horizon" if horizon else "--time-limit"
        found = [
            caution.replace("gamma=", "--gamma ").replace("a limit of", limit_option)
            for caution in goal_warnings(
                self.mdp, gamma=gamma, time_limit=horizon or time_limit(self.env)
            )
        ]
        if names := [repr(state) for state in self.without_rows]:
            states = counted(len(names), "state")
            found.append(f"{states} with no rows, so terminal or misspelt: {listed(names, 20)}")
        return found

    def introduce(self, as_json: bool) -> None:
        """Give the cautions and, for a person, the name and the size."""
        for caution in self.cautions:
            terminal.warn(caution)
        if not as_json:
            size = f"{counted(self.mdp.n_states, 'state')}, {counted(self.mdp.n_actions, 'action')}"
            players = ", two players" if self.mdp.is_game else ""
            terminal.show(f"{self.title}: {size}{players}", style="bold")

    @property
    def report(self) -> dict[str, Any]:
        """The part of a JSON report that describes the problem."""
        return {
            "problem": self.name,
            "settings": self.settings,
            "n_states": self.mdp.n_states,
            "n_actions": self.mdp.n_actions,
            "time_limit": time_limit(self.env),
            "states_without_rows": self.without_rows,
            "warnings": self.cautions,
        }


def open_problem(
    name: str,
    typed_settings: list[str] | None,
    gamma: float | None = None,
    limit: int | None = None,
    csv_gamma: float | None = None,
) -> Problem:
    """The environment with this id, or the one whose model is in this file.

    ``csv_gamma`` is the discount of a CSV for which none is given.
    """
    path, objective = Path(name), {"gamma": gamma}
    is_csv = path.suffix.lower() in TABLES
    settings = read_settings(typed_settings or [], state_names=["initial"] if is_csv else [])
    if gamma is not None:
        check_probability("--gamma", gamma)
        if "gamma" in settings:
            raise ValueError("the discount is given twice: keep --gamma, and drop --set gamma")
    is_file = path.suffix.lower() in files.SUFFIXES or (path.is_file() and name not in gym.registry)
    if not is_file:
        return Problem(name, settings, _make(name, settings, limit), objective)

    keywords: dict[str, Any] = {"gamma": csv_gamma if is_csv and gamma is None else gamma}
    keywords |= settings
    if is_csv and keywords["gamma"] is None and path.exists():
        raise ValueError(f"{name} holds no discount: give one with --gamma, which is 1 for none")
    try:
        mdp, without_rows = files.read(path, **keywords)
    except TypeError as error:
        raise TypeError(f"{name}: {_about_options(error)}") from None
    except ValueError as error:  # where the remedy is a keyword of the reader, say how to give it
        error.args = (re.sub(r'(?=\b(encoding|decimal)=")', "--set ", str(error)),)
        raise
    env = MDPEnv(mdp) if limit is None else gym.wrappers.TimeLimit(MDPEnv(mdp), limit)
    return Problem(name, settings, env, objective, without_rows)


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
