"""The exact figures that an experiment records of an agent at each checkpoint."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import planners
from agents import checks, sb3
from agents.core.loop import Values as Table
from agents.reading.policies import policy_of
from agents.reading.values import OptimalQ, has_q_values
from mdp_envs import MDP, model_of
from mdp_envs.foreign import time_limit
from planners.tables.backups import lookaheads
from planners.tables.table import difference


class Yardstick:
    """One problem and its optimum, against which every run is measured."""

    def __init__(self, env: gym.Env, gamma: float, metrics: str | Iterable[str] | None) -> None:
        self.env, self.gamma = env, gamma
        self.mdp, self.limit = model_of(env), time_limit(env)
        self.metrics = _chosen(metrics, _available(self.mdp, self.limit))
        self.best = best = planners.solve(self.mdp, gamma=gamma)
        self.gaps = _gaps(best)
        self.optimal_Q = OptimalQ(env)
        self.optimal_Q.by_gamma[gamma] = best.Q

    def optimal_episode_return(self) -> float | None:
        if self.limit is None or self.mdp.is_game:
            return None
        return planners.solve(self.mdp, gamma=1, horizon=self.limit).start_value


class Scorecard:
    """The figures of one run so far. One that does not apply to the agent is NaN."""

    def __init__(self, yardstick: Yardstick) -> None:
        self.yardstick = yardstick
        self.figures: dict[str, list[float]] = {metric: [] for metric in yardstick.metrics}
        self.policy: Table = np.empty((0, 0))  # the greedy one, when it was last measured
        self._greedy: dict[str, float] = {}  # its figures
        self._score: planners.Score | None = None

    def record(self, agent: Any, visits: NDArray[np.int64] | None) -> None:
        """Measure ``agent``, which has taken each action as often as ``visits`` says."""
        yardstick, wanted = self.yardstick, self.figures.keys()
        policy = policy_of(agent, yardstick.env)
        if not np.array_equal(policy, self.policy):
            self.policy, self._greedy = policy, self._measure_greedy(policy)
        now = dict(self._greedy)
        if (behaviour := f"behaviour_{yardstick.metrics[0]}") in wanted:
            now[behaviour] = self._behaviour_loss(agent)
        if visits is not None:
            taken = visits > 0  # the gap of another action may be infinite
            now["cumulative_regret"] = float(visits[taken] @ yardstick.gaps[taken])
        if wanted & {"q_error", "mean_q_error"} and has_q_values(agent):
            errors = yardstick.optimal_Q.errors(agent)
            now |= {"q_error": errors.max(), "mean_q_error": errors.mean()} if errors.size else {}
        for metric, values in self.figures.items():
            values.append(now.get(metric, np.nan))

    def regret_by_state(self) -> NDArray[np.float64]:
        """``(S,)``: where the last policy loses; NaN in a game."""
        if self._score is None:
            return np.full(len(self.policy), np.nan)
        return self._score.regret_by_state

    def _measure_greedy(self, policy: Table) -> dict[str, float]:
        mdp, gamma, limit = self.yardstick.mdp, self.yardstick.gamma, self.yardstick.limit
        if mdp.is_game:
            return {"exploitability": planners.exploitability(mdp, policy, gamma=gamma)}
        self._score = score = planners.score(mdp, policy, gamma=gamma)
        figures = {"regret": score.regret, "value": score.value}
        if "normalized" in self.figures:
            figures["normalized"] = score.normalized
        if "episode_return" in self.figures:
            episode = planners.evaluate(mdp, policy, gamma=1, horizon=limit)
            figures["episode_return"] = episode.start_value
        return figures

    def _behaviour_loss(self, agent: Any) -> float:
        mdp, gamma = self.yardstick.mdp, self.yardstick.gamma
        if sb3.is_model(agent) or hasattr(agent, "probabilities"):  # others do not say
            with suppress(checks.UnknownChances, planners.NotConverged):
                policy = policy_of(agent, self.yardstick.env, deterministic=False)
                if mdp.is_game:
                    return planners.exploitability(mdp, policy, gamma=gamma)
                return planners.score(mdp, policy, gamma=gamma).regret
        return np.nan


def _available(mdp: MDP, limit: int | None) -> list[str]:
    """The metrics of a problem, with the headline first."""
    common = ["cumulative_regret", "q_error", "mean_q_error"]
    if mdp.is_game:
        return ["exploitability", "behaviour_exploitability", *common]
    timed = [] if limit is None else ["episode_return"]
    return ["regret", "value", "normalized", "behaviour_regret", *common, *timed]


def _chosen(asked: str | Iterable[str] | None, available: list[str]) -> tuple[str, ...]:
    """The headline and the metrics that were asked for; by default, all."""
    if asked is None:
        return tuple(available)
    asked = [asked] if isinstance(asked, str) else list(asked)
    for metric in asked:
        if metric not in available:
            raise ValueError(f"there is no metric {metric!r}; there are {', '.join(available)}")
    return tuple(dict.fromkeys([available[0], *asked]))


def _gaps(best: planners.Solution) -> Table:
    """V*(s) - Q*(s, a), for the mover. Illegal actions count too: some agents take them."""
    Q = lookaheads(best.task.plain, best.V)
    gaps = difference(best.V[:, None], Q) * (1 - 2 * best.task.mdp.player[:, None])
    return np.where(np.abs(gaps) <= 2 * best.error_bound, 0.0, gaps)
