"""Finding an environment's model, and testing its step() against that model."""

import gc
import weakref
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

import planners
from mdp_envs import MDPEnv, ModelUnknown, model_of
from mdp_envs.audit import check_steps
from mdp_envs.foreign import time_limit
from tests.mdp_envs.model_samples import random_model, values


class Coin(gym.Env):
    """An environment as a student would write it. It may toss another coin than its table's."""

    def __init__(self, heads=0.5):
        self.observation_space, self.action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)
        self.P = {s: {0: [[0.5, 0, 0.1, False], [0.5, 1, 0.1, False]]} for s in (0, 1)}
        self.isd, self.heads = [1, 0], heads

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return int(self.np_random.random() < self.heads), np.float32(0.1), False, False, {}


@pytest.mark.parametrize(
    ("name", "value", "limit"),
    [
        ("FrozenLake-v1", 0.542026, 100),
        ("CliffWalking-v1", -12.247898, None),
        ("Taxi-v4", 6.327464, 200),
    ],
)
def test_gymnasiums_environments(name, value, limit):
    env = gym.make(name)
    mdp = model_of(env)
    assert mdp.mask.shape == (env.observation_space.n, env.action_space.n)
    assert mdp.initial @ values(mdp.replace(gamma=0.99), 1000) == pytest.approx(value, abs=1e-6)
    assert time_limit(env) == limit


def test_the_time_limit_changes_the_optimum():
    env = gym.make("FrozenLake-v1")
    assert planners.solve(env).start_value == pytest.approx(0.823529, abs=1e-6)
    limited = planners.solve(env, horizon=time_limit(env))
    assert limited.start_value == pytest.approx(0.744190, abs=1e-6)


def test_the_tightest_time_limit_counts():
    assert time_limit(wrappers.TimeLimit(gym.make("Taxi-v4", max_episode_steps=7), 50)) == 7
    assert time_limit(gym.make("Taxi-v4").unwrapped) is None
    assert time_limit(random_model(0)) is None


def test_the_model_is_the_same_object_until_the_environment_changes():
    env = gym.make("FrozenLake-v1")
    first = model_of(env)
    assert model_of(env.unwrapped) is first
    env.unwrapped.P[0][0][:] = [(1.0, 15, 3.0, True)]
    assert model_of(env).R[0, 0] == 3
    env.unwrapped.initial_state_distrib[:2] = 0, 1
    assert model_of(env).initial[1] == 1
    assert model_of(env) is model_of(env)


@pytest.mark.parametrize("kind", [list, lambda outcome: np.array(outcome, dtype=object)])
def test_a_change_inside_one_outcome_is_noticed(kind):
    env = Coin()
    env.P[1][0][0] = kind(env.P[1][0][0])
    assert model_of(env) is model_of(env)
    env.P[1][0][0][2] = 2.1
    assert model_of(env).R[1, 0] == pytest.approx(1.1)


def test_the_model_is_forgotten_with_its_environment():
    gc.freeze()  # so that the collection below need not walk what other tests have left
    env = Coin()
    model = weakref.ref(model_of(env))
    del env
    gc.collect()
    assert model() is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"isd": None}, "where episodes start"),
        ({"observation_space": gym.spaces.Discrete(2, start=5)}, "numbered from 0"),
        ({"action_space": gym.spaces.Discrete(1, start=1)}, "numbered from 0"),
        ({"action_space": gym.spaces.Discrete(3)}, "3 actions, but its table"),
    ],
)
def test_nothing_is_guessed_or_shifted(change, message):
    env = Coin()
    model_of(env)
    vars(env).update(change)
    with pytest.raises(ValueError, match=message):
        model_of(env)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "changes the destination"),
        (lambda: gym.make("Blackjack-v1"), "Blackjack-v1 has no transition table"),
        (lambda: gym.make("FrozenLake-v1", success_rate=1.2), "not a probability"),
        (lambda: gym.make_vec("FrozenLake-v1", 2), "pass a single environment"),
        (lambda: "Taxi-v4", r"gym.make\('Taxi-v4'\)"),
        (lambda: None, "not NoneType"),
    ],
)
def test_what_has_no_true_model_is_refused(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model_of(make())


def test_only_wrappers_that_leave_the_problem_alone_pass():
    class Subtitles(gym.Wrapper):
        def render(self):
            return "nothing to see"

    class Penalty(wrappers.TimeLimit):
        def step(self, action):
            return 0, -1.0, True, False, {}

    env = gym.make("BellmanGrid-v0", render_mode="ansi")
    for wrap in wrappers.RecordEpisodeStatistics, wrappers.RenderCollection, Subtitles:
        assert model_of(wrap(env)) is env.unwrapped.mdp
    for wrapper in (
        wrappers.TransformReward(env, abs),
        wrappers.StickyAction(env, 0.5),
        wrappers.DelayObservation(env, 1),
        Penalty(env, 5),
    ):
        with pytest.raises(ValueError, match=type(wrapper).__name__):
            model_of(wrappers.TimeLimit(wrapper, 9))


def test_a_subclass_with_its_own_step_is_refused():
    class Shaped(FrozenLakeEnv):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, reward - 0.01, *rest

    with pytest.raises(ValueError, match="Shaped overrides step"):
        model_of(Shaped())
    assert "reward -0.01" in str(check_steps(Shaped(), steps=10))


def test_a_native_vector_environment():
    envs = gym.make_vec("BellmanGrid-v0", 2, max_episode_steps=9)
    assert model_of(wrappers.vector.RecordEpisodeStatistics(envs)) is envs.unwrapped.mdp
    assert time_limit(envs) == 9
    with pytest.raises(ValueError, match="ClipReward"):
        model_of(wrappers.vector.ClipReward(envs, 0, 1))


def test_the_monitors_and_vectors_of_stable_baselines():
    sb3 = pytest.importorskip("stable_baselines3.common.vec_env")
    from stable_baselines3.common.env_util import make_vec_env

    envs = make_vec_env("FrozenLake-v1", 2)
    assert model_of(sb3.VecCheckNan(envs)) is model_of(envs.envs[0].unwrapped)
    assert time_limit(envs) == 100
    with pytest.raises(ValueError, match="VecNormalize"):
        model_of(sb3.VecNormalize(envs, norm_obs=False))
    with pytest.raises(ValueError, match="differ"):
        model_of(sb3.DummyVecEnv([FrozenLakeEnv, lambda: FrozenLakeEnv(is_slippery=False)]))


def test_fickle_taxi_is_caught_where_the_passenger_rides():
    env = gym.make("Taxi-v4", fickle_passenger=True)
    audit = check_steps(env, steps=20_000)
    assert not audit.ok
    for mismatch in audit.mismatches:
        assert env.unwrapped.decode(mismatch.state)[2] == 4
        assert mismatch.action < 4
    assert f"state {audit.mismatches[0].state}, action" in str(audit)


@pytest.mark.parametrize("name", ["Taxi-v4", "CliffWalkingSlippery-v1", "BellmanSlipGrid-v0"])
def test_an_honest_environment_passes(name):
    assert check_steps(gym.make(name), steps=5000).ok


def test_the_far_end_of_a_dangerous_map_is_reached():
    audit = check_steps(gym.make("FrozenLake8x8-v1"), steps=20_000)
    assert audit.ok
    assert audit.tries[~audit.mdp.terminal].all()


def test_a_biased_coin_and_a_wrong_start_are_caught():
    assert {m.state for m in check_steps(Coin(heads=0.55), steps=20_000).mismatches} == {0, 1}
    env = Coin()
    env.isd = [0, 1]
    assert "reset() gave state 0" in str(check_steps(env, steps=10))


def test_false_alarms_are_no_more_frequent_than_promised():
    audits = [check_steps(Coin(), steps=100, seed=seed, false_alarm=0.1) for seed in range(20)]
    audits += [
        check_steps(MDPEnv(random_model(seed)), steps=100, false_alarm=0.1) for seed in range(20)
    ]
    assert sum(not audit.ok for audit in audits) <= 4


def test_an_audit_shows_its_verdict_in_a_notebook():
    assert repr(check_steps(gym.make("FrozenLake-v1"), steps=50)).startswith("No mismatch")


def test_an_object_of_the_old_gym():
    table = {0: {0: [(1.0, 1, 4, True)]}, 1: {0: [(1.0, 1, 0, True)]}}
    old = SimpleNamespace(P=table, isd=[1, 0], nS=2, nA=1)
    assert (model_of(old).R[0, 0], time_limit(old)) == (4, None)


def test_a_table_that_a_wrapper_owns():
    class Binned(gym.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            coin = Coin()
            self.P, self.isd = coin.P, coin.isd
            self.observation_space, self.action_space = coin.observation_space, coin.action_space

        def step(self, action):
            raise NotImplementedError

    class Shaped(wrappers.TransformReward):
        P = property(lambda self: self.unwrapped.P)

    binned = wrappers.TimeLimit(Binned(gym.make("CartPole-v1")), 5)
    assert model_of(binned).same_as(model_of(Coin()))
    with pytest.raises(ModelUnknown, match=r"Shaped.*MDP\.from_env"):
        model_of(Shaped(gym.make("FrozenLake-v1"), abs))


def test_nothing_that_is_set_on_an_environment_is_ignored():
    for name in "gamma", "P", "R", "initial", "horizon":
        with pytest.raises(AttributeError, match="belongs to the model"):
            setattr(gym.make("BellmanGrid-v0").unwrapped, name, 0.5)
    lake = gym.make("FrozenLake-v1")
    model_of(lake)
    lake.unwrapped.gamma = 0.5
    assert model_of(lake).gamma == 0.5
    for name, value in ("gamma", 0.25), ("P", Coin().P):
        env = gym.make("FrozenLake-v1")
        setattr(env, name, value)
        with pytest.raises(ValueError, match=f"{name} was set on the wrapper TimeLimit"):
            model_of(env)
