"""Maximisation bias (Sutton and Barto, Example 6.7).

Going right ends the episode at 0. Going left leads to a casino whose many bets all lose 0.1 on
average. They are noisy, so the best of Q-learning's estimates looks like a gain, and it goes left.
"""

from collections.abc import Iterator
from math import comb

from mdp_envs.model import MDP
from mdp_envs.options import check_int


def maximization_bias(bets: int = 10) -> MDP:
    """At the start, action 0 goes left and action 1 right, as do the illegal ones above it."""
    bets = check_int("bets", bets, 2, 1_000)

    def play(state: str, action: int) -> Iterator[tuple]:
        if state == "start":
            yield 1, "casino" if action == 0 else "end", 0
        else:
            for heads in range(5):  # of four coins: like the book's noise, the variance is 1
                yield comb(4, heads) / 16, "end", heads - 2 - 0.1

    mdp = MDP.from_function(
        play, initial="start", actions=range(bets), gamma=1, terminal=lambda state: state == "end"
    )
    return mdp.replace(mask=[[x != "start" or a < 2 for a in range(bets)] for x in mdp.states])
