"""Stacking the tables of successive steps into one, whose state carries the step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdp_envs.outcomes import Outcomes, group_outcomes


def unrolled(
    tables: Sequence[Outcomes],
    masks: Sequence[NDArray[np.bool_]],
    initial: NDArray[np.float64],
    terminal: NDArray[np.bool_],
) -> dict[str, Any]:
    """The keywords of the ``MDP`` in which state ``h * S + s`` is ``s`` after ``h`` steps.

    Each of the H layers leads into the next, but its terminal states stay where they are. So do
    all the states of one more layer, in which time is up.
    """
    H, (S, A) = len(tables), masks[0].shape
    state, action = np.ogrid[:S, :A]
    last = group_outcomes((S, A), state, action, state, 1.0, 0.0)._replace(reward=np.zeros((S, A)))
    successors = []
    for h, layer in enumerate(tables):
        moves_on = np.repeat(~terminal, np.diff(layer.indptr[::A]))
        successors.append(layer.next_state + np.where(moves_on, np.int32((h + 1) * S), h * S))
    successors.append(last.next_state + H * S)
    layers = [*tables, last]
    by_pair = all(layer.reward.ndim == 2 for layer in layers)
    counts = np.concatenate([np.zeros(1, np.int32), *(layer.counts() for layer in layers)])
    table = Outcomes(
        counts.cumsum(dtype=np.int32),
        np.concatenate(successors),
        np.concatenate([layer.probability for layer in layers]),
        np.concatenate([layer.reward if by_pair else layer.rewards() for layer in layers]),
        np.concatenate([layer.terminated for layer in layers]),
    )
    return {
        "table": table,
        "shape": ((H + 1) * S, A),
        "initial": np.pad(initial, (0, H * S)),
        "terminal": np.pad(np.tile(terminal, H), (0, S), constant_values=True),
        "mask": np.concatenate([*masks, masks[-1]]),
    }
