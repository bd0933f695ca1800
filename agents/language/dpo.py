"""Direct preference optimisation (Rafailov and others, 2023)."""

from typing import Any

import numpy as np
from scipy.special import expit

from agents.language.batches import Batch
from agents.language.fine_tuner import FineTuner
from agents.language.task import Floats, Problem
from mdp_envs.options import check_positive


class DPO(FineTuner):
    """Logistic regression on preferences, with beta * log(pi / ref) standing for the reward.

    Responses come from the reference, never from the policy. A simulated judge compares every two
    of a group, and prefers y to y' with the Bradley-Terry chance sigmoid(r(y) - r(y')). The
    learner uses only those verdicts. With enough of them it reaches the optimum at beta.
    """

    def __init__(self, env: Problem, **settings: Any) -> None:
        super().__init__(env, **settings)
        check_positive("DPO's temperature", self.temperature)
        if np.any(np.isinf(self.logits) != np.isinf(self.log_reference)):
            raise ValueError("DPO needs a `start` that allows every token that the reference does")

    def sample(self) -> Batch:
        return self._draw(self.log_reference)

    def weights(self, batch: Batch) -> Floats:
        implied_reward = self.temperature * batch.totals(self.log_ratio(batch))
        surprise = judge(batch.reward, self._rng) - bradley_terry(implied_reward)
        G = batch.reward.shape[1]
        return batch.spread(self.temperature * surprise.sum(axis=2) * 2 / (G - 1))


def bradley_terry(reward: Floats) -> Floats:
    """``(B, G, G)``: the chance that response i of a group is preferred to response j."""
    return expit(reward[:, :, None] - reward[:, None, :])


def judge(reward: Floats, rng: np.random.Generator) -> Floats:
    """``(B, G, G)``: 1 where i is preferred to j, 0 where j is, and 1/2 where they are the same."""
    chances = bradley_terry(reward)
    verdicts = np.triu((rng.random(chances.shape) < chances) - 0.5, k=1)
    return 0.5 + verdicts - verdicts.transpose(0, 2, 1)
