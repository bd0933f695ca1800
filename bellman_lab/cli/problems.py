"""From what is typed on the command line to an environment and an objective."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
from numpy.typing import NDArray

from bellman_lab.cli import environments, terminal
from bellman_lab.cli.settings import read_file_settings, read_settings, remedies_as_typed
from bellman_lab.wording import counted, listed, shortened
from mdp_envs import MDP, MDPEnv, ModelUnknown, files, model_of, time_limit
from mdp_envs.errors import OptionNeeded
from mdp_envs.options import check_probability
from mdp_envs.policies import as_probabilities
from mdp_envs.reach import check_goal

TEXT_OPTIONS = "encoding", "decimal"  # these apply to every text file that a command reads
POLICY_OPTIONS = *TEXT_OPTIONS, "sheet", "columns"  # as policy_NAME, to a policy's file alone
EXPLORING = "seeds", "max_states"  # the settings that go to `MDP.from_env`
EXPLORING_AS_TYPED = (
    "A command takes --set seeds=[0] and --set max_states=N. For `state=`, give it the file that "
    'MDP.from_env(env, state=...).save("model.npz") writes.'
)


@dataclass(frozen=True)
class Source:
    """An environment as it was made, and the keywords with which to explore it if need be."""

    env: gym.Env
    exploring: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def modelled(self) -> gym.Env:
        """``env`` if it declares its model, or else one that samples from its explored model."""
        if "seeds" not in self.exploring:
            with suppress(ModelUnknown):
                model_of(self.env)
                return self.env
        gamma = self.env.unwrapped.gamma if isinstance(self.env.unwrapped, MDPEnv) else 1.0
        try:
            mdp = MDP.from_env(self.env, gamma=gamma, **self.exploring)
        except ValueError as error:
            raise ValueError(f"{error}.\n{EXPLORING_AS_TYPED}") from error
        return _limited(MDPEnv(mdp), time_limit(self.env))


@dataclass(frozen=True)
class Problem:
    """What a command works on."""

    name: str  # the id or the path, as typed
    settings: dict[str, Any]
    source: Source
    objective: dict[str, Any]  # the keywords of a planner
    without_rows: tuple[Hashable, ...] = ()  # states of a table that are terminal for want of rows

    @property
    def env(self) -> gym.Env:
        """An environment of which ``model_of`` gives ``mdp``."""
        return self.source.modelled

    @cached_property
    def mdp(self) -> MDP:
        return model_of(self.env)

    @property
    def title(self) -> str:
        """The name with its settings."""
        settings = (shortened(f"{name}={value}", 30) for name, value in self.settings.items())
        return " ".join([self.name, *settings])

    def load_policy(self, path: Path, horizon: int | None = None) -> NDArray:
        """The policy in a table, read with the settings that apply to it."""
        options = {name: self.settings[name] for name in TEXT_OPTIONS if name in self.settings}
        for name in POLICY_OPTIONS:
            if f"policy_{name}" in self.settings:
                options[name] = self.settings[f"policy_{name}"]
        with remedies_as_typed(path, flags=["horizon"]):
            try:
                return files.load_policy(path, self.mdp, horizon=horizon, **options)
            except OptionNeeded as error:
                is_the_models_too = error.option not in TEXT_OPTIONS or Path(self.name).is_file()
                if error.option in POLICY_OPTIONS and is_the_models_too:
                    error.option = f"policy_{error.option}"
                raise

    def with_objective(
        self, horizon: int | None, temperature: float, reference: Path | None
    ) -> "Problem":
        objective = self.objective | {"horizon": horizon, "temperature": temperature}
        if reference is not None:
            if temperature == 0:
                raise ValueError("--reference has no effect without a --temperature")
            policy = self.load_policy(reference)
            objective["reference"] = as_probabilities(policy, self.mdp.n_actions)
        return replace(self, objective=objective)

    @cached_property
    def cautions(self) -> list[str]:
        """What is probably a mistake, with its remedy as it would be typed."""
        gamma, horizon = self.objective["gamma"], self.objective.get("horizon")
        flags = {"gamma": "--gamma", "time_limit": "--horizon" if horizon else "--time-limit"}
        found = [
            f"{cause}: try {flags[option]} {value:.15g}." if option else f"{cause}."
            for cause, option, value in check_goal(self.mdp, gamma, horizon or time_limit(self.env))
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
    table_gamma: float | None = None,
) -> Problem:
    """The environment with this id or in this Python file, or the one whose model is in this file.

    ``table_gamma`` is the discount of a table for which none is given.
    """
    path, typed = Path(name), typed_settings or []
    is_code = environments.is_in_python_file(name)
    is_model = path.suffix.lower() in files.SUFFIXES or (
        path.is_file() and name not in gym.registry
    )
    is_model &= not is_code
    settings = read_file_settings(typed, path) if is_model else read_settings(typed)
    if gamma is not None:
        check_probability("--gamma", gamma)
        if "gamma" in settings:
            raise ValueError("the discount is given twice: keep --gamma, and drop --set gamma")
    if limit is not None and "max_episode_steps" in settings:
        raise ValueError("the time limit is given twice: keep --time-limit")
    objective = {"gamma": gamma}
    withheld = {f"policy_{option}" for option in POLICY_OPTIONS}
    if not is_model or path.suffix.lower() == ".npz":
        withheld |= set(TEXT_OPTIONS)
    own = {key: value for key, value in settings.items() if key not in withheld}
    if is_model:
        mdp, without_rows = _read(path, own, gamma, table_gamma)
        return Problem(
            name, settings, Source(_limited(MDPEnv(mdp), limit)), objective, without_rows
        )
    exploring = {key: value for key, value in settings.items() if key in EXPLORING}
    own = {key: value for key, value in own.items() if key not in EXPLORING}
    if is_code:
        env = _limited(environments.make_from_file(name, own), limit)
    else:
        env = environments.make_registered(name, own, limit)
    return Problem(name, settings, Source(env, exploring), objective)


def _read(
    path: Path, settings: dict[str, Any], gamma: float | None, table_gamma: float | None
) -> tuple[MDP, tuple[Hashable, ...]]:
    try:
        with remedies_as_typed(path):
            if gamma is None and files.is_table(path, **settings):
                gamma = table_gamma
            keywords: dict[str, Any] = {"gamma": gamma} | settings
            return files.read(path, **keywords)
    except TypeError as error:
        raise TypeError(f"{path}: {environments.about_options(error)}") from None


def _limited(env: gym.Env, limit: int | None) -> gym.Env:
    return env if limit is None else gym.wrappers.TimeLimit(env, limit)
