"""Problems that are named by a package's id or by a Python file, and have no table."""

from pathlib import Path

import numpy as np
import pytest

COIN = '''
import gymnasium as gym

class Coin(gym.Env):
    """Action 1 wins 10 with the given chance, and action 0 takes 1."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, chance=0.5, loud=False):
        self.chance = chance

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 10 * (self.np_random.random() < self.chance) if action else 1, True, False, {}

def doubled():
    return gym.wrappers.TransformReward(Coin(), lambda reward: 2 * reward)
'''


@pytest.fixture
def coin(bellman):
    Path("my_coin.py").write_text(COIN)
    return bellman


def test_a_class_or_a_function_in_a_file(coin):
    def value(line):
        return coin(f"solve {line} --json").json["start_value"]

    assert value("my_coin.py:Coin") == pytest.approx(5)
    assert value("my_coin.py:Coin --set chance=0.05") == pytest.approx(1)
    assert value("my_coin.py:doubled") == pytest.approx(10)
    np.save("timid.npy", np.array([0]))
    assert coin("score my_coin.py:Coin timid.npy --json").json["regret"] == pytest.approx(4)
    assert coin("check my_coin.py:Coin --steps 300").out.count("No mismatch") == 1
    assert coin("compare my_coin.py:Coin --steps 200 --seeds 2 --workers 1").status == 0


def test_registered_environments_without_a_table(bellman):
    blackjack = bellman("solve Blackjack-v1 --json").json
    assert blackjack["start_value"] == pytest.approx(-0.0431131, abs=1e-7)
    fickle = bellman("solve Taxi-v4 --set fickle_passenger=true --json").json
    assert fickle["time_limit"] == 200 and fickle["n_states"] > 500
    assert "stick" in bellman("solve Blackjack-v1 --csv best.csv").out
    assert bellman("score Blackjack-v1 best.csv --json").json["regret"] < 1e-9
    pytest.importorskip("minigrid")
    one_layout = bellman("solve minigrid:MiniGrid-DoorKey-5x5-v0 --set seeds=[0] --json").json
    assert (one_layout["start_value"], one_layout["time_limit"]) == (pytest.approx(0.9604), 250)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("my_coin.py", "as in my_coin.py:MyEnv"),
        ("my_coin.py:Con", "it defines Coin, doubled"),
        ("yours.py:Coin", "no file yours.py"),
        ("my_coin.py:gym", "not a gymnasium.Env"),
        ("my_coin.py:Coin --set luck=1", "no option 'luck'"),
        ("my_coin.py:Coin --set loud=no", "true or false"),
        ("broken.py:Coin", "broken.py, line 2: NameError"),
        ("MiniGrid-Nothing-v0", "minigrid:MiniGrid-Nothing-v0"),
        ("Blackjack-v1 --set max_states=100", "more than 100 states"),
    ],
)
def test_mistakes_are_named(coin, line, message):
    Path("broken.py").write_text("\nclass Coin(Env): pass\n")
    result = coin(f"solve {line}")
    assert result.status == 2 and message in result.err


def test_set_reaches_the_readers_options(bellman):
    Path("own.csv").write_text("s;a;t;p;r\né;go;end;1;3\n", encoding="cp1252")
    names = "{'s':'state','a':'action','t':'next_state','p':'probability','r':'reward'}"
    own = bellman(f"solve own.csv --gamma 1 --json --set encoding=cp1252 --set columns={names}")
    assert own.json["start_value"] == 3
    Path("maze.txt").write_text("S01\n10G\n")
    assert bellman("solve maze.txt --json --set legend={'1':'#','0':'.'}").json["n_actions"] == 4
