"""The labels of an explored model, which show each state as the environment itself draws it."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mdp_envs.actions import as_label
from mdp_envs.labels import Labels, Picture
from mdp_envs.simulators.freezing import thaw
from mdp_envs.simulators.search import Graph
from mdp_envs.simulators.simulator import Simulator

LONGEST_LABEL = 60  # characters; a longer observation, such as a picture, is no name for a state


class Scenes(Labels):
    """A state is labelled by the first of these that tells all states apart.

    That is what ``state=`` returned, its observation, or the values of the simulator's attributes.
    With ``steps``, state ``h * S + s`` is labelled ``(h, the label of s)``. A pickle keeps the
    labels alone, since the pictures need the simulator.
    """

    def __init__(self, simulator: Simulator, graph: Graph, are_numbers: bool, steps: int) -> None:
        self._simulator, self._steps = simulator, steps
        self._are_numbers = are_numbers and steps == 1
        self._states, self._unread, self._depths = graph.states, graph.unread, graph.depths
        self._is_live = [rows is not None for rows in graph.rows]

    def __len__(self) -> int:
        return len(self._states) * self._steps

    def label(self, state: int) -> Hashable:
        h, s = divmod(state, len(self._states))
        return self._labels[s] if self._steps == 1 else (h, self._labels[s])

    def text(self, state: int) -> str:
        drawn = self._render(state, "ansi")
        return drawn if isinstance(drawn, str) else self._words(state)

    def picture(self, state: int) -> Picture:
        if self._size is None:
            from mdp_envs.pictures.words import picture_of_words

            return picture_of_words(self._words(state))
        drawn = self._render(state, "rgb_array")
        return np.full(self._size, 255, np.uint8) if drawn is None else np.array(drawn, np.uint8)

    @cached_property
    def _size(self) -> tuple[int, ...] | None:
        """The shape of the environment's pictures, if it draws any."""
        drawn = self._render(self._is_live.index(True), "rgb_array")
        return None if drawn is None else np.shape(drawn)

    def _render(self, state: int, mode: str) -> Any:
        s = state % len(self._states)
        if self._depths[s] < 0 or mode not in self._simulator.render_modes:
            return None
        try:
            return self._simulator.render(self._states[s], self._unread[s], mode)
        except Exception:  # its drawing library is missing, or it draws only if made to do so
            return None

    def _words(self, state: int) -> str:
        h, s = divmod(state, len(self._states))
        words = (
            "never reached" if self._depths[s] < 0 else self._simulator.describe(self._states[s])
        )
        return words if self._steps == 1 else f"step {h}, {words}"

    @cached_property
    def _labels(self) -> Sequence[Hashable]:
        simulator, states = self._simulator, self._states
        if self._are_numbers:
            return range(len(states))
        if simulator.name_state is not None:
            names = [thaw(state.name, []) for state in states]
            if self._tell_apart(names):
                return self._distinct(names)
        if not simulator.shows_lazily and _is_short(simulator.observations[0]):
            shown = [as_label(simulator.observations[state.observation]) for state in states]
            if self._tell_apart(shown):
                return self._distinct(shown)
        return self._distinct([simulator.describe(state) for state in states])

    def _tell_apart(self, labels: list[Any]) -> bool:
        live = [label for label, is_live in zip(labels, self._is_live, strict=True) if is_live]
        return all(isinstance(label, Hashable) for label in labels) and len(set(live)) == len(live)

    def _distinct(self, labels: list[Hashable]) -> list[Hashable]:
        """The labels, with a mark on each repeat. Live states have the first claim."""
        counts: Counter[Hashable] = Counter()
        for s in sorted(range(len(labels)), key=lambda s: not self._is_live[s]):
            counts[labels[s]] += 1
            if counts[labels[s]] > 1:
                labels[s] = f"{labels[s]} #{counts[labels[s]]}"
        return labels

    def __eq__(self, other: object) -> bool:
        return self is other or (self._are_numbers and other == range(len(self)))

    def __hash__(self) -> int:
        return len(self)

    def __reduce__(self) -> tuple:
        return (range, (len(self),)) if self._are_numbers else (tuple, (list(self),))


def _is_short(observation: Any) -> bool:
    return len(str(as_label(observation))) <= LONGEST_LABEL
