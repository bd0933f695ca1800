"""The one loop in which every tabular agent learns: act, observe, update.

It is plain Python, and runs as such on any Gymnasium environment. On a model, Numba compiles
these same lines together with the agent's rule, and the tables come out identical.

Here a "state" is a row of the agent's table, which stands for one observation.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.core.history import EpisodeLog, log_episode, log_step
from agents.core.machine_code import jitable
from agents.core.samplers import Sampler, begin, move, state_behind
from agents.core.schedules import STEPS, TERMINATIONS, Settings, exploration_rate, step_size

Values = NDArray[np.float64]  # (S, A)
Position = tuple[int, int, int]  # the state, the action chosen there, and the time in the episode
NEW_EPISODE: Position = (0, 0, 0)


class Step(NamedTuple):
    """One sampled transition: all that an update rule gets to see.

    Attributes:
        state: The row of ``Q`` for what the agent saw.
        action: The column of ``Q`` for what it did.
        reward: What the environment paid.
        next_state: The row for what it saw next.
        next_action: The action that will follow. It is already chosen, as SARSA needs.
        discount: Gamma, or 0 if the episode terminated. A time limit does not change it.
        alpha: The step size for this state and action.
        epsilon: The exploration rate with which ``next_action`` was chosen.
        time: The steps taken earlier in this episode.
        last: Whether the episode is over, by termination or by truncation.
    """

    state: int
    action: int
    reward: float
    next_state: int
    next_action: int
    discount: float
    alpha: float
    epsilon: float
    time: int
    last: bool


class Agent(NamedTuple):
    """The parts of a `Learner` that the loop reads and changes."""

    Q: Values
    visits: NDArray[np.int64]  # (S, A), how often each action was taken
    totals: NDArray[np.int64]  # (2,): the STEPS taken in all, and the TERMINATIONS among them
    mask: NDArray[np.bool_]  # (S, A), true where the action is legal
    sign: NDArray[np.float64]  # (S,), +1 where player 0 moves and -1 where player 1 does
    memory: Any
    settings: Settings
    rng: np.random.Generator
    scratch: NDArray[np.float64]  # (A,), for `act` to work in, since the loop makes no arrays


Rule = Callable[[Values, Step, Any], None]  # rule(Q, step, memory) changes Q in place
Behaviour = Callable[[Agent, int, int, float], int]  # act(agent, state, time, epsilon): an action
Estimate = Callable[[Agent, int], float]  # state_value(agent, state): what it thinks V(state) is


@jitable
def run(
    rule: Rule,
    act: Behaviour,
    state_value: Estimate,
    sampler: Sampler,
    agent: Agent,
    log: EpisodeLog,
    position: Position,
    steps: int,
) -> Position:
    """Go on from ``position``, for ``steps`` steps or until ``log`` is full, and say where to."""
    Q, visits, totals, _, _, memory, settings, _, _ = agent
    state, action, time = position
    for _ in range(steps):
        if time == 0:
            state = begin(sampler)
            action = act(agent, state, 0, exploration_rate(settings, totals, visits, state))

        true_state = state_behind(sampler.hidden, state)  # for the log: the agent never sees it
        next_state, reward, terminated, truncated = move(sampler, state, action, time)
        totals[STEPS] += 1
        totals[TERMINATIONS] += terminated
        visits[state, action] += 1
        alpha = step_size(settings, totals, visits[state, action])
        epsilon = exploration_rate(settings, totals, visits, next_state)
        next_action = act(agent, next_state, time + 1, epsilon)

        # Only termination ends the future. A truncated episode would have gone on.
        discount = 0.0 if terminated else settings.gamma
        last = terminated or truncated or time + 1 >= settings.episode_steps
        step = Step(
            state, action, reward, next_state, next_action, discount, alpha, epsilon, time, last
        )
        rule(Q, step, memory)

        log_step(log, true_state, action, reward, time)
        if len(log.records) and last and log_episode(log, time + 1, state_value, agent):
            return NEW_EPISODE
        state, action, time = next_state, next_action, 0 if last else time + 1
    return state, action, time
