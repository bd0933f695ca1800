"""Direct preference optimisation (Rafailov and others, 2023)."""

import numpy as np
from scipy.special import expit

from agents.language.batches import Batch
from agents.language.fine_tuner import FineTuner
from agents.language.token_task import Floats
from mdp_envs.options import check_positive
from mdp_envs.policies import PolicyLike


class DPO(FineTuner):
    """Logistic regression on preferences, with beta * log(pi / ref) standing for the reward.

    Responses come from the reference, never from the policy. A simulated judge compares every two
    of a group, and prefers y to y' with the Bradley-Terry chance sigmoid(r(y) - r(y')). The
    learner uses only those verdicts. With enough of them it reaches the optimum at beta.
    It takes the options of `FineTuner`, with a temperature above 0.

    Example:
        >>> from mdp_envs.problems.tokens import tokens
        >>> coin = tokens(vocabulary=["1"], length=1, prompts=["1"], reference=[1, 1])
        >>> DPO(coin, seed=0, temperature=1).learn(50_000).policy[0].round(1)  # e : 1
        array([0.7, 0.3])
    """

    def __post_init__(self, start: PolicyLike | None) -> None:
        super().__post_init__(start)
        if np.any(np.isinf(self.logits) != np.isinf(self.log_reference)):
            raise ValueError("DPO needs a `start` that allows every token that the reference does")

    def sample(self) -> Batch:
        """A fresh batch from the reference."""
        return self._draw(self.log_reference)

    def weights(self, batch: Batch) -> Floats:
        """``(N,)``: beta times the comparisons won, less those that the policy predicts."""
        implied_reward = self.temperature * batch.totals(self.log_ratio(batch))
        residual = judge(batch.reward, self._rng) - bradley_terry(implied_reward)
        G = batch.reward.shape[1]
        return batch.spread(self.temperature * residual.sum(axis=2) * 2 / (G - 1))

    def _check_options(self) -> None:
        super()._check_options()
        check_positive("DPO's temperature", self.temperature)


def bradley_terry(reward: Floats) -> Floats:
    """``(B, G, G)``: the chance that response i of a group is preferred to response j."""
    return expit(reward[:, :, None] - reward[:, None, :])


def judge(reward: Floats, rng: np.random.Generator) -> Floats:
    """``(B, G, G)``: 1 where i is preferred to j, 0 where j is, and 1/2 where they are the same."""
    chances = bradley_terry(reward)
    verdicts = np.triu((rng.random(chances.shape) < chances) - 0.5, k=1)
    return 0.5 + verdicts - verdicts.transpose(0, 2, 1)
