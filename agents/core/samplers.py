"""Where experience comes from: a Gymnasium environment, or samples from its model.

The loop calls ``begin`` and ``move`` on either. A `ModelSampler` spends random numbers just as
the environment would, so one seed gives the same steps from both.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numba.extending import overload
from numpy.typing import NDArray

from agents.core.machine_code import jitable
from agents.core.wrapper_effects import layers, mask_reader
from mdp_envs import MDP
from mdp_envs.actions import actions_of
from mdp_envs.jit import INLINE
from mdp_envs.outcomes import Outcomes
from mdp_envs.sampling import Generative, draw_outcome, source_of, start_table

Transition = tuple[int, float, bool, bool]  # next state, reward, terminated, truncated
Sampler = Any  # an EnvAdapter, or a ModelSampler, which can also be compiled


def begin(sampler: Sampler) -> int:
    """Start an episode, and return the row of its first observation."""
    return sampler.reset()


def move(sampler: Sampler, row: int, action: int, time: int) -> Transition:
    """Take step number ``time`` of the episode, from the observation in ``row``."""
    return sampler.step(row, action, time)


class HiddenState(NamedTuple):
    """What a sampler keeps where the rows of the agent's table are not the states."""

    row_of_state: NDArray[np.intp]  # (S,), the row of each state's observation
    current: NDArray[np.intp]  # (1,), the state that the episode is in
    visits: NDArray[np.int64]  # (S, A), by state


class ModelSampler(NamedTuple):
    """A model as arrays that compiled code can sample from. A part that is None costs nothing."""

    source: Outcomes | Generative
    n_actions: int
    starts: NDArray[np.intp]  # the states in which an episode can start
    cuts: NDArray[np.float64]  # these divide [0, 1) among the starts
    reward_weights: NDArray[np.float64] | None  # (H,)
    hidden: HiddenState | None
    rng: np.random.Generator

    @classmethod
    def of(
        cls, mdp: MDP, rng: np.random.Generator, row_of_state: NDArray[np.intp] | None = None
    ) -> "ModelSampler":
        """A sampler that shows ``row_of_state[s]`` in state ``s``, or by default ``s`` itself."""
        hidden = None
        if row_of_state is not None and (row_of_state != np.arange(mdp.n_states)).any():
            visits = np.zeros(mdp.mask.shape, dtype=np.int64)
            hidden = HiddenState(row_of_state, np.zeros(1, dtype=np.intp), visits)
        return cls(
            source_of(mdp), mdp.n_actions, *start_table(mdp), mdp.reward_weights, hidden, rng
        )

    def reset(self) -> int:
        """Draw a start, and return its row."""
        return _draw_start(self)

    def step(self, row: int, action: int, time: int) -> Transition:
        """Draw what follows. The caller ends the episode at the model's horizon."""
        return _draw_step(self, row, action, time)


@jitable
def sample(sampler: ModelSampler, state: int, action: int, time: int) -> tuple[int, float, bool]:
    """The next state, the reward and whether it terminates, for a legal action in any state."""
    pair = state * sampler.n_actions + action
    next_state, reward, terminated = draw_outcome(sampler.source, pair, sampler.rng.random())
    paid = _weighted(reward, sampler.reward_weights, time)
    return int(np.int64(next_state)), float(paid), bool(terminated)


@jitable
def _weighted(reward: float, weights: NDArray[np.float64] | None, time: int) -> float:
    if weights is None:
        return reward
    return weights[time] * reward


@jitable
def _draw_start(sampler: ModelSampler) -> int:
    state = sampler.starts[np.searchsorted(sampler.cuts, sampler.rng.random(), side="right")]
    return _enter(sampler.hidden, state)


@jitable
def _draw_step(sampler: ModelSampler, row: int, action: int, time: int) -> Transition:
    state = _leave(sampler.hidden, row, action)
    next_state, reward, terminated = sample(sampler, state, action, time)
    return _enter(sampler.hidden, next_state), reward, terminated, False


@jitable
def _enter(hidden: HiddenState | None, state: int) -> int:
    """Move to ``state``, and return the row of what it shows."""
    if hidden is None:
        return int(state)
    hidden.current[0] = state
    return int(hidden.row_of_state[state])


@jitable
def state_behind(hidden: HiddenState | None, row: int) -> int:
    """The state that the episode is in. Where the sampler keeps none, that is ``row``."""
    if hidden is None:
        return row
    return hidden.current[0]


@jitable
def _leave(hidden: HiddenState | None, row: int, action: int) -> int:
    """Count ``action``, and return the state that it is taken in."""
    if hidden is None:
        return row
    hidden.visits[hidden.current[0], action] += 1
    return hidden.current[0]


@overload(begin, jit_options=INLINE)
def _begin_compiled(sampler):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    return lambda sampler: _draw_start(sampler)


@overload(move, jit_options=INLINE)
def _move_compiled(sampler, row, action, time):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    return lambda sampler, row, action, time: _draw_step(sampler, row, action, time)


class EnvAdapter:
    """A Gymnasium environment, with its observations and actions numbered from 0.

    Args:
        env: The environment, which is reset and stepped.
        seed: For its first reset.
        row_of: From an observation to its row.
        set_legal: Called as ``set_legal(row, legal, player)`` when a row first shows a mask or
            a player. Either is None if the environment does not show it.
    """

    hidden = None  # the environment's state is its own

    def __init__(self, env: gym.Env, seed: int, row_of: Callable, set_legal: Callable) -> None:
        self.env, self.row_of, self.set_legal = env, row_of, set_legal
        self.seed: int | None = seed
        self.actions, self.masks = actions_of(env.action_space), mask_reader(env)
        self._met: dict[int, tuple] = {}  # the mask and the player that each row came with
        self._left_as: dict | None = None

    def reset(self) -> int:
        """Reset the environment, and return the row of its observation."""
        observation, info = self.env.reset(seed=self.seed)
        self.seed = None
        return self._arrive(observation, info, terminated=False)

    def step(self, row: int, action: int, time: int) -> Transition:
        """Step the environment, which keeps its own state and time."""
        observation, reward, terminated, truncated, info = self.env.step(copy(self.actions[action]))
        if not math.isfinite(reward := float(reward)):
            raise ValueError(f"the environment paid {reward}, but rewards must be finite")
        next_row = self._arrive(observation, info, terminated)
        return next_row, reward, bool(terminated), bool(truncated)

    def pause(self) -> None:
        """Note the environment's state, before others get the chance to use it."""
        self._left_as = self._snapshot()

    def resume(self) -> bool:
        """Whether the environment is as ``pause`` left it, so that its episode can go on."""
        before, now, self._left_as = self._left_as, self._snapshot(), None
        untouched = before is not None and all(now.get(key) == before[key] for key in before)
        if not untouched:
            self._met.clear()  # its legal actions may have been changed too
        return untouched

    def _snapshot(self) -> dict:
        return {
            (depth, name): _summary(value)
            for depth, layer in enumerate(layers(self.env))
            for name, value in vars(layer).items()
            if name != "P"  # a toy-text table is large, and `model_of` notices its changes
        }

    def _arrive(self, observation: Any, info: dict, terminated: bool) -> int:
        row = self.row_of(observation)
        if terminated:
            return row
        flags, player = shown = self.masks.read(info), info.get("player")
        if row not in self._met:
            if flags is not None and not any(flags):
                raise ValueError(f"the mask allows no action at the observation {observation!r}")
            self.set_legal(row, None if flags is None else np.frombuffer(flags, bool), player)
        if self._met.setdefault(row, shown) != shown:
            raise ValueError(
                f"observation {observation!r} came with other legal actions, or another player, "
                "than before: a table needs observations that determine both, so add them to it"
            )
        return row


def _summary(value: Any, depth: int = 3) -> Any:
    """The plain data in an attribute of an environment, as a value that can be compared.

    Very large parts count only by their size, and deeply nested ones not at all.
    """
    if isinstance(value, int | float | str | np.generic | None):
        return repr(value)
    if isinstance(value, np.ndarray):
        return value.tobytes() if value.size <= 100_000 else value.shape
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, gym.Env | gym.Space | EnvSpec | MDP) or callable(value) or depth == 0:
        return None
    parts = getattr(value, "__dict__", value)
    with suppress(TypeError):  # it may be no collection
        if len(parts) > 1000:
            return len(parts)
        items = parts.values() if isinstance(parts, dict) else parts
        return [_summary(item, depth - 1) for item in items]
    return None
