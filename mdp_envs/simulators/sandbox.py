"""A private copy of an environment, with stand-ins for its generators and without its recorders."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import gymnasium as gym

from mdp_envs.simulators.chance import Script
from mdp_envs.simulators.copying import Copier
from mdp_envs.simulators.generators import Dealer
from mdp_envs.simulators.objects import package_of
from mdp_envs.wrappers import is_recorder, layers_of

PAUSE = 100_003  # seconds between real episodes, so that a seed taken from the clock is another


class Sandbox:
    """A copy of ``env``. Call it only within ``copier.installed()``.

    Args:
        env: The original, which is not changed.
        script: Answers the copy's draws. With None they come from real, seeded generators.
        without: More wrappers to leave out.
    """

    def __init__(self, env: Any, script: Script | None, without: Sequence[Any] = ()) -> None:
        def substitute(wrapper: gym.Wrapper) -> Any:
            is_left_out = _only_watches(wrapper) or any(wrapper is other for other in without)
            return wrapper.env if is_left_out else wrapper

        packages = {package_of(type(layer)) for layer in layers_of(env)}
        self.dealer = Dealer(script or Script(0), is_real=script is None)
        self.copier = Copier(self.dealer, packages, substitute, guarded=script is not None)
        self.env = self.copier.copy(env)
        self.layers = layers_of(self.env)
        self.inner = self.layers[-1]
        if vars(self.inner).get("render_mode") == "human":
            self.inner.render_mode = None


def _only_watches(wrapper: gym.Wrapper) -> bool:
    """Whether a wrapper is a known recorder, or says that it is one and has no other duty."""
    has_duty = isinstance(wrapper, gym.ObservationWrapper) or hasattr(wrapper, "action_masks")
    return is_recorder(wrapper) or (getattr(wrapper, "preserves_model", False) and not has_duty)


class RealSteps(Sandbox):
    """A copy whose code and chance are untouched, against which a model can be checked.

    With ``seeds``, episodes start from each in turn, and go on at random.
    """

    def __init__(self, env: Any, seeds: Sequence[int] | None) -> None:
        super().__init__(env, script=None)
        self._seeds = None if seeds is None else cycle(seeds)

    def reset(self) -> Any:
        self.dealer.seconds_ahead += PAUSE
        seed = None if self._seeds is None else next(self._seeds)
        result = self.env.reset() if seed is None else self.env.reset(seed=seed)
        self.dealer.end_call(was_given_a_seed=seed is not None)
        return result

    def step(self, action: Any) -> Any:
        return self.env.step(action)
