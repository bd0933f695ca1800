"""The one loop in which every tabular agent learns: act, observe, update.

It is plain Python, and runs as such on any Gymnasium environment. On a model, Numba compiles
these same lines together with the agent's rule, and the tables come out identical.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.core.compiling import jitable
from agents.core.schedules import ENDINGS, STEPS, Settings, Tally, Visits, exploration, step_size
from agents.core.worlds import World, begin, move

Table = NDArray[np.float64]  # (S, A)
Position = tuple[int, int, int]  # the state, the action chosen there, and the time in the episode
NEW_EPISODE: Position = (0, 0, 0)


class Step(NamedTuple):
    """One sampled transition: all that an update rule gets to see."""

    state: int
    action: int
    reward: float
    next_state: int
    next_action: int  # already chosen, as SARSA needs
    discount: float  # gamma, or 0 if the episode terminated; a time limit does not change it
    alpha: float  # the step size for this state and action
    epsilon: float  # the chance that next_action was chosen at random
    time: int  # steps taken earlier in this episode
    last: bool  # the episode is over, by termination or by truncation


Rule = Callable[[Table, Step, Any], None]  # rule(Q, step, memory) changes Q in place
Behaviour = Callable[..., int]  # act(Q, mask, state, epsilon, rng, memory) returns an action


@jitable
def run(
    rule: Rule,
    act: Behaviour,
    world: World,
    Q: Table,
    visits: Visits,
    tally: Tally,
    memory: Any,
    settings: Settings,
    rng: np.random.Generator,
    position: Position,
    steps: int,
) -> Position:
    """Take ``steps`` steps from ``position``, updating ``Q`` after each. Return where it stops."""
    state, action, time = position
    for _ in range(steps):
        if time == 0:
            state = begin(world)
            epsilon = exploration(settings, tally, visits, state)
            action = act(Q, world.mask, state, epsilon, rng, memory)

        next_state, reward, terminated, truncated = move(world, state, action)
        tally[STEPS] += 1
        tally[ENDINGS] += terminated
        visits[state, action] += 1
        alpha = step_size(settings, tally, visits[state, action])
        epsilon = exploration(settings, tally, visits, next_state)
        next_action = act(Q, world.mask, next_state, epsilon, rng, memory)

        # Only termination ends the future. A truncated episode would have gone on.
        discount = 0.0 if terminated else settings.gamma
        last = terminated or truncated or time + 1 >= settings.episode_steps
        step = Step(
            state, action, reward, next_state, next_action, discount, alpha, epsilon, time, last
        )
        rule(Q, step, memory)

        state, action, time = next_state, next_action, 0 if last else time + 1
    return state, action, time
