"""Where experience comes from: a live Gymnasium environment, or a model sampled in compiled code.

The loop calls ``begin`` and ``move``. As Python they use the environment; compiled, they draw
from the model, spending random numbers just as the environment would.
"""

import math
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from agents.core.compiling import OPTIONS, jitable
from agents.core.spaces import Numbering
from agents.reading.observations import observers
from mdp_envs import MDP, model_of
from mdp_envs.sampling import draw, start_table

Outcome = tuple[Any, float, bool, bool]  # next state, reward, terminated, truncated
World = Any  # a Live in Python, a Simulator in compiled code


def model_to_sample(env: gym.Env, *, required: bool) -> MDP | None:
    """The model of ``env``, if sampling from it is the same as stepping ``env``."""
    try:
        if changed := observers(env):
            raise ValueError(f"{type(changed[0]).__name__} shows something other than its states")
        return model_of(env)
    except (TypeError, ValueError) as error:
        if required:
            raise ValueError(f"compiled=True needs the environment's model: {error}") from None
        return None


def begin(world: World) -> int:
    """Start an episode, and return its first state."""
    return world.reset()


def move(world: World, state: int, action: int) -> Outcome:
    """Take one step."""
    return world.step(action)


class Simulator(NamedTuple):
    """A model's outcomes, as arrays that compiled code can sample from."""

    indptr: NDArray[np.int32]
    next_state: NDArray[np.int32]
    probability: NDArray[np.float64]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    mask: NDArray[np.bool_]
    starts: NDArray[np.intp]  # the states in which an episode can start
    cuts: NDArray[np.float64]  # these divide [0, 1) among the starts
    rng: np.random.Generator

    @classmethod
    def of(cls, mdp: MDP, seed: int) -> "Simulator":
        return cls(*mdp.outcomes, mdp.mask, *start_table(mdp), np.random.default_rng(seed))


@overload(begin, jit_options=OPTIONS)
def _begin_compiled(world):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    return lambda world: world.starts[np.searchsorted(world.cuts, world.rng.random(), side="right")]


@overload(move, jit_options=OPTIONS)
def _move_compiled(world, state, action):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    return lambda world, state, action: sample(world, state, action)


@jitable
def sample(world: Simulator, state: int, action: int) -> Outcome:
    """Draw what follows a legal action in any state."""
    row = state * world.mask.shape[1] + action
    i = draw(world.probability, world.indptr[row], world.indptr[row + 1], world.rng.random())
    return np.int64(world.next_state[i]), world.reward[i], world.terminated[i], False


class Live:
    """A Gymnasium environment, with its observations and actions numbered from 0.

    If ``meet`` is given, the legal actions are not known beforehand. They are read from
    ``info["action_mask"]`` or ``action_masks()``, and ``meet(state, legal, player)`` is called
    for each new state.
    """

    def __init__(self, env: gym.Env, seed: int, mask: NDArray[np.bool_], meet: Any = None) -> None:
        self.env, self.mask, self.meet = env, mask, meet
        self.seed: int | None = seed
        self.states = Numbering(env.observation_space)
        self.actions = Numbering(env.action_space)
        self.seen: dict[int, tuple] = {}
        has_masks = env.has_wrapper_attr("action_masks")
        self.action_masks = env.get_wrapper_attr("action_masks") if has_masks else None

    def reset(self) -> int:
        observation, info = self.env.reset(seed=self.seed)
        self.seed = None
        return self._arrive(observation, info, terminated=False)

    def step(self, action: int) -> Outcome:
        observation, reward, terminated, truncated, info = self.env.step(self.actions.item(action))
        if not math.isfinite(reward := float(reward)):
            raise ValueError(f"the environment paid {reward}, but rewards must be finite")
        state = self._arrive(observation, info, terminated)
        return state, reward, bool(terminated), bool(truncated)

    def snapshot(self) -> str:
        """Text that changes when the environment is stepped or reset, as far as one can tell."""
        inner, names = self.env.unwrapped, ("_elapsed_steps", "state", "s")
        shown = [self.env.get_wrapper_attr(n) for n in names if self.env.has_wrapper_attr(n)]
        return repr((inner.np_random.bit_generator.state, shown))

    def _arrive(self, observation: Any, info: dict, terminated: bool) -> int:
        state = self.states.number(observation)
        if self.meet is None or terminated:
            return state
        legal = info.get("action_mask")
        if legal is None and self.action_masks is not None:
            legal = self.action_masks()
        legal = np.ones_like(self.mask[state]) if legal is None else np.asarray(legal, dtype=bool)
        player = int(info.get("player", 0))
        rules = legal.tobytes(), player
        if state not in self.seen:
            if legal.shape != self.mask[state].shape or not legal.any():
                raise ValueError(
                    f"observation {observation!r} has the action mask {legal}, which must have "
                    f"{self.actions.size} flags and allow an action"
                )
            self.meet(state, legal, player)
        if self.seen.setdefault(state, rules) != rules:
            raise ValueError(
                f"observation {observation!r} came with other legal actions, or another player, "
                "than before: a table needs observations that determine both"
            )
        return state
