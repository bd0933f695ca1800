"""Remainders, placeholders and barring rewards mean the same in every form of a model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mdp_envs import MDP, load
from mdp_envs.errors import Fault, RowError
from mdp_envs.policies import checked
from tests.mdp_envs.model_samples import values

# State 2 is terminal, and action 1 is to be barred in state 0, where it would be the best.
P = np.array([[[0.8, 0.2, 0], [0, 0, 1]], [[0, 0.5, 0.5], [1, 0, 0]], [[0, 0, 1]] * 2])
R = np.array([[1.0, 100], [3, 0], [0, 0]])
V = [7 / 3, 4, 0]  # at gamma = 0.5: V1 = 3 + V1 / 4, and V0 = 1 + 0.4 V0 + 0.1 V1
MASK = np.array([[True, False], [True, True], [True, True]])
OPTIONS = {"gamma": 0.5, "terminal": [False, False, True]}


def changed(array, index, value):
    array = array.astype(object if value is None else float)
    array[index] = value
    return array


def by_next_state(R):
    return np.repeat(R[:, :, None], 3, axis=2)


def rows(P, R):
    return [(s, a, t, P[s, a, t], R[s, a]) for s, a, t in np.ndindex(P.shape)]


def from_toy_text(P, R, **options):
    table = [
        [[(P[s, a, t], t, R[s, a], False) for t in range(3)] for a in (0, 1)] for s in range(3)
    ]
    return MDP.from_toy_text(table, **options)


def from_function(P, R, *, gamma, terminal, mask=None, player=None):
    return MDP.from_function(
        lambda s, a: ((P[s, a, t], t, R[s, a]) for t in range(3)),
        initial=0,
        states=range(3),
        actions=range(2),
        gamma=gamma,
        terminal=terminal.__getitem__,
        mask=None if mask is None else mask.__getitem__,
        player=player and player.__getitem__,
    )


def flat(array):
    return sparse.csr_array(array.astype(float).reshape(6, 3))


BUILDERS = {
    "arrays": MDP.from_arrays,
    "by next state": lambda P, R, **o: MDP.from_arrays(P, by_next_state(R), **o),
    "sparse": lambda P, R, **o: MDP.from_arrays(flat(P), flat(by_next_state(R)), **o),
    "mdptoolbox": lambda P, R, **o: MDP.from_mdptoolbox(P.swapaxes(0, 1), R, **o),
    "mdptoolbox vectors": lambda P, R, **o: MDP.from_mdptoolbox(P.swapaxes(0, 1), tuple(R.T), **o),
    "mdptoolbox matrices": lambda P, R, **o: MDP.from_mdptoolbox(
        list(P.swapaxes(0, 1)), list(by_next_state(R).swapaxes(0, 1)), **o
    ),
    "quantecon": lambda P, R, **o: MDP.from_quantecon(R, P, **o),
    "quantecon pairs": lambda P, R, **o: MDP.from_quantecon(
        R.ravel(), flat(P), s_indices=[0, 0, 1, 1, 2, 2], a_indices=[0, 1] * 3, **o
    ),
    "outcomes": lambda P, R, **o: MDP.from_outcomes((3, 2), *zip(*rows(P, R), strict=True), **o),
    "toy text": from_toy_text,
    "function": from_function,
}


@pytest.fixture(params=[*BUILDERS, "csv", "xlsx"])
def build(request, tmp_path):
    def from_file(P, R, **options):
        titles = ["state", "action", "next_state", "probability", "reward"]
        frame, path = pd.DataFrame(rows(P, R), columns=titles), tmp_path / f"m.{request.param}"
        frame.to_csv(path) if request.param == "csv" else frame.to_excel(path)
        return load(path, **options)

    return BUILDERS.get(request.param, from_file)


def test_a_remainder_below_zero_is_zero(build):
    mdp = build(changed(P, (0, 0, 2), 1 - 0.8 - 0.2), R, mask=MASK, **OPTIONS)
    assert mdp.P[0, 0].tolist() == [0.8, 0.2, 0]
    with pytest.raises(ValueError, match="not a probability"):
        build(changed(P, (0, 0, 2), -1e-7), R, mask=MASK, **OPTIONS)


@pytest.mark.parametrize("junk", [np.nan, np.inf, None, -1, 0, 7])
def test_illegal_actions_and_terminal_states_may_hold_anything(build, junk):
    reward = R if junk in (-1, 0, 7) else changed(changed(R, (0, 1), junk), 2, junk)
    mdp = build(changed(changed(P, (0, 1), junk), 2, junk), reward, mask=MASK, **OPTIONS)
    assert values(mdp) == pytest.approx(V)
    assert np.isfinite(mdp.R).all()
    with pytest.raises(ValueError, match=r"state 1, action 0|(line|row) 8|state 1 has"):
        build(changed(P, (1, 0), junk), R, mask=MASK, **OPTIONS)


@pytest.mark.parametrize("row", [[0, 0, 1], 0, np.nan])
def test_the_worst_infinity_bars_an_action(build, row):
    barred = changed(P, (0, 1), row)
    mdp = build(barred, changed(R, (0, 1), -np.inf), **OPTIONS)
    assert (mdp.mask.tolist(), values(mdp)) == (MASK.tolist(), pytest.approx(V))
    game = build(barred, changed(R, (0, 1), np.inf), player=[1, 0, 0], **OPTIONS)
    assert game.mask.tolist() == MASK.tolist()


def test_the_best_infinity_and_a_prize_in_a_terminal_state_are_refused(build):
    with pytest.raises(ValueError, match="reward is inf"):
        build(P, changed(R, (0, 1), np.inf), **OPTIONS)
    with pytest.raises(ValueError, match="reward is -inf"):
        build(P, changed(R, (0, 1), -np.inf), player=[1, 0, 0], **OPTIONS)
    with pytest.raises(ValueError, match="state 0 has no legal action"):
        build(P, changed(R, 0, -np.inf), **OPTIONS)
    if build is not from_function:  # which is never asked about a terminal state
        with pytest.raises(ValueError, match="terminal and so worth 0"):
            build(P, changed(R, 2, 5), **OPTIONS)


def test_an_illegal_action_keeps_outcomes_that_are_valid():
    assert MDP.from_arrays(P, R, mask=MASK, **OPTIONS).R[0, 1] == 100


def test_no_reward_bars_a_joint_action():
    with pytest.raises(ValueError, match="one player moves at a time"):
        MDP.from_arrays(P, changed(R, (0, 1), -np.inf), joint_actions=(2, 1), **OPTIONS)


def test_remainders_in_starts_references_endings_and_policies():
    for chances in [0.8, 0.2, 1 - 0.8 - 0.2], [*np.float32([0.8, 0.2]), 1 - np.float32(0.8) - 0.2]:
        assert chances[2] < 0
        ending = 1 - np.full((3, 3), 0.8) - 0.2
        arrays = np.tile(chances, (3, 3, 1)), [0, 0, 0]
        mdp = MDP.from_arrays(*arrays, gamma=1, initial=chances, reference=chances, ending=ending)
        by_label = {s: dict(enumerate(chances)) for s in range(3)}
        policies = checked([chances] * 3, mdp), checked(by_label, mdp), mdp.tabulate(by_label.get)
        for row in mdp.P[0, 0], mdp.initial, mdp.reference[0], *(policy[0] for policy in policies):
            assert row.tolist() == [pytest.approx(0.8), pytest.approx(0.2), 0]
        assert not mdp.ending.any()


def test_a_vast_weight_excuses_no_negative_one_elsewhere():
    with pytest.raises(ValueError, match=r"reference\[1, 1\]"):
        MDP.from_arrays(P, R, reference=[[1e20, 1], [1, -0.5], [1, 1]], **OPTIONS)


def test_placeholders_in_options():
    reference, ending = [[1, np.nan], [1, 3], [None, None]], changed(0 * R, (0, 1), np.nan)
    options = {"reference": reference, "ending": ending, "player": [0, 0, None]} | OPTIONS
    mdp = MDP.from_arrays(P, np.ma.array(R, mask=~MASK), mask=MASK, **options)
    assert mdp.reference.tolist() == [[1, 0], [1, 3], [1, 1]]
    assert values(mdp) == pytest.approx(V)


def test_an_outcome_that_cannot_happen_may_hold_anything():
    padded = [(0, 0, 0, 0.5, 1, 0), (0, 0, None, 0.5, 3, 1), (-1, None, 99, 0, None, None)]
    outcomes = [(0.5, 0, 1, False), (0.5, None, 3, True), (0, [], None, None)]
    for mdp in (
        MDP.from_outcomes((1, 1), *zip(*padded, strict=True), gamma=1),
        MDP.from_toy_text([[outcomes, None]]),
        MDP.from_function(lambda s, a: outcomes, initial=0, actions=[0], gamma=1),
    ):
        assert values(mdp)[0] == pytest.approx(4)
    with pytest.raises(ValueError, match="a next state is missing"):
        MDP.from_toy_text([[[(1, None, 0, False)]]])


def test_a_final_state_of_a_toy_text_table_may_hold_placeholders():
    table = [[[(1, 1, 4, True)]], [[(np.nan, None, None, None)]]]
    assert MDP.from_toy_text(table).terminal.tolist() == [False, True]


def test_a_function_is_not_followed_beyond_a_barred_action_or_a_remainder():
    def eat(cake, bite):
        yield 0.8, cake - bite, np.sqrt(bite)
        yield 0.2, cake - bite, np.sqrt(bite) if bite <= cake else -np.inf
        yield 1 - 0.8 - 0.2, cake + 1, 0

    mdp = MDP.from_function(eat, initial=2, actions=range(4), gamma=0.9, max_states=50)
    assert mdp.states == (2, 1, 0)
    assert values(mdp, 200)[0] == pytest.approx(1.9)


def test_rewards_that_may_be_by_action_or_by_state_are_refused():
    stay_or_swap, paid = [np.eye(2), np.eye(2)[::-1]], np.array([[1.0, 9], [0, 2]])
    for vectors in tuple(paid.T), list(paid.T), tuple(paid.T.tolist()):
        with pytest.raises(ValueError, match="column_stack"):
            MDP.from_mdptoolbox(stay_or_swap, vectors, gamma=0.9)
        mdp = MDP.from_mdptoolbox(stay_or_swap, np.column_stack(vectors), gamma=0.9)
        assert np.array_equal(mdp.R, paid)


def test_data_frames_are_read_by_their_labels():
    names = {"states": ["new", "worn", "gone"], "actions": ["run", "sell"], "gamma": 0.5}

    def pivoted(array):
        return pd.DataFrame(array, names["states"], names["actions"]).sort_index().iloc[:, ::-1]

    options = {"mask": pivoted(MASK), "terminal": {"gone"}, "initial": pd.Series({"worn": 1})}
    mdp = MDP.from_arrays(P, pivoted(R), **names | options)
    assert (values(mdp), mdp.initial.tolist()) == (pytest.approx(V), [0, 1, 0])
    with pytest.raises(ValueError, match="to_numpy"):
        MDP.from_arrays(P, pivoted(R).rename(index={"new": "New"}), **names)


def test_the_remedy_that_an_error_names_works():
    exits = {"P": [[[0.25, 0.75]], [[0, 0]]], "R": [-1.5, 7], "gamma": 1}
    for options in {}, {"terminal": [False, True]}:
        with pytest.raises(RowError, match="`ending` of 1"):
            MDP.from_arrays(**exits, **options)
    assert values(MDP.from_arrays(**exits, ending=[[0], [1]])) == pytest.approx([5, 7])
    with pytest.raises(ValueError, match="transposed"):
        MDP.from_mdptoolbox([[[0.9, 0.5], [0.1, 0.5]]], [0, 1], gamma=0.9)
    with pytest.raises(ValueError, match=r"terminal=\{2\}"):
        MDP.from_arrays(P, R, gamma=1, terminal=[2])
    with pytest.raises(RowError, match=r"`actions\(state\)`") as caught:
        MDP.from_function(lambda s, a: [(1, 0, 0)] * (1 - a), initial=0, actions=[0, 1], gamma=1)
    again = pickle.loads(pickle.dumps(caught.value))
    assert (again.row, again.fault, str(again)) == (1, Fault.NO_OUTCOME, str(caught.value))
