"""The legal actions that an environment shows, numbered as its outermost wrapper takes them."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import TaxiEnv

from mdp_envs.actions import actions_of, as_label

# translate(wrapper, actions): what an ActionWrapper makes of each action. None if that depends on
# the state or on chance, since such a translation cannot be undone.
Translate = Callable[[gym.ActionWrapper, list[Any]], list[Any] | None]


class MaskSizeError(ValueError):
    """An action mask has not one flag for each action."""


class MaskReader:
    """Reads a wrapper's ``action_masks()``, else ``info["action_mask"]``, else the inner one's.

    Args:
        layers: The wrappers, from the outside in, and the environment.
        translate: How to ask an action wrapper, without disturbing it.
    """

    def __init__(self, layers: Sequence[Any], translate: Translate) -> None:
        maskers = (i for i, layer in enumerate(layers) if hasattr(layer, "action_masks"))
        depth = next(maskers, len(layers) - 1)
        self._source, self._is_wrapper = layers[depth], depth < len(layers) - 1
        self.has_method = hasattr(self._source, "action_masks")
        self._n_actions = len(actions_of(layers[0].action_space))
        self._inner_actions = _inner_actions(layers[: depth + 1], translate)

    def read(self, info: dict[str, Any]) -> bytes | None:
        """A flag for each action, or None if no mask is shown."""
        source = self._source
        given = None if self._is_wrapper else info.get("action_mask")
        if given is None:
            given = source.action_masks() if self.has_method else None
        elif isinstance(source, TaxiEnv) and np.array_equal(given, source.action_mask(source.s)):
            return None  # Taxi marks the actions that have an effect. In its table, all are legal.
        if given is None:
            return None
        flags = np.hstack(given) if isinstance(given, tuple) else np.ravel(given)
        space = source.action_space
        if isinstance(space, gym.spaces.MultiDiscrete) and len(flags) == space.nvec.sum():
            parts = np.split(flags, space.nvec.cumsum()[:-1])  # a mask for each part of an action
            flags = np.all(np.meshgrid(*parts, indexing="ij"), axis=0).ravel()
        if self._inner_actions is not None and len(flags) == self._inner_actions[0]:
            flags = flags[self._inner_actions[1]]
        if len(flags) != self._n_actions:
            raise MaskSizeError(
                f"the action mask has {len(flags)} flags, but there are {self._n_actions} actions"
            )
        return flags.astype(bool).tobytes()


def _inner_actions(layers: Sequence[Any], translate: Translate) -> tuple[int, list[int]] | None:
    """If wrappers translate actions: how many the last layer has, and which each outer one is."""
    translators = [layer for layer in layers[:-1] if isinstance(layer, gym.ActionWrapper)]
    if not translators:
        return None
    actions = actions_of(layers[0].action_space)
    for wrapper in translators:
        actions = translate(wrapper, actions) or actions
    try:
        inner = [as_label(action) for action in actions_of(layers[-1].action_space)]
        return len(inner), [inner.index(as_label(action)) for action in actions]
    except ValueError:  # the inner actions are continuous
        return None
