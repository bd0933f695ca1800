"""The exact figures that an experiment records of an agent at each checkpoint."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

import planners
from agents import checks, sb3
from agents.core.history import History, action_gaps
from agents.core.learner import Learner
from agents.reading.problems import first_steps
from agents.reading.reader import AgentReader
from agents.reading.training import OtherRewards
from agents.reading.values import OptimalQ
from mdp_envs import MDP

# What a run by episodes records of each, and the field of `History` that it comes from.
EPISODE_METRICS = {
    "episode_reward": "reward",
    "episode_length": "length",
    "value_error": "error",
    "episodic_regret": "regret",
    "cumulative_episodic_regret": "regret",
}
MOST_GAPS = 50_000_000  # episodic regret takes a number for each step, state and action


def episode_figure(history: History, metric: str) -> NDArray[np.float64]:
    """``(episodes,)``: one of ``EPISODE_METRICS``."""
    values = getattr(history, EPISODE_METRICS[metric]).astype(float)
    return values.cumsum() if metric == "cumulative_episodic_regret" else values


class Evaluator:
    """One problem and its optimum, against which every run is measured.

    Attributes:
        metrics: The figures that are computed at each checkpoint.
        episode_metrics: Those that are recorded of each episode.
        optimal_episode_return: The best undiscounted return within the time limit, or None.
        episode_gaps: What each action adds to an episode's regret, or None if that is not wanted.
    """

    def __init__(
        self,
        mdp: MDP,
        optimum: planners.Solution,
        time_limit: int | None,
        metrics: str | Iterable[str] | None,
        by_episodes: bool = False,
    ) -> None:
        self.mdp, self.gamma, self.time_limit = mdp, optimum.objective.gamma, time_limit
        chosen = _chosen(metrics, _available(mdp, time_limit, by_episodes))
        self.metrics = tuple(metric for metric in chosen if metric not in EPISODE_METRICS)
        self.episode_metrics = tuple(metric for metric in chosen if metric in EPISODE_METRICS)
        self.optimal_Q = OptimalQ(mdp)
        self._exact_values: dict[tuple, tuple] = {}
        self.gaps = action_gaps(mdp, optimum).table[0] if "cumulative_regret" in chosen else None

        self.optimal_episode_return, best_episode = None, optimum
        if time_limit is not None and not mdp.is_game and mdp.is_stored:
            timed = planners.solve(mdp, gamma=1, horizon=time_limit)
            self.optimal_episode_return = timed.start_value
            if self.gamma == 1:  # with no discount, only the clock makes wasted time cost anything
                best_episode = timed
        has_regret = "regret" in map(EPISODE_METRICS.get, chosen)
        self.episode_gaps = action_gaps(mdp, best_episode) if has_regret else None

    def exact_values(self, agent: Learner) -> tuple[NDArray | None, NDArray | None]:
        """The ``exact`` and ``weights`` for ``value_error``; None where it does not apply.

        They are V* or the given policy's values, at the agent's discount, in reachable states.
        """
        if "value_error" not in self.episode_metrics or not agent.model or not hasattr(agent, "V"):
            return None, None
        policy = agent.policy if agent.evaluates_policy else None
        key = agent.gamma, None if policy is None else policy.tobytes()
        if key not in self._exact_values:
            if policy is None:
                V = planners.solve(self.mdp, gamma=agent.gamma).V
            else:
                V = planners.evaluate(self.mdp, policy, gamma=agent.gamma).V
            counted = np.isfinite(first_steps(self.mdp)) & ~self.mdp.terminal
            self._exact_values[key] = (
                (V, counted) if np.isfinite(V[counted]).all() else (None, None)
            )
        return self._exact_values[key]

    def episode_figures(self, history: History) -> dict[str, NDArray[np.float64]]:
        """Each of ``episode_metrics``, for each episode of a run."""
        return {metric: episode_figure(history, metric) for metric in self.episode_metrics}


class Recorder:
    """The figures of one run so far. One that does not apply to the agent is NaN."""

    def __init__(self, evaluator: Evaluator, reader: AgentReader) -> None:
        self.evaluator, self.reader = evaluator, reader
        self.figures: dict[str, list[float]] = {metric: [] for metric in evaluator.metrics}
        self.policy = np.empty((0, 0))  # the greedy one, when it was last measured
        self._greedy_figures: dict[str, float] = {}
        self._score: planners.Score | None = None

    def record(self, visits: NDArray[np.int64] | None) -> None:
        """Measure the agent, which has taken each action as often as ``visits`` says."""
        evaluator, wanted = self.evaluator, self.figures.keys()
        policy = self.reader.policy(not getattr(self.reader.agent, "stochastic", False))
        if not np.array_equal(policy, self.policy):
            self.policy, self._greedy_figures = policy, self._measure_greedy(policy)
        now = dict(self._greedy_figures)
        if (behaviour := f"behaviour_{evaluator.metrics[0]}") in wanted:
            now[behaviour] = self._behaviour_loss()
        if visits is not None and evaluator.gaps is not None:
            taken = visits > 0  # the gap of another action may be infinite
            now["cumulative_regret"] = float(visits[taken] @ evaluator.gaps[taken])
        if wanted & {"q_error", "mean_q_error"} and self.reader.has_q_values:
            with suppress(OtherRewards):
                if (errors := evaluator.optimal_Q.errors(self.reader)).size:
                    now |= {"q_error": errors.max(), "mean_q_error": errors.mean()}
        for metric, values in self.figures.items():
            values.append(now.get(metric, np.nan))

    def regret_by_state(self) -> NDArray[np.float64]:
        """``(S,)``: where the last policy loses; NaN in a game."""
        if self._score is None:
            return np.full(len(self.policy), np.nan)
        return self._score.regret_by_state

    def _measure_greedy(self, policy: NDArray[np.float64]) -> dict[str, float]:
        mdp, gamma = self.evaluator.mdp, self.evaluator.gamma
        if mdp.is_game:
            return {"exploitability": planners.exploitability(mdp, policy, gamma=gamma)}
        self._score = score = planners.score(mdp, policy, gamma=gamma)
        figures = {"regret": score.regret, "value": score.value}
        if "normalized" in self.figures:
            figures["normalized"] = score.normalized
        if "episode_return" in self.figures:
            episode = planners.evaluate(mdp, policy, gamma=1, horizon=self.evaluator.time_limit)
            figures["episode_return"] = episode.start_value
        return figures

    def _behaviour_loss(self) -> float:
        mdp, gamma = self.evaluator.mdp, self.evaluator.gamma
        agent: Any = self.reader.agent
        if sb3.is_model(agent) or hasattr(agent, "probabilities"):  # others do not say
            with suppress(checks.UnknownChances, planners.NotConverged):
                policy = self.reader.policy(deterministic=False)
                if mdp.is_game:
                    return planners.exploitability(mdp, policy, gamma=gamma)
                return planners.score(mdp, policy, gamma=gamma).regret
        return np.nan


def _available(mdp: MDP, time_limit: int | None, by_episodes: bool) -> list[str]:
    """The metrics of a problem, with the headline first."""
    # With a horizon an action's gap depends on the step, which a count of visits does not keep.
    common = ["cumulative_regret"] * (mdp.horizon is None) + ["q_error", "mean_q_error"]
    if not mdp.is_stored:  # the other figures need the table, or many passes over the function
        return ["regret", "value"] + ["episode_reward", "episode_length"] * by_episodes
    if by_episodes:
        common += ["episode_reward", "episode_length"] + ["value_error"] * (mdp.horizon is None)
        if (time_limit or 0) * mdp.mask.size <= MOST_GAPS:
            common += ["episodic_regret", "cumulative_episodic_regret"]
    if mdp.is_game:
        return ["exploitability", "behaviour_exploitability", *common]
    timed = [] if time_limit is None else ["episode_return"]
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
