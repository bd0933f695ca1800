"""A model as it is seen through an observation wrapper."""

from copy import copy
from weakref import WeakKeyDictionary

import gymnasium as gym

from mdp_envs.model import MDP
from mdp_envs.observations import observation_key

_views: WeakKeyDictionary[gym.Wrapper, tuple[MDP, MDP]] = WeakKeyDictionary()


def seen_through(wrapper: gym.ObservationWrapper, mdp: MDP) -> MDP:
    """``mdp``, with each observation passed through ``wrapper``."""
    base, view = _views.get(wrapper, (None, mdp))
    if base is not mdp:
        generator = wrapper.np_random.bit_generator
        before = generator.state
        shown = [copy(wrapper.observation(seen)) for seen in mdp.observations]
        again = [observation_key(wrapper.observation(seen)) for seen in mdp.observations[::-1]]
        drew, generator.state = generator.state != before, before
        if drew or list(map(observation_key, shown)) != again[::-1]:
            raise ValueError(
                f"what {type(wrapper).__name__} shows does not follow from the state alone: "
                "call MDP.from_env(env), which enumerates its chance and its memory"
            )
        view = mdp.replace(observations=shown, observation_space=wrapper.observation_space)
        _views[wrapper] = mdp, view
    return view
