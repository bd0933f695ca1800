"""Saving a tabular agent, so that it goes on learning exactly where it stopped."""

import math
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from agents.core.compiling import is_ours
from agents.storage import archives

if TYPE_CHECKING:
    from agents.core.learner import Learner

KIND = "tabular agent"
COMMON_OPTIONS = "gamma", "alpha", "epsilon", "seed", "episode_steps"


def save(agent: "Learner", path: str | PathLike) -> None:
    options = {name: getattr(agent.settings, name) for name in ("gamma", "alpha", "epsilon")}
    options = {name: value for name, value in options.items() if not math.isnan(value)}
    options |= {"seed": agent.seed, "episode_steps": agent.settings.episode_steps, **agent.options}
    tables = {name: value for name, value in options.items() if isinstance(value, np.ndarray)}
    header = {
        "class": type(agent).__name__,
        "ours": is_ours(type(agent)) and "rule" not in vars(agent),
        "options": {name: value for name, value in options.items() if name not in tables},
        "position": [int(part) for part in agent._position] if agent.compiled else [0, 0, 0],
        "generators": {name: rng.bit_generator.state for name, rng in _generators(agent).items()},
    }
    arrays = {"Q": agent.Q, "visits": agent.visits, "mask": agent.mask, "sign": agent._sign}
    arrays["tally"] = agent._tally
    arrays |= {f"option.{name}": table for name, table in tables.items()}
    arrays |= {f"memory.{name}": array for name, array in _parts(agent.memory).items()}
    archives.write(path, KIND, header, arrays)


def load(cls: Any, path: str | PathLike, env: Any, **changes: Any) -> Any:
    header, arrays = archives.read(path, KIND)
    try:
        name, ours = header["class"], header["ours"]
        position, generators = header["position"], header["generators"]
        options = header["options"] | _group(arrays, "option.")
        Q, visits, mask, sign = (arrays[key] for key in ("Q", "visits", "mask", "sign"))
    except KeyError as missing:
        raise ValueError(f"{path} is damaged: it has no {missing}") from None
    memory = _group(arrays, "memory.")

    if hasattr(cls, "rule"):  # one algorithm was asked for, as by QLearning.load
        if cls.__name__ != name:
            raise ValueError(f"{path} holds a {name}, not a {cls.__name__}: use agents.load")
    elif ours:
        cls = archives.saved_class(cls, name, path)
    else:  # a user's rule or class, whose code is not in the file
        options = {key: value for key, value in options.items() if key in COMMON_OPTIONS}
        if "rule" in changes:
            options["memory"] = memory.get("array")
        else:
            options |= {"rule": _rule_not_given, "compiled": False}
    agent = cls(env, **options | changes)

    if {Q.shape, visits.shape, mask.shape} != {agent.Q.shape}:
        raise ValueError(
            f"{path} has a table of shape {Q.shape}, but this environment needs {agent.Q.shape}"
        )
    if agent._model is not None and ((mask != agent.mask).any() or (sign != agent._sign).any()):
        raise ValueError(f"{path} was trained where other actions are legal than here")
    agent.Q[:], agent.visits[:], agent.mask[:], agent._sign[:] = Q, visits, mask, sign
    agent._tally[:] = arrays.get("tally", [visits.sum(), 0])  # the first files have none
    if name == "MonteCarlo" and memory.pop("alphas", None) is not None:  # nor counts of returns
        memory = _parts(agent.memory) | memory | {"counts": visits}
    if agent.rule is not _rule_not_given:
        agent.memory = _restored(agent.memory, memory, path)
    if "seed" not in changes:
        for key, rng in _generators(agent).items():
            rng.bit_generator.state = generators.get(key, rng.bit_generator.state)
    state, action, time = position
    if not agent.compiled:  # its environment starts afresh, and must not replay the first episodes
        agent._world.seed += agent.num_timesteps
    elif time > 0 and 0 <= state < len(Q) and action in np.flatnonzero(mask[state]):
        agent._position = state, action, time  # checked, since compiled code trusts its indices
    return agent


def _rule_not_given(Q: Any, step: Any, memory: Any) -> None:
    raise TypeError("a file holds no code: to go on learning, pass your `rule=` to load")


def _generators(agent: "Learner") -> dict[str, np.random.Generator]:
    own = {"agent": agent._rng, "predict": agent._predict_rng}
    return own | ({"world": agent._world.rng} if agent.compiled else {})


def _parts(memory: Any) -> dict[str, np.ndarray]:
    """The arrays in a rule's memory. Its other fields are settings, which never change."""
    if memory is None:
        return {}
    if isinstance(memory, np.ndarray):
        return {"array": memory}
    if not hasattr(memory, "_asdict"):
        raise TypeError(f"only arrays and named tuples can be saved as memory, not {type(memory)}")
    return {name: part for name, part in memory._asdict().items() if isinstance(part, np.ndarray)}


def _restored(memory: Any, saved: dict[str, np.ndarray], path: Any) -> Any:
    """``memory``, with the saved arrays in place of its own."""
    parts = _parts(memory)
    if parts.keys() != saved.keys():
        raise ValueError(f"{path} has the memory {list(saved)}: pass a `memory=` with those fields")
    for name, part in parts.items():
        if part.shape == saved[name].shape:
            part[...] = saved[name]  # in place, for it may be the agent's own `visits` or `mask`
        elif part is memory:
            memory = saved[name]
        else:  # an array that grows, as Dyna-Q's model does
            memory = memory._replace(**{name: saved[name]})
    return memory


def _group(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """The arrays whose names begin with ``prefix``, named without it."""
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
