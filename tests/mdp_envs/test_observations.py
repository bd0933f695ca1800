"""What an agent sees, and a model's own clock: through wrappers, copies and files."""

import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from mdp_envs import MDP, MDPEnv, ModelUnknown, load, model_of, time_limit, with_horizon
from mdp_envs.observations import observation_key


def ring(**options):
    s, a = np.ogrid[:4, :2]
    return MDP.from_outcomes((4, 2), s, a, (s + a) % 4, 1.0, a, gamma=1, initial=0, **options)


def test_an_environment_shows_the_observations_and_obeys_the_clock():
    env = MDPEnv(ring(observations=[0, 1, 0, 1], horizon=3, reward_weights=[1, 0.5, 0.25]))
    assert (env.observation_space, env.reset()[0], time_limit(env)) == (spaces.Discrete(2), 0, 3)
    steps = [env.step(1)[:4] for _ in range(3)]
    assert steps == [(1, 1, False, False), (0, 0.5, False, False), (1, 0.25, False, True)]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(1)
    assert env.mdp.is_aliased and not env.mdp.replace(observations=None).is_aliased
    unrolled = with_horizon(env.mdp)
    assert unrolled.R[::4, 1].tolist() == [1, 0.5, 0.25, 0]
    assert list(unrolled.observations) == [0, 1] * 8


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(9, start=-3),
        spaces.Box(0, 255, (2, 2, 3), np.uint8),
        spaces.Box(-1, 1, ()),
        spaces.MultiDiscrete([3, 4], start=[1, 0]),
        spaces.Dict(
            b=spaces.MultiBinary([2, 2]), a=spaces.Tuple([spaces.Text(4), spaces.Discrete(2)])
        ),
        spaces.Sequence(spaces.Discrete(3)),
        spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
        spaces.Graph(spaces.Box(0, 1, (2,)), spaces.Discrete(2)),
    ],
    ids=lambda space: type(space).__name__,
)
def test_observations_of_any_space_survive(space, tmp_path):
    space.seed(0)
    shown = [space.sample() for _ in range(4)]
    mdp = ring(observations=shown, observation_space=space, horizon=2, reward_weights=[1, 0.5])
    mdp.save(tmp_path / "ring.npz")
    for twin in load(tmp_path / "ring.npz"), pickle.loads(pickle.dumps(mdp)), mdp.replace(gamma=1):
        assert twin.same_as(mdp) and twin.observation_space == space
        assert all(observation in space for observation in twin.observations)
        assert list(map(observation_key, twin.observations)) == list(map(observation_key, shown))
    assert not mdp.same_as(mdp.replace(observations=None))


def test_a_file_whose_observations_were_altered_is_called_damaged(tmp_path):
    ring(observations=[0, 1, 0, 1]).save(tmp_path / "ring.npz")
    arrays = dict(np.load(tmp_path / "ring.npz"))
    np.savez(tmp_path / "ring.npz", **arrays | {"observation_ids": np.array([0, 1, 0, 2])})
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "ring.npz")


def test_an_agent_cannot_change_the_models_observations():
    mdp = ring(observations=np.eye(4), observation_space=spaces.Box(0, 1, (4,), float))
    MDPEnv(mdp).reset()[0][:] = 7
    assert mdp.observations[0].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observations": [0, 1]}, "one for each of 4"),
        ({"observations": np.eye(4)}, "need an `observation_space`"),
        (
            {"observations": [0, 1, 2, 7], "observation_space": spaces.Discrete(4)},
            "state 3.*not in",
        ),
        ({"reward_weights": [1, 1]}, "needs a horizon"),
        ({"horizon": 2, "reward_weights": [1, -1]}, "not negative"),
        ({"horizon": 2, "reward_weights": [1]}, "shape"),
    ],
)
def test_what_does_not_fit_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ring(**options)


class Shown(gym.ObservationWrapper):
    preserves_model = True

    def __init__(self, env, show):
        super().__init__(env)
        self.show, self.width, self.last = show, 4, 0

    def observation(self, s):
        return self.show(self, s)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "BellmanCornerGrid-v0"])
def test_a_wrappers_observations_are_the_models_until_it_changes(name):
    env = Shown(gym.make(name), lambda self, s: s % self.width)
    mdp = model_of(env)
    env.reset(seed=0)
    env.step(1)
    assert model_of(env) is mdp and mdp.table is model_of(env.unwrapped).table
    assert list(mdp.observations) == [0, 1, 2, 3] * 4
    env.width = 2
    assert list(model_of(Shown(env, lambda self, s: 1 - s)).observations) == [1, 0] * 8


def remember(self, s):
    before, self.last = self.last, s
    return before


@pytest.mark.parametrize("name", ["FrozenLake-v1", "BellmanCornerGrid-v0"])
@pytest.mark.parametrize(
    "show",
    [
        lambda self, s: 0 if self.np_random.random() < 1e-9 else s,
        lambda self, s: 0 if random.random() < 1e-9 else s,
        lambda self, s: getattr(self.unwrapped, "s", 0),
        remember,
    ],
)
def test_a_wrapper_with_chance_or_memory_is_refused(name, show):
    with pytest.raises(ModelUnknown, match=r"Shown.*MDP\.from_env"):
        model_of(Shown(gym.make(name), show))
