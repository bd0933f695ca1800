"""Saved agents go on exactly where they stopped, and bad files are named."""

import json
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import agents
import planners
from mdp_envs import MDPEnv
from tests.agents.problems import Hidden, distance, fixed_point, tangle


@pytest.mark.parametrize("name", [*agents.registry.TABULAR, "td"])
def test_a_loaded_agent_learns_on_as_if_it_had_never_stopped(name, tmp_path):
    if name == "td":
        agent = agents.TDLambda(tangle(), [1, 0, 2, 1], lambda_=0.8)
    else:
        own = {"soft_q": {"temperature": 2}, "r_max": {"known_after": np.int64(9), "max_reward": 0}}
        agent = agents.make(name, tangle(), gamma=0.6, epsilon=0.2, **own.get(name, {}))
    agent.learn(123).save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent", tangle())
    assert type(loaded) is type(agent)
    assert np.array_equal(loaded.learn(500).Q, agent.learn(500).Q)
    assert np.array_equal(loaded.V, agent.V)


def test_version_1_files_still_load():
    env = gym.make("BellmanSlipGrid-v0")
    agent = agents.QLearning.load(Path(__file__).with_name("q_learning_v1.npz"), env)
    assert agent.num_timesteps == 5_000_000 and agent.gamma == 0.9
    assert agent.V[0] == pytest.approx(29.970833, abs=0.5)
    assert planners.score(env, agent.learn(1000).policy).normalized > 0.99


def test_a_version_1_monte_carlo_agent_learns_on_without_forgetting():
    agent = agents.load(Path(__file__).with_name("monte_carlo_v1.npz"), tangle())
    Q = fixed_point(tangle(), lambda Q: 0.5 * np.nanmax(Q, axis=1) + 0.5 * np.nanmean(Q, axis=1))
    assert distance(agent.learn(200), Q) < 0.05


def count(Q, step, calls):
    calls[0] += 1
    Q[step.state, step.action] = step.reward


def test_an_own_rule_is_needed_to_learn_on_but_not_to_play(tmp_path):
    agent = agents.Learner(tangle(), count, memory=np.zeros(1), compiled=False).learn(50)
    agent.save(tmp_path / "own.npz")
    played = agents.load(tmp_path / "own.npz", tangle())
    assert np.array_equal(played.policy, agent.policy)
    with pytest.raises(TypeError, match="rule="):
        played.learn(1)
    assert (
        agents.load(tmp_path / "own.npz", tangle(), rule=count, compiled=False).learn(5).memory
        == 55
    )


def test_masks_met_without_a_model_are_kept(tmp_path):
    env = Hidden(MDPEnv(tangle()))
    agents.QLearning(env, seed=0).learn(200).save(tmp_path / "agent.npz")
    loaded = agents.load(tmp_path / "agent.npz", env)
    assert np.array_equal(loaded.mask, tangle().mask) and loaded.learn(10).num_timesteps == 210


def test_bad_files_are_named(tmp_path):
    path = tmp_path / "agent.npz"
    agents.Sarsa(tangle()).save(path)
    with pytest.raises(ValueError, match="holds a Sarsa"):
        agents.QLearning.load(path, tangle())
    with pytest.raises(ValueError, match="shape"):
        agents.load(path, gym.make("FrozenLake-v1"))
    with pytest.raises(ValueError, match="legal"):
        agents.load(path, tangle().replace(mask=None))

    content, arrays = path.read_bytes(), dict(np.load(path))
    header = json.dumps(json.loads(str(arrays["header"])) | {"version": 2})
    np.savez(path, **arrays | {"header": header})
    with pytest.raises(ValueError, match="version 2"):
        agents.load(path, tangle())
    for spoil in (
        lambda: path.write_bytes(content[:-40]),
        lambda: path.write_text("Q"),
        lambda: tangle().save(path),
        lambda: np.savez(path, **arrays | {"Q": np.array([print])}),
    ):
        spoil()
        with pytest.raises(ValueError, match=r"agent\.npz: .*(damaged|not a saved tabular agent)"):
            agents.load(path, tangle())


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "agent.npz"
    agents.QLearning(tangle()).save(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="pickle"):
        agents.Learner(tangle(), count, memory=np.array([print])).save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["q_learning", "sarsa"])
def test_schedules_that_count_steps_and_endings_go_on_too(name, tmp_path):
    env = gym.make("BellmanGambler-v0")
    agent = agents.make(name, env, seed=0).learn(5000)
    agent.save(tmp_path / "agent")
    assert np.array_equal(agents.load(tmp_path / "agent", env).learn(5000).Q, agent.learn(5000).Q)


def test_a_new_seed_gives_a_loaded_agent_another_future(tmp_path):
    agents.QLearning(tangle(), seed=0).learn(100).save(tmp_path / "agent")
    one, same, other = (
        agents.load(tmp_path / "agent", tangle(), seed=seed).learn(100).Q for seed in (1, 1, 2)
    )
    assert np.array_equal(one, same) and not np.array_equal(one, other)


def test_a_zip_file_is_sent_to_the_loader_of_its_own_class(tmp_path):
    with zipfile.ZipFile(tmp_path / "dqn.zip", "w") as archive:
        archive.writestr("data", "{}")
    with pytest.raises(ValueError, match=r"DQN\.load"):
        agents.load(tmp_path / "dqn.zip", tangle())
