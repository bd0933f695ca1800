"""A process that remembers its last few observations, as an ordinary model."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from mdp_envs.importers import explore
from mdp_envs.model import MDP
from mdp_envs.options import check_int


def with_memory(outcomes: explore.Dynamics, k: int, *, initial: Any, **options: Any) -> MDP:
    """The model whose state is the tuple of the last ``k`` observations, oldest first.

    Args:
        outcomes: ``outcomes(history, action)`` yields ``(probability, observation, reward)``, with
            a fourth item ``True`` where the episode ends.
        k: The length of a history. It is shorter at first.
        initial: The first observation, or ``{observation: chance}``.
        **options: The other keywords of ``MDP.from_function``, of which ``actions`` and ``gamma``
            are required. Its functions receive histories.

    Example:
        >>> def coin(history, guess):  # it repeats what it showed two throws ago
        ...     yield 1, history[0], guess == history[0]
        >>> with_memory(coin, 2, initial="heads", actions=["heads", "tails"], gamma=0.9).states
        (('heads',), ('heads', 'heads'))
    """
    k = check_int("k", k, 1)

    def remembered(history: tuple, action: Hashable) -> Iterator[tuple]:
        for probability, observation, *rest in outcomes(history, action):
            yield probability, (*history, observation)[-k:], *rest

    starts = initial if isinstance(initial, Mapping) else {initial: 1.0}
    histories = {(observation,): chance for observation, chance in starts.items()}
    return MDP.from_function(remembered, initial=histories, **options)
