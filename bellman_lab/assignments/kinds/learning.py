"""Questions on experience: updates on a fixed log, and training where the model is hidden."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.wrappers import TimeLimit
from numpy.typing import NDArray

import planners
from bellman_lab.assignments import answers, known_mistakes
from bellman_lab.assignments.answers import Expected, Mistake, Wrong
from bellman_lab.assignments.cases import Case, Source
from bellman_lab.assignments.random_models import jittered_model, model_from, transitions_of
from mdp_envs import MDP, MDPEnv
from mdp_envs.policies import evenly

EPISODES = 10  # in a log
SELDOM = 0.01  # discounted visits to a state
RUINOUS = 1000  # an action that loses so many times the largest value on the optimal route


class Transition(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    next_action: int
    terminated: bool
    truncated: bool


def q_learning(source: Source) -> list[Case]:
    return source.instances(partial(_replay, on_policy=False))


def sarsa(source: Source) -> list[Case]:
    return source.instances(partial(_replay, on_policy=True))


def train(source: Source) -> list[Case]:
    return source.instances(_training)


def _replay(source: Source, on_policy: bool) -> Case:
    """Updates on a log. Each known mistake is the right update, made on changed arguments."""
    draws, S, A = source.draws, source.problems.states, source.problems.actions
    Q, log = np.reshape(draws.numbers(S * A, -8, 3), (S, A)), _log(source)
    alpha, gamma = draws.number(0.2, 0.6), draws.number(0.8, 0.95)
    given = {"Q": Q, "log": log, "alpha": alpha, "gamma": gamma}
    changes: dict[str, dict[str, Any]] = {
        known_mistakes.NO_GAMMA: {"gamma": 1.0},
        known_mistakes.GAMMA_ON_REWARD: {"log": [t._replace(reward=gamma * t.reward) for t in log]},
        known_mistakes.PAST_THE_END: {"log": [t._replace(terminated=False) for t in log]},
        known_mistakes.TRUNCATION: {
            "log": [t._replace(terminated=t.terminated or t.truncated) for t in log]
        },
        known_mistakes.SWAPPED: {"on_policy": not on_policy},
    }
    if not on_policy:
        changes[known_mistakes.MAX_FROM_ZERO] = {"floor": 0.0}
    updated = partial(_updated, Q, log=log, alpha=alpha, gamma=gamma, on_policy=on_policy)
    wrong = [Mistake(name, updated(**change)) for name, change in changes.items()]
    expected = Expected("Q", updated(), answers.rounding(Q), wrong)
    return Case(given, expected.judge, expected.discriminating)


def _log(source: Source) -> list[Transition]:
    """Short episodes, which terminate and are truncated in turn."""
    draws, S, A = source.draws, source.problems.states, source.problems.actions
    log = []
    for episode in range(EPISODES):
        steps = draws.integer(2, 6)
        path = [(draws.integer(0, S - 1), draws.integer(0, A - 1)) for _ in range(steps + 1)]
        for t in range(steps):
            last, cut = t == steps - 1, episode % 2 == 1
            reward = draws.number(-5, 3)
            log.append(Transition(*path[t], reward, *path[t + 1], last and not cut, last and cut))
    return log


def _updated(
    Q: NDArray,
    log: list[Transition],
    alpha: float,
    gamma: float,
    on_policy: bool,
    floor: float = -np.inf,
) -> NDArray:
    Q = Q.copy()
    for s, a, reward, successor, next_action, terminated, _ in log:
        later = Q[successor, next_action] if on_policy else Q[successor].max(initial=floor)
        Q[s, a] += alpha * (reward + (0 if terminated else gamma * later) - Q[s, a])
    return Q


def _training(source: Source) -> Case:
    """Episodes start anywhere, so that every state is explored. Regret counts from the start."""
    problems = source.problems
    mdp = (
        _with_shuffled_actions(source, source.model) if source.model else _combination_lock(source)
    )
    best = planners.solve(mdp)
    random_regret = planners.score(mdp, evenly(mdp.mask)).regret
    scale = _largest_on_route(mdp, best)
    allowed = _allowed_regret(mdp, best, scale, problems.regret)
    if source.format == 1:
        # Its handouts promise a share of the largest |V*| anywhere. That holds, unless a vast
        # value off the route makes it more than the whole route is worth.
        largest = np.abs(best.V).max()
        if (promised := problems.regret * min(largest, random_regret)) <= scale:
            allowed = promised
        scale = largest

    def judge(answer: Any) -> None:
        policy = answers.policy_in(answer, mdp)
        score = planners.score(mdp, policy)
        if score.regret - score.regret_bound > allowed:
            s = score.regret_by_state.argmax()
            raise Wrong(
                f"The policy is worth {score.value:.6g} and the optimum {score.optimal_value:.6g}; "
                f"it may lose {allowed:.3g}. It loses most at state {s}, action "
                f"{policy[s].argmax()}, where action {best.policy[s]} is best."
            )

    env = TimeLimit(MDPEnv(mdp.replace(initial=None)), problems.episode_steps)
    env.reset(seed=source.draws.integer(0, 2**32))
    given = {"env": None, "gamma": mdp.gamma, "steps": problems.steps}
    # Where the only prize is far away, the start is worth much less than the states beside it.
    at_stake = max(abs(best.start_value), answers.rounding(scale)) if source.model else scale
    return Case(given, judge, bool(random_regret > answers.NEARLY_OPTIMAL * at_stake), env)


def _largest_on_route(mdp: MDP, best: planners.Solution) -> float:
    """The largest |V*| that optimal play meets. A state that it seldom visits counts for less."""
    ties = answers.ROUNDING * answers.reward_scale(mdp, best.policy)
    optimal = mdp.mask & (best.V[:, None] - best.Q <= ties[:, None])
    optimal[np.arange(mdp.n_states), best.policy] = True
    visits = planners.occupancy(mdp, evenly(optimal)).sum(axis=1)
    return float((np.abs(best.V) * np.minimum(visits / SELDOM, 1)).max())


def _allowed_regret(mdp: MDP, best: planners.Solution, scale: float, share: float) -> float:
    """A share of ``scale``, or of the regret of random play if that is less.

    That play avoids ruinous actions, or one vast penalty would excuse every other mistake.
    """
    ordinary = mdp.mask & (best.V[:, None] - best.Q <= RUINOUS * scale)
    ordinary[np.arange(mdp.n_states), best.policy] = True
    random_regret = planners.score(mdp, evenly(ordinary)).regret
    return max(share * min(scale, random_regret), answers.ROUNDING * scale)


def _combination_lock(source: Source) -> MDP:
    """One action in each state leads on to the prize, and others lead back."""
    draws, S, A = source.draws, source.problems.states, source.problems.actions
    order, prize = draws.shuffled(range(S)), draws.number(8, 12)
    P: Any = [None] * S
    for i, s in enumerate(order):
        p = draws.integer(80, 95)
        onward = (order[i + 1], 0.0, False) if i + 1 < S else (s, prize, True)
        right = [(p / 100, *onward), ((100 - p) / 100, s, 0.0, False)]
        back = order[max(i - 2, 0)]
        others = [[(1.0, back, draws.number(-0.5, -0.1), False)] for _ in range(A - 1)]
        P[s] = draws.shuffled([right, *others])
    return model_from(P, gamma=0.9)


def _with_shuffled_actions(source: Source, model: MDP) -> MDP:
    """The instructor's model, which students have, with each state's actions in a secret order."""
    mdp = jittered_model(source, model)
    orders = [source.draws.shuffled(range(mdp.n_actions)) for _ in range(mdp.n_states)]
    P = [[row[a] for a in order] for row, order in zip(transitions_of(mdp), orders, strict=True)]
    mask = np.take_along_axis(mdp.mask, np.array(orders), axis=1)
    return model_from(P, gamma=mdp.gamma, mask=mask, initial=mdp.initial, terminal=mdp.terminal)
