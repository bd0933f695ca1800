"""Calling a function that may be a torch network, and reading what it returns."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Conversions = dict[str, Callable[[NDArray], Any]]  # by what they make of an array, in words


class UnreadableAnswer(ValueError):
    """A function ran, but did not return what was asked of it."""


def taking_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """``function`` for NumPy arrays, whether it wants those or tensors, alone or in a batch.

    The first conversion that works is kept for all later calls. Other arguments pass as they are.

    Example:
        >>> taking_arrays(lambda batch: batch.argmax(axis=1))(np.array([3, 5]))
        array([1])
    """
    conversions: Conversions = {"an array": lambda x: x, "a batch of one array": lambda x: x[None]}
    if torch := sys.modules.get("torch"):
        tensor = partial(torch.as_tensor, dtype=torch.float32)
        conversions |= {"a tensor": tensor, "a batch of one tensor": lambda x: tensor(x[None])}
    return partial(_call, function, conversions)


def to_array(values: Any) -> NDArray:
    """A copy as an array, also of a torch tensor that is on a GPU or has a gradient."""
    return np.array(values.detach().cpu().numpy() if hasattr(values, "detach") else values)


def unwrap_distribution(answer: Any) -> Any:
    """The probabilities of a torch ``Categorical``, and any other answer as it is."""
    return getattr(answer, "probs", answer)


def _call(function: Callable[..., Any], conversions: Conversions, *arguments: Any) -> Any:
    if not all(isinstance(x, np.ndarray) for x in arguments):
        return function(*arguments)
    errors = {}
    for name, convert in list(conversions.items()):
        try:
            answer = function(*(convert(x.copy()) for x in arguments))
        except Exception as raised:  # a network may raise anything at another kind of input
            errors[name] = raised
        else:
            conversions.clear()
            conversions[name] = convert
            return answer

    if unreadable := [e for e in errors.values() if isinstance(e, UnreadableAnswer)]:
        raise unreadable[0]
    (first, error), *others = errors.items()
    shapes = " and ".join(str(x.shape) for x in arguments)
    error.add_note(f"The function was given {first}, of shape {shapes}.")
    for name, other in others:
        if repr(other) != repr(error):
            error.add_note(f"With {name}: {other!r}.")
    raise error
