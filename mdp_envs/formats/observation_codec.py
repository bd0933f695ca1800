"""Observations and their space as JSON data and a few stacked arrays, with no pickle."""

import string
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from mdp_envs.observations import Observations

LONGEST_TEXT = 10_000


def encode(observations: Observations) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """A header's entry, and the arrays that it refers to. Equal observations are kept once."""
    stacks: dict[tuple, list[NDArray]] = {}
    numbers: dict[tuple, int] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and not isinstance(value, str):
            kind = value.dtype.str, value.shape
            stacks.setdefault(kind, []).append(value)  # type: ignore[arg-type]
            place = [numbers.setdefault(kind, len(numbers)), len(stacks[kind]) - 1]
            return {"array" if isinstance(value, np.ndarray) else "number": place}
        if isinstance(value, spaces.Space):
            name, arguments = _space_recipe(value)
            return {"space": name, "arguments": plain(arguments)}
        if isinstance(value, Mapping):
            return {"dict": [plain(item) for item in value.items()]}
        if isinstance(value, spaces.GraphInstance):
            return {"graph": plain(tuple(value))}
        if isinstance(value, tuple | list):
            items = [plain(item) for item in value]
            return items if isinstance(value, tuple) else {"list": items}
        if value is None or isinstance(value, str | int | float):
            return value
        raise ValueError(
            f"an observation holds a {type(value).__name__}, which cannot be saved without pickle: "
            "save mdp.replace(observations=None)"
        )

    entry = {"space": plain(observations.space), "distinct": plain(tuple(observations.distinct))}
    arrays = {f"observed_{numbers[kind]}": np.stack(stack) for kind, stack in stacks.items()}
    return entry, arrays | {"observation_ids": observations.ids}


def _space_recipe(space: Any) -> tuple[str, dict[str, Any]]:
    """The name of a class in ``gymnasium.spaces``, and the keywords that make an equal space."""
    match space:
        case spaces.Discrete():
            return "Discrete", {"n": space.n, "start": space.start, "dtype": space.dtype.str}
        case spaces.MultiDiscrete():
            keywords = {"nvec": space.nvec, "start": space.start, "dtype": space.dtype.str}
            return "MultiDiscrete", keywords
        case spaces.Box():
            return "Box", {"low": space.low, "high": space.high, "dtype": space.dtype.str}
        case spaces.MultiBinary():
            return "MultiBinary", {"n": space.n}
        case spaces.Dict():  # as pairs, which keep their order
            return "Dict", {"spaces": list(space.spaces.items())}
        case spaces.Tuple():
            return "Tuple", {"spaces": space.spaces}
        case spaces.OneOf():
            return "OneOf", {"spaces": space.spaces}
        case spaces.Sequence():
            return "Sequence", {"space": space.feature_space, "stack": space.stack}
        case spaces.Graph():
            return "Graph", {"node_space": space.node_space, "edge_space": space.edge_space}
        case spaces.Text():
            lengths = {"max_length": space.max_length, "min_length": space.min_length}
            return "Text", lengths | {"charset": "".join(space.character_list)}
    if space.dtype is not None and space.dtype.kind == "U":  # such as MiniGrid's missions
        return "Text", {"max_length": LONGEST_TEXT, "min_length": 0, "charset": string.printable}
    raise ValueError(
        f"the space {type(space).__name__} cannot be saved without pickle: "
        "save mdp.replace(observations=None), or give it another `observation_space`"
    )


def decode(entry: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Observations:
    """The observations that ``encode`` was given."""

    def value_of(data: Any) -> Any:
        match data:
            case list():
                return tuple(map(value_of, data))
            case {"array": [stack, row]}:
                return arrays[f"observed_{stack}"][row, ...]
            case {"number": [stack, row]}:
                return arrays[f"observed_{stack}"][row]
            case {"list": items}:
                return list(map(value_of, items))
            case {"dict": pairs}:
                return dict(map(value_of, pairs))
            case {"graph": parts}:
                return spaces.GraphInstance(*value_of(parts))
            case {"space": name, "arguments": arguments}:
                kind = vars(spaces)[name]
                if not (isinstance(kind, type) and issubclass(kind, spaces.Space)):
                    raise ValueError(f"{name} is no space")
                return kind(**value_of(arguments))
        return data

    distinct, ids = value_of(entry["distinct"]), arrays["observation_ids"]
    if ids.dtype.kind != "i" or ids.ndim != 1 or not 0 <= ids.min() <= ids.max() < len(distinct):
        raise ValueError("a state's observation is missing")
    return Observations(value_of(entry["space"]), distinct, ids)
