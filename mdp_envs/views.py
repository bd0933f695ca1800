"""A model as it is seen through an observation wrapper, if that is a function of the observation.

The wrapper is tried on a copy, in which a draw, a change to any object, or a look at the state of
the environment underneath stops it. So chance or memory is refused, and never sampled once.
"""

import operator
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple, NoReturn
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np

from mdp_envs.errors import ModelUnknown
from mdp_envs.model import MDP
from mdp_envs.observations import Observations, observation_key
from mdp_envs.simulators.chance import Script, Unexplorable
from mdp_envs.simulators.copying import Variable
from mdp_envs.simulators.heap import Heap, StartAgain
from mdp_envs.simulators.leaks import watching_global_generators
from mdp_envs.simulators.objects import give_own_class
from mdp_envs.simulators.sandbox import Sandbox
from mdp_envs.simulators.watching import Inventory, Watch
from mdp_envs.wrappers import ONE_FOR_ONE, layers_of, stepping_classes

ASKED_TWICE = 1000  # observations, in case of chance that no stand-in covers
TRIAL_STEPS = 20  # to see in which attributes an environment keeps its state


class View(NamedTuple):
    """A model through a wrapper, with what tells whether the wrapper is still the same."""

    base: MDP
    mdp: MDP
    watch: Watch
    variables: list[Variable]
    values: list[Any]

    def is_current(self, base: MDP) -> bool:
        values = (variable.value for variable in self.variables)
        is_same = self.base is base and all(map(operator.is_, values, self.values))
        return is_same and self.watch.is_unchanged()


_views: WeakKeyDictionary[gym.Wrapper, View] = WeakKeyDictionary()


def seen_through(wrapper: gym.ObservationWrapper, base: MDP) -> MDP:
    """``base``, with each observation passed through ``wrapper``: the same object on each call."""
    old = _views.get(wrapper)
    if old is not None and old.is_current(base):
        return old.mdp
    try:
        with watching_global_generators():
            sandbox = Sandbox(wrapper, Script(max_ways=0))
            shown = _shown(sandbox, base.observations)
    except (Unexplorable, StartAgain):
        raise ModelUnknown(
            f"what {type(wrapper).__name__} shows does not follow from the observation alone: it "
            "draws at random, keeps a state, or looks into the environment. Call MDP.from_env(env)"
        ) from None
    mdp = base.replace(observations=Observations(wrapper.observation_space, *shown))
    if old is not None and old.base is base and old.mdp.observations == mdp.observations:
        mdp = old.mdp
    variables = sandbox.copier.variables
    values = [variable.value for variable in variables]
    inside = {id(layer) for layer in layers_of(wrapper.env)}
    found = Inventory([("", value) for value in [wrapper, *values]], excluded=inside)
    watch = Watch(found.namespaces, found.containers, found.arrays)
    _views[wrapper] = View(base, mdp, watch, variables, values)
    return mdp


def _shown(sandbox: Sandbox, given: Observations) -> tuple[Any, Any]:
    """What the wrapper makes of each distinct observation, and which of them each state shows."""
    wrapper = sandbox.env
    if not all(kind in ONE_FOR_ONE for kind in stepping_classes(type(wrapper))):
        raise Unexplorable("its own step or reset may keep a state")
    with sandbox.copier.installed():
        _hide_state(sandbox)
        heap = Heap(sandbox.layers, sandbox.copier.variables)
        heap.begin()
        shown = []
        for observation in given.distinct:
            seen = wrapper.observation(_copy(observation))
            shown.append(_copy(seen))
            heap.take_values()
        for i in reversed(range(min(len(shown), ASKED_TWICE))):
            again = wrapper.observation(_copy(given.distinct[i]))
            if observation_key(again) != observation_key(shown[i]):
                raise Unexplorable("it answered in two ways")
    if sandbox.dealer.script.refusal is not None:
        raise sandbox.dealer.script.refusal
    is_array = isinstance(wrapper.observation_space, gym.spaces.Box) and isinstance(
        shown[0], np.ndarray
    )
    return np.stack(shown) if is_array else shown, given.ids


def _copy(observation: Any) -> Any:
    return observation.copy() if hasattr(observation, "nbytes") else deepcopy(observation)


def _hide_state(sandbox: Sandbox) -> None:
    """Make it an error to read the attributes that hold the innermost environment's state."""
    inner, names = sandbox.inner, {"s", "state", "elapsed_steps"}
    if not isinstance(getattr(inner, "mdp", None), MDP):
        before, sandbox.dealer.is_real = dict(vars(inner)), True
        with suppress(Exception):  # it need not be able to step at all
            for _ in range(TRIAL_STEPS):
                inner.reset()
                inner.step(inner.action_space.sample())
                names |= {
                    name for name, value in vars(inner).items() if value is not before.get(name)
                }
        sandbox.dealer.is_real = False

    def refuse(env: Any) -> NoReturn:
        raise Unexplorable("it looks into the environment")

    give_own_class(inner, dict.fromkeys(names, property(refuse)))
