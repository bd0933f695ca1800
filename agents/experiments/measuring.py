"""The exact figures that an experiment records of an agent at each checkpoint."""

from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import planners
from agents.core.horizons import reachable
from agents.core.loop import Table
from agents.reading.policies import distances, gamma_of, has_q_values, policy_of, q_values_of
from agents.sb3 import UnknownChances, is_model
from mdp_envs import MDP, model_of
from mdp_envs.foreign import time_limit
from planners.tables.table import difference


class Yardstick:
    """One problem and its optimum, against which agents are measured."""

    def __init__(self, env: gym.Env, gamma: float) -> None:
        self.env, self.gamma = env, gamma
        self.mdp, self.limit = model_of(env), time_limit(env)
        self.pairs = reachable(self.mdp)[:, None] & self.mdp.mask
        self.metric = "exploitability" if self.mdp.is_game else "regret"
        best = planners.solve(self.mdp, gamma=gamma)
        self.optimal_value = best.start_value
        self.optimal_Q = {gamma: best.Q}
        self.gaps = _gaps(self.mdp, gamma, best)

    def measure(self, agent: Any, visits: NDArray[np.int64] | None) -> dict[str, float]:
        """The figures of ``agent`` now. One that does not apply to it is NaN."""
        policy, behaviour = policy_of(agent, self.env), np.nan
        if is_model(agent) or hasattr(agent, "probabilities"):  # others do not say how they explore
            with suppress(UnknownChances, planners.NotConverged):
                behaviour = self._loss(policy_of(agent, self.env, deterministic=False))
        if self.mdp.is_game:
            figures = {"exploitability": self._loss(policy)}
        else:
            score = planners.score(self.mdp, policy, gamma=self.gamma)
            figures = {"regret": score.regret, "value": score.value, "normalized": score.normalized}
        figures[f"behaviour_{self.metric}"] = behaviour
        figures["cumulative_regret"] = (
            np.nan if visits is None else float(visits[visits > 0] @ self.gaps[visits > 0])
        )
        figures |= self._q_errors(agent)
        if self.limit and not self.mdp.is_game:
            episode = planners.evaluate(self.mdp, policy, gamma=1, horizon=self.limit)
            figures["episode_return"] = episode.start_value
        return figures

    def regret_by_state(self, policy: Table) -> NDArray[np.float64]:
        if self.mdp.is_game:
            return np.full(self.mdp.n_states, np.nan)
        return planners.score(self.mdp, policy, gamma=self.gamma).regret_by_state

    def optimal_episode_return(self) -> float | None:
        if self.limit is None or self.mdp.is_game:
            return None
        return planners.solve(self.mdp, gamma=1, horizon=self.limit).start_value

    def _loss(self, policy: Table) -> float:
        if self.mdp.is_game:
            return planners.exploitability(self.mdp, policy, gamma=self.gamma)
        return planners.score(self.mdp, policy, gamma=self.gamma).regret

    def _q_errors(self, agent: Any) -> dict[str, float]:
        if not has_q_values(agent) or not self.pairs.any():
            return {"q_error": np.nan, "mean_q_error": np.nan}
        if (gamma := gamma_of(agent)) not in self.optimal_Q:
            self.optimal_Q[gamma] = planners.solve(self.mdp, gamma=gamma).Q
        errors = distances(q_values_of(agent, self.env), self.optimal_Q[gamma], self.pairs)
        return {"q_error": errors.max(), "mean_q_error": errors.mean()}


def _gaps(mdp: MDP, gamma: float, best: planners.Solution) -> Table:
    """V*(s) - Q*(s, a), for the mover. Illegal actions count too: some agents take them."""
    V = best.V[:, None]
    Q = mdp.R + gamma * (mdp.sparse_P @ best.V).reshape(mdp.R.shape)
    gaps = difference(V, Q) * (1 - 2 * mdp.player[:, None])
    return np.where(np.abs(gaps) <= 2 * best.error_bound, 0.0, gaps)
