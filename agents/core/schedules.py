"""The step size alpha, the exploration rate epsilon and the temperature: defaults, and users' own.

All of them follow counts, not the share of training done, so one long call of ``learn`` and
several short ones learn the same.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.core.machine_code import jitable
from mdp_envs.options import check_positive, check_probability

Counts = NDArray[np.int64]
Schedule = float | Callable[[int], float] | None  # a constant, a function of a count, the default
STEPS, TERMINATIONS = range(2)  # the entries of `totals`
COLDEST = 1e-100  # a schedule that decays below this is greedy, and Q / T would overflow
EXTRA_PAIRS = 400  # on-policy, even the smallest problem explores as long as one of this size
UNDISCOUNTED_ALPHA_SCALE = 3.0  # the H of `step_size` where gamma is 1
ALPHA_SCALE_WITHOUT_MODEL = 10.0  # episodes may then be far shorter than gamma suggests


class DecayScales(NamedTuple):
    """How slowly one algorithm's default schedules decay."""

    alpha: float = 100.0  # the most visits of a pair after which the step size has halved
    epsilon: float = 250.0  # the visits of each pair during which play stays mostly random
    on_policy: bool = False  # the values depend on epsilon
    least_alpha: float = 1.0  # the fewest visits after which it has halved; 1 takes plain averages


@dataclass(frozen=True)
class Boltzmann:
    """Softmax exploration, for ``explore=``: pi(a | s) is in proportion to exp(Q(s, a) / T).

    Args:
        temperature: T, above 0 and in the units of Q, or a function ``temperature(t)`` of the steps
            taken so far. Near 0 the choice is greedy, and far above the gaps in Q it is uniform.

    Example:
        >>> import agents, mdp_envs
        >>> bandit = mdp_envs.MDP.from_arrays([[[1.0], [1.0]]], [[0, 1]], gamma=0)
        >>> agent = agents.QLearning(bandit, explore=Boltzmann(0.5), seed=0, compiled=False)
        >>> agent.learn(100).probabilities(deterministic=False).round(2)  # 1 to e**2
        array([[0.12, 0.88]])
    """

    temperature: float | Callable[[int], float] = 1.0

    def __post_init__(self) -> None:
        _check_arguments("temperature", self.temperature, "t")
        if not callable(self.temperature):
            object.__setattr__(self, "temperature", check_positive("temperature", self.temperature))


class Settings(NamedTuple):
    """The options that the loop reads, in types that Numba can compile."""

    gamma: float
    episode_steps: int
    alpha: float  # NaN unless a constant was given
    alpha_function: Any  # None unless a function was given
    alpha_scale: float  # the H of `step_size`
    alpha_cap: float  # the K of `step_size`; 0 for no cap
    epsilon: float
    epsilon_function: Any
    epsilon_scale: float  # the c of `exploration_rate`
    on_policy: bool
    explore: Any  # the user's exploration rule, or None
    temperature: float  # NaN unless `Boltzmann` was given a constant
    temperature_function: Any


def settings_for(
    decay: DecayScales,
    shape: tuple[int, int],
    problem_gamma: float | None,
    *,
    gamma: float,
    alpha: Schedule,
    largest_alpha: float,
    epsilon: Schedule,
    explore: Callable | Boltzmann | None,
    episode_steps: int,
) -> Settings:
    """The settings for an ``(S, A)`` table. ``problem_gamma`` is None if there is no model."""
    _check_arguments("alpha", alpha, "n")
    _check_arguments("epsilon", epsilon, "t")
    _check_arguments("explore", explore, "values", "visits", "epsilon")
    if explore is Boltzmann or not isinstance(explore, Callable | Boltzmann | None):  # type: ignore[arg-type]
        raise TypeError(f"explore must be a function or Boltzmann(temperature), not {explore!r}")
    if isinstance(explore, Boltzmann) and epsilon is not None and epsilon != 0:
        raise ValueError("Boltzmann exploration has a temperature in place of epsilon: give one")
    T: Any = explore.temperature if isinstance(explore, Boltzmann) else None
    S, A = shape
    # H = 1 / (1 - gamma) gives the rescaled linear step size (Wainwright, 2019). Problems that are
    # trained undiscounted have short episodes, and so may those whose discount stands in for a 1.
    effective_horizon = 1 / (1 - gamma) if gamma < 1 else UNDISCOUNTED_ALPHA_SCALE
    longest = ALPHA_SCALE_WITHOUT_MODEL if problem_gamma is None else decay.alpha
    is_capped = problem_gamma == 1 and gamma < 1 and not decay.on_policy
    return Settings(
        gamma=gamma,
        episode_steps=episode_steps,
        alpha=check_positive("alpha", alpha, largest_alpha) if _is_constant(alpha) else math.nan,
        alpha_function=alpha if callable(alpha) else None,
        alpha_scale=max(min(effective_horizon, longest), decay.least_alpha),
        alpha_cap=A**2 / 4 if is_capped else 0.0,
        epsilon=check_probability("epsilon", epsilon) if _is_constant(epsilon) else math.nan,
        epsilon_function=epsilon if callable(epsilon) else None,
        epsilon_scale=decay.epsilon * (S * A + EXTRA_PAIRS if decay.on_policy else A),
        on_policy=decay.on_policy,
        explore=explore if callable(explore) else None,
        temperature=T if _is_constant(T) else math.nan,
        temperature_function=T if callable(T) else None,
    )


def _check_arguments(name: str, option: Any, *arguments: str) -> None:
    if inspect.isfunction(option):
        try:
            inspect.signature(option).bind(*arguments)
        except TypeError as error:
            raise TypeError(
                f"{name} is called as {name}({', '.join(arguments)}): {error}"
            ) from None


def _is_constant(schedule: Schedule) -> bool:
    return schedule is not None and not callable(schedule)


@jitable
def step_size(settings: Settings, totals: Counts, n: int) -> float:
    """The given alpha, or else H / (H + n - 1) at the n-th update of a pair.

    With H = 1 this takes plain averages. A larger H forgets early targets, which were built on
    poor values.

    The max of many noisy values is too high, and around a loop that bias compounds. Small steps
    keep the noise down, and cost little if episodes are short. So alpha is at most L / K, where
    L is the mean length of an episode and K grows with the number of actions.
    """
    given = _given(settings.alpha, settings.alpha_function, n)
    if not math.isnan(given):
        return given
    H, K = settings.alpha_scale, settings.alpha_cap
    alpha = H / (H + n - 1)
    if alpha * K > 1 and alpha * K * totals[TERMINATIONS] > totals[STEPS]:  # alpha > L / K
        return totals[STEPS] / (K * totals[TERMINATIONS])
    return alpha


@jitable
def exploration_rate(settings: Settings, totals: Counts, visits: Counts, state: int) -> float:
    """The given epsilon, or else one that tends to 0 slowly enough to keep trying every action.

    Off-policy it is sqrt(c / (c + n)) after n visits of this state, so new states are explored
    afresh. An on-policy learner would then value new states by random play and familiar ones by
    good play, and so avoid the new. It has one epsilon everywhere: c / (c + t) after t steps.
    """
    given = _given(settings.epsilon, settings.epsilon_function, totals[STEPS])
    if not math.isnan(given):
        return given
    c, n = settings.epsilon_scale, 0
    if settings.on_policy:
        return c / (c + totals[STEPS])
    for action in range(visits.shape[1]):
        n += visits[state, action]
    return math.sqrt(c / (c + n))


@jitable
def temperature(settings: Settings, totals: Counts) -> float:
    """The temperature of `Boltzmann` exploration now, or NaN if the agent explores otherwise."""
    return _positive(settings.temperature, settings.temperature_function, totals[STEPS])


@jitable
def _positive(constant: float, function: Any, count: int) -> float:
    if function is None:
        return constant
    value = float(function(int(count)))
    if not value >= 0:
        raise ValueError("a function given as temperature must not return a negative number")
    return max(value, COLDEST)


@jitable
def _given(constant: float, function: Any, count: int) -> float:
    """The user's value at ``count``, or NaN if the user gave none."""
    if function is None:
        return constant
    value = float(function(int(count)))
    if not 0 <= value <= 1:
        raise ValueError("a function given as alpha or epsilon must return a number from 0 to 1")
    return value
