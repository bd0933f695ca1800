"""Training functions, ``train(env_id, gamma, steps, seed)``, and reading what they return."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents import sb3
from agents.reading.tensors import UnreadableAnswer, taking_arrays, to_array, unwrap_distribution
from agents.sb3.learning import functions_of

Train = Callable[[str, float, int, int], Any]
NAMES = "env_id", "gamma", "steps", "seed"
KEYS = {"Q", "V", "policy"}
SIGNATURE = f"train({', '.join(NAMES)})"


def accepts(function: Any, *arguments: Any, **keywords: Any) -> bool:
    """Whether the signature of ``function`` allows this call."""
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


def is_training(function: Any) -> bool:
    """Whether ``function`` takes a training function's four arguments, by name or by position."""
    return accepts(function, *NAMES) or accepts(function, **dict.fromkeys(NAMES))


def call(train: Any, env_id: str, gamma: float, steps: int, seed: int) -> Any:
    """Call by name if ``train`` has these names, since it may have them in another order."""
    arguments = dict(zip(NAMES, (env_id, gamma, steps, seed), strict=True))
    has_names = arguments.keys() <= inspect.signature(train).parameters.keys()
    return (
        train(**arguments)
        if has_names and accepts(train, **arguments)
        else train(*arguments.values())
    )


def is_dict_of_functions(agent: Any) -> bool:
    """Whether ``agent`` is such a dict as a training function returns."""
    is_named_so = isinstance(agent, Mapping) and agent.keys() <= KEYS
    return is_named_so and any(map(callable, agent.values()))


class Functions:
    """A trained learner's functions, with their answers checked and made into arrays.

    Each may take an array or a torch tensor, alone or as a batch of one, and return either.

    Args:
        trained: A dict with any of ``"Q"``, ``"V"`` and ``"policy"``, or an SB3 model.
        n_actions: How many discrete actions there are.
    """

    def __init__(self, trained: Any, n_actions: int) -> None:
        given = functions_of(trained) if sb3.is_model(trained) else trained
        if not isinstance(given, Mapping) or not given or not given.keys() <= KEYS:
            found = f"the keys {list(given)}" if isinstance(given, Mapping) else repr(given)[:80]
            raise TypeError(
                f'{SIGNATURE} must return {{"Q": function}}, {{"policy": function, "V": critic}}, '
                f'{{"policy": function}} or a Stable-Baselines3 model, not {found}'
            )
        self._functions = {name: f for name, f in given.items() if f is not None}
        for name, function in self._functions.items():
            if not callable(function):
                kind = type(function).__name__
                raise TypeError(
                    f'"{name}" must be a function of an observation, not of type {kind}'
                )
        self._n_actions = n_actions
        self._readers: dict[str, Callable[..., NDArray]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._functions

    def Q(self, observation: NDArray) -> NDArray[np.float64]:
        """``(A,)``: the value of each discrete action."""
        return self._call("Q", partial(_numbers, "Q", self._n_actions), observation)

    def Q_at(self, observation: NDArray, action: NDArray) -> float:
        """The value of a continuous action."""
        return self._call("Q", partial(_numbers, "Q", 1), observation, action).item()

    def V(self, observation: NDArray) -> float:
        """The value of the state."""
        return self._call("V", partial(_numbers, "V", 1), observation).item()

    def action(self, observation: NDArray) -> NDArray[np.float64]:
        """``(1,)``: the continuous action."""
        return self._call("policy", _continuous_action, observation)

    def probabilities(self, observation: NDArray) -> NDArray[np.float64]:
        """``(A,)``: the chance of each discrete action."""
        return self._call("policy", partial(_probabilities, self._n_actions), observation)

    def _call(self, name: str, read: Callable[[Any], NDArray], *arguments: NDArray) -> NDArray:
        """``read`` the answer of the function ``name``."""
        if name not in self._readers:
            function = self._functions[name]
            self._readers[name] = taking_arrays(lambda *given: read(function(*given)))
        try:
            return self._readers[name](*arguments)
        except Exception as error:
            if not isinstance(error, UnreadableAnswer):
                takes = "an observation and an action" if len(arguments) == 2 else "one observation"
                error.add_note(f'The function "{name}" is called with {takes}, in float32.')
            raise


def _numbers(name: str, size: int, answer: Any) -> NDArray[np.float64]:
    is_sequence = isinstance(answer, list | tuple)
    numbers = np.array([to_array(x) for x in answer]) if is_sequence else to_array(answer)
    if numbers.size != size or numbers.dtype.kind not in "iuf":
        wanted = "one number" if size == 1 else f"{size} numbers, one for each action"
        raise UnreadableAnswer(f'the function "{name}" must return {wanted}, not {answer!r}')
    return numbers.astype(float).ravel()


def _continuous_action(answer: Any) -> NDArray[np.float64]:
    return _numbers("policy", 1, answer.sample() if hasattr(answer, "log_prob") else answer)


def _probabilities(n_actions: int, answer: Any) -> NDArray[np.float64]:
    answer = unwrap_distribution(answer)
    if (action := to_array(answer)).size == 1 and action.dtype.kind in "iu":
        answer = 1.0 * (np.arange(n_actions) == action.item())
    chances = _numbers("policy", n_actions, answer)
    if (chances < 0).any() or abs(chances.sum() - 1) > 1e-3:
        raise UnreadableAnswer(
            f'the function "policy" must return probabilities or an action, not {chances}: '
            "if those are logits, apply a softmax"
        )
    return chances / chances.sum()
