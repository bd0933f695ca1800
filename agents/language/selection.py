"""Doing better without training, by drawing several responses: best-of-n and pass@k."""

import numpy as np
import scipy

from agents.language.token_task import Floats, Problem, TokenTask, log
from mdp_envs.options import check_float, check_int
from mdp_envs.policies import PolicyLike


def best_of_n(problem: Problem, policy: PolicyLike, n: int) -> Floats:
    """``(S, A)``: the policy that draws ``n`` responses from ``policy``, and keeps a best one.

    If F is the distribution function of the reward, the best reward is r with chance
    F(r)^n - F(r-)^n. Responses that tie share this in proportion to their own chances.

    Args:
        problem: ``BellmanTokens-v0``, or its model.
        policy: ``(S, A)``, the chance of each token after each prefix, or a dict by label.
        n: The responses drawn.

    Example:
        >>> from mdp_envs.problems.tokens import tokens
        >>> coin = tokens(vocabulary=["1"], length=1, prompts=["1"], reference=[1, 1])
        >>> best_of_n(coin, coin.reference, 3)[0].round(3)
        array([0.875, 0.125])
    """
    task, n = TokenTask(problem), check_int("n", n)
    log_p = task.log_chances(policy)
    prompt = np.arange(len(log_p))[:, None]
    level = scipy.stats.rankdata(task.rewards, method="dense", axis=1).astype(int) - 1
    mass = np.zeros(log_p.shape)
    np.add.at(mass, (prompt, level), np.exp(log_p))

    # F(r)^n - F(r-)^n would cancel at a rare level, so it is taken as a product: that no draw is
    # above r, and that given this, one is at r.
    F = np.cumsum(mass, axis=1)
    at_level = np.divide(mass, F, out=np.zeros_like(F), where=F > 0)
    log_F = np.zeros_like(F)  # F(r) is the chance of missing each level above r, from the top down
    log_F[:, :-1] = np.cumsum(_log_miss(at_level)[:, :0:-1], axis=1)[:, ::-1]
    log_kept = n * log_F + log(_at_least_once(at_level, n))
    boost = log_kept - log(np.where(mass > 0, mass, 1))
    return task.policy_from(log_p + boost[prompt, level])


def pass_at_k(
    problem: Problem,
    policy: PolicyLike,
    k: int,
    *,
    threshold: float | None = None,
    prompt: str | None = None,
) -> float:
    """The chance that one of ``k`` responses passes: the mean over prompts of 1 - (1 - p(x))^k.

    Args:
        problem: ``BellmanTokens-v0``, or its model.
        policy: ``(S, A)``, the chance of each token after each prefix, or a dict by label.
        k: The responses drawn.
        threshold: The least reward that passes. Rewards of 0 and 1 need none.
        prompt: One prompt. By default the result is the mean over prompts.

    Example:
        >>> from mdp_envs.problems.tokens import tokens
        >>> coin = tokens(vocabulary=["1"], length=1, prompts=["1"], reference=[1, 1])
        >>> round(pass_at_k(coin, coin.reference, k=3), 12)
        0.875
    """
    task = TokenTask(problem)
    if threshold is None and not np.isin(task.rewards, (0, 1)).all():
        raise ValueError("the rewards are not all 0 or 1: say which pass with threshold=...")
    passes = task.rewards >= (1 if threshold is None else check_float("threshold", threshold))
    p = np.sum(np.exp(task.log_chances(policy)), axis=1, where=passes)
    return task.summary(_at_least_once(p, check_int("k", k)), prompt)


def _at_least_once(p: Floats, tries: int) -> Floats:
    """1 - (1 - p)^tries, with all its digits even where p is tiny."""
    return np.abs(np.expm1(tries * _log_miss(p)))


def _log_miss(p: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log1p(-p.clip(max=1))
