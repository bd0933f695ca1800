"""The models that students are given: drawn afresh, or varied from the instructor's own."""

from typing import Any

import numpy as np

from bellman_lab.assignments.cases import Source
from mdp_envs import MDP

Outcome = tuple[float, int, float, bool]  # probability, next state, reward, terminated
Transitions = list[list[list[Outcome]]]  # P[s][a] lists the outcomes, as in Gymnasium's toy text
LARGEST_GIVEN = 10  # the size of the V and Q that a function is given


def transitions_of(mdp: MDP) -> Transitions:
    """``P[s][a]`` for every pair, legal or not. It is empty where the model has no outcome."""
    indptr, successor, p, reward, ends = (array.tolist() for array in mdp.outcomes)
    outcomes = list(zip(p, successor, reward, ends, strict=True))
    S, A = mdp.mask.shape
    rows = [outcomes[indptr[row] : indptr[row + 1]] for row in range(S * A)]
    return [rows[s * A : (s + 1) * A] for s in range(S)]


def model_from(P: Transitions, **options: Any) -> MDP:
    entries = [
        (s, a, successor, p, reward, ends)
        for s, actions in enumerate(P)
        for a, outcomes in enumerate(actions)
        for p, successor, reward, ends in outcomes
    ]
    return MDP.from_outcomes((len(P), len(P[0])), *zip(*entries, strict=True), **options)


def random_model(source: Source, rising: bool, game: bool = False) -> MDP:
    """A random model on which each known mistake changes the answer.

    Every action lists one successor twice, and may end in a state that is otherwise live. Since it
    may end, even code that forgets gamma stops, and can be told so. Illegal actions pay well.
    Values rise from 0 or fall from it, except in one state whose toll keeps it below 0.
    """
    draws, S, A = source.draws, source.problems.states, source.problems.actions
    toll, *restricted = draws.shuffled(range(S))[: S // 2]
    mask = np.ones((S, A), dtype=bool)
    for s in restricted:
        mask[s, draws.integer(0, A - 1)] = False
    player = draws.shuffled(s % 2 * game for s in range(S))

    def outcomes(s: int, a: int) -> list[Outcome]:
        twice, once, last = draws.shuffled(range(S))[:3]
        ending = draws.integer(5, 20)
        chances = [*draws.chances(3, 100 - ending), ending / 100]
        mean = (4 if rising else -6) - 40 * (s == toll)
        mean += 0 if mask[s, a] else -8 if player[s] else 8
        rewards = draws.numbers(4, mean - 5, mean + 5)
        ends = [False, False, False, True]
        return list(zip(chances, [twice, once, twice, last], rewards, ends, strict=True))

    P = [[outcomes(s, a) for a in range(A)] for s in range(S)]
    return model_from(P, gamma=draws.number(0.8, 0.92), mask=mask, player=player)


def jittered_model(source: Source, mdp: MDP) -> MDP:
    """``mdp``, with the rewards of each state and action scaled by up to ``jitter`` either way."""
    scales = 1 + source.problems.jitter * np.array(source.draws.numbers(mdp.mask.size, -1, 1))
    outcomes = mdp.outcomes
    varied = outcomes._replace(reward=outcomes.reward * scales[outcomes.rows()])
    return MDP(varied, mdp.mask.shape, **mdp.options)


def arguments_for(source: Source, mdp: MDP) -> dict[str, Any]:
    """All that a question about ``mdp`` may pass to a function, by name."""
    draws, (S, A) = source.draws, mdp.mask.shape
    legal = [np.flatnonzero(row).tolist() for row in mdp.mask]
    policy, live = np.zeros((S, A)), ~mdp.terminal[:, None]
    for s, actions in enumerate(legal):
        some = draws.shuffled(actions)[:10]
        policy[s, some] = draws.chances(len(some))
    return {
        "P": transitions_of(mdp),
        "legal": legal,
        "player": mdp.player.tolist(),
        "gamma": mdp.gamma,
        "tol": source.problems.tol,
        "policy": policy,
        "V": np.array(draws.numbers(S, -LARGEST_GIVEN, LARGEST_GIVEN)) * ~mdp.terminal,
        "Q": np.reshape(draws.numbers(S * A, -LARGEST_GIVEN, LARGEST_GIVEN), (S, A)) * live,
    }
