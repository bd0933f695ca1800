import gymnasium as gym
import numpy as np
import pytest

import mdp_envs
import planners
from mdp_envs import MDP, model_of
from tests.planners import plain
from tests.planners.plain import end, random_model, toy, uniform


def test_tic_tac_toe_has_its_published_values():
    game = model_of(gym.make("BellmanTicTacToe-v0"))
    best, random = planners.solve(game), uniform(game)
    assert best.start_value == 0
    assert planners.exploitability(game, best.policy) == 0
    assert planners.evaluate(game, random).start_value == pytest.approx(0.29682540)
    assert planners.best_response(game, random, 0).start_value == pytest.approx(0.99479167)
    assert planners.best_response(game, random, 1).start_value == pytest.approx(-0.92486772)
    assert planners.exploitability(game, random) == pytest.approx(0.95982970)
    assert planners.exploitability(game, random, horizon=9) == pytest.approx(0.95982970)


@pytest.mark.parametrize("method", [planners.solve, planners.value_iteration])
def test_pig_to_twenty(method):
    best = method(gym.make("BellmanPig-v0", goal=20))
    assert (1 + best.start_value) / 2 == pytest.approx(0.61555855, abs=2e-8)


def test_pig_has_its_published_value():
    best = planners.solve(gym.make("BellmanPig-v0"))
    assert (1 + best.start_value) / 2 == pytest.approx(0.53059273, abs=1e-8)


@pytest.mark.parametrize("objective", [{}, {"temperature": 0.5}, {"horizon": 5}])
def test_only_the_optimum_is_unexploitable(objective):
    game = random_model(3, game=True)
    best = planners.solve(game, **objective)
    assert planners.exploitability(game, best.policy, **objective) == pytest.approx(0, abs=1e-12)
    assert planners.exploitability(game, uniform(game), **objective) > 0.1
    for player in 0, 1:
        reply = planners.best_response(game, uniform(game), player, **objective)
        assert planners.evaluate(game, reply.policy, **objective).V == pytest.approx(reply.V)


@pytest.mark.parametrize("seed", range(5))
def test_soft_games_match_the_plain_solver(seed):
    game = random_model(seed, game=True, gamma=0.99)
    truth = plain.optimum(game, temperature=0.05)
    for method in planners.solve, planners.policy_iteration:
        assert method(game, temperature=0.05).V == pytest.approx(truth, abs=1e-9)


def test_regret_and_exploitability_each_name_the_other():
    with pytest.raises(ValueError, match="exploitability"):
        planners.score(random_model(0, game=True), np.zeros(8, int))
    with pytest.raises(ValueError, match=r"planners\.score"):
        planners.exploitability(random_model(0), np.zeros(8, int))


@pytest.mark.parametrize("method", [planners.solve, planners.shapley_iteration])
def test_a_repeated_matrix_game_has_its_closed_form(method):
    a, b, c, d = 3, -1, -2, 1
    game = MDP.from_arrays(np.ones((1, 4, 1)), [[a, b, c, d]], gamma=0.5, joint_actions=(2, 2))
    best, total = method(game), a - b - c + d
    assert abs(best.start_value - 2 * (a * d - b * c) / total) <= best.error_bound < 1e-7
    joint = best.policy.reshape(2, 2)
    assert joint.sum(axis=1)[0] == pytest.approx((d - c) / total)
    assert joint.sum(axis=0)[0] == pytest.approx((d - b) / total)
    assert planners.exploitability(game, best.policy) == pytest.approx(0, abs=1e-9)
    assert planners.exploitability(game, [0]) == pytest.approx(2 * (a - b) / 2)


@pytest.mark.parametrize("objective", [{}, {"horizon": 7}])
def test_the_inspection_game_with_one_patrol(objective):
    """Its value follows from the closed form of a 2 x 2 game, night by night."""
    best = planners.solve(gym.make("BellmanInspection-v0", nights=4, patrols=1), **objective)
    v = 0.0  # with one night left the inspector patrols, and the smuggler stays at home
    for _ in range(3):  # the matrix is [[1, -1], [-1, v]]
        v = (v - 1) / (v + 3)
    assert best.start_value == pytest.approx(v, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_both_methods_agree_on_a_game_with_cycles_and_illegal_moves(seed):
    mask = np.ones((8, 2, 3), dtype=bool)
    mask[0, 1, :] = mask[1, :, 2] = False
    game = random_model(seed, A=6, gamma=0.6, mask=mask.reshape(8, 6), joint_actions=(2, 3))
    fast, slow = planners.solve(game), planners.shapley_iteration(game, history=True)
    assert np.abs(fast.V - slow.V).max() <= fast.error_bound + slow.error_bound < 1e-7
    assert slow.history[2] == pytest.approx(planners.bellman(game, slow.history[1]))
    assert not fast.policy[~game.mask].any()
    columns = fast.policy.reshape(8, 2, 3).sum(axis=1)
    guaranteed = planners.solve(mdp_envs.versus(game, columns)).start_value
    assert guaranteed == pytest.approx(fast.start_value, abs=1e-7)


def test_simultaneous_moves_are_never_solved_as_one_players_choice():
    game = toy([end(1), end(-1), end(-1), end(1)], joint_actions=(2, 2))
    for method in (
        planners.value_iteration,
        planners.policy_iteration,
        planners.modified_policy_iteration,
        planners.linear_program,
        planners.average_reward,
    ):
        with pytest.raises(ValueError, match="does not apply"):
            method(game)
    with pytest.raises(ValueError, match="temperature"):
        planners.solve(game, temperature=1)


@pytest.mark.parametrize("nudge", [0, 1e-13, 1e-10, 1e-7, 1])
@pytest.mark.parametrize("m, n", [(1, 3), (3, 3), (4, 7), (12, 9)])
def test_matrix_games_are_solved_where_actions_all_but_coincide(m, n, nudge):
    rng, S = np.random.default_rng(m), 300
    payoff = rng.integers(0, 3, (S, m, n)).astype(float)
    payoff[:, 0], payoff[::2, :, 0] = payoff[:, -1], payoff[::2, :, -1]
    payoff += nudge * rng.normal(size=payoff.shape)
    s, a = np.ogrid[:S, : m * n]
    game = MDP.from_outcomes(
        (S, m * n), s, a, s, 1.0, payoff.reshape(S, -1), True, gamma=1, joint_actions=(m, n)
    )
    best = planners.solve(game, horizon=1)
    joint = best.policy.reshape(S, m, n)
    earned = np.einsum("si,sij->sj", joint.sum(axis=2), payoff).min(axis=1)
    conceded = np.einsum("sij,sj->si", payoff, joint.sum(axis=1)).max(axis=1)
    assert max((best.V - earned).max(), (conceded - best.V).max()) <= best.error_bound < 1e-11


def test_a_huge_horizon_is_refused_where_both_move_at_once():
    with pytest.raises(ValueError, match="GiB"):
        planners.solve(gym.make("BellmanInspection-v0"), horizon=10**7)


def test_a_player_may_be_given_as_a_whole_float():
    game = model_of(gym.make("BellmanInspection-v0"))
    values = [planners.best_response(game, uniform(game), player).V for player in (1, 1.0)]
    assert np.array_equal(*values)


def test_payoffs_whose_spread_overflows_are_refused():
    game = model_of(gym.make("BellmanInspection-v0"))
    with pytest.raises(ValueError, match="finite values"):
        planners.bellman(game, 1.7e308 * (-1) ** np.arange(game.n_states))
