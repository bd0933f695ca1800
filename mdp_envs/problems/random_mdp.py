"""A random model, of the kind known as a Garnet: each pair leads to a few states anywhere."""

import numpy as np

from mdp_envs.model import MDP
from mdp_envs.options import check_int

MAX_OUTCOMES = 100_000_000


def random_mdp(
    n_states: int = 20, n_actions: int = 4, branching: int = 3, seed: int = 0, gamma: float = 0.9
) -> MDP:
    """Each pair has ``branching`` outcomes, which may coincide, and a reward uniform in [0, 1).

    The same ``seed`` gives the same model, whatever the machine or the version of NumPy.
    """
    S, A = check_int("n_states", n_states, 1), check_int("n_actions", n_actions, 1)
    branching = check_int("branching", branching, 1)
    if (size := S * A * branching) > MAX_OUTCOMES:
        raise ValueError(f"the model would have {size:,} outcomes; the limit is {MAX_OUTCOMES:,}")
    # NumPy keeps the stream of RandomState for ever, and makes no such promise for Generator.
    random = np.random.RandomState(check_int("seed", seed, 0, 2**32 - 1))
    after = random.randint(S, size=(S, A, branching), dtype=np.int32)
    cuts = np.sort(random.random_sample((S, A, branching - 1)))
    chances = np.diff(cuts, prepend=0, append=1)
    reward = random.random_sample((S, A, 1))
    s, a, _ = np.ogrid[:S, :A, :1]
    return MDP.from_outcomes((S, A), s, a, after, chances, reward, gamma=gamma)
