"""The table of built-in environments, and their registration with Gymnasium."""

import inspect
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym

from mdp_envs.env import MDPEnv
from mdp_envs.model import MDP
from mdp_envs.problems import textbook_grids as grids
from mdp_envs.problems.bandit import bandit
from mdp_envs.problems.blackjack import blackjack
from mdp_envs.problems.car_rental import car_rental
from mdp_envs.problems.deep_sea import deep_sea
from mdp_envs.problems.dyna_maze import dyna_maze
from mdp_envs.problems.easy21 import easy21
from mdp_envs.problems.forest import forest
from mdp_envs.problems.gambler import gambler
from mdp_envs.problems.grid import grid
from mdp_envs.problems.inspection import inspection
from mdp_envs.problems.maximization_bias import maximization_bias
from mdp_envs.problems.nim import nim
from mdp_envs.problems.perishable import perishable
from mdp_envs.problems.pig import pig
from mdp_envs.problems.random_mdp import random_mdp
from mdp_envs.problems.random_walk import random_walk
from mdp_envs.problems.river_swim import river_swim
from mdp_envs.problems.shop import shop, shop_bandit
from mdp_envs.problems.short_corridor import short_corridor
from mdp_envs.problems.tic_tac_toe import tic_tac_toe, tic_tac_toe_vs_random
from mdp_envs.problems.tokens import tokens
from mdp_envs.problems.two_states import two_states

if TYPE_CHECKING:
    from mdp_envs.vector import MDPVectorEnv


class Entry(NamedTuple):
    """A built-in environment, as ``CATALOGUE`` holds it under its id.

    Example:
        >>> forest = CATALOGUE["BellmanForest-v0"]
        >>> forest.time_limit, forest.options["fire"], forest.build(ages=5)
        (100, 0.1, MDP(5 states, 2 actions, gamma=0.9))
    """

    build: Callable[..., MDP]  # from its options to its model
    time_limit: int | None  # the steps until truncation; None where every episode ends by itself
    summary: str

    @property
    def options(self) -> dict[str, Any]:
        """What ``gym.make`` accepts for it, with the defaults. Every id accepts ``gamma`` too."""
        return {name: p.default for name, p in inspect.signature(self.build).parameters.items()}


_ENTRIES = {
    "Grid": Entry(grid, 100, "An open 5x5 grid, or any size or map"),
    "SlipGrid": Entry(grids.slip_grid, 100, "The same grid, where one move in five slips aside"),
    "JumpGrid": Entry(grids.jump_grid, 100, "Sutton and Barto's 5x5 grid with two paying jumps"),
    "CornerGrid": Entry(grids.corner_grid, 100, "Sutton and Barto's 4x4 grid with two exits"),
    "Cliff": Entry(grids.cliff, 500, "The shortest path runs along the edge of a cliff"),
    "WindyGrid": Entry(grids.windy_grid, 500, "A crosswind pushes the walker off course"),
    "FourByThree": Entry(grids.four_by_three, 100, "Russell and Norvig's slippery 4x3 world"),
    "DynaMaze": Entry(dyna_maze, 10_000, "Sutton and Barto's mazes for Dyna, two of which change"),
    "Tokens": Entry(tokens, None, "A language model writes digits that add up to its prompt"),
    "TicTacToe": Entry(tic_tac_toe, None, "Tic-tac-toe, with the caller playing both sides"),
    "TicTacToeVsRandom": Entry(tic_tac_toe_vs_random, None, "Tic-tac-toe against random play"),
    "Nim": Entry(nim, None, "Two players take from heaps, and the last stone wins"),
    "Pig": Entry(pig, None, "The dice game to 100, with a million states"),
    "Inspection": Entry(inspection, None, "A patrol and a smuggler move at once, and must bluff"),
    "Gambler": Entry(gambler, None, "Stake on an unfair coin to reach 100"),
    "CarRental": Entry(car_rental, 100, "Move cars overnight between two rental sites"),
    "Perishable": Entry(perishable, 100, "Order stock that spoils, with up to millions of states"),
    "Blackjack": Entry(blackjack, None, "The exact model of Gymnasium's Blackjack-v1"),
    "Easy21": Entry(easy21, None, "David Silver's Blackjack, in which cards may subtract"),
    "Bandit": Entry(bandit, None, "The 10-armed testbed, or arms of your own"),
    "RandomWalk": Entry(random_walk, None, "Predict at which end a random walk leaves a row"),
    "ShortCorridor": Entry(short_corridor, 1_000, "Three cells look alike, so it pays to mix"),
    "MaximizationBias": Entry(maximization_bias, None, "Noisy losing bets that fool Q-learning"),
    "RiverSwim": Entry(river_swim, 100, "The prize lies upstream: a test of exploration"),
    "DeepSea": Entry(deep_sea, None, "Only one path in 2^N finds the treasure"),
    "Forest": Entry(forest, 100, "Cut the forest now, or wait and risk a fire"),
    "Random": Entry(random_mdp, 100, "A seeded random model of any size"),
    "TwoStates": Entry(two_states, 100, "Two states, few enough to solve by hand"),
    "Shop": Entry(shop, None, "Rank results for a visitor who may never come back"),
    "ShopBandit": Entry(shop_bandit, 1, "The shop as a contextual bandit, at gamma = 0"),
}
CATALOGUE: Mapping[str, Entry] = MappingProxyType(
    {f"Bellman{name}-v0": entry for name, entry in _ENTRIES.items()}
)


def build(problem: str, **options: Any) -> MDP:
    """The model of the environment whose id is ``problem``."""
    entry = CATALOGUE[problem]
    known = {**entry.options, "gamma": None}
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"{problem} has no option {unknown[0]!r}; it has {', '.join(known)}")
    if "gamma" in options and "gamma" not in entry.options:
        gamma = options.pop("gamma")
        return entry.build(**options).replace(gamma=gamma)
    return entry.build(**options)


def make_env(problem: str, render_mode: str | None = None, **options: Any) -> MDPEnv:
    """The entry point of ``gym.make`` for every id."""
    return MDPEnv(build(problem, **options), render_mode)


# gym.make reads this to offer the modes "human", "ansi_list" and "rgb_array_list".
make_env.metadata = MDPEnv.metadata  # type: ignore[attr-defined]


def make_vector_env(
    problem: str,
    num_envs: int = 1,
    max_episode_steps: int | None = None,
    render_mode: str | None = None,
    **options: Any,
) -> "MDPVectorEnv":
    """The entry point of ``gym.make_vec`` for every id."""
    from mdp_envs.vector import MDPVectorEnv

    return MDPVectorEnv(build(problem, **options), num_envs, max_episode_steps, render_mode)


def register() -> None:
    """Make every id known to ``gym.make`` and ``gym.make_vec``."""
    for problem, entry in CATALOGUE.items():
        gym.register(
            problem,
            entry_point=f"{__name__}:make_env",
            vector_entry_point=f"{__name__}:make_vector_env",
            max_episode_steps=entry.time_limit,
            kwargs={"problem": problem},
            order_enforce=False,  # MDPEnv checks both itself, and each wrapper slows every step
            disable_env_checker=True,
        )
