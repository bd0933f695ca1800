"""What the wrappers of an environment mean to a learner: what they change, and if they watch."""

import hashlib
import inspect
from collections.abc import Callable
from copy import deepcopy
from numbers import Number
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from agents.core.machine_code import is_ours
from agents.core.spaces import Numbering, encoded
from mdp_envs import MDP, MDPEnv
from mdp_envs.masks import MaskReader
from mdp_envs.wrappers import Change, change_by, layers_of, stepping_classes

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
BUILT_IN = "built in"  # the sample of a wrapper that only a model remembers, and only by class


class WrapperRecord(NamedTuple):
    """A wrapper that changes what an agent learns, as a file can keep it.

    Attributes:
        name: Its class.
        changes: What it changes. ``"anything"`` is a wrapper with a ``step`` of its own.
        sample: A digest of what it makes of some fixed inputs, which tells two functions given
            to one class apart. Where that depends on chance, memory or the environment, a digest
            of its plain settings. None if it has none.
    """

    name: str
    changes: Change
    sample: str | None

    def matches(self, other: "WrapperRecord") -> bool:
        """Whether the two are alike, as far as is known of both."""
        is_same_class = (self.name, self.changes) == (other.name, other.changes)
        return self == other or (is_same_class and BUILT_IN in (self.sample, other.sample))


def layers(env: gym.Env) -> list[Any]:
    """The environment itself, and then its wrappers from the inside out."""
    return layers_of(env)[::-1]


def wrappers_of(env: gym.Env) -> tuple[WrapperRecord, ...]:
    """The wrappers of ``env`` from the inside out, but for those that only watch or limit.

    >>> (doubled,) = wrappers_of(gym.wrappers.TransformReward(gym.make("Taxi-v4"), lambda r: 2 * r))
    >>> doubled.name, doubled.changes
    ('TransformReward', 'rewards')
    """
    inner, *wrappers = layers(env)
    return (built_into(inner.mdp) if isinstance(inner, MDPEnv) else ()) + tuple(
        WrapperRecord(type(wrapper).__name__, change, _sample(wrapper))
        for wrapper in wrappers
        if (change := change_by(wrapper)) is not None
    )


def built_into(mdp: MDP) -> tuple[WrapperRecord, ...]:
    """The wrappers that ``MDP.from_env`` explored through. Their masks are now the model's."""
    kept = [(name, change) for name, change in mdp.wrappers if change != "masks"]
    return tuple(WrapperRecord(name, change, BUILT_IN) for name, change in kept)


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


def mask_reader(env: gym.Env) -> MaskReader:
    """A reader of the legal actions that ``env`` shows."""
    return MaskReader(layers_of(env), lambda wrapper, actions: _outputs(wrapper, "action", actions))


def _sample(wrapper: gym.Wrapper) -> str | None:
    outputs = None
    if isinstance(wrapper, gym.RewardWrapper):
        outputs = _outputs(wrapper, "reward", list(SAMPLE_REWARDS))
    elif isinstance(wrapper, gym.ActionWrapper):
        outputs = _outputs(wrapper, "action", _items(wrapper.action_space))
    elif isinstance(wrapper, gym.ObservationWrapper):
        outputs = _outputs(wrapper, "observation", _items(wrapper.env.observation_space))
    outputs = outputs or _settings(wrapper)
    return hashlib.sha256(encoded(outputs)).hexdigest()[:16] if outputs else None


def _settings(wrapper: gym.Wrapper) -> list[Any]:
    """The plain arguments that a wrapper keeps under their own names, as ``self.k = k`` does."""
    kept = [(name, vars(wrapper).get(name)) for name in inspect.signature(type(wrapper)).parameters]
    return [(name, value) for name, value in kept if isinstance(value, Number | str | np.ndarray)]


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
