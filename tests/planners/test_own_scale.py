"""A never-optimal action with a vast penalty, or an unreachable vast value, changes nothing else.

The sizes lie on both sides of every threshold in the planners.
"""

from functools import partial
from itertools import cycle, islice, product

import numpy as np
import pytest

import planners
from mdp_envs import MDP, threads
from planners import task, visits
from planners.constraints import columns
from planners.fast import linear, search
from planners.operators import elimination
from planners.textbook import linear_systems

A, WIDTH = 2, 3
SIZES = 8, 150, 550, 700, 2500, 41_000
CHANGES = "penalty", "detour", "rich state", "poor state"


def test_the_sizes_straddle_every_threshold():
    states = elimination.ALWAYS_EXACT, search.LARGE, linear.DENSE, linear_systems.SMALL
    states += visits.FEW_STATES, search.BATCH, task.TEXTBOOK_STATES, columns.FEW_PAIRS / A
    outcomes = task.SMALL, 2 * threads.WORK_PER_THREAD
    for threshold in *states, *(count / (A * WIDTH) for count in outcomes):
        assert SIZES[0] < threshold < SIZES[-1]


def models(S, change, gamma, game=None):
    """A model, and the same with something vast that cannot matter. Rewards are of either sign."""
    rng = np.random.default_rng([S, CHANGES.index(change)])
    vast, reach = 10.0 ** rng.integers(10, 19), rng.choice([2, S])
    s, a, _ = np.ogrid[: S + 1, : A + 1 + (game == "joint"), :WIDTH]
    shape = np.broadcast_shapes(s.shape, a.shape, (WIDTH,))
    to = (s + rng.integers(-reach, reach + 1, shape)) % S
    p = rng.dirichlet(np.full(WIDTH, 3.0), shape[:2])
    reward = rng.normal(size=(*shape[:2], 1)) * np.ones(WIDTH)
    ends = np.zeros(shape, bool)
    ends[:, :, 0] = gamma == 1 and game != "never ends"
    player = rng.integers(2, size=S + 1) * (game == "turns") * (np.arange(S + 1) > 0)
    options = {"gamma": gamma, "initial": np.append(np.full(S, 1 / S), 0), "player": player}
    if game == "joint":  # the last two are player 0's second action
        options["joint_actions"] = (2, 2)
    # Were the extra actions to lead elsewhere, a better gain might be worth any price paid once.
    to[:, A:], p[:, A:] = to[:, :1], p[:, :1]
    mask = np.broadcast_to(a[..., 0] < A, shape[:2])
    to[S], reward[S] = S if gamma < 1 else to[S], 0.0
    before = MDP.from_outcomes(shape[:2], s, a, to, p, reward, ends, mask=mask, **options)
    if change == "penalty":
        reward[:, A:], mask = -vast * (1 - 2 * player)[:, None, None], None
    elif change == "detour":  # the penalty is paid a step later, in a state that is then left
        to[S], reward[S] = to[0, 0], -vast
        to[0, A:], mask = S, mask | (player == 0)[:, None] & (s[..., 0] == 0)
    else:
        reward[S] = vast if change == "rich state" else -vast
    return before, MDP.from_outcomes(shape[:2], s, a, to, p, reward, ends, mask=mask, **options)


def assert_same(before, after):
    """Rewards are about 1, so all states but the last have about the scale of their values."""
    allowed = 1e-8 * (10 + np.abs(before.V[..., :-1]).max())
    assert max(x.error_bounds[..., :-1].max() for x in (before, after)) <= allowed
    assert (np.abs(before.V - after.V) <= before.error_bounds + after.error_bounds + 1e-13)[
        ..., :-1
    ].all()
    rules = (np.moveaxis(x.policy, x.V.ndim - 1, 0)[:-1] for x in (before, after))
    assert np.allclose(*rules, rtol=0, atol=1e-4)


OBJECTIVES = {
    "discounted": (0.9, {}),
    "total": (1, {}),
    "horizon": (1, {"horizon": 6}),
    "soft": (0.9, {"temperature": 0.5}),
    "soft total": (1, {"temperature": 0.5}),
    "soft horizon": (0.9, {"temperature": 0.5, "horizon": 6}),
}


def objective_for(name, S):
    """With a horizon, the last state's penalty must also be paid after the last step."""
    gamma, keywords = OBJECTIVES[name]
    last = {"terminal_values": np.append(np.zeros(S), -1e12)} if "horizon" in keywords else {}
    return gamma, keywords | last


def cases(small, large, objectives=tuple(OBJECTIVES)):
    """Every objective with every change at the small sizes, and each of both at a large one."""
    count = max(len(objectives), len(CHANGES))
    pairs = list(islice(zip(cycle(objectives), cycle(CHANGES)), count))
    chosen = [*product(small, objectives, CHANGES), *((S, *pair) for S in large for pair in pairs)]
    return pytest.mark.parametrize(("S", "objective", "change"), chosen)


HARD = "discounted", "total", "horizon"


@cases(SIZES[:3], SIZES[3:])
def test_solve_and_score(S, objective, change):
    gamma, keywords = objective_for(objective, S)
    pair, policy = models(S, change, gamma), np.zeros(S + 1, int)
    before, after = (planners.solve(mdp, **keywords) for mdp in pair)
    assert_same(before, after)
    assert (before.optimal_actions == after.optimal_actions)[..., :-1, :].all()
    assert_same(*(planners.evaluate(mdp, policy, **keywords) for mdp in pair))
    before, after = (planners.score(mdp, policy, **keywords) for mdp in pair)
    assert abs(before.regret - after.regret) <= 1e-6 and after.regret_bound <= 1e-6 < after.regret
    if change != "detour" and "temperature" not in keywords:  # random play does pay for a detour
        assert before.normalized == pytest.approx(after.normalized, abs=1e-6)
    assert before.regret_by_state == pytest.approx(after.regret_by_state, abs=1e-6)


@cases([8], [2500])
def test_the_textbook_methods(S, objective, change):
    gamma, keywords = objective_for(objective, S)
    before, after = models(S, change, gamma)
    methods = [planners.value_iteration]
    if "horizon" in keywords:
        methods += [planners.backward_induction]
    else:
        methods += [planners.policy_iteration, planners.modified_policy_iteration]
        methods += [partial(planners.value_iteration, in_place=True)]
    if not keywords and S == 8:
        methods += [planners.linear_program, partial(planners.linear_program, dual=True)]
    best, policy = planners.solve(before, **keywords), np.zeros(S + 1, int)
    for method in methods:
        assert_same(best, method(after, **keywords))
    swept = planners.iterative_evaluation(after, policy, **keywords)
    assert_same(planners.evaluate(before, policy, **keywords), swept)


@cases([8], [2500])
def test_games_in_turn(S, objective, change):
    gamma, keywords = objective_for(objective, S)
    pair, policy = models(S, change, gamma, "turns"), np.zeros(S + 1, int)
    assert_same(*(planners.solve(game, **keywords) for game in pair))
    assert_same(*(planners.value_iteration(game, **keywords) for game in pair))
    assert_same(*(planners.best_response(game, policy, 0, **keywords) for game in pair))
    before, after = (planners.exploitability(game, policy, **keywords) for game in pair)
    assert before == pytest.approx(after, abs=1e-6) and after > 0.01


@cases([8], [700], HARD)
def test_simultaneous_moves(S, objective, change):
    gamma, keywords = objective_for(objective, S)
    before, after = models(S, change, gamma, "joint")
    for method in planners.solve, planners.shapley_iteration:
        assert_same(planners.solve(before, **keywords), method(after, **keywords))


@pytest.mark.parametrize(("S", "change"), [*product(SIZES[:-1], CHANGES), (SIZES[-1], "detour")])
def test_average_reward(S, change):
    pair = models(S, change, 0.9, "never ends")
    for policy in None, np.zeros(S + 1, int):
        before, after = (planners.average_reward(mdp, policy) for mdp in pair)
        assert np.abs(before.gains - after.gains)[:-1].max() <= 1e-8 and after.gain_bound <= 1e-8


@cases([8, 150], [2500], HARD)
def test_constraints(S, objective, change):
    K = 4 if S == 150 else 1  # with more than three budgets, one whole program goes first
    gamma, keywords = objective_for(objective, S)
    pair, costs = models(S, change, gamma), np.random.default_rng(S).random((K, S + 1, A + 1))
    costs[:, :, A] = 1e12  # nor does a vast cost matter
    thrifty = planners.occupancy(pair[0], costs.sum(axis=0).argmin(axis=1), **keywords)
    richest = planners.occupancy(pair[0], planners.solve(pair[0], **keywords), **keywords)
    budgets = (costs * (0.7 * thrifty + 0.3 * richest)).sum(axis=(1, 2))
    before, after = (planners.constrained(mdp, costs, budgets, **keywords) for mdp in pair)
    assert before.multipliers.max() > 0 or np.allclose(thrifty, richest)
    assert abs(before.start_value - after.start_value) <= 1e-6 and after.error_bound <= 1e-6
    assert (after.costs <= budgets * (1 + 1e-8)).all()
