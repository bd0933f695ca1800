"""REINFORCE and RLOO: two unbiased estimates of the gradient of reward - beta * KL."""

from agents.language.batches import Batch, centred
from agents.language.fine_tuner import FineTuner
from agents.language.token_task import Floats


class Reinforce(FineTuner):
    """Every token is weighted by the return of its response (Williams, 1992).

    It takes the options of `FineTuner`.

    Example:
        >>> from mdp_envs.problems.tokens import tokens
        >>> coin = tokens(vocabulary=["1"], length=1, prompts=["1"], reference=[1, 1])
        >>> Reinforce(coin, seed=0, temperature=1).learn(50_000).policy[0].round(1)  # e : 1
        array([0.7, 0.3])
    """

    smallest_group = 1

    def weights(self, batch: Batch) -> Floats:
        """``(N,)``: the return of each token's response."""
        return batch.spread(self.returns(batch))

    def returns(self, batch: Batch) -> Floats:
        """``(B, G)``: r(x, y) - beta * log(pi(y | x) / ref(y | x))."""
        if self.temperature == 0:
            return batch.reward
        return batch.reward - self.temperature * batch.totals(self.log_ratio(batch))


class RLOO(Reinforce):
    """REINFORCE, leaving one out (Kool, van Hoof and Welling, 2019).

    A response's baseline is the mean return of the others in its group. It does not depend on
    the response, so it adds no bias. At the optimum all returns are equal, and no noise is left.
    It takes the options of `FineTuner`.

    Example:
        >>> from mdp_envs.problems.tokens import tokens
        >>> coin = tokens(vocabulary=["1"], length=1, prompts=["1"], reference=[1, 1])
        >>> RLOO(coin, seed=0, temperature=1).learn(10_000).policy[0].round(3)  # e : 1
        array([0.731, 0.269])
    """

    smallest_group = 2

    def weights(self, batch: Batch) -> Floats:
        """``(N,)``: the return of each token's response, less its baseline."""
        G = batch.reward.shape[1]
        # R_i - (mean of the others) = G / (G - 1) * (R_i - mean of all)
        return batch.spread(G / (G - 1) * centred(self.returns(batch)))
