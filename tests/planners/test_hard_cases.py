"""Small inputs of the kinds that have broken other solvers."""

from contextlib import suppress
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import planners
from mdp_envs import MDP
from tests.planners.plain import corridor, end, go, toy

GAME_METHODS = [
    planners.solve,
    planners.value_iteration,
    partial(planners.value_iteration, in_place=True),
    planners.policy_iteration,
    planners.modified_policy_iteration,
]
METHODS = [*GAME_METHODS, planners.linear_program, partial(planners.linear_program, dual=True)]


def gambler(goal, win):
    def bet(money, stake):
        yield win, money + stake, money + stake == goal
        yield 1 - win, money - stake, 0

    everywhere = dict.fromkeys(range(1, goal), 1 / (goal - 1))
    return MDP.from_function(
        bet, initial=everywhere, actions=lambda s: range(1, min(s, goal - s) + 1), gamma=1
    )


def ladder(n):
    """Haddad and Monmege's chain: it takes about 2^n steps to leave, but its value is plain."""

    def step(s, _):
        outward = s - 1 if s < n else s + 1
        moves = [(0.7, s - 1), (0.3, s + 1)] if s == n else [(0.5, outward), (0.5, n)]
        return [(p, t, t == 0, t in (0, 2 * n)) for p, t in moves]

    return MDP.from_function(step, initial=n, actions=["on"], gamma=1)


CASES = {
    "policy settles before the values": (
        MDP.from_arrays([[[0.9, 0.1]], [[0.1, 0.9]]], [11, 10], gamma=0.9),
        [105 + 0.5 / 0.28, 105 - 0.5 / 0.28],
    ),
    "zero span": (toy([go(1, 1)], [go(0, 1)], gamma=0.9), [10, 10]),
    "negative rewards": (
        toy(*([[(0.75, other, -2), (0.25, other, -2, True)]] for other in (1, 0))),
        [-8, -8],
    ),
    "waiting costs": (toy([go(0, -1), end(-3)]), [-3]),
    "idling beats ending": (toy([go(0), end(-3)]), [0]),
    "idling beats a prize with a sting": (toy([go(0), go(1, 1)], [end(-2)]), [0, -2]),
    "unbounded reward": (toy([end(0), go(0, 1)]), [np.inf]),
    "tied to rounding": (toy([end(0.3), end(0.1 + 0.2)]), [0.3]),
    "masked row of zeros": (
        MDP.from_arrays([[[0], [0]]], [[-4, 0]], gamma=0.9, ending=[[1, 0]], mask=[[1, 0]]),
        [-4],
    ),
    "ending into a live state": (toy([[(1, 1, 5, True)]], [go(1, 1)], gamma=0.5), [5, 2]),
    "repeated next states": (toy([[(0.5, 0, -1), (0.25, 0, -5), (0.25, 0, 0, True)]]), [-7]),
    "gambler": (gambler(8, 0.4), [0.064, 0.16, 0.256, 0.4, 0.496, 0.64, 0.784, 0, 0]),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", CASES)
def test_every_method_finds_the_value_and_a_policy_that_attains_it(case, method):
    mdp, truth = CASES[case]
    best = method(mdp)
    assert best.V == pytest.approx(truth, abs=best.error_bound + 1e-13)
    assert best.error_bound <= 1e-8 * 110
    assert planners.evaluate(mdp, best.policy).V == pytest.approx(truth, abs=1e-12)


def test_a_small_change_is_not_taken_for_convergence():
    mdp = toy([[(1 - 1e-7, 0, 0), (1e-7, 0, 1, True)]])
    assert planners.solve(mdp).start_value == pytest.approx(1, abs=1e-12)
    for method in planners.policy_iteration, planners.linear_program:
        best = method(mdp)
        assert abs(best.start_value - 1) <= best.error_bound <= 1e-8
    fooled = planners.value_iteration(mdp, until_change=1e-6)
    assert fooled.start_value < 1e-6
    assert fooled.error_bound >= 1 - fooled.start_value


def test_a_chain_that_takes_a_million_steps_to_leave():
    for method in planners.solve, planners.policy_iteration:
        assert method(ladder(20)).start_value == pytest.approx(0.7, abs=1e-13)


@pytest.mark.parametrize("n", [40, 60, 100, 400])
def test_a_chain_that_takes_longer_is_right_or_refused(n):
    with suppress(planners.NotConverged):
        assert planners.solve(ladder(n)).start_value == pytest.approx(0.7, abs=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_the_policy_finishes_though_every_action_ties(method):
    lake = gym.make("FrozenLake-v1", is_slippery=False)
    best = method(lake)
    assert best.Q[0] == pytest.approx(np.ones(4))
    assert planners.evaluate(lake, best.policy).start_value == 1
    assert planners.evaluate(lake, best.Q.argmax(axis=1)).start_value == 0
    assert planners.evaluate(lake, planners.greedy(lake, best.V)).start_value == 1


def test_a_policy_that_never_ends_is_worth_minus_infinity():
    result = planners.score(CASES["waiting costs"][0], [0])
    assert (result.value, result.optimal_value, result.regret) == (-np.inf, -3, np.inf)


def test_every_optimal_action_is_reported():
    assert planners.policy_iteration(CASES["tied to rounding"][0]).optimal_actions.all()
    mdp = gambler(8, 0.4)
    tied = planners.solve(mdp).optimal_actions[mdp.states.index(3)]
    assert [mdp.actions[a] for a in np.flatnonzero(tied)] == [1, 3]


@pytest.mark.parametrize("method", GAME_METHODS)
def test_log_sum_exp_does_not_overflow(method):
    best = method(toy([end(1000), end(1000)]), temperature=1)
    assert best.start_value == pytest.approx(1000 + np.log(2), abs=1e-10)


@pytest.mark.parametrize("method", GAME_METHODS)
def test_entropy_can_outweigh_a_cost(method):
    best = method(toy([go(0, -1), go(0, -1), end(0)]), temperature=1)
    assert best.start_value == pytest.approx(-np.log(1 - 2 / np.e), abs=2e-8)
    with pytest.raises(ValueError, match=r"unbounded \(\+inf\).*state 0"):
        method(toy([go(0, -0.5), go(0, -0.5), end(0)]), temperature=1)


@pytest.mark.parametrize("method", GAME_METHODS)
def test_the_second_player_minimises(method):
    assert method(toy([end(0), go(1)], [end(1), end(-1)], player=[0, 1])).start_value == 0


def test_a_win_on_the_last_move_counts():
    assert planners.solve(gym.make("BellmanNim-v0", heaps=(1,))).start_value == 1


def test_a_sparse_model_stays_sparse():
    S = 100_000
    ring = sparse.csr_array((np.ones(S), (np.arange(S), (np.arange(S) + 1) % S)))
    best = planners.solve(MDP.from_arrays(ring, np.ones(S), gamma=0.5))
    assert np.abs(best.V - 2).max() <= best.error_bound <= 2e-8


@pytest.mark.parametrize(
    ("name", "unlimited", "limited", "discounted"),
    [
        ("FrozenLake-v1", 14 / 17, 0.744190, 0.542026),
        ("CliffWalking-v1", -13, -13, -12.247898),
        ("Taxi-v4", 7.93, 7.93, 6.327464),
    ],
)
def test_each_objective_has_its_own_optimum(name, unlimited, limited, discounted):
    env = gym.make(name)
    for objective, truth, words in [
        ({}, unlimited, "gamma=1, no time limit"),
        ({"horizon": 100}, limited, "horizon=100"),
        ({"gamma": 0.99}, discounted, "gamma=0.99"),
    ]:
        best = planners.solve(env, **objective)
        assert best.start_value == pytest.approx(truth, abs=1e-6)
        assert words in repr(best)


@pytest.mark.parametrize(
    ("mdp", "message"),
    [
        (toy([[(0.5, 1, 0), (0.5, 2, 0)]], [go(1, 1)], [go(2, -1)]), "inf - inf at state 0"),
        (toy([go(1, 1), end(0)], [go(0, -1)]), "undefined at states 0, 1"),
        (toy([go(1, 0.1), end(0)], [go(2, 0.2)], [go(0, -0.3)]), "undefined at states 0, 1, 2"),
        (toy([go(1), end(1)], [go(0), end(2)], player=[0, 1]), "go on for ever, at states 0, 1"),
    ],
)
def test_a_total_that_has_no_meaning_is_refused(mdp, message):
    with pytest.raises(ValueError, match=message):
        planners.solve(mdp)


def test_an_unreachable_bound_raises_with_the_best_solution():
    with pytest.raises(planners.NotConverged, match="1e-30") as caught:
        planners.solve(CASES["zero span"][0], tol=1e-30)
    assert caught.value.solution.V == pytest.approx([10, 10], abs=1e-13)
    assert 1e-30 < caught.value.solution.error_bound < 1e-12


def test_a_discount_next_to_one_is_still_exact():
    gamma = 1 - 2.0**-45
    best = planners.solve(toy([go(1, 1), go(0, 0.4)], [go(0, 0)], gamma=gamma))
    assert best.V[0] == pytest.approx(1 / ((1 - gamma) * (1 + gamma)), rel=1e-14)
    assert best.error_bound < 1e-13 * best.V[0]


def test_a_program_on_which_the_interior_point_method_circles():
    forest = gym.make("BellmanForest-v0", ages=1500, gamma=1 - 1e-7)
    found, best = planners.linear_program(forest), planners.solve(forest)
    assert np.abs(found.V - best.V).max() <= found.error_bound + best.error_bound


@pytest.mark.parametrize("policy", [[0, 0], [0, 1], [0, -1], [[1.0, 0], [0, 0]]])
def test_a_backup_of_q_ignores_the_policy_in_a_terminal_state(policy):
    P, mask = np.tile([0, 1], (2, 2, 1)), [[True, True], [False, True]]
    mdp = MDP.from_arrays(P, [[1, 2], [0, 0]], gamma=0.9, terminal=[False, True], mask=mask)
    assert planners.bellman_q(mdp, [[1, 2], [-np.inf, 0]], policy).tolist() == [[1, 2], [0, 0]]


@pytest.mark.parametrize("method", [planners.solve, planners.policy_iteration])
@pytest.mark.parametrize(("S", "p"), [(500, 0.9), (502, 0.9), (10_000, 0.6)])
def test_a_corridor_in_which_the_wrong_way_takes_all_but_for_ever(S, p, method):
    ratio = (1 - p) / p
    steps = np.sum((1 - ratio ** np.arange(1, S)) / (2 * p - 1))
    safe = (1 - ratio) / (1 - ratio ** (S - 1))  # the gambler's chance of escaping ruin
    for options, truth in (
        ({}, -steps),
        ({"step": 0, "prize": 1}, 1),
        ({"step": 0, "prize": -1}, -1),
        ({"step": 0, "prize": 1, "pit": True}, safe),
    ):
        mdp = corridor(S, p, **options)
        best = method(mdp)
        assert best.start_value == pytest.approx(truth, 1e-9)
        assert planners.evaluate(mdp, best.policy).start_value == pytest.approx(truth, 1e-9)


def test_values_that_fade_to_nothing_do_not_keep_the_search_going():
    n = 4000
    s, a, move = np.ogrid[:n, :2, :3]
    to = np.where(a == 0, s - 1, s + 1 - move).clip(0, n - 1)
    reward = a * (s == n - 1) + 0.005 * (1 - a) * (s == 0)
    river = MDP.from_outcomes(
        (n, 2), s, a, to, np.array([0.35, 0.6, 0.05])[move], reward, gamma=0.9
    )
    best = planners.solve(river)
    assert best.iterations < 200
    assert planners.bellman(river, best.V) == pytest.approx(best.V, abs=1e-15)


@pytest.mark.parametrize("objective", [{}, {"gamma": 0.9}, {"horizon": 2}])
def test_a_vast_gamble_loosens_no_bound_unless_it_ties(objective):
    gamble = [(0.5, 0, 1e18, True), (0.5, 0, -1e18, True)]
    assert planners.solve(toy([end(0), gamble]), **objective).start_value == 0
    assert planners.solve(toy([end(1e6), gamble]), **objective).error_bound < 1e-7
    with pytest.raises(planners.NotConverged):  # its mean is uncertain by some thousands
        planners.solve(toy([end(1), gamble]), **objective)


@pytest.mark.parametrize("reference", [[1e-300, 1e30], [1e-320, 3]])
def test_a_reference_that_underflows_gives_no_false_bound(reference):
    truth = np.logaddexp(1000 + np.log(reference[0]), np.log(reference[1]))
    with pytest.raises(planners.NotConverged) as caught:
        planners.solve(toy([end(1000), end(0)], gamma=0), temperature=1, reference=reference)
    assert abs(caught.value.solution.start_value - truth) <= caught.value.solution.error_bound


def test_a_chance_that_underflows_still_counts():
    rare_prize = toy([go(0), [(1, 0, 0), (1e-30, 0, 1, True)]])
    for mdp, chance in (rare_prize, 1e-300), (toy([go(0), go(0, -0.1)]), 5e-324):
        with pytest.raises((planners.NotConverged, planners.UndefinedValue)):  # 0 would be wrong
            planners.evaluate(mdp, [[1, chance]])
