"""Problems of a given size, and what else the jobs of `interfaces` need."""

import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import agents
import mdp_envs
import planners
from agents import language
from mdp_envs import MDP

STEPS = 100_000  # for whatever samples


class Inputs:
    """Problems of about ``S`` states, and what the jobs need from them."""

    def __init__(self, S: int, folder: Path) -> None:
        self.S, self.folder = S, folder
        side = round(S**0.5)
        random = np.random.default_rng(S)
        cells = random.choice(list(".#"), (side, side), p=[0.9, 0.1])
        cells[:2, :2], cells[-2:, -2:], cells[0, 0], cells[-1, -1] = ".", ".", "S", "G"
        self.map = "\n".join(map("".join, cells))
        self.env = self.make()
        self.mdp = mdp_envs.model_of(self.env)
        self.best, self.uniform = planners.solve(self.mdp), np.full(self.mdp.mask.shape, 0.25)
        self.game = self.mdp.replace(player=random.random(self.mdp.n_states) < 0.2)
        self.random = mdp_envs.model_of(gym.make("BellmanRandom-v0", n_states=S, branching=5))
        heaps = [int((5 * S) ** 0.2)] * 4  # larger heaps add moves too: about 40 S pairs in all
        self.nim = mdp_envs.model_of(gym.make("BellmanNim-v0", heaps=heaps))
        prompts = [str(7 + n) for n in range(max(S // 500, 1))]
        self.tokens = gym.make("BellmanTokens-v0", prompts=prompts, length=5)
        self.reference = language.reference_of(self.tokens)
        self.table = self.mdp.to_toy_text()
        self.agent = agents.QLearning(self.env, seed=0).learn(STEPS)
        for name in "model.npz", "model.csv":
            self.random.save(folder / name)
        (folder / "map.txt").write_text(self.map)
        rows = (f"{s},{s % 4}" for s in range(S))
        (folder / "policy.csv").write_text("\n".join(["state,action", *rows]))
        self.agent.save(folder / "agent.npz")
        np.save(folder / "policy.npy", self.uniform[:1].repeat(S, axis=0))

    def make(self) -> gym.Env:
        return gym.make("BellmanSlipGrid-v0", layout=self.map, gamma=0.99)

    @cached_property
    def ppo(self) -> Any:
        return agents.make("ppo", agents.FeatureObservations(self.env), seed=0)

    @cached_property
    def both_move(self) -> MDP:
        return self.random.replace(joint_actions=(2, 2), gamma=0.5)

    @cached_property
    def swept(self) -> planners.Solution:
        return planners.value_iteration(self.mdp, sweeps=4, history=True)

    @cached_property
    def compared(self) -> agents.Comparison:
        return self.compare(checkpoints=4)

    def compare(self, **options: Any) -> agents.Comparison:
        return agents.compare(self.env, ["q_learning"], steps=STEPS, seeds=2, n_jobs=1, **options)

    def from_events(self, **options: Any) -> MDP:
        S = self.S

        def day(stock: int, order: int, demand: int) -> tuple[int, float]:
            return min(max(stock - demand, 0) + order, S - 1), min(stock, demand) - order / 2

        return MDP.from_events(day, states=S, actions=4, events=[0.2] * 5, gamma=0.99, **options)

    def ring(self, s: int, a: int) -> list[tuple]:
        return [(0.5, (s + a) % self.S, 1), (0.5, s, 0)]

    def play_many(self) -> None:
        many = mdp_envs.MDPVectorEnv(self.mdp, 1000)
        many.reset(seed=0)
        for step in range(STEPS // 1000):
            many.step(np.full(1000, step % 4))

    def play_in_turn(self) -> None:
        game = mdp_envs.AECGame(self.nim)
        for seed in range(100):
            game.reset(seed=seed)
            for _ in game.agent_iter():
                seen, _, over, _, _ = game.last()
                game.step(None if over else int(seen["action_mask"].argmax()))

    def render(self, mode: str) -> Any:
        env = mdp_envs.MDPEnv(self.mdp, mode)
        env.reset(seed=0)
        return env.render()

    def assign(self, verb: str) -> None:
        """A step of a planning assignment, for a class of a thousandth as many students."""
        ids = [f"s{n}" for n in range(max(self.S // 1000, 1))]
        if verb == "new" or not (self.folder / "hw").exists():
            shutil.rmtree(self.folder / "hw", ignore_errors=True)
            self.command("assignment new planning hw")
            (self.folder / "roster.csv").write_text("\n".join(["id", *ids]))
            (self.folder / "in").mkdir(exist_ok=True)
            for name in ids:
                shutil.copy(
                    self.folder / "hw/instructor/solution.py", self.folder / f"in/{name}.py"
                )
        if verb != "new":
            self.command(f"assignment {verb}")

    def play(self) -> None:
        self.env.reset(seed=0)
        for step in range(STEPS):
            self.env.step(step % 4)

    def command(self, words: str) -> None:
        call = [sys.executable, "-m", "bellman_lab", *words.split()]
        subprocess.run(call, cwd=self.folder, check=True, capture_output=True)

    def draw(self, axes: Any) -> None:
        axes.figure.savefig(self.folder / "figure.png")
        plt.close("all")
