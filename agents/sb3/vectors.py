"""Stable-Baselines3's vector environments: what is inside them, and what their wrappers do."""

from typing import Any

import gymnasium as gym

from agents.sb3 import is_a
from mdp_envs.wrappers import is_sb3_vector

# The first three only record. `through_wrappers` repeats what the other two do.
KNOWN_WRAPPERS = (
    "VecMonitor",
    "VecCheckNan",
    "VecVideoRecorder",
    "VecNormalize",
    "VecTransposeImage",
)


def members(vector: Any) -> list[gym.Env]:
    """The environments in a ``DummyVecEnv``, without the ``Monitor`` that is put round each."""
    check_wrappers(vector)
    if not is_local(vector):
        raise TypeError(
            f"the environments of a {type(vector.unwrapped).__name__} cannot be read from here: "
            "pass a single environment, as gym.make returns it"
        )
    return [env.env if is_a(env, "Monitor") else env for env in vector.unwrapped.envs]


def is_local(vector: Any) -> bool:
    """Whether ``vector`` keeps its environments in this process."""
    return is_sb3_vector(vector) and hasattr(vector.unwrapped, "envs")


def check_wrappers(vector: Any) -> None:
    """Refuse a wrapper of ``vector`` whose effect on observations cannot be repeated here."""
    for wrapper in _wrappers(vector):
        if not any(is_a(wrapper, name) for name in KNOWN_WRAPPERS):
            raise ValueError(
                f"{type(wrapper).__name__} may change the problem, and a vector's wrapper is no "
                "part of a model: wrap the single environment instead, such as with Gymnasium's "
                "FrameStackObservation in place of VecFrameStack"
            )


def normalizes(vector: Any) -> bool:
    """Whether ``vector`` has a ``VecNormalize``."""
    return any(is_a(wrapper, "VecNormalize") for wrapper in _wrappers(vector))


def through_wrappers(vector: Any, observations: Any) -> Any:
    """A batch of the environments' observations, as ``vector`` hands it to a model."""
    for wrapper in _wrappers(vector):
        if is_a(wrapper, "VecNormalize"):
            observations = wrapper.normalize_obs(observations)
        elif is_a(wrapper, "VecTransposeImage"):
            observations = wrapper.transpose_observations(observations)
    return observations


def _wrappers(vector: Any) -> list[Any]:
    """From the inside out."""
    return [*_wrappers(vector.venv), vector] if is_a(vector, "VecEnvWrapper") else []
