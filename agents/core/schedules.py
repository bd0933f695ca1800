"""The default step size and exploration rate.

Both follow counts, not the share of training done, so one long call of ``learn`` and several
short ones learn the same.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.core.compiling import jitable
from mdp_envs.options import check_positive, check_probability

Visits = NDArray[np.int64]  # (S, A), how often each action was taken
Tally = NDArray[np.int64]  # (2,): the STEPS taken in all, and the ENDINGS of episodes among them
STEPS, ENDINGS = range(2)
WARM_UP = 400  # pairs' worth of exploring that even the smallest problem gets, on-policy
BLIND_PATIENCE = 10.0  # without a model, episodes may be far shorter than gamma suggests


class Pace(NamedTuple):
    """How one algorithm shapes the default schedules."""

    patience: float = 100.0  # the most visits after which the step size has halved
    curiosity: float = 250.0  # visits for each pair, during which play stays mostly random
    on_policy: bool = False  # the values depend on epsilon


class Settings(NamedTuple):
    """The numbers that the loop reads."""

    gamma: float
    alpha: float  # NaN for the default schedule
    epsilon: float  # NaN for the default schedule
    patience: float  # the H of step_size
    crowding: float  # the default step size is at most an episode's length over this; 0 for none
    curiosity: float
    on_policy: bool
    episode_steps: int


def settings_for(
    pace: Pace,
    n_actions: int,
    problem_gamma: float | None,
    *,
    gamma: float,
    alpha: float | None,
    epsilon: float | None,
    episode_steps: int,
) -> Settings:
    """The settings for training at ``gamma``. ``problem_gamma`` is None if there is no model."""
    # Theory suggests the horizon as patience. Problems trained undiscounted have short episodes.
    horizon = 1 / (1 - gamma) if gamma < 1 else 3.0
    # Where a discount only stands in for episodes that end, its horizon may be far too long.
    stands_in = problem_gamma == 1 and gamma < 1
    return Settings(
        gamma=gamma,
        alpha=math.nan if alpha is None else check_positive("alpha", alpha, 1),
        epsilon=math.nan if epsilon is None else check_probability("epsilon", epsilon),
        patience=min(horizon, BLIND_PATIENCE if problem_gamma is None else pace.patience),
        crowding=n_actions**2 / 4 if stands_in and not pace.on_policy else 0.0,
        curiosity=pace.curiosity,
        on_policy=pace.on_policy,
        episode_steps=episode_steps,
    )


@jitable
def step_size(settings: Settings, tally: Tally, n: int) -> float:
    """The given alpha, or else H / (H + n - 1) at the n-th visit of a pair.

    With ``patience`` H = 1 this takes plain averages. A larger H forgets early targets, which
    were built on poor values.

    The max of many noisy values is too high, and around a loop that error feeds on itself. Small
    steps keep the noise down, and cost little if episodes are short: hence ``crowding``.
    """
    if not math.isnan(settings.alpha):
        return settings.alpha
    alpha = settings.patience / (settings.patience + n - 1)
    length = alpha * settings.crowding  # the mean episode that a step this large needs
    if length > 1 and length * tally[ENDINGS] > tally[STEPS]:
        return tally[STEPS] / (settings.crowding * tally[ENDINGS])
    return alpha


@jitable
def exploration(settings: Settings, tally: Tally, visits: Visits, state: int) -> float:
    """The given epsilon, or else one that tends to 0 slowly enough to keep trying every action.

    Off-policy it is sqrt(c / (c + n)) after n visits of this state, so new states are explored
    afresh. An on-policy learner would then value new states by random play and familiar ones by
    good play, and stay at home. So it has one epsilon everywhere: c / (c + t) after t steps.
    """
    if not math.isnan(settings.epsilon):
        return settings.epsilon
    if settings.on_policy:
        c = settings.curiosity * (visits.size + WARM_UP)
        return c / (c + tally[STEPS])
    c, n = settings.curiosity * visits.shape[1], 0
    for action in range(visits.shape[1]):
        n += visits[state, action]
    return math.sqrt(c / (c + n))


@jitable
def exploration_rates(
    settings: Settings, tally: Tally, visits: Visits, states: NDArray[np.intp]
) -> NDArray[np.float64]:
    """``exploration`` in each of ``states``."""
    return np.array([exploration(settings, tally, visits, state) for state in states])
