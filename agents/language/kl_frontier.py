"""The reward-KL frontier: the most reward to be had at each distance from the reference.

The policy that maximises reward - beta * KL is the reference, tilted towards reward:

    pi*(y | x) = ref(y | x) exp(r(x, y) / beta) / Z(x)

``planners.solve(env, temperature=beta).policy`` is the same policy, token by token.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from agents.language.measures import kl_by_prompt, rewards_by_prompt
from agents.language.token_task import Floats, Problem, TokenTask
from mdp_envs.checks import numbers
from mdp_envs.options import check_float

POINTS_PER_DECADE = 33.5  # 150 points for rewards of 0 and 1


@dataclass(frozen=True)
class Frontier:
    """Points of the frontier, one for each temperature. Its slope at a point is the temperature.

    Attributes:
        temperature: ``(N,)``, beta.
        kl: ``(N,)``, the KL of the optimum from the reference, in nats a response.
        reward: ``(N,)``, its mean reward.
    """

    temperature: Floats
    kl: Floats
    reward: Floats


def frontier(problem: Problem, temperatures: ArrayLike | None = None) -> Frontier:
    """The KL and the reward of the optimum at each temperature.

    Args:
        problem: ``BellmanTokens-v0``, or its model.
        temperatures: Numbers from 0 to inf. By default they run from inf, which gives the
            reference, down to 0, which gives the least KL that earns the greatest reward.

    Example:
        >>> from mdp_envs.problems.tokens import tokens
        >>> coin = tokens(vocabulary=["1"], length=1, prompts=["1"], reference=[1, 1])
        >>> ends = frontier(coin, [math.inf, 0])
        >>> ends.kl.round(4), ends.reward
        (array([0.    , 0.6931]), array([0.5, 1. ]))
    """
    optima = _Optima(problem)
    if temperatures is None:
        temperatures = [math.inf, *optima.temperatures(), 0]
    betas = np.atleast_1d(numbers("temperatures", temperatures))
    if betas.ndim != 1 or len(betas) == 0 or not (betas >= 0).all():
        raise ValueError(f"temperatures must be a list of numbers from 0 to inf, not {betas}")
    return Frontier(betas, *np.transpose([optima.point(beta) for beta in betas]))


def best_reward(problem: Problem, kl: float) -> float:
    """The most reward that any policy earns within ``kl`` nats of the reference.

    Args:
        problem: ``BellmanTokens-v0``, or its model.
        kl: The budget, in nats a response, as a mean over prompts.

    Example:
        >>> from mdp_envs.problems.tokens import tokens
        >>> coin = tokens(vocabulary=["1"], length=1, prompts=["1"], reference=[1, 1])
        >>> best_reward(coin, 0), best_reward(coin, 1)
        (0.5, 1.0)
    """
    budget = math.inf if kl == math.inf else check_float("kl", kl, 0)
    optima = _Optima(problem)
    (least, worst), (most, best) = optima.point(math.inf), optima.point(0)
    if not least < budget < most:
        return best if budget >= most else worst

    def overspent(log_beta: float) -> float:
        return optima.point(math.exp(log_beta))[0] - budget

    return optima.point(
        math.exp(scipy.optimize.brentq(overspent, -700, 700, xtol=1e-13, maxiter=500))
    )[1]


class _Optima:
    """The tilted references of one task."""

    def __init__(self, problem: Problem) -> None:
        self.task = task = TokenTask(problem)
        self.log_reference = task.log_chances(task.reference)
        possible = self.log_reference > -np.inf
        best = np.max(task.rewards, axis=1, where=possible, initial=-np.inf, keepdims=True)
        self.gap = np.where(possible, best - task.rewards, 0.0)  # (X, Y), to the prompt's best
        self.real_gaps = self.gap[self.gap > 1e-12 * np.abs(best)]  # the others are rounding

    def temperatures(self) -> Floats:
        """A falling grid that covers every gap in reward. A vast penalty only makes it longer."""
        gaps = self.real_gaps if self.real_gaps.size else np.ones(1)
        high, low = 30 * gaps.max(), 1e-3 * gaps.min()
        return np.geomspace(high, low, round(POINTS_PER_DECADE * np.log10(high / low)))

    def point(self, beta: float) -> tuple[float, float]:
        """The KL and the reward of the optimum at ``beta``."""
        with np.errstate(all="ignore"):  # at beta = 0, all but the best responses get -inf
            tilt = np.where(self.gap > 0, -self.gap / abs(beta), 0.0)
        log_p = log_softmax(self.log_reference + tilt, axis=1)
        kl, reward = kl_by_prompt(log_p, self.log_reference), rewards_by_prompt(self.task, log_p)
        return self.task.mean(kl), self.task.mean(reward)
