"""Telling early that a simulator's states have no end, and naming the part that grows."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from operator import length_hint
from random import Random
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mdp_envs.actions import as_label
from mdp_envs.simulators.chance import Unexplorable
from mdp_envs.simulators.simulator import Simulator, State

PATIENCE = 50  # something may grow for max_states / PATIENCE steps
LEAST_PATIENCE = 2000
ITEMS_PER_STEP = 20  # a list or dict with more items than this is watched for fewer steps
STILL_STEPS = 500  # a part that stays the same for this many steps has stopped growing
SAMPLE = 2000  # the number of states in which values are counted
RESET_TRIALS = 10  # values of a part that must all outlast a reset

Check = Callable[[Simulator, Sequence[State], int], None]


def checkpoints(max_states: int, seed: int | None) -> dict[int, Check]:
    """The check to make after each number of states has been expanded."""
    return {
        500: refuse_counters,
        patience(max_states) // 3: partial(refuse_memos, seed=seed),
        patience(max_states): refuse_continuous,
    }


def patience(max_states: int) -> int:
    """The number of steps for which something may grow, and still be taken to have a bound."""
    return max(max_states // PATIENCE, LEAST_PATIENCE)


def refuse_counters(simulator: Simulator, states: Sequence[State], max_states: int) -> None:
    """Play one long episode, and refuse a part of the state that never comes back to a value."""
    state, steps, chooser = states[-1], patience(max_states), Random(0)
    items, n_parts = 0, len(simulator.frozen(state.snapshot))
    # For each part that may yet be a counter: its values so far, each with the step it came at.
    suspects: dict[int, dict[Hashable, int]] = {part: {} for part in range(n_parts)}
    for step in range(steps):
        if not suspects or (following := _step_on(simulator, state, chooser)) is None:
            return
        state = following
        frozen = simulator.frozen(state.snapshot)
        for part, history in list(suspects.items()):
            last = next(reversed(history.values()), 0)
            came = history.setdefault(frozen[part], step)
            if came < last or step - came > STILL_STEPS:
                del suspects[part]
        if step % 100 == 99:
            values = simulator.values(state.snapshot)
            items += 100 * sum(_size(values[part][1]) for part in suspects)
            if items > ITEMS_PER_STEP * steps and step > STILL_STEPS:
                break
    if suspects:
        name, _ = simulator.values(state.snapshot)[max(suspects, key=lambda p: len(suspects[p]))]
        raise Unexplorable(
            f"`{name}` is still growing after {step + 1:,} steps of one episode, as a counter or "
            f"a history does, so the states have no end. {_way_out(simulator, name)}"
        )


def _way_out(simulator: Simulator, name: str) -> str:
    if wrapper := simulator.wrapper_of.get(name.partition(".")[0]):
        return f"Take off the wrapper {wrapper}, leave it out with `state=`, or raise `max_states`"
    return "Bound it, leave it out with `state=`, or raise `max_states`"


def refuse_memos(
    simulator: Simulator, states: Sequence[State], max_states: int, seed: int | None
) -> None:
    """Refuse a part that tells many states apart and that reset does not clear, as a cache."""
    part = _most_varied(simulator, states)
    if part.place is None or part.share < 0.1:
        return
    by_value = {simulator.frozen(state.snapshot)[part.place]: state for state in states[-SAMPLE:]}
    for value, state in list(by_value.items())[-RESET_TRIALS:]:
        start = simulator.sample_start(state.snapshot, seed)
        if start is None or simulator.frozen(start[1].snapshot)[part.place] != value:
            return
    raise Unexplorable(
        f"`{part.name}` has over {len(by_value) - 1:,} values, and outlasts reset, as a cache or a "
        f"tally does, so each of them makes new states. {_way_out(simulator, part.name)}"
    )


def _step_on(simulator: Simulator, state: State, chooser: Random) -> State | None:
    """A next state in which the episode goes on, if one is soon found."""
    legal = [a for a in range(len(simulator.actions)) if state.mask is None or state.mask[a]]
    for _ in range(30 if legal else 0):
        _, following, _, ending, _ = simulator.sample(state.snapshot, chooser.choice(legal))
        if not ending:
            return following
    return None


def _size(value: Any) -> int:
    return value.size if isinstance(value, np.ndarray) else length_hint(value)


def refuse_endless(simulator: Simulator, states: Sequence[State], max_states: int) -> NoReturn:
    """Refuse a simulator in which new states keep coming, however far from the start."""
    name = _most_varied(simulator, states).name
    raise Unexplorable(
        f"`{name}` is still growing {patience(max_states):,} steps from the start, as a queue "
        f"without a cap does, so the states have no end. {_way_out(simulator, name)}"
    )


def refuse_continuous(simulator: Simulator, states: Sequence[State], max_states: int) -> None:
    """Refuse a part that holds fractions, and has another value in nearly every state."""
    _, name, example, share = _most_varied(simulator, states)
    if share > 0.9 and _has_fractions(as_label(example)):
        raise Unexplorable(
            f"`{name}` has another value in nearly each of {len(states):,} states, so the states "
            "are continuous. Round it to a grid, or if it has finitely many, raise `max_states`"
        )


def _has_fractions(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_has_fractions, label))
    return isinstance(label, float) and not (label * 1024).is_integer()


def too_many(simulator: Simulator, states: Sequence[State], max_states: int) -> str:
    """The cause and the way out, once ``max_states`` has been passed."""
    name = _most_varied(simulator, states).name
    return (
        f"it has more than {max_states:,} states, which differ most in `{name}`. Raise "
        "`max_states`, start from fewer `seeds=`, or name a smaller state with `state=`"
    )


def progress_note(simulator: Simulator, states: Sequence[State]) -> str:
    """What to leave out, for a user who finds the exploration too slow."""
    name = _most_varied(simulator, states).name
    return f"they differ most in `{name}`; if it has no effect, leave it out with `state=`"


class Part(NamedTuple):
    """One of the things that a snapshot holds."""

    place: int | None  # None if snapshots hold nothing, and only observations differ
    name: str
    example: Any
    share: float  # the number of its values, divided by the number of states


def _most_varied(simulator: Simulator, states: Sequence[State]) -> Part:
    """The part with most values in the latest states."""
    sample = states[-SAMPLE:]
    columns = zip(*(simulator.frozen(state.snapshot) for state in sample), strict=True)
    counts = [len(set(column)) for column in columns]
    if not counts:
        return Part(None, "the observation", None, 0.0)
    place = counts.index(max(counts))
    name, value = simulator.values(sample[-1].snapshot)[place]
    return Part(place, name, value, counts[place] / len(sample))
