import base64
import json
import pickle
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import agents
import planners

GRID = "BellmanSlipGrid-v0"


def test_a_table_is_scored_and_held_to_a_limit(bellman):
    np.save("edge.npy", np.where(np.arange(25) % 5 < 4, 3, 1))  # right, then down
    report = bellman(f"score {GRID} edge.npy --json").json
    assert report["regret"] == pytest.approx(29.97083255 - 28.99785472)
    assert report["passed"] is None and len(report["worst_states"]) == 5
    assert bellman(f"score {GRID} edge.npy --max-regret 0.98").status == 0
    failed = bellman(f"score {GRID} edge.npy --max-regret 0.97 --json")
    assert (failed.status, failed.json["passed"]) == (1, False) and "0.97" in failed.err


def test_the_episode_return_is_shown_beside_its_optimum(bellman):
    bellman("solve FrozenLake-v1 --gamma 0.99 --csv best.csv")
    report = bellman("score FrozenLake-v1 best.csv --gamma 0.99 --json").json
    returns = report["episode_return"], report["optimal_episode_return"]
    assert returns == pytest.approx((0.740165, 0.744190), abs=1e-6)


@pytest.mark.parametrize("objective", ["--horizon 16", "--horizon 4 --temperature 0.1"])
def test_a_table_with_steps_is_scored(bellman, objective):
    best = bellman(f"solve FrozenLake-v1 {objective} --csv plan.csv --json").json
    report = bellman(f"score FrozenLake-v1 plan.csv {objective} --json").json
    assert report["value"] == pytest.approx(best["start_value"], abs=1e-12)
    for other in "", "--horizon 5":
        refused = bellman(f"score FrozenLake-v1 plan.csv {other}")
        assert refused.status == 2 and "horizon" in refused.err


def test_each_step_of_a_table_has_its_own_action(bellman):
    line = "score home.csv plan.csv --gamma 1 --horizon 2 --json"
    Path("plan.csv").write_text("step,state,action\n1,home,leave\n0,home,stay\n")
    assert bellman(line).json["value"] == pytest.approx(1 + 4)
    Path("plan.csv").write_text("step,state,action\n0,home,stay\n2,home,leave\n")
    assert "no row for step 1" in bellman(line).err


def test_a_policy_that_never_finishes_fails_any_limit(bellman):
    np.save("up.npy", np.zeros(48, dtype=int))
    result = bellman("score CliffWalking-v1 up.npy --max-regret 1e300 --json")
    assert (result.status, result.json["regret"], result.json["value"]) == (
        1,
        "Infinity",
        "-Infinity",
    )


def test_a_game_is_scored_by_exploitability(bellman):
    mask = gym.make("BellmanTicTacToe-v0").unwrapped.mdp.mask
    np.save("uniform.npy", mask / mask.sum(axis=1, keepdims=True))
    result = bellman("score BellmanTicTacToe-v0 uniform.npy --max-regret 0.9 --json")
    assert result.status == 1
    assert result.json["exploitability"] == pytest.approx(0.95982970)  # as OpenSpiel gives


def test_the_error_bound_covers_the_episode_returns(bellman):
    env, up = gym.make(GRID), np.zeros(25, dtype=int)
    np.save("up.npy", up)
    episode = planners.score(env, up, gamma=1, horizon=1000).value_bound
    assert episode > planners.score(env, up).error_bound
    assert bellman(f"score {GRID} up.npy --time-limit 1000 --json").json["error_bound"] >= episode
    assert "for all but normalized" in bellman(f"score {GRID} up.npy").out


def test_the_error_bound_covers_exploitability(bellman):
    game, uniform = gym.make("BellmanInspection-v0"), np.full((13, 4), 1 / 4)
    np.save("uniform.npy", uniform)
    high, low = (planners.best_response(game, uniform, side) for side in (0, 1))
    starts = game.unwrapped.mdp.initial
    report = bellman("score BellmanInspection-v0 uniform.npy --json").json
    mean = starts @ (high.error_bounds + low.error_bounds) / 2
    assert report["error_bound"] >= report["exploitability_bound"] >= mean > 0


def test_a_gate_passes_only_if_the_regret_plus_its_bound_does(bellman):
    np.save("up.npy", np.zeros(25, dtype=int))
    report = bellman(f"score {GRID} up.npy --json").json
    regret, bound = report["regret"], report["regret_bound"]
    doubtful = bellman(f"score {GRID} up.npy --max-regret {regret + bound / 2!r}")
    assert doubtful.status == 1 and "proved only to within" in doubtful.err
    assert bellman(f"score {GRID} up.npy --max-regret {regret + 2 * bound!r}").status == 0


def test_a_planners_remedies_are_given_as_they_are_typed(bellman):
    refusal = bellman("solve BellmanGrid-v0 --tol 1e-30").err
    assert "larger --tol" in refusal and "`" not in refusal


def test_an_infinite_regret_is_explained(bellman):
    np.save("up.npy", np.zeros(48, dtype=int))
    assert "try --gamma 0.99" in bellman("score CliffWalking-v1 up.npy").out
    assert "try --gamma" not in bellman("score CliffWalking-v1 up.npy --gamma 0.99").out


def scores_as_in_python(bellman, agent, path):
    env = gym.make(GRID)
    agent.save(path)
    for flag in "", "--stochastic":
        expected = planners.score(env, agents.policy_of(agent, env, deterministic=not flag))
        report = bellman(f"score {GRID} {path} --json {flag}").json
        assert report["value"] == pytest.approx(expected.value, abs=1e-9)


def test_a_saved_agent(bellman):
    scores_as_in_python(bellman, agents.Sarsa(gym.make(GRID), seed=0).learn(5000), "agent.npz")


@pytest.mark.parametrize("name", ["ppo", "a2c", "dqn", "qrdqn", "maskable_ppo"])
def test_a_deep_model_with_its_own_layers(bellman, name):
    import torch

    layers = {"net_arch": [8, 5], "activation_fn": torch.nn.ELU}
    model = agents.make(name, gym.make(GRID), seed=0, policy_kwargs=layers).learn(120)
    scores_as_in_python(bellman, model, "model.zip")
    assert "does not fit" in bellman("score FrozenLake-v1 model.zip").err


def test_a_model_of_features_is_refused(bellman):
    agents.make("ppo", agents.FeatureObservations(gym.make(GRID))).save("model.zip")
    assert "agents.policy_of" in bellman(f"score {GRID} model.zip").err


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark"),)


def test_the_pickles_in_a_model_are_not_run(bellman):
    from stable_baselines3 import PPO

    agents.make("ppo", gym.make(GRID)).save("plain.zip")
    with zipfile.ZipFile("plain.zip") as plain, zipfile.ZipFile("marked.zip", "w") as marked:
        parts = {name: plain.read(name) for name in plain.namelist()}
        extra = {"note": {":serialized:": base64.b64encode(pickle.dumps(LeavesAMark())).decode()}}
        parts["data"] = json.dumps(json.loads(parts["data"]) | extra)
        for name, content in parts.items():
            marked.writestr(name, content)
    assert bellman(f"score {GRID} marked.zip").status == 0 and not Path("mark").exists()
    PPO.load("marked.zip")
    assert Path("mark").exists()  # the library's own loader does run them


def test_a_policy_in_another_encoding_is_read_as_its_error_advises(bellman):
    Path("cafe.csv").write_text(Path("home.csv").read_text().replace("home", "café"), "utf-8")
    Path("stay.csv").write_text("state,action\ncafé,stay\n", "cp1252")
    rows = "".join(f"{s},0,été\n" for s in range(16))
    Path("left.csv").write_text(f"state,action,note\n{rows}", "cp1252")
    for line, value in ("cafe.csv stay.csv --gamma 0.5", 2), ("FrozenLake-v1 left.csv", 0):
        advice = bellman(f"score {line}").err.split()[-2:]
        assert bellman(f"score {line} --json", *advice).json["value"] == pytest.approx(value)
    assert advice == ["--set", "encoding=cp1252"]


def test_a_square_policy_is_read_in_one_way_or_refused(bellman):
    line = "score BellmanTwoStates-v0 --horizon 2 --json"
    env, swap = gym.make("BellmanTwoStates-v0"), np.array([[0, 1], [1, 0]])
    np.save("whole.npy", swap)
    assert "save probabilities as floats" in bellman(f"{line} whole.npy").err
    np.save("floats.npy", swap.astype(float))
    stationary = planners.score(env, [1, 0], horizon=2).value
    assert bellman(f"{line} floats.npy").json["value"] == pytest.approx(stationary)
    mdp = env.unwrapped.mdp
    rows = [f"{h},{mdp.states[s]},{mdp.actions[a]}" for (h, s), a in np.ndenumerate(swap)]
    Path("steps.csv").write_text("\n".join(["step,state,action", *rows]))
    by_step = planners.score(env, np.eye(2)[swap], horizon=2).value
    assert bellman(f"{line} steps.csv").json["value"] == pytest.approx(by_step) != stationary


def test_a_masked_model_is_not_scored_without_its_masks(bellman):
    from sb3_contrib import MaskablePPO
    from sb3_contrib.common.wrappers import ActionMasker

    masked = ActionMasker(gym.make("Taxi-v4"), lambda e: e.unwrapped.action_mask(e.unwrapped.s))
    for model in MaskablePPO("MlpPolicy", masked), agents.make("maskable_ppo", masked):
        model.save("masked.zip")
        assert "ActionMasker" in bellman("score Taxi-v4 masked.zip").err
    agents.make("maskable_ppo", gym.make("Taxi-v4")).save("plain.zip")
    assert bellman("score Taxi-v4 plain.zip --gamma 0.9").status == 0


def test_a_function_in_a_python_file_is_scored(bellman):
    Path("rule.py").write_text("def down(cell):\n    return 1\n")
    expected = planners.score(gym.make("FrozenLake-v1"), [1] * 16).regret
    assert bellman("score FrozenLake-v1 rule.py:down --json").json["regret"] == expected
    assert "rule.py:my_policy" in bellman("score FrozenLake-v1 rule.py").err
    assert "there is no file" in bellman("score FrozenLake-v1 absent.csv").err
