import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

SHORT = "compare BellmanTwoStates-v0 --steps 200 --seeds 2 --checkpoints 2"


def test_frozen_lake_is_learned_with_no_options(bellman):
    report = bellman("compare FrozenLake-v1 --json").json
    assert report["optimal_value"] == pytest.approx(0.823529, abs=1e-6)
    assert report["optimal_episode_return"] == pytest.approx(0.744190, abs=1e-6)
    learned = report["agents"]["q_learning"]
    assert learned["regret"]["high"] < 0.05 < 0.5 < learned["curve"]["mean"][0]
    assert 0.7 < learned["episode_return"]["mean"] < report["optimal_episode_return"]

    with Path(report["csv"]).open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["steps"] == "500000"]
    finals = [float(row["regret"]) for row in rows if row["agent"] == "sarsa"]
    assert len(finals) == 10
    assert np.mean(finals) == pytest.approx(report["agents"]["sarsa"]["regret"]["mean"])
    assert Image.open(report["figure"]).width > 1000


def test_by_episodes_each_episode_is_a_row(bellman):
    command = "compare BellmanTwoStates-v0 --episodes 3 --seeds 2 --agents q_learning"
    report = bellman(f"{command} --checkpoints 2 --json").json
    assert (report["unit"], report["checkpoints"]) == ("episodes", [1, 3])
    with Path(report["csv"]).open(encoding="utf-8-sig") as file:
        regrets = [float(row["episodic_regret"]) for row in csv.DictReader(file)]
    total = report["agents"]["q_learning"]["cumulative_episodic_regret"]["mean"]
    assert len(regrets) == 6 and sum(regrets) / 2 == pytest.approx(total)


def test_earlier_results_are_kept(bellman):
    Path("results").mkdir()
    earlier = [Path("results/home.csv"), Path("results/home-2.png")]
    for path in earlier:
        path.write_text("precious")
    result = bellman("compare home.csv --gamma 0.9 --time-limit 5 --steps 500 --threshold 1")
    assert [path.read_text() for path in earlier] == ["precious"] * 2
    assert "home-3.csv" in result.out and "home-3.png" in result.out
    assert "'away'" in result.err and "95% interval" in result.out and "reach 1" in result.out
    assert "over 5 steps, is 9." in result.out  # stay three times, then leave twice: 3 + 4 + 2


def test_a_game_is_scored_by_exploitability(bellman):
    report = bellman("compare BellmanNim-v0 --set heaps=[1,2] --steps 2000 --seeds 1 --json").json
    assert report["metric"] == "exploitability"
    assert report["agents"]["minimax_q"]["exploitability"] == {"mean": 0, "low": None, "high": None}


def test_infinite_regret_is_shown_and_explained(bellman):
    result = bellman("compare CliffWalking-v1 --steps 20 --seeds 2 --agents q_learning")
    assert result.status == 0 and "inf to inf" in result.out and "--gamma 0.99" in result.out


def test_deep_agents_run_beside_tabular_ones(bellman):
    report = bellman(f"{SHORT} --agents q_learning,ppo,dqn --workers 1 --json").json
    assert {name: a["training_gamma"] for name, a in report["agents"].items()} == dict.fromkeys(
        ["q_learning", "ppo", "dqn"], 0.9
    )
    assert report["agents"]["ppo"]["q_error"]["mean"] is None
    assert report["agents"]["dqn"]["q_error"]["mean"] > 0


def test_runs_on_a_cluster_are_kept_and_resumed(bellman):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        first = bellman(f"{SHORT} --resume runs --json --dask {cluster.scheduler_address}").json
        assert cluster.scheduler.n_tasks >= 4

    lost, *kept = sorted(Path("runs").iterdir())
    lost.unlink()
    written = [path.stat().st_mtime_ns for path in kept]
    again = bellman(f"{SHORT} --resume runs --json").json
    assert again["agents"] == first["agents"] and lost.exists()
    assert [path.stat().st_mtime_ns for path in kept] == written and len(kept) == 3


def test_a_full_disk_loses_no_result_and_leaves_no_empty_file(bellman):
    resource = pytest.importorskip("resource")
    expected = bellman(f"{SHORT} --json --out first").json["agents"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        as_json, as_text = bellman(f"{SHORT} --json --resume runs"), bellman(SHORT)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert as_json.json["agents"] == expected and as_json.json["csv"] is None
    assert "was not kept" in as_json.err and "cumulative regret" in as_text.out
    assert as_text.status == 2 and "BellmanTwoStates-v0.csv" in as_text.err.replace("\n", "")
    assert not [*Path("results").iterdir(), *Path("runs").iterdir()]


def test_the_training_discount_is_told_of_just_the_agents_that_had_it(bellman):
    command = "compare FrozenLake-v1 --steps 200 --seeds 1 --checkpoints 1"
    said = bellman(f"{command} --agents td_lambda,q_learning").out  # the first keeps gamma = 1
    assert "\nq_learning trained at gamma=0.99, the default where episodes can loop." in said
