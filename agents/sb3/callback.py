"""Exact regret in Stable-Baselines3's own training log. Importing this loads torch."""

from typing import Any

import planners
from agents import checks, sb3
from agents.reading.policies import policy_of
from agents.reading.values import OptimalQ, has_q_values
from mdp_envs import model_of
from mdp_envs.options import check_int

sb3.require()

from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402


class RegretCallback(BaseCallback):
    """Log ``exact/regret``, ``exact/value`` and a DQN's ``exact/q_error`` every so many steps.

    The last entry is made when training ends, and all are kept in ``history``. ``env`` is by
    default the one being trained on; it is never stepped. ``objective`` takes the keywords of
    ``planners.score``, such as ``gamma``.
    """

    def __init__(
        self, env: Any = None, *, every: int = 1000, deterministic: bool = True, **objective: Any
    ) -> None:
        super().__init__()
        self.env, self.deterministic, self.objective = env, deterministic, objective
        self.every = check_int("every", every)
        self.history: list[dict[str, float]] = []

    def _on_training_start(self) -> None:
        self._problem: Any = self.training_env if self.env is None else self.env
        if model_of(self._problem).is_game:
            raise checks.game_refusal(type(self.model).__name__)
        self._optimal_Q = OptimalQ(self._problem)
        self._periods = self.model.num_timesteps // self.every

    def _on_step(self) -> bool:
        if self.num_timesteps // self.every > self._periods:
            self._periods = self.num_timesteps // self.every
            self._log()
        return True

    def _on_training_end(self) -> None:
        self._log()

    def _log(self) -> None:
        policy = policy_of(self.model, self._problem, deterministic=self.deterministic)
        score = planners.score(self._problem, policy, **self.objective)
        figures = {"regret": score.regret, "value": score.value}
        if has_q_values(self.model):
            figures["q_error"] = float(self._optimal_Q.errors(self.model).max(initial=0))
        for name, figure in figures.items():
            self.logger.record(f"exact/{name}", figure)
        self.logger.dump(self.num_timesteps)
        if self.history and self.history[-1]["steps"] == self.num_timesteps:
            self.history.pop()  # the end of training fell on a period
        self.history.append({"steps": self.num_timesteps, **figures})
