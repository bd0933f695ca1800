"""Experiments: their figures, their workers, and resuming them."""

import csv
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import gymnasium as gym
import joblib
import numpy as np
import pytest
from scipy import stats

import agents
import planners
from agents.experiments.comparison import interval
from mdp_envs import MDP, MDPEnv
from tests.agents.problems import tangle

SMALL = {"steps": 600, "seeds": 2, "checkpoints": 3}
ARM = 0
BANDIT = MDP.from_arrays([[[1.0]] * 3], [[1, 4, 6]], gamma=0)


class Stubborn:
    """A researcher's own agent. It pulls arm ARM, and after 300 steps the best one."""

    def __init__(self, env, seed, log=None):
        self.env, self.steps = env, 0
        if log:
            with Path(log).open("a") as file:
                file.write(str(seed))
            if seed == 2 and Path(log).with_suffix(".stop").exists():
                raise KeyboardInterrupt

    def learn(self, steps):
        state, _ = self.env.reset()
        for _ in range(steps):
            state, *_ = self.env.step(self.predict(state)[0])
            self.steps += 1

    def predict(self, observation, deterministic=False):
        return (ARM if self.steps < 300 else 2), None


@pytest.fixture(scope="module")
def lake():
    env = gym.make("FrozenLake-v1")
    names = {"=Q": "q_learning", "sarsa": agents.Sarsa}
    return agents.compare(env, names, steps=100_000, seeds=[3, 7, 8], checkpoints=4, n_jobs=1)


def test_each_figure_is_that_of_the_agent_trained_alone(lake):
    env = gym.make("FrozenLake-v1")
    agent = agents.QLearning(env, seed=7).learn(50_000)
    (row,) = [r for r in lake.rows if (r["agent"], r["seed"], r["steps"]) == ("=Q", 7, 50_000)]
    behaviour = agents.policy_of(agent, env, deterministic=False)
    assert row["regret"] == planners.score(env, agent.policy).regret
    assert row["behaviour_regret"] == planners.score(env, behaviour).regret > row["regret"]
    assert row["q_error"] == agents.q_error(agent, env) > row["mean_q_error"] > 0
    assert row["episode_return"] == pytest.approx(
        planners.score(env, agent.policy, horizon=100).value
    )
    assert (row["gamma"], row["training_gamma"]) == (1, 0.99)
    assert np.array_equal(lake.policies("=Q")[1].argmax(axis=1), agent.learn(50_000).policy)
    np.testing.assert_allclose(
        lake.regret_by_state("sarsa").sum(axis=1), lake.values("sarsa")[:, -1]
    )


def test_both_optima_of_frozen_lake_are_reported(lake):
    assert lake.optimal_value == pytest.approx(0.823529, abs=1e-6)
    assert lake.optimal_episode_return == pytest.approx(0.744190, abs=1e-6)
    assert "0.74419" in repr(lake) and "trained at gamma=0.99" in repr(lake)


def test_the_csv_is_the_tidy_table_and_labels_stay_text(lake, tmp_path):
    lake.to_csv(tmp_path / "runs.csv")
    with (tmp_path / "runs.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2 * 3 * 4 and rows[0]["agent"] == "'=Q"
    assert [float(row["regret"]) for row in rows] == [row["regret"] for row in lake.rows]


def test_an_own_agent_has_the_regrets_worked_out_by_hand():
    result = agents.compare(BANDIT, Stubborn, **SMALL, n_jobs=1)
    assert result.steps == (200, 400, 600)
    assert result.curve("Stubborn").mean.tolist() == [5, 0, 0]
    assert result.curve("Stubborn", "cumulative_regret").mean.tolist() == [1000, 1500, 1500]
    assert result.steps_to("Stubborn", 0.1) == (400, 400, 400)
    assert result.steps_to("Stubborn", 7, "value").mean == np.inf
    assert np.isnan(result.final("Stubborn", "q_error").mean)


def test_cumulative_regret_is_the_return_that_the_episodes_lost():
    env = gym.make("BellmanCornerGrid-v0")
    recorded = gym.wrappers.RecordEpisodeStatistics(env, buffer_length=10_000)
    agents.QLearning(recorded, seed=0, compiled=False).learn(20_000)
    lost = sum(planners.solve(env).start_value - total for total in recorded.return_queue)
    result = agents.compare(env, steps=20_000, seeds=1, checkpoints=1, n_jobs=1)
    assert result.final("q_learning", "cumulative_regret").mean == pytest.approx(lost, rel=0.02)


def test_gamma_sets_both_training_and_scoring():
    env = gym.make("FrozenLake-v1")
    fixed = partial(agents.Sarsa, gamma=0.5)
    td = partial(agents.TDLambda, policy=np.zeros(16, dtype=int))
    result = agents.compare(env, [agents.QLearning, fixed, td], gamma=0.9, **SMALL, n_jobs=1)
    assert result.optimal_value == planners.solve(env, gamma=0.9).start_value
    assert {row["agent"]: row["training_gamma"] for row in result.rows} == {
        "QLearning": 0.9,
        "Sarsa": 0.5,
        "TDLambda": 0.9,
    }


def test_only_the_metrics_that_are_asked_for_are_computed_and_resumed(lake, tmp_path):
    def compared(metrics):
        options = {"steps": 100_000, "seeds": [3, 7, 8], "checkpoints": 4, "resume": tmp_path}
        return agents.compare(gym.make("FrozenLake-v1"), metrics=metrics, **options, n_jobs=1)

    assert compared([]).metrics == ("regret",)
    some = compared("q_error")
    assert some.metrics == ("regret", "q_error") and "q_error" in repr(some)
    for metric in some.metrics:
        assert np.array_equal(some.values("q_learning", metric), lake.values("=Q", metric))


def test_a_policy_that_has_not_changed_is_not_scored_again():
    with mock.patch.object(planners, "score", wraps=planners.score) as score:
        result = agents.compare(BANDIT, Stubborn, steps=600, seeds=1, checkpoints=6, n_jobs=1)
    assert result.curve("Stubborn").mean.tolist() == [5, 5, 0, 0, 0, 0]
    assert score.call_count == 2


def test_games_are_scored_by_exploitability():
    env = gym.make("BellmanNim-v0")
    result = agents.compare(env, steps=200_000, seeds=2, checkpoints=[0], n_jobs=1)
    assert result.metrics[0] == "exploitability"
    assert result.curve("minimax_q").mean.tolist() == [1, 0]
    assert result.final("minimax_q", "cumulative_regret").low > 0


def test_intervals_match_scipy_and_survive_infinite_regret():
    samples = np.random.default_rng(1).exponential(size=30)
    theirs = stats.ttest_1samp(samples, 0).confidence_interval()
    assert interval(samples)[1:] == pytest.approx(tuple(theirs))
    of_three = interval(np.random.default_rng(0).normal(size=(3, 4000)))
    assert np.mean((of_three.low < 0) & (of_three.high > 0)) == pytest.approx(0.95, abs=0.015)
    assert np.isnan(interval(samples[:1]).low)
    result = agents.compare(gym.make("CliffWalking-v1"), steps=5, seeds=2, checkpoints=1, n_jobs=1)
    assert result.final("q_learning") == (np.inf, np.inf, np.inf)


def test_any_workers_give_the_same_results():
    distributed = pytest.importorskip("distributed")

    def rows(**options):
        return repr(agents.compare(tangle(), ["q_learning", "a2c"], **SMALL, **options).rows)

    alone = rows(n_jobs=1)
    assert rows(n_jobs=2) == alone
    cluster = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.Client(**cluster, host="127.0.0.1") as client:
        with joblib.parallel_config(backend="dask"):
            assert rows() == alone
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_an_interrupted_sweep_resumes_and_never_mixes_settings(tmp_path, monkeypatch):
    log, folder = tmp_path / "log.txt", tmp_path / "runs"

    def seeds_run(problem=BANDIT, **changes):
        log.write_text("")
        options = SMALL | {"seeds": 4, "n_jobs": 1, "resume": folder} | changes
        result = agents.compare(problem, partial(Stubborn, log=str(log)), **options)
        return log.read_text(), result

    log.with_suffix(".stop").touch()
    with pytest.raises(KeyboardInterrupt):
        seeds_run()
    log.with_suffix(".stop").unlink()
    done, resumed = seeds_run()
    assert done == "23" and repr(resumed.rows) == repr(seeds_run(resume=None)[1].rows)
    assert seeds_run()[0] == "" and seeds_run(seeds=5)[0] == "4"

    next(folder.glob("*-1.npz")).write_bytes(b"cut short")
    assert seeds_run()[0] == "1"
    other_rewards = MDP.from_arrays([[[1.0]] * 3], [[1, 4, 7]], gamma=0)
    for change in {"steps": 601}, {"checkpoints": 2}, {"gamma": 0.5}, {"problem": other_rewards}:
        assert seeds_run(**change)[0] == "0123"
    monkeypatch.setitem(globals(), "ARM", 1)
    assert seeds_run()[1].curve("Stubborn").mean[0] == 2


def test_resuming_tells_factories_with_one_label_apart(tmp_path):
    def with_epsilon(epsilon):
        return lambda env, seed: agents.QLearning(env, seed=seed, epsilon=epsilon)

    factories = [with_epsilon(0.1), with_epsilon(0.9), partial(agents.QLearning, epsilon=0.5)]
    for factory in [*factories, partial(agents.QLearning, epsilon=0.6), with_epsilon(0.1)]:
        agents.compare(BANDIT, {"mine": factory}, **SMALL, n_jobs=1, resume=tmp_path)
    assert len(list(tmp_path.iterdir())) == 4 * 2


def test_seeds_do_not_share_a_rules_memory():
    def counting(Q, step, calls):
        calls[0] += 1
        Q[:] = calls[0]

    mine = partial(agents.Learner, rule=counting, memory=np.zeros(1), compiled=False)
    errors = agents.compare(BANDIT, mine, **SMALL, n_jobs=1).values("Learner", "q_error")
    assert errors.tolist() == [[199, 399, 599]] * 2


def test_progress_is_shown_on_request(capsys):
    agents.compare(BANDIT, **SMALL, n_jobs=1)
    assert capsys.readouterr().err == ""
    agents.compare(BANDIT, **SMALL, n_jobs=1, progress=True)
    assert "0/2" in capsys.readouterr().err


def elsewhere(env, seed):
    return Stubborn(MDPEnv(BANDIT), seed)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"agents": ["sarsa", "qlearning"]}, "no agent called 'qlearning'"),
        ({"agents": ["sarsa", "sarsa"]}, "different labels"),
        ({"agents": []}, "no agents"),
        ({"agents": agents.QLearning(BANDIT)}, "new agent"),
        ({"agents": elsewhere}, "took 0 steps"),
        ({"agents": lambda env, seed: agents.QLearning(tangle(), seed=seed)}, "given"),
        ({"seeds": [1, 1]}, "different numbers"),
        ({"seeds": 0}, "seeds"),
        ({"metrics": ["exploitability"]}, "no metric 'exploitability'"),
        ({"checkpoints": [601]}, "beyond"),
    ],
)
def test_bad_input_is_named(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        agents.compare(BANDIT, **SMALL | options, n_jobs=1)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
def test_a_killed_process_leaves_runs_that_the_next_one_uses(tmp_path):
    program = """
import os, signal, gymnasium as gym, agents

def factory(env, seed):
    print(seed, flush=True)
    if seed == 2 and os.path.exists("kill"):
        os.kill(os.getpid(), signal.SIGKILL)
    return agents.QLearning(env, seed=seed)

env = gym.make("FrozenLake-v1")
agents.compare(env, factory, steps=9000, seeds=4, n_jobs=1, resume="runs").to_csv("resumed.csv")
"""

    def seeds_run():
        command = [sys.executable, "-c", program]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.split()

    (tmp_path / "kill").touch()
    assert seeds_run() == ["0", "1", "2"]
    (tmp_path / "kill").unlink()
    assert seeds_run() == ["2", "3"]
    env = gym.make("FrozenLake-v1")
    whole = agents.compare(env, {"factory": "q_learning"}, steps=9000, seeds=4, n_jobs=1)
    whole.to_csv(tmp_path / "whole.csv")
    assert (tmp_path / "resumed.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_a_partial_with_a_name_of_its_own_trains_at_the_discount_of_the_comparison():
    named = partial(agents.QLearning, alpha=0.5)
    named.__name__ = "fixed step"  # Python no longer merges such a partial into another
    result = agents.compare(gym.make("FrozenLake-v1"), named, gamma=0.9, n_jobs=1, **SMALL)
    assert {row["training_gamma"] for row in result.rows} == {0.9}


def test_a_comparison_explains_one_seed_and_an_infinite_regret():
    text = repr(agents.compare(gym.make("CliffWalking-v1"), steps=1, seeds=1, n_jobs=1))
    assert "one seed" in text and "interval" not in text and "try gamma=0.99" in text


def test_a_vast_penalty_on_an_action_that_is_never_taken_changes_no_figure():
    def figures(rewards):
        bandit = MDP.from_arrays([[[1.0]] * len(rewards)], [rewards], gamma=0.9)
        result = agents.compare(bandit, Stubborn, **SMALL, n_jobs=1)
        return [result.curve("Stubborn", name).mean for name in ("regret", "cumulative_regret")]

    expected = [[1e-2, 0, 0], [0.2, 0.3, 0.3]]
    for penalty in [], [-1e10]:
        np.testing.assert_allclose(figures([1, 0, 1.001, *penalty]), expected, rtol=1e-4)


def test_a_factorys_tabular_agent_still_runs_compiled():
    made = []

    def factory(env, seed):
        made.append(agents.QLearning(env, seed=seed))
        return made[-1]

    both = agents.compare(tangle(), [factory, "q_learning"], **SMALL, n_jobs=1)
    assert all(agent.compiled for agent in made)
    assert np.array_equal(*(both.values(agent, "cumulative_regret") for agent in both.agents))


def test_on_threads_one_agents_draws_are_not_taken_for_anothers():
    with joblib.parallel_config(backend="threading"):
        options = {"steps": 20_000, "seeds": 2, "checkpoints": 4, "n_jobs": 4}
        result = agents.compare(
            BANDIT, [partial(agents.Sarsa, compiled=False), Stubborn], **options
        )
    assert result.final("Stubborn").mean == 0
