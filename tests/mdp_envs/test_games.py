import functools
import operator
import sys
from math import comb

import gymnasium as gym
import numpy as np
import pytest

import mdp_envs
import planners
from mdp_envs import MDP, versus
from mdp_envs.problems.inspection import inspection
from mdp_envs.problems.nim import nim
from mdp_envs.problems.pig import pig
from mdp_envs.problems.tic_tac_toe import tic_tac_toe, tic_tac_toe_vs_random


def uniform(mdp):
    return mdp.mask / mdp.mask.sum(axis=1, keepdims=True)


def test_tic_tac_toe_has_the_published_positions_and_values():
    game = tic_tac_toe()
    assert game.states[-1] == "forfeit"
    assert (len(set(game.states[:-1])), game.terminal[:-1].sum()) == (5478, 958)
    assert planners.solve(game).start_value == 0
    assert planners.evaluate(game, uniform(game)).start_value == pytest.approx(0.29682540)


@pytest.mark.parametrize(
    ("moves", "reward", "caption"),
    [
        ([0, 3, 1, 4, 2], 1, "X wins"),
        ([0, 2, 1, 4, 8, 6], -1, "O wins"),
        ([0, 1, 2, 3, 5, 4, 7, 6, 8], 1, "X wins"),
        ([0, 1, 2, 4, 3, 5, 7, 6, 8], 0, "a draw"),
        ([4, 4], 1, "forfeited"),
        ([4, 0, 0], -1, "forfeited"),
    ],
)
def test_how_tic_tac_toe_ends(moves, reward, caption):
    env = gym.make("BellmanTicTacToe-v0", render_mode="ansi")
    env.reset()
    steps = [env.step(move)[1:3] for move in moves]
    assert steps == [(0, False)] * (len(moves) - 1) + [(reward, True)]
    assert caption in env.render()


@pytest.mark.parametrize(("player", "value"), [(0, 0.99479167), (1, 0.92486772)])
def test_the_best_reply_to_random_play(player, value):
    mdp = tic_tac_toe_vs_random(player)
    assert not mdp.is_game
    assert planners.solve(mdp).start_value == pytest.approx(value, abs=1e-8)


@pytest.mark.parametrize("heaps", [(1,), (3, 4, 5), (2, 1, 6, 2)])
def test_nim_is_lost_exactly_when_the_heaps_xor_to_zero(heaps):
    game = nim(heaps)
    assert game.states[int(game.initial.argmax())] == (0, heaps)
    V = planners.solve(game).V
    for s in np.flatnonzero(~game.terminal):
        mover, left = game.states[s]
        assert V[s] == (-1) ** mover * (1 if functools.reduce(operator.xor, left) else -1)


def test_pig_to_twenty():
    assert (planners.solve(pig(20)).start_value + 1) / 2 == pytest.approx(0.61555855, abs=1e-8)


def test_pigs_labels_follow_its_rules():
    game = pig(10)
    table, labels = game.replace(player=None).to_toy_text(), list(game.states)
    assert len(set(labels)) == len(labels)
    roll, hold = (
        [labels[o[1]] for o in outcomes] for outcomes in table[labels.index((1, 3, 8, 2))].values()
    )
    assert roll == [(0, 8, 3, 0), (1, 3, 8, 4), (1, 3, 8, 5), (1, 3, 8, 6), *["player 1 wins"] * 2]
    assert hold == [(0, 8, 5, 0)]
    assert not game.mask[0, 1]
    env = mdp_envs.MDPEnv(game)
    env.reset()
    assert env.step(1)[:3] == (labels.index("player 1 wins"), -1, True)


def test_inspection_has_dreshers_values_and_a_mixed_optimum():
    game = inspection(6, 3)
    V = planners.solve(game).V
    for s in np.flatnonzero(~game.terminal):
        n, m = game.states[s]
        assert V[s] == pytest.approx(-comb(n - 1, m) / sum(comb(n, i) for i in range(m + 1)))
    payoffs = (game.R + game.P @ V)[0].reshape(2, 2)
    assert payoffs.min(axis=1).max() < V[0] < payoffs.max(axis=0).min()


@pytest.mark.parametrize("player", [0, 1])
@pytest.mark.parametrize("game", [pig(8), nim((2, 3))], ids=["pig", "nim"])
def test_folding_an_opponent_keeps_the_value_of_any_pair_of_policies(game, player):
    policy = np.random.default_rng(0).dirichlet(np.ones(game.n_actions), game.n_states)
    whole = planners.evaluate(game, policy)
    folded = versus(game, policy, player=player)
    part = planners.evaluate(folded, np.resize(policy, folded.mask.shape))
    ours = np.flatnonzero(~folded.terminal[: game.n_states])
    assert part.start_value == pytest.approx((-1) ** player * whole.start_value)
    assert part.V[ours] == pytest.approx((-1) ** player * whole.V[ours])


def test_a_game_that_can_end_before_our_move_gains_an_opening():
    env = mdp_envs.MDPEnv(versus(nim((2,)), player=1), "ansi")
    assert env.mdp.states[env.reset()[0]] == "opening"
    assert "player 0 to move" in env.render()
    assert env.R[-1].tolist() == [-0.5, -0.5]


def dithering(again):
    """We pass; then the opponent repeats at -1 with chance ``again``, or else ends at +5."""
    table = [
        [[(1, 1, 2, False)]],
        [[(again, 1, -1, False), (1 - again, 0, 5, True)]],
    ]
    return MDP.from_toy_text(table, initial=0, player=[0, 1])


def test_an_opponent_may_loop_but_not_for_ever():
    folded = versus(dithering(0.5))
    assert folded.R[0, 0] == pytest.approx(2 - 1 + 5, abs=1e-13)
    assert folded.ending[0, 0] == pytest.approx(1)
    assert (0.25, 0, 6, True) in folded.to_toy_text()[0][0]
    with pytest.raises(ValueError, match="can keep the move"):
        versus(dithering(1))


def test_an_opponent_may_be_a_list_of_actions():
    game = tic_tac_toe()
    assert planners.solve(versus(game, planners.solve(game).policy, player=1)).start_value == 0


@pytest.mark.parametrize("player", [0, 1])
def test_a_predictable_opponent_loses_the_inspection_game(player):
    game = inspection()
    always_first = np.zeros(game.n_states, dtype=int)  # to sail, or to patrol, at once
    assert planners.solve(versus(game, always_first, player=player)).start_value == 1


@pytest.mark.parametrize(
    ("game", "options", "words"),
    [
        (tic_tac_toe_vs_random(), {}, "two-player game"),
        (nim().replace(gamma=0.9), {}, "discounted too"),
        (nim(), {"opponent": np.full(241, 0.5)}, "whole numbers"),
        (nim(), {"opponent": np.full(241, 12)}, r"whole numbers in 0\.\.11"),
        (nim(), {"opponent": np.ones((241, 12))}, "sum to 1"),
    ],
)
def test_what_cannot_be_folded_is_refused(game, options, words):
    with pytest.raises(ValueError, match=words):
        versus(game, **options)


@pytest.mark.parametrize("game", [tic_tac_toe(), nim(), pig(12)], ids=["tic-tac-toe", "nim", "pig"])
@pytest.mark.filterwarnings("ignore::UserWarning")  # its advice on observations that are dicts
def test_pettingzoos_checks(game):
    checks = pytest.importorskip("pettingzoo.test")
    checks.api_test(mdp_envs.AECGame(game), num_cycles=100)
    checks.seed_test(lambda: mdp_envs.AECGame(game), num_cycles=50)


def test_each_pettingzoo_agent_gets_its_own_reward():
    pytest.importorskip("pettingzoo")
    env = mdp_envs.AECGame(gym.make("BellmanTicTacToe-v0"))
    env.reset()
    moves, returns = iter([0, 2, 1, 4, 8, 6]), {}
    for agent in env.agent_iter():
        _, returns[agent], over, _, _ = env.last()
        env.step(None if over else next(moves))
    assert returns == {"player_0": -1, "player_1": 1}
    with pytest.raises(ValueError, match="take turns"):
        mdp_envs.AECGame(inspection())


def test_a_missing_pettingzoo_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    monkeypatch.delitem(sys.modules, "mdp_envs.aec", raising=False)
    with pytest.raises(ImportError, match="pip install pettingzoo"):
        mdp_envs.AECGame(nim())
