"""MiniGrid's exact models, held against values computed separately and against real episodes."""

import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from mdp_envs import MDP, MDPEnv, check_steps, load, rendering, with_horizon
from mdp_envs.observations import observation_key
from tests.mdp_envs.simulator_samples import backward_induction

wrappers = pytest.importorskip("minigrid.wrappers")


def make(name, **options):
    return gym.make(f"MiniGrid-{name}-v0", **options)


@pytest.mark.parametrize(
    ("name", "seeds", "starts", "live", "optimum"),
    [
        ("Empty-8x8", None, 1, 140, 0.961328125),
        ("Empty-Random-6x6", None, 60, 60, 0.971875),
        ("LavaGapS5", None, 3, 64, 0.946),
        ("DoorKey-5x5", None, 48, 520, 0.9646),
        ("DoorKey-8x8", [0], 1, 9152, 0.97609375),
    ],
)
def test_known_optima(name, seeds, starts, live, optimum):
    mdp = MDP.from_env(make(name), seeds=seeds)
    assert (np.count_nonzero(mdp.initial), np.count_nonzero(~mdp.terminal)) == (starts, live)
    assert backward_induction(mdp) == pytest.approx(optimum, abs=1e-12)
    assert mdp.is_aliased != name.startswith("Empty")  # there the walls show where it is


@pytest.mark.parametrize(
    "name",
    ["ImgObs", "FlatObs", "FullyObs", "RGBImgObs", "RGBImgPartialObs", "OneHotPartialObs"],
)
def test_the_model_replays_a_real_episode(name):
    env = getattr(wrappers, f"{name}Wrapper")(make("DoorKey-5x5", max_steps=30))
    twin = MDPEnv(MDP.from_env(env, seeds=[1]))
    best = np.zeros((31, twin.mdp.n_states))
    for h in reversed(range(30)):
        Q = twin.mdp.reward_weights[h] * twin.R + twin.P @ best[h + 1]
        best[h] = Q.max(axis=1)
    for dawdling in [0, 1, 6], [5, 3, 4, 0] * 8:  # the second runs out of time
        assert observation_key(twin.reset()[0]) == observation_key(env.reset(seed=1)[0])
        for h in range(30):
            Q = twin.mdp.reward_weights[h] * twin.R[twin.state] + twin.P[twin.state] @ best[h + 1]
            action = dawdling[h] if h < len(dawdling) else Q.argmax()
            ours, real = twin.step(action), env.step(action)
            assert (observation_key(ours[0]), *ours[1:4]) == (observation_key(real[0]), *real[1:4])
            if real[2]:
                break
        assert (real[1] > 0, real[3]) == (len(dawdling) == 3, len(dawdling) > 3)


@pytest.mark.parametrize(
    "build",
    [
        lambda: make("Dynamic-Obstacles-Random-5x5", max_steps=2, n_obstacles=1),
        lambda: gym.make("BabyAI-OpenRedDoor-v0"),
    ],
)
def test_layouts_have_the_chances_that_rejection_gives_them(build):
    env = wrappers.FullyObsWrapper(build())
    mdp = MDP.from_env(env)
    chances = np.bincount(mdp.observations.ids, mdp.initial)
    seen = Counter(mdp.observations.id_of(env.reset(seed=seed)[0]) for seed in range(2000))
    possible = np.flatnonzero(chances)
    assert stats.chisquare([seen[i] for i in possible], 2000 * chances[possible]).pvalue > 1e-3
    assert check_steps(env, mdp, steps=1000).ok


class Hasty(gym.Wrapper):
    """Ends the episode after five steps, by looking at MiniGrid's own count."""

    def step(self, action):
        observation, reward, terminated, *rest = self.env.step(action)
        return observation, reward, terminated or self.unwrapped.step_count == 5, *rest


class Late(gym.Wrapper):
    """Pays at the goal the number of the step before, which it has kept."""

    def reset(self, **options):
        self.before = 0
        return self.env.reset(**options)

    def step(self, action):
        observation, _, terminated, *rest = self.env.step(action)
        reward, self.before = self.before if terminated else 0, self.unwrapped.step_count
        return observation, reward, terminated, *rest


@pytest.mark.parametrize(
    ("wrap", "optimum", "has_horizon"),
    [
        (lambda env: gym.wrappers.TransformReward(env, lambda r: 10 * r), 10 * 0.55, True),
        (lambda env: gym.wrappers.TransformReward(env, lambda r: float(r > 0)), 1, True),
        (lambda env: gym.wrappers.TransformReward(env, lambda r: r - 0.01), 0.55 - 0.05, False),
        (Hasty, 0.55, False),
        (Late, 9, False),
        (wrappers.MoveActionWrapper, 1 - 0.9 * 4 / 10, True),
    ],
)
def test_wrappers_that_change_rewards_steps_and_actions(wrap, optimum, has_horizon):
    mdp = MDP.from_env(wrap(make("Empty-5x5", max_steps=10)))  # the goal is five steps away
    assert backward_induction(mdp, 10) == pytest.approx(optimum, abs=1e-12)
    assert (mdp.horizon is not None) == has_horizon


def test_a_random_policy_under_slipping_actions_agrees_with_real_episodes():
    env = wrappers.StochasticActionWrapper(make("Empty-5x5", max_steps=12), prob=0.7)
    mdp, chances = MDP.from_env(env), [0.1, 0.3, 0.6, 0, 0, 0, 0]
    exact = backward_induction(mdp, policy=np.tile(chances, (mdp.n_states, 1)))
    rng, returns = np.random.default_rng(0), []
    for seed in range(600):
        env.reset(seed=seed)
        while not any((step := env.step(rng.choice(7, p=chances)))[2:4]):
            pass
        returns.append(step[1])
    assert np.mean(returns) == pytest.approx(exact, abs=4 * stats.sem(returns))


def test_the_model_survives_saving_pickling_and_unrolling(tmp_path):
    mdp = MDP.from_env(make("LavaGapS5"))
    mdp.save(tmp_path / "lava.npz")
    for twin in load(tmp_path / "lava.npz"), pickle.loads(pickle.dumps(mdp)):
        assert twin.same_as(mdp) and twin.observations[0] in twin.observation_space
    unrolled = with_horizon(mdp)
    assert backward_induction(unrolled, 100) == pytest.approx(0.946)
    assert observation_key(unrolled.observations[mdp.n_states + 3]) == observation_key(
        mdp.observations[3]
    )
    for export in mdp.to_toy_text, lambda: mdp.save(tmp_path / "lava.csv"):
        with pytest.raises(ValueError, match="horizon"):
            export()


def test_a_state_is_shown_as_minigrid_draws_it():
    env = make("DoorKey-5x5", render_mode="rgb_array")
    mdp = MDP.from_env(env, seeds=[3])
    env.reset(seed=3)
    assert np.array_equal(rendering.picture(mdp, 0), env.render())
    assert rendering.text(mdp, 0).startswith(env.unwrapped.pprint_grid())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: make("FourRooms"), "more than 100,000 ways.*seeds="),
        (lambda: make("GoToDoor-5x5"), "seeds="),
        (lambda: wrappers.ReseedWrapper(make("DoorKey-5x5"), [0, 1]), "one episode affects"),
        (lambda: wrappers.ActionBonus(make("Empty-5x5")), "`counts`"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(ValueError, match=message):
        MDP.from_env(build(), max_states=100_000)


def test_a_layout_of_ones_own_and_a_rule_of_ones_own():
    from minigrid.core.world_object import Goal, Lava
    from minigrid.envs import EmptyEnv

    class Detour(EmptyEnv):
        def _gen_grid(self, width, height):
            super()._gen_grid(width, height)
            self.grid.set(3, 3, None)
            self.put_obj(Goal(), 3, 1)
            self.place_obj(Lava(), top=(2, 1), size=(1, 2))

    class Squared(Detour):
        def _reward(self):
            return super()._reward() ** 2

    straight, around = 1 - 0.9 * 2 / 20, 1 - 0.9 * 7 / 20
    for kind, power in (Detour, 1), (Squared, 2):
        mdp = MDP.from_env(kind(size=5, max_steps=20))
        assert backward_induction(mdp) == pytest.approx((straight**power + around**power) / 2)
