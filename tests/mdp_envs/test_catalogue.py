"""What every registered environment must do, driven by the registry."""

import functools
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image
from scipy import stats

import mdp_envs
from scripts import draw_catalogue

IDS = [name for name in gym.registry if name.startswith("Bellman")]
SMALLER = {"BellmanPig-v0": {"goal": 20}}  # the checkers build an environment many times over
DOCS = Path(__file__).parents[2] / "docs"
every_id = pytest.mark.parametrize("problem", IDS)


def make(problem, **options):
    return gym.make(problem, **SMALLER.get(problem, {}), **options)


@functools.cache
def model(problem):
    return make(problem).unwrapped.mdp


def assert_drawn_from(mdp, transitions):
    """A chi-squared test of next states against P, and a z-test of rewards against R."""
    s, a, successor, reward, terminated = map(np.array, transitions)
    rows, which, visits = np.unique(s * mdp.n_actions + a, return_inverse=True, return_counts=True)
    expected = mdp.sparse_P[rows].tocoo()
    cells = expected.row.astype(np.int64) * mdp.n_states + expected.col
    seen = which * mdp.n_states + successor
    assert np.isin(seen, cells).all(), "a transition has probability 0 in P"
    counts = np.bincount(np.searchsorted(cells, seen), minlength=len(cells))
    mean = expected.data * visits[expected.row]
    common = mean >= 5  # rarer cells are pooled
    statistic = ((counts - mean)[common] ** 2 / mean[common]).sum()
    statistic += (counts - mean)[~common].sum() ** 2 / max(mean[~common].sum(), 5)
    freedom = np.clip(np.bincount(expected.row[common]) - 1, 0, None).sum() + 1
    freedom += len(np.unique(expected.row[~common]))
    assert stats.chi2.sf(statistic, freedom) > 1e-5
    surprise = reward - mdp.R[s, a]
    assert abs(surprise.sum()) <= 4.5 * np.sqrt((surprise**2).sum()) + 1e-8
    assert np.array_equal(terminated, mdp.terminal[successor])


def sample_pairs(env, mdp, pairs=10, repeats=400):
    random = np.random.default_rng(0)
    env.reset(seed=0)
    states = random.choice(np.flatnonzero(~mdp.terminal), pairs).tolist()
    actions = random.integers(mdp.n_actions, size=pairs).tolist()
    transitions = []
    for s, a in list(zip(states, actions, strict=True)) * repeats:
        env.reset(options={"state": s})
        seen, reward, terminated, _, _ = env.step(a)
        assert seen == mdp.observations[env.unwrapped.state]
        transitions.append((s, a, env.unwrapped.state, reward, terminated))
    return zip(*transitions, strict=True)


def test_the_registry_is_the_catalogue():
    assert list(mdp_envs.CATALOGUE) == IDS
    assert mdp_envs.CATALOGUE["BellmanSlipGrid-v0"].options["slip"] == 0.2


@every_id
@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker(problem):
    check_env(make(problem).unwrapped)


@every_id
@pytest.mark.filterwarnings("error::UserWarning")
def test_stable_baselines_checker(problem):
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(make(problem))


@every_id
def test_every_action_is_defined_and_every_row_sums_to_one(problem):
    mdp = model(problem)
    assert np.allclose(mdp.sparse_P.sum(axis=1), 1, rtol=0, atol=1e-12)
    assert not mdp.ending.any()
    assert not mdp.R[mdp.terminal].any()


@every_id
def test_step_has_the_frequencies_of_P(problem):
    assert_drawn_from(model(problem), sample_pairs(make(problem), model(problem)))


def test_the_frequency_test_sees_a_wrong_slip():
    mdp = model("BellmanSlipGrid-v0")
    with pytest.raises(AssertionError):
        assert_drawn_from(mdp, sample_pairs(make("BellmanSlipGrid-v0", slip=0.27), mdp))


@every_id
def test_the_vector_environment_has_the_frequencies_of_P(problem):
    envs = gym.make_vec(problem, 1024, **SMALLER.get(problem, {}))
    assert isinstance(envs, mdp_envs.MDPVectorEnv)
    mdp, random = envs.mdp, np.random.default_rng(0)
    envs.reset(seed=0)
    states = envs.states
    over, batches, starts = np.zeros(1024, dtype=bool), [], [states]
    for _ in range(12):
        actions = random.integers(mdp.n_actions, size=1024)
        seen, rewards, terminated, truncated, info = envs.step(actions)
        after = envs.states
        assert np.array_equal(seen, mdp.observations.batch(after))
        batches.append([column[~over] for column in (states, actions, after, rewards, terminated)])
        starts.append(after[over])
        assert np.array_equal(info["action_mask"], mdp.mask[after])
        states, over = after, terminated | truncated
    assert_drawn_from(mdp, map(np.concatenate, zip(*batches, strict=True)))
    counts = np.bincount(np.concatenate(starts), minlength=mdp.n_states)
    assert stats.binom.cdf(counts, counts.sum(), mdp.initial).min() > 1e-7
    assert stats.binom.sf(counts - 1, counts.sum(), mdp.initial).min() > 1e-7


@every_id
def test_states_render_differently_and_at_one_size(problem):
    mdp = model(problem)
    live = np.flatnonzero(~mdp.terminal)
    states = {int(live[0]), int(live[-1]), mdp.n_states - 1}
    texts, pictures = [], []
    for mode, frames in ("ansi", texts), ("rgb_array", pictures):
        env = mdp_envs.MDPEnv(mdp, mode)
        for state in states:
            env.reset(options={"state": state})
            frames.append(env.render())
    assert len(set(texts)) == len({picture.tobytes() for picture in pictures}) == len(states)
    assert len({picture.shape for picture in pictures}) == 1


@every_id
def test_gamma_is_an_option(problem):
    assert make(problem, gamma=0.5).unwrapped.mdp.gamma == 0.5


def test_an_unknown_option_lists_the_known_ones():
    with pytest.raises(TypeError, match="no option 'heap'; it has heaps, gamma"):
        gym.make("BellmanNim-v0", heap=3)


@pytest.mark.parametrize(
    ("problem", "options", "words"),
    [
        ("Grid", {"size": 10**6}, "size must be from 2 to 4,000"),
        ("Grid", {"size": 5.5}, "size must be an integer"),
        ("SlipGrid", {"slip": 1.2}, "slip must be from 0 to 1"),
        ("Grid", {"step_reward": float("nan")}, "step_reward must be finite"),
        ("Grid", {"goal_ends": "no"}, "True or False"),
        ("Tokens", {"length": 500}, r"e\+239 states"),
        ("Nim", {"heaps": [99] * 9}, "the limit is"),
        ("Nim", {"heaps": 5}, "heaps must list"),
        ("Pig", {"goal": 10_000}, "goal must be from 2 to 200"),
        ("Random", {"n_states": 10**12}, "the limit is"),
        ("Gambler", {"win_chance": "0.4"}, "win_chance must be a number"),
        ("Inspection", {"nights": 2, "patrols": 3}, "patrols must be from 0 to 2"),
        ("TicTacToeVsRandom", {"player": 2}, "player must be from 0 to 1"),
    ],
)
def test_bad_options_are_refused(problem, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        gym.make(f"Bellman{problem}-v0", **options)


def test_making_and_rendering_loads_nothing_heavy():
    code = """
import sys, gymnasium
env = gymnasium.make("mdp_envs:BellmanGrid-v0", render_mode="rgb_array")
env.reset(), env.step(0), env.render()
print([name for name in ("numba", "matplotlib", "torch", "pettingzoo") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_manual_shows_every_picture_that_the_script_draws(tmp_path):
    draw_catalogue.main(tmp_path)
    page = (DOCS / "catalogue.md").read_text(encoding="utf-8")
    for problem in IDS:
        name = f"{problem}.png"
        assert f"images/{name}" in page
        with Image.open(tmp_path / name) as drawn, Image.open(DOCS / "images" / name) as kept:
            assert drawn.size == kept.size


def test_the_manuals_table_is_true():
    page = (DOCS / "catalogue.md").read_text(encoding="utf-8")
    for problem in set(IDS) - set(SMALLER):
        mdp, entry = model(problem), mdp_envs.CATALOGUE[problem]
        [row] = [line for line in page.splitlines() if line.startswith(f"| `{problem}`")]
        assert entry.summary in row
        limit = entry.time_limit or "none"
        assert f"| {mdp.n_states:,} × {mdp.n_actions} | {mdp.gamma:g} | {limit} |" in row


@every_id
def test_whole_options_may_be_written_as_floats(problem):
    options = mdp_envs.CATALOGUE[problem].options | SMALLER.get(problem, {})
    whole = {name: value for name, value in options.items() if type(value) is int}
    as_floats = {name: float(value) for name, value in whole.items()}
    models = [mdp_envs.model_of(gym.make(problem, **given)) for given in (whole, as_floats)]
    assert models[0].same_as(models[1])
