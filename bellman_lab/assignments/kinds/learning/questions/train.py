"""Any method will do, but it must explore, discount, heed the mask, and tell the two endings apart.

The policy that you return is judged by its exact value, not by sampled episodes.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np
from _mdps import described, model_from, own_models, reward_scale
from solution import train  # noqa: F401

import planners
from bellman_lab.assignments import Draws, Unfair, Wrong, as_policy
from mdp_envs import MDP, MDPEnv
from mdp_envs.policies import evenly

ROUNDING = 1e-6
SELDOM = 0.01  # discounted visits to a state
RUINOUS = 1000  # an action that loses so many times the largest value on the optimal route


def draw(draws: Draws, number: int, model: MDP | None, format: int, **settings: Any) -> dict:
    """Your model takes every instance but the first, on which each wrong solution must fail.

    Handouts of format 1 promised your model alone, and their checks had no illegal actions.
    """
    episode_steps = settings["episode_steps"]
    if own := model is not None and (number > 1 or format == 1):
        mdp = with_shuffled_actions(draws, model, settings["jitter"])
    elif number == 1 and format > 1:
        mdp, episode_steps = crossroads(draws, settings["states"], settings["actions"]), 1
    else:
        mdp = ladder(draws, settings["states"], settings["actions"], masks=format > 1)
    allowed = allowed_regret(mdp, settings["regret"], format)
    shows = {"own": own, "is_crossroads": number == 1 and format > 1}
    return instance(mdp, settings["steps"], episode_steps, allowed) | shows


def instance(mdp: MDP, steps: int, episode_steps: int, allowed: float) -> dict:
    world = described(mdp) | {"initial": mdp.initial}
    hidden = {"world": world, "episode_steps": episode_steps, "allowed": allowed}
    return {"gamma": mdp.gamma, "steps": steps} | hidden


def crossroads(draws: Draws, S: int, A: int) -> MDP:
    """A prize, a trap, and states that choose. The way to the prize pays nothing at first.

    The way to the trap pays well. It tempts those who see no further, as when each step is cut off
    and taken for an ending, and those who count the 0 of the trap's illegal action as its value.
    Waiting pays a little, which is best without a discount. The prize ends in the trap and the
    trap in the prize, which misleads those who bootstrap past the end.
    """
    prize, trap, *others = draws.shuffled(range(S))
    P, legal = [[]] * S, [list(range(A))] * S
    P[prize] = [[(1.0, trap, draws.number(7.5, 8.5), True)]] * A
    P[trap] = [[(1.0, prize, -20.0, True)]] * A
    legal[trap] = sorted(draws.shuffled(range(A))[1:])
    for s in others:
        waits = [[(1.0, s, pay, False)] for pay in draws.numbers(A - 2, 0.5, 0.6)]
        bait = [(1.0, trap, draws.number(10.3, 10.7), False)]
        P[s] = draws.shuffled([[(1.0, prize, 0.0, False)], bait, *waits])
    return model_from(P, 0.5, legal)


def ladder(draws: Draws, S: int, A: int, masks: bool) -> MDP:
    """Three rungs of states. One action climbs, for little, and at the top wins the prize.

    One quits for a reward that tempts the short-sighted. Its next state is on the top rung, which
    tempts those who bootstrap past the end. The others fall to the bottom, mostly for good.
    All pay something, so a learner that never explores keeps to what it tried first. None pays
    much, so one that does explore sees after a try or two that climbing is better.
    """
    order = draws.shuffled(range(S))
    rungs = [order[0::3], order[1::3], order[2::3]]
    P, legal = [[]] * S, [[]] * S
    for i, s in enumerate(order):
        above, bottom, top = (draws.shuffled(rungs[r])[0] for r in (min(i % 3 + 1, 2), 0, 2))
        won = (s, draws.number(8, 12), True) if i % 3 == 2 else (above, 0.1, False)
        climb = [(0.9, *won), (0.1, s, 0.1, False)]
        stop = [(1.0, top, draws.number(0.4, 0.6), True)]
        pays = draws.numbers(A - 2, 0.02, 0.09)
        falls = [[(0.15, bottom, pay, False), (0.85, bottom, pay, True)] for pay in pays]
        P[s] = draws.shuffled([climb, stop, *falls])
        barred = P[s].index(falls[0]) if masks and i % 2 else None
        legal[s] = [a for a in range(A) if a != barred]
    return model_from(P, 0.9, legal)


def with_shuffled_actions(draws: Draws, model: MDP, jitter: float) -> MDP:
    """Your model, which students have, with each state's actions in a secret order."""
    if model.is_game:
        raise ValueError("your model cannot be used: it is a game, and one learner trains alone")
    [mdp] = own_models(draws, model, jitter)
    orders = [draws.shuffled(range(mdp.n_actions)) for _ in range(mdp.n_states)]
    P = [[row[a] for a in order] for row, order in zip(described(mdp)["P"], orders, strict=True)]
    legal = [np.flatnonzero(mdp.mask[s, order]).tolist() for s, order in enumerate(orders)]
    return model_from(P, mdp.gamma, legal, initial=mdp.initial, terminal=mdp.terminal)


def allowed_regret(mdp: MDP, share: float, format: int) -> float:
    """A share of the largest |V*| on the optimal route, or of random play's regret if less.

    A state that optimal play seldom visits counts for less, and that random play avoids ruinous
    actions. Otherwise one vast prize or penalty would excuse every other mistake.
    """
    best = planners.solve(mdp)

    def within(gap: Any) -> np.ndarray:
        actions = mdp.mask & (best.V[:, None] - best.Q <= gap)
        actions[np.arange(mdp.n_states), best.policy] = True
        return evenly(actions)

    optimal = within(ROUNDING * reward_scale(mdp, best.policy)[:, None])
    visits = planners.occupancy(mdp, optimal).sum(axis=1)
    scale = float((np.abs(best.V) * np.minimum(visits / SELDOM, 1)).max())
    if format == 1:  # its handouts promise a share of the largest |V*| anywhere
        promised = share * min(np.abs(best.V).max(), planners.score(mdp, within(np.inf)).regret)
        if promised <= scale:
            return max(float(promised), ROUNDING * scale)
    random_regret = planners.score(mdp, within(RUINOUS * scale)).regret
    return max(share * min(scale, random_regret), ROUNDING * scale)


def environment(world: dict, episode_steps: int) -> gym.Env:
    """Episodes start anywhere, so that every state is explored."""
    return gym.wrappers.TimeLimit(MDPEnv(model_from(**world | {"initial": None})), episode_steps)


def judge(answer: Any, world: dict, allowed: float) -> None:
    """Regret counts from the model's own start."""
    mdp = model_from(**world)
    score = planners.score(mdp, policy := as_policy(answer, mdp))
    if score.regret - score.regret_bound > allowed:
        s = score.regret_by_state.argmax()
        raise Wrong(
            f"The policy is worth {score.value:.6g} and the optimum {score.optimal_value:.6g}; "
            f"it may lose {allowed:.3g}. It loses most at state {s}, action "
            f"{policy[s].argmax()}, where action {planners.solve(mdp).policy[s]} is best."
        )


def settling(
    discount: float | None = None,
    endings: bool = True,
    masked_target: bool = True,
    masked_policy: bool = True,
) -> Callable:
    """The policy on which Q-learning from Q = 0 settles. Sweeps find it sooner than samples."""

    def policy(world: dict, gamma: float, is_crossroads: bool) -> Any:
        if not is_crossroads:
            return NotImplemented
        outcomes = np.array(world["P"])[:, :, 0]  # each action has only one
        _, after, reward, ends = outcomes.transpose(2, 0, 1)
        weight = (gamma if discount is None else discount) * (1 - ends * endings)
        mask, Q = model_from(**world).mask, np.zeros(reward.shape)
        for _ in range(20):
            V = np.where(mask | (not masked_target), Q, -np.inf).max(axis=1)
            Q = mask * (reward + weight * V[after.astype(int)])
        return np.where(mask | (not masked_policy), Q, -np.inf).argmax(axis=1)

    return policy


def first_tried(world: dict, own: bool) -> Any:
    """What a learner that never explores keeps to, since no action is worth less than 0."""
    return NotImplemented if own else [actions[0] for actions in world["legal"]]


WRONG_ON_EVERY_INSTANCE = True
WRONG = {
    "random play": lambda world: evenly(model_from(**world).mask),
    "no exploration": first_tried,
    # Where every step is truncated, these two are the same.
    "the best immediate reward, or truncation taken for termination": settling(discount=0),
    "gamma left out": settling(discount=1),
    "bootstrapping past the end": settling(endings=False),
    "the mask ignored in the target": settling(masked_target=False),
    "the mask ignored in the policy": settling(masked_policy=False),
}

EXAMPLE = instance(
    model_from(
        [
            [[(1.0, 0, 1.0, True)], [(1.0, 1, 0.0, False)]],
            [[(1.0, 1, 4.0, True)], [(1.0, 0, 0.0, False)]],
        ],
        gamma=0.5,
    ),
    steps=2000,
    episode_steps=30,
    allowed=0.1,
)


def worked(world: dict) -> Iterator[tuple]:
    yield "hidden from your code, P", world["P"]
    yield "the reward of each action, which misleads in state 0", model_from(**world).R
    yield "what Q-learning's Q should approach", planners.solve(model_from(**world)).Q


# The rest makes sure that the budget is one on which textbook Q-learning passes.

RERUNS = 0  # these trials take their place
TRIALS = 100
FALLING = [(lambda n: 10 / (9 + n), epsilon, False) for epsilon in (0.3, 0.5)]
ALL = [(0.1, 0.1, False), (0.2, 0.2, False), (0.2, 0.1, True), *FALLING]  # alpha, epsilon, optimism
BUDGETS = [  # short episodes restart more often, and so explore more
    {"steps": steps, "episode_steps": length}
    for steps in (10_000, 20_000, 50_000, 100_000)  # more may not fit Gradescope's ten minutes
    for length in (30, 3)
]
STOCK = {"model": None, "states": 8, "actions": 3, "episode_steps": 30, "regret": 0.1}

CONSTANT_PASSES = "Q-learning from `Q = 0` passes with a step size and an exploration rate of 0.1."
FALLING_PASSES = (
    "A constant step size may fail. Q-learning from `Q = 0` passes at an exploration rate of\n"
    "0.3 or 0.5, if the n-th update of a state and action has step size `10 / (9 + n)`."
)


def notes(handout: str, **settings: Any) -> str:
    """What students must know of the budget. ``handout`` is what they have been told so far."""
    words = promise(settings)
    if words == FALLING_PASSES and CONSTANT_PASSES in handout:
        raise ValueError(
            "the handout says that a constant step size passes train, and now it may fail: "
            "undo your change to assignment.toml, or run `bellman assignment issue` again"
        )
    which = "The environment is" if settings["format"] == 1 else "After the first instance, it is"
    own = (
        f"{which} the model whose file is in this folder, but its rewards may vary, and each "
        "state's actions are in a secret order.\n"
    )
    cut = (
        "In the first instance they are truncated after every step, so even a Monte Carlo method "
        "must then count the next state's value.\n"
    )
    return (
        f"You get {settings['steps']:,} steps of an environment: use them all. Episodes start in a "
        f"random state, and are truncated after {settings['episode_steps']} steps.\n"
        f"{cut if settings['format'] > 1 else ''}"
        f"{own if settings['model'] else ''}"
        f"From the model's own start, your policy may lose {100 * settings['regret']:g}% of what "
        "random play loses, or of the largest |V*| on the optimal route if that is less.\n\n"
        f"{words}"
    )


def promise(settings: dict) -> str:
    """The learner that the handout may name, or a refusal that names fair settings.

    A constant step size never settles where moves are random, so it need not pass on a model
    where none of ``BUDGETS`` would let it. More steps are tried first, then only falling step
    sizes, and a looser ``regret`` last.
    """
    if model := settings["model"]:
        model = with_shuffled_actions(Draws(""), model, jitter=0)
        score = planners.score(model, evenly(model.mask))
        if score.regret <= 0.1 * abs(score.optimal_value):
            raise ValueError("your model cannot be used: random play is nearly optimal on it")
    is_stock = all(settings[name] == STOCK[name] for name in STOCK) and settings["steps"] >= 10_000
    if is_stock or is_fair(ALL, settings):
        return CONSTANT_PASSES
    regrets = [{}, *({"regret": looser} for looser in (0.2, 0.3) if looser > settings["regret"])]
    for loosened, learners in product(regrets, (ALL, FALLING)):
        if learners is FALLING and not loosened and is_fair(FALLING, settings):
            return FALLING_PASSES
        for budget in BUDGETS:
            if is_fair(learners, settings | budget | loosened):
                seconds = round(max(settings["seconds"], budget["steps"] / 2500))
                remedy = {**budget, **loosened, "seconds": seconds}
                raise Unfair("textbook Q-learning can lose marks on train", remedy)
    raise ValueError(
        f"textbook Q-learning can lose marks even in {BUDGETS[-1]['steps']:,} steps: "
        "use a model that is smaller, or less random"
    )


def is_fair(learners: list, settings: dict) -> bool:
    """Whether each learner passes every trial, both with half of the steps and with all."""
    from agents import QLearning

    draws, steps = Draws("trials"), settings["steps"]
    numbers = [2] * TRIALS + [1] * (TRIALS // 10)  # the first instance is always drawn
    for seed, number in enumerate(numbers):
        trial = draw(draws, number, **settings)
        for alpha, epsilon, optimistic in learners:
            env = environment(trial["world"], trial["episode_steps"])
            mdp = env.unwrapped.mdp
            start = max(mdp.R.max(), 0) / (1 - mdp.gamma) if optimistic else 0
            agent = QLearning(env, seed=seed, alpha=alpha, epsilon=epsilon, initial_value=start)
            agent.Q -= 1e-9 * np.arange(mdp.n_actions)  # like argmax, it takes the first of ties
            try:
                for half in steps // 2, steps - steps // 2:
                    judge(agent.learn(half).policy.tolist(), trial["world"], trial["allowed"])
            except Wrong:
                return False
    return True
