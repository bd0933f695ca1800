"""Draw the manual's picture of every environment: python scripts/draw_catalogue.py [FOLDER]."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

import mdp_envs

IMAGES = Path(__file__).parents[1] / "docs" / "images"
MOVES = {"BellmanPig-v0": 60, "BellmanTicTacToe-v0": 5, "BellmanNim-v0": 1, "BellmanForest-v0": 8}


def snapshot(problem: str) -> Image.Image:
    """A moment of a seeded episode of random legal play, just before its end at the latest."""
    env = gym.make(problem)
    state, info = env.reset(seed=1)
    random = np.random.default_rng(1)
    for _ in range(MOVES.get(problem, 2)):
        after, _, ended, _, info = env.step(random.choice(np.flatnonzero(info["action_mask"])))
        if ended:
            break
        state = after
    renderer = mdp_envs.MDPEnv(mdp_envs.model_of(env), render_mode="rgb_array")
    renderer.reset(options={"state": state})
    return Image.fromarray(renderer.render())


def main(folder: Path = IMAGES) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for problem in mdp_envs.CATALOGUE:
        picture = snapshot(problem).quantize(256, dither=Image.Dither.NONE)
        picture.save(folder / f"{problem}.png", optimize=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:2]))
