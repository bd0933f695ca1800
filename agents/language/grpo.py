"""Group relative policy optimisation (Shao and others, 2024)."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from agents.language.batches import Batch, centred
from agents.language.fine_tuner import FineTuner
from agents.language.token_task import Floats
from mdp_envs.checks import flags


@dataclass(eq=False, repr=False)
class GRPO(FineTuner):
    """A token's weight is (advantage + beta * (ref / pi - 1)) / (the length of its response).

    The advantage is (r - mean) / std within the group, with the population standard deviation.
    The second term comes from the penalty ref / pi - log(ref / pi) - 1 on each token. A batch is
    used for one update, so PPO's ratio is 1 and its clipping never acts.

    This is not the gradient of reward - beta * KL, so it does not lead to the optimum at beta.
    It takes the options of `FineTuner`, and two that switch off causes of that bias.

    Args:
        divide_by_std: Whether the advantage is divided by the group's standard deviation.
        divide_by_length: Whether a token's weight is divided by the length of its response.

    Example:
        >>> from mdp_envs.problems.tokens import tokens
        >>> coin = tokens(vocabulary=["1"], length=1, prompts=["1"], reference=[1, 1])
        >>> GRPO(coin, seed=0, temperature=0).learn(5000).policy[0].round(1)
        array([1., 0.])
    """

    _: KW_ONLY
    divide_by_std: bool = True
    divide_by_length: bool = True

    def weights(self, batch: Batch) -> Floats:
        """``(N,)``: the weight of each token, as above."""
        advantage = centred(batch.reward)
        if self.divide_by_std:
            std = advantage.std(axis=1, keepdims=True)
            advantage /= np.where(std > 0, std, 1)
        weights = batch.spread(advantage)
        if self.temperature > 0:
            weights += self.temperature * np.expm1(-self.log_ratio(batch))
        return weights / batch.spread(batch.lengths) if self.divide_by_length else weights

    def _check_options(self) -> None:
        super()._check_options()
        self.divide_by_std = bool(flags("divide_by_std", self.divide_by_std, (), True))
        self.divide_by_length = bool(flags("divide_by_length", self.divide_by_length, (), True))
