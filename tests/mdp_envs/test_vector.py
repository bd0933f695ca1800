"""The vector environment against Gymnasium's own, and the PettingZoo game against its source."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import mdp_envs
from mdp_envs import MDPEnv, model_of


def same(ours, theirs):
    return data_equivalence(ours, theirs, exact=True)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"observations": np.arange(12) // 2},
        {"horizon": 4, "reward_weights": [1, 0.5, 0, 2]},
    ],
)
def test_with_a_seed_for_each_copy_it_is_gymnasiums_own(changes):
    mdp = model_of(gym.make("BellmanFourByThree-v0")).replace(initial=None, **changes)
    ours = mdp_envs.MDPVectorEnv(mdp, 3, max_episode_steps=6)
    theirs = gym.vector.SyncVectorEnv([lambda: gym.wrappers.TimeLimit(MDPEnv(mdp), 6)] * 3)
    assert same(ours.reset(seed=[1, 2, 3]), theirs.reset(seed=[1, 2, 3]))
    rng = np.random.default_rng(0)
    for step in range(60):
        actions = rng.integers(4, size=3)
        assert same(ours.step(actions), theirs.step(actions))
        if step % 13 == 0:
            seed, mask = [None, 5, step], np.array([True, False, True])
            assert same(*(e.reset(seed=seed, options={"reset_mask": mask}) for e in (ours, theirs)))
    with pytest.raises(ValueError, match="2 seeds for 3"):
        ours.reset(seed=[1, 2])


def test_a_game_keeps_its_time_limit_and_render_mode():
    table = mdp_envs.AECGame(gym.make("BellmanNim-v0", max_episode_steps=3, render_mode="ansi"))
    table.reset(seed=0)
    assert isinstance(table.render(), str)
    ends = []
    for _ in table.agent_iter():
        seen, _, terminated, truncated, _ = table.last()
        ends.append((terminated, truncated))
        table.step(None if terminated or truncated else seen["action_mask"].argmax())
    assert ends == [(False, False)] * 3 + [(False, True)] * 2


def test_the_human_mode_draws_in_a_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    import pygame

    with pytest.warns(UserWarning, match="HumanRendering"):
        env = gym.make("BellmanNim-v0", render_mode="human")
    for shown in env, mdp_envs.AECGame(env):
        shown.reset(seed=0)
        assert pygame.surfarray.array3d(pygame.display.get_surface()).any()
        shown.close()
