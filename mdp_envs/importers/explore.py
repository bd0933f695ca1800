"""Reading a model from a function, by a breadth-first search of all that can be reached."""

import math
from array import array
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from itertools import compress, islice
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdp_envs import checks
from mdp_envs.errors import Fault
from mdp_envs.lookup import Lookup
from mdp_envs.outcomes import NO_STATE, check_size, group_outcomes
from mdp_envs.rounding import is_impossible

MAX_STATES = 1_000_000
OUTCOMES_PER_STATE = 50  # max_states times this many outcomes stops a function that never ends

Dynamics = Callable[[Any, Any], Iterable[tuple]]
Actions = Iterable[Hashable] | Callable[[Any], Iterable[Hashable]]
Property = Callable[[Any], Any]  # a function of a state's label

REMEDIES = {
    Fault.NO_ACTION: "give it one that pays a finite reward, or let `terminal` be true of it",
    Fault.NO_OUTCOME: (
        "if the action is unavailable, leave it out of `actions(state)`; "
        "if the state is final, let `terminal` be true of it"
    ),
    Fault.SHORT_SUM: "if the rest ends the episode, yield it with a fourth item, True",
}


def read(
    outcomes: Dynamics,
    *,
    initial: Any,
    actions: Actions,
    states: Iterable[Hashable] | None,
    terminal: Any,
    mask: Property | None,
    player: Property | None,
    reference: Any,
    max_states: int,
) -> dict[str, Any]:
    """The keywords of the ``MDP``. See ``MDP.from_function`` for the arguments."""
    if not isinstance(initial, Mapping | Hashable):
        raise TypeError(
            f"initial must be a hashable state, such as a tuple, or {{state: chance}}: {initial!r}"
        )
    if isinstance(terminal, Set | list) and not any(isinstance(x, bool) for x in terminal):
        terminal = set(terminal).__contains__
    for name, given in ("terminal", terminal), ("mask", mask), ("player", player):
        if given is not None and not callable(given):
            raise TypeError(f"{name} must be a function of the state, not {given!r:.60}")
    start = initial if isinstance(initial, Mapping) else {initial: 1.0}
    search = _Search(outcomes, actions, start, states, max_states)
    while search.waiting:
        state = search.waiting.popleft()
        if terminal is None or not terminal(state):
            search.expand(state, mask, is_minimiser=player is not None and player(state) == 1)

    labels, action_labels = tuple(search.state_number), tuple(search.action_number)
    shape = len(labels), max(len(action_labels), 1)
    check_size(*shape)
    source, choice, target, ending = np.reshape(search.indices, (-1, 4)).T
    chance, paid = np.reshape(search.amounts, (-1, 2)).T
    legal = np.zeros(shape, dtype=bool)
    legal[tuple(np.reshape(search.legal_pairs, (-1, 2)).T)] = True
    live = np.asarray(legal.any(axis=1))
    if callable(reference) or isinstance(reference, Mapping):
        reference = _reference(reference, search, live)
    return {
        "table": group_outcomes(shape, source, choice, target, chance, paid, ending == 1),
        "shape": shape,
        "initial": start,
        "terminal": ~live,
        "mask": legal,
        "player": player and [player(x) if live[s] else 0 for s, x in enumerate(labels)],
        "reference": reference,
        "states": labels,
        "actions": action_labels or None,
    }


class _Search:
    """The states and outcomes found so far. States and actions are numbered as they are met."""

    def __init__(
        self,
        outcomes: Dynamics,
        actions: Actions,
        start: Iterable[Hashable],
        states: Iterable[Hashable] | None,
        max_states: int,
    ) -> None:
        self.outcomes, self.max_states = outcomes, max_states
        self.budget = OUTCOMES_PER_STATE * max_states  # the outcomes that may still be read
        self.actions = actions if callable(actions) else _listed(actions, self.budget, "`actions`")
        self.has_all_states = states is not None
        first = start if states is None else _listed(states, max_states, "`states`")
        self.state_number = {state: s for s, state in enumerate(first)}
        fixed = [] if callable(self.actions) else self.actions
        self.action_number = {action: a for a, action in enumerate(fixed)}
        self.waiting, self.queued = deque(self.state_number), set(self.state_number)
        self.legal_pairs = array("q")  # state, action
        self.indices = array("q")  # of each outcome: state, action, next state, terminated
        self.amounts = array("d")  # of each outcome: probability, reward

    def actions_of(self, state: Hashable) -> list[Hashable]:
        if not callable(self.actions):
            return self.actions
        return _listed(self.actions(state), self.budget, f"actions({state!r})")

    def expand(self, state: Hashable, mask: Property | None, is_minimiser: bool) -> None:
        """Record the outcomes of each legal action of ``state``."""
        s, listed = self.state_number[state], self.actions_of(state)
        if mask is not None:
            allowed = checks.flags(f"mask({state!r})", mask(state), (len(listed),), default=True)
            listed = list(compress(listed, allowed))
        barring = math.inf if is_minimiser else -math.inf
        for action in listed:
            a = self.action_number.setdefault(action, len(self.action_number))
            self.legal_pairs.extend((s, a))
            self._record(state, action, s, a, barring)

    def _record(self, state: Hashable, action: Hashable, s: int, a: int, barring: float) -> None:
        number, indices, amounts = self.state_number, self.indices, self.amounts
        before = len(number), len(self.waiting), len(amounts) // 2
        for p, successor, reward, ends in _unpacked(self.outcomes, state, action):
            self.budget -= 1
            if self.budget < 0 or len(number) > self.max_states:
                raise ValueError(
                    f"the model is still growing at state {state!r}, after {len(number):,} states "
                    f"and {len(amounts) // 2:,} outcomes: "
                    "bound the states and their outcomes, or raise `max_states`"
                )
            if p == 0:
                if reward == barring:  # it bars the action if no other outcome is possible
                    indices.extend((s, a, s, False))
                    amounts.extend((p, reward))
                continue
            if reward == barring:  # where a barred action leads is no part of the model
                self._forget_since(*before)
                indices.extend((s, a, s, False))
                amounts.extend((p, reward))
                return
            if self.has_all_states and successor not in number:
                if not ends:
                    raise ValueError(
                        f"state {state!r}, action {action!r} leads to {successor!r}, "
                        "which is not in `states`"
                    )
                indices.extend((s, a, NO_STATE, ends))
            else:
                indices.extend((s, a, number.setdefault(successor, len(number)), ends))
            amounts.extend((p, reward))
            if not ends and successor not in self.queued:
                self.queued.add(successor)
                self.waiting.append(successor)

    def _forget_since(self, n_states: int, n_waiting: int, n_outcomes: int) -> None:
        while len(self.state_number) > n_states:
            self.state_number.popitem()
        while len(self.waiting) > n_waiting:
            self.queued.remove(self.waiting.pop())
        del self.indices[4 * n_outcomes :], self.amounts[2 * n_outcomes :]


def _listed(labels: Any, limit: int, owner: str) -> list[Hashable]:
    kind = "states" if owner == "`states`" else "actions"
    if not isinstance(labels, Iterable):
        raise TypeError(f"{owner} must list the {kind}, as range(4) does, not be {labels!r}")
    listed = list(islice(labels, limit + 1))
    if len(listed) > limit:
        raise ValueError(f"{owner} lists too many {kind}: bound them, or raise `max_states`")
    return list(dict.fromkeys(listed))


def _unpacked(
    outcomes: Dynamics, state: Hashable, action: Hashable
) -> Iterator[tuple[float, Hashable, float, bool]]:
    """The function's outcomes as four checked items. What cannot matter is not looked at."""
    given: Any = outcomes(state, action)
    for outcome in given if hasattr(given, "__iter__") else [given]:
        try:
            p, successor, reward, ends = outcome if len(outcome) == 4 else (*outcome, False)
            p = math.nan if p is None else float(p)
            if p <= 0 and is_impossible(p):
                yield (
                    0.0,
                    None,
                    float(reward) if isinstance(reward, float | np.floating) else 0.0,
                    False,
                )
            elif math.isinf(reward := float(reward)):
                yield p, state, reward, False
            else:
                hash(successor)
                yield p, successor, reward, checks.flag(ends)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"state {state!r}, action {action!r}: the function must yield (probability, "
                f"next_state, reward), and may add terminated, but gave {outcome!r}: {error}"
            ) from None


def _reference(given: Any, search: _Search, live: NDArray[np.bool_]) -> NDArray[np.float64]:
    """``(S, A)`` weights, from a function or a dict of the state, or one dict for all states."""
    actions = Lookup("action", tuple(search.action_number))
    is_shared = isinstance(given, Mapping) and all(isinstance(w, Real) for w in given.values())
    table = np.ones((len(live), max(len(actions.labels), 1)))
    for state, s in compress(search.state_number.items(), live):
        row = given if is_shared else given(state) if callable(given) else given.get(state)
        if not isinstance(row, Mapping):
            listed = search.actions_of(state)
            if np.shape(row) != (len(listed),):
                raise ValueError(
                    f"the reference of state {state!r} must be {{action: weight}}, or a weight "
                    f"for each of its {len(listed)} actions, not {row!r:.60}"
                )
            row = dict(zip(listed, row, strict=True))
        table[s] = 0
        for action, weight in row.items():
            table[s, actions.find(action, "the reference")] = weight
    return table
