"""What the wrappers of an environment mean to a learner: what they change, and if they watch."""

import hashlib
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.taxi import TaxiEnv
from numpy.typing import NDArray

from agents.core.machine_code import is_ours
from agents.core.spaces import Numbering, encoded
from mdp_envs.foreign import may_change_problem
from mdp_envs.wrappers import layers_of, stepping_classes

Change = Literal["observations", "actions", "rewards", "masks", "anything"]

# The classes whose step() and reset() a sampler of the model can stand in for, unnoticed.
SILENT = {
    gym.Wrapper,
    gym.ObservationWrapper,
    gym.wrappers.Autoreset,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.TimeLimit,
}
# An experiment's step counter can be skipped, since a learner that samples counts for itself.
OUR_AND_STOCK_MODULES = "gymnasium.envs.", "mdp_envs.", "agents.experiments.counter"
SAMPLE_REWARDS = -100.0, -10.0, -1.0, -0.5, 0.0, 0.5, 1.0, 10.0, 100.0
SAMPLE_SIZE = 64


class WrapperRecord(NamedTuple):
    """A wrapper that changes what an agent learns, as a file can keep it.

    Attributes:
        name: Its class.
        changes: What it changes. ``"anything"`` is a wrapper with a ``step`` of its own.
        sample: A digest of what it makes of some fixed inputs, which tells two functions given
            to one class apart. None if that depends on chance, memory or the environment.
    """

    name: str
    changes: Change
    sample: str | None


def layers(env: gym.Env) -> list[Any]:
    """The environment itself, and then its wrappers from the inside out."""
    return layers_of(env)[::-1]


def wrappers_of(env: gym.Env) -> tuple[WrapperRecord, ...]:
    """The wrappers of ``env`` from the inside out, but for those that only watch or limit.

    >>> (doubled,) = wrappers_of(gym.wrappers.TransformReward(gym.make("Taxi-v4"), lambda r: 2 * r))
    >>> doubled.name, doubled.changes
    ('TransformReward', 'rewards')
    """
    return tuple(
        WrapperRecord(type(wrapper).__name__, change, _sample(wrapper))
        for wrapper in layers(env)[1:]
        if (change := change_by(wrapper)) is not None
    )


def change_by(wrapper: gym.Wrapper) -> Change | None:
    """What a wrapper changes, as far as its class tells."""
    if isinstance(wrapper, gym.ObservationWrapper):
        return "observations"
    if not may_change_problem(wrapper):
        return "masks" if hasattr(wrapper, "action_masks") else None
    if isinstance(wrapper, gym.ActionWrapper):
        return "actions"
    if isinstance(wrapper, gym.RewardWrapper | gym.wrappers.NormalizeReward):
        return "rewards"
    return "anything"


def needs_stepping(env: gym.Env) -> bool:
    """Whether any part of ``env`` could tell if its model were sampled in its place.

    Any ``step`` or ``reset`` that is not known to be silent may count, record or draw.
    """
    inner, *wrappers = layers(env)
    if inner.render_mode == "human" or any(hasattr(w, "action_masks") for w in wrappers):
        return True
    return not all(map(_is_silent, [inner, *wrappers]))


def _is_silent(layer: Any) -> bool:
    if vars(layer).keys() & {"step", "reset"}:  # replaced on this one object
        return False
    if isinstance(layer, gym.ObservationWrapper) and not is_ours(type(layer).observation):
        return False
    classes = stepping_classes(layer.__class__)
    return all(c in SILENT or c.__module__.startswith(OUR_AND_STOCK_MODULES) for c in classes)


class MaskReader:
    """The legal actions that an environment shows, numbered as its outermost wrapper takes them.

    A wrapper's ``action_masks()`` comes first, then ``info["action_mask"]``, and then the
    environment's own ``action_masks()``.
    """

    def __init__(self, env: gym.Env) -> None:
        stack = layers(env)
        depth = max(
            (i for i, layer in enumerate(stack) if hasattr(layer, "action_masks")), default=0
        )
        self._inner, self._is_wrappers = stack[0], depth > 0
        self._action_masks = getattr(stack[depth], "action_masks", None)
        self._n_inner = getattr(stack[depth].action_space, "n", None)
        self._inner_actions = _inner_actions(stack[depth:])

    def read(self, info: dict) -> NDArray[np.bool_] | None:
        """``(A,)``: the mask that comes with ``info``, or None if the environment shows none."""
        mask = None if self._is_wrappers else info.get("action_mask")
        if mask is not None and self._is_taxis_hint(mask):
            return None
        if mask is None and self._action_masks is not None:
            mask = self._action_masks()
        if mask is None:
            return None
        mask = np.asarray(mask, dtype=bool)
        is_inner = self._inner_actions is not None and mask.shape == (self._n_inner,)
        return mask[self._inner_actions] if is_inner else mask

    def _is_taxis_hint(self, mask: Any) -> bool:
        """Taxi's own mask marks the actions that have an effect. In its table, all are legal."""
        taxi = self._inner
        return isinstance(taxi, TaxiEnv) and np.array_equal(mask, taxi.action_mask(taxi.s))


def _inner_actions(stack: list[Any]) -> NDArray[np.intp] | None:
    """``(A,)``: what each action of the last layer is to the first, if wrappers translate them."""
    translators = [w for w in stack[:0:-1] if isinstance(w, gym.ActionWrapper)]
    if not translators or not isinstance(stack[0].action_space, gym.spaces.Discrete):
        return None
    outer = Numbering(stack[-1].action_space)
    actions = [outer.item(a) for a in range(outer.size)]
    for wrapper in translators:
        actions = _outputs(wrapper, "action", actions) or actions  # a random one cannot be undone
    inner = stack[0].action_space
    return (
        np.array(actions, dtype=np.intp) - inner.start
        if all(map(inner.contains, actions))
        else None
    )


def _sample(wrapper: gym.Wrapper) -> str | None:
    outputs = None
    if isinstance(wrapper, gym.RewardWrapper):
        outputs = _outputs(wrapper, "reward", list(SAMPLE_REWARDS))
    elif isinstance(wrapper, gym.ActionWrapper):
        outputs = _outputs(wrapper, "action", _items(wrapper.action_space))
    elif isinstance(wrapper, gym.ObservationWrapper):
        outputs = _outputs(wrapper, "observation", _items(wrapper.env.observation_space))
    return hashlib.sha256(encoded(outputs)).hexdigest()[:16] if outputs else None


def _items(space: gym.Space) -> list[Any]:
    """Some items of a finite space, the same on every machine. Of any other space, none."""
    try:
        numbering = Numbering(space)
    except TypeError:
        return []
    last = min(numbering.size, 2**53) - 1
    return [
        numbering.item(n) for n in sorted({last * i // SAMPLE_SIZE for i in range(SAMPLE_SIZE + 1)})
    ]


def _outputs(wrapper: gym.Wrapper, method: str, inputs: list[Any]) -> list[Any] | None:
    """What a wrapper's method makes of ``inputs``, or None unless that depends on them alone.

    It runs twice, on a copy of the wrapper that has no environment to read or disturb.
    """
    try:
        function: Callable = getattr(deepcopy(wrapper, {id(wrapper.env): None}), method)
        first, second = ([deepcopy(function(x)) for x in inputs] for _ in range(2))
        return first if encoded(first) == encoded(second) else None
    except Exception:  # the user's code, on inputs that it may never have been meant for
        return None
