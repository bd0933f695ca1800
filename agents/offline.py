"""Off-policy evaluation by the direct method: estimate a model from a log, and evaluate on it.

A log says nothing about the pairs that it never shows. They are not guessed at in silence: every
result says how much it rests on them.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import planners
from agents import checks
from agents.core.action_selection import draw_action
from agents.core.horizons import longest_episode
from agents.core.machine_code import jitable, kernel
from agents.core.samplers import ModelSampler, begin, move
from mdp_envs import MDP, model_of
from mdp_envs.checks import flags, numbers
from mdp_envs.options import check_float, check_int
from mdp_envs.policies import PolicyLike, as_table
from mdp_envs.sampling import refusal

__all__ = ["EstimatedModel", "Log", "OfflineValue", "collect", "estimate_model"]


class Log(NamedTuple):
    """N transitions, in any order.

    Attributes:
        state: ``(N,)``, the numbers of the states.
        action: ``(N,)``, the numbers of the actions.
        reward: ``(N,)``, what each step paid.
        next_state: ``(N,)``, where it led.
        terminated: ``(N,)``, whether it ended the episode. A cut by a time limit does not count.
    """

    state: NDArray[np.int64]
    action: NDArray[np.int64]
    reward: NDArray[np.float64]
    next_state: NDArray[np.int64]
    terminated: NDArray[np.bool_]

    def first(self, n: int) -> "Log":
        """The log as it was after ``n`` transitions."""
        return Log._make(column[: check_int("n", n, 0)] for column in self)


@dataclass(frozen=True)
class OfflineValue:
    """A policy's value on an estimated model, and how much of it is a guess.

    Attributes:
        value: The estimate, at the start.
        unseen_weight: The discounted chance of coming to a pair that the log lacks.
        needed: ``(S, A)``, the pairs that the log lacks and the policy comes to.
    """

    value: float
    unseen_weight: float
    needed: NDArray[np.bool_]

    def __repr__(self) -> str:
        guess = f"unseen_weight={self.unseen_weight:.3g}, pairs needed: {self.needed.sum():,}"
        return f"OfflineValue({self.value:.6g}, {guess})"


@dataclass(frozen=True)
class EstimatedModel:
    """The frequencies and mean rewards of a log, as an ``MDP`` that any planner takes.

    Attributes:
        mdp: The model.
        counts: ``(S, A)``, how often the log shows each pair.
    """

    mdp: MDP
    counts: NDArray[np.int64]

    @property
    def unseen(self) -> NDArray[np.bool_]:
        """``(S, A)``: the legal pairs, outside terminal states, that the log never shows."""
        return (self.counts == 0) & self.mdp.mask & ~self.mdp.terminal[:, None]

    def evaluate(self, policy: PolicyLike, *, horizon: int | None = None) -> OfflineValue:
        """The direct method's estimate of the value of ``policy`` at the start.

        If the unseen pairs are all worth x more than was assumed, it is ``unseen_weight * x`` low.

        Args:
            policy: ``(S,)`` actions, ``(S, A)`` probabilities or a dict.
            horizon: The number of steps. By default the model's own, or no limit.
        """
        guessed = planners.occupancy(self.mdp, policy, horizon=horizon)
        guessed[self.counts > 0] = 0
        value = planners.evaluate(self.mdp, policy, horizon=horizon).start_value
        return OfflineValue(value, float(guessed.sum()), guessed > 0)

    def __repr__(self) -> str:
        seen = f"transitions: {self.counts.sum():,}, pairs never seen: {self.unseen.sum():,}"
        return f"EstimatedModel({self.mdp}, {seen})"


def estimate_model(
    log: Log,
    like: MDP | gym.Env | tuple[int, int],
    *,
    unseen_value: float = 0.0,
    gamma: float | None = None,
    initial: Any = None,
    **options: Any,
) -> EstimatedModel:
    """P(s' | s, a) = n(s, a, s') / n(s, a), and each outcome pays the mean of its logged rewards.

    Args:
        log: The transitions.
        like: A problem, from which all but dynamics and rewards is taken, or the sizes ``(S, A)``.
        unseen_value: What a pair pays if the log never shows it. It also ends the episode.
        gamma: The discount. By default the problem's; sizes need one.
        initial: The start, as an ``MDP`` takes it. By default the problem's; sizes need one.
        **options: Other keywords of an ``MDP``, such as ``terminal`` and ``mask``.

    Raises:
        ValueError: If an entry of the log makes no sense, or the rewards depend on the time.

    Example:
        >>> log = Log([0, 0], [0, 0], [1, 3], [0, 0], [False, True])
        >>> estimate_model(log, (1, 2), gamma=1, initial=0).evaluate([[0.5, 0.5]])
        OfflineValue(1.33333, unseen_weight=0.667, pairs needed: 1)
    """
    options |= {k: v for k, v in {"gamma": gamma, "initial": initial}.items() if v is not None}
    if isinstance(like, tuple | list):
        if len(like) != 2 or not {"gamma", "initial"} <= options.keys():
            raise TypeError("with sizes (S, A), give gamma= and initial=: a log holds neither")
        S, A = check_int("S", like[0]), check_int("A", like[1])
    else:
        mdp = model_of(like)
        (S, A), options = mdp.mask.shape, mdp.options | options
    if options.get("reward_weights") is not None:
        raise ValueError(
            "this problem's rewards depend on the step, which a log does not hold: put the step "
            "into the state with mdp_envs.with_horizon, and collect and estimate on that"
        )
    log = _checked(log, S, A)
    counts = np.bincount(log.state * A + log.action, minlength=S * A).reshape(S, A)

    # Both kinds of outcome are columns: state, action, next state, probability, reward, ending.
    sizes = S, A, S, 2
    codes = np.ravel_multi_index((log.state, log.action, log.next_state, log.terminated), sizes)
    outcomes, which, n = np.unique(codes, return_inverse=True, return_counts=True)
    s, a, next_state, ended = np.unravel_index(outcomes, sizes)
    seen = s, a, next_state, n / counts[s, a], np.bincount(which, log.reward) / n, ended

    terminal = flags("terminal", options.get("terminal"), (S,), default=False)
    s, a = np.nonzero((counts == 0) & ~terminal[:, None])
    guessed = np.broadcast_arrays(s, a, s, 1.0, check_float("unseen_value", unseen_value), True)
    columns = map(np.concatenate, zip(seen, guessed, strict=True))
    return EstimatedModel(MDP.from_outcomes((S, A), *columns, **options), counts)


def collect(
    problem: MDP | gym.Env,
    policy: PolicyLike,
    steps: int,
    *,
    seed: int | None = None,
    episode_steps: int | None = None,
) -> Log:
    """A log of ``steps`` transitions under ``policy``, sampled from the problem's model.

    Args:
        problem: An ``MDP``, or an environment with a model. The environment is not stepped.
        policy: ``(S,)`` actions, ``(S, A)`` probabilities or a dict.
        steps: The number of transitions.
        seed: By default a fresh one.
        episode_steps: Where episodes are cut off, as for a `Learner`.

    Example:
        >>> swap = MDP.from_arrays([[[0, 1]], [[1, 0]]], [5, 0], gamma=0.9, initial=0)
        >>> collect(swap, [0, 0], 3).reward
        array([5., 0., 5.])
    """
    mdp, steps = model_of(problem), check_int("steps", steps, 0)
    table = as_table(policy, mdp)
    if (undefined := (table > 0) & ~mdp.defined).any():
        raise refusal(mdp, *np.argwhere(undefined)[0])
    episode_steps = longest_episode(problem, mdp.gamma, episode_steps)
    log = Log(*(np.empty(steps, dtype) for dtype in (np.int64, np.int64, float, np.int64, bool)))
    kernel(_fill)(
        log, ModelSampler.of(mdp, np.random.default_rng(checks.seed(seed))), table, episode_steps
    )
    return log


@jitable
def _fill(log: Log, sampler: ModelSampler, policy: NDArray[np.float64], episode_steps: int) -> None:
    state, time = begin(sampler), 0
    for t in range(len(log.state)):
        action = draw_action(policy[state], sampler.rng.random())
        log.state[t], log.action[t] = state, action
        state, log.reward[t], log.terminated[t], _ = move(sampler, state, action, time)
        log.next_state[t], time = state, time + 1
        if log.terminated[t] or time == episode_steps:
            state, time = begin(sampler), 0


def _checked(log: Log, S: int, A: int) -> Log:
    """``log`` as arrays, every entry of which makes sense for S states and A actions."""
    if not isinstance(log, Log):
        raise TypeError(f"expected Log({', '.join(Log._fields)}), not {type(log).__name__}")
    shapes = {name: np.shape(column) for name, column in log._asdict().items()}
    if len(set(shapes.values())) > 1 or len(shapes["state"]) != 1:
        raise ValueError(f"a log's columns must be lists of one length, not of shapes {shapes}")

    def column(name: str, count: int | None = None) -> NDArray:
        values = numbers(name, getattr(log, name))
        valid = np.isfinite(values) if count is None else np.isin(values, np.arange(count))
        if not valid.all():
            i, wanted = valid.argmin(), "finite" if count is None else f"in 0..{count - 1}"
            raise ValueError(f"transition {i}: {name} is {values[i]:g}, but must be {wanted}")
        return values if count is None else values.astype(np.int64)

    ends = column("terminated", 2) == 1
    return Log(
        column("state", S), column("action", A), column("reward"), column("next_state", S), ends
    )
