"""The policy in a file: a table, a saved agent, or a Stable-Baselines3 model."""

import io
import json
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import agents
from agents import sb3
from bellman_lab.cli.problems import Problem
from mdp_envs import MDP, files, model_of
from mdp_envs.policies import as_table

# The agent whose networks a model has, by the module of its policy. A2C's are PPO's.
NETWORKS = {
    "stable_baselines3.common.policies": "ppo",
    "stable_baselines3.dqn.policies": "dqn",
    "sb3_contrib.qrdqn.policies": "qrdqn",
    "sb3_contrib.common.maskable.policies": "maskable_ppo",
}
PLAIN_SETTINGS = {"net_arch", "n_quantiles", "share_features_extractor", "normalize_images"}
TRAINING_SETTINGS = {"optimizer_class", "optimizer_kwargs", "ortho_init", ":type:", ":serialized:"}


def read_policy(path: Path, problem: Problem, stochastic: bool) -> NDArray:
    """The policy as a table. No code in the file is run, whoever made it."""
    if path.suffix.lower() in files.POLICY_SUFFIXES:
        if stochastic:
            raise ValueError("--stochastic is for agents: a table is scored as it stands")
        horizon = problem.objective["horizon"] or problem.mdp.horizon
        return _one_reading(problem.load_policy(path, horizon), path, problem.mdp, horizon)
    if not zipfile.is_zipfile(path):
        raise ValueError(
            f"{path} is no policy, or is damaged: give a table in .npy, .csv or a workbook, "
            "a saved agent, or a Stable-Baselines3 .zip"
        )
    env = problem.env
    with zipfile.ZipFile(path) as archive:
        is_deep = "policy.pth" in archive.namelist()
        agent = _deep_agent(path, archive, env) if is_deep else agents.load(path, env)
    return agents.policy_of(agent, env, deterministic=not stochastic)


def _one_reading(policy: NDArray, path: Path, mdp: MDP, horizon: int | None) -> NDArray:
    """``policy``, in a shape that says what it is, even if S = A = H.

    Then ``(H, S)`` actions have the shape of ``(S, A)`` probabilities. Floats are probabilities.
    Integers are actions, but in a ``.npy`` file they could also be a one-hot table.
    """
    is_square = policy.shape == mdp.mask.shape == (horizon, mdp.n_states)
    if not is_square or policy.dtype.kind not in "iu" or horizon == 1:
        return policy
    is_one_hot = np.isin(policy, [0, 1]).all() and (policy.sum(axis=1)[~mdp.terminal] == 1).all()
    if is_one_hot and path.suffix.lower() == ".npy":
        raise ValueError(
            f"{path} could hold an action for each step and state, or one-hot probabilities for "
            "each state: save probabilities as floats, or actions as a table with a column `step`"
        )
    return np.stack([as_table(rule, mdp) for rule in policy])


def _deep_agent(path: Path, archive: zipfile.ZipFile, env: gym.Env) -> Any:
    """A new model with the saved weights. The library's own ``load`` would unpickle the file."""
    try:
        data, weights = json.loads(archive.read("data")), archive.read("policy.pth")
        name = NETWORKS.get(data["policy_class"]["__module__"])
        spaces = [data[space][":type:"] for space in ("observation_space", "action_space")]
        saved = dict(data["policy_kwargs"])
    except (KeyError, TypeError, ValueError, zipfile.BadZipFile):
        raise ValueError(f"{path} is not a whole Stable-Baselines3 model") from None
    if name is None:
        raise _refusal(path, "a policy class of its own")
    if not all(space.endswith(".Discrete'>") for space in spaces):
        raise _refusal(path, "observations or actions that are not plain numbers")
    if unknown := sorted(saved.keys() - PLAIN_SETTINGS - TRAINING_SETTINGS - {"activation_fn"}):
        raise _refusal(path, f"its own {unknown[0]}")

    sb3.require()
    torch = sb3.library("torch")
    settings = {key: saved[key] for key in saved.keys() & PLAIN_SETTINGS}
    if "activation_fn" in saved:
        found = re.fullmatch(r"<class 'torch\.nn\.modules\.\w+\.(\w+)'>", saved["activation_fn"])
        if found is None:
            raise _refusal(path, "its own activation_fn")
        settings["activation_fn"] = getattr(torch.nn, found[1])
    model = agents.make(name, env, policy_kwargs=settings)
    try:
        state = torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        raise ValueError(f"{path} holds something other than the weights of a network") from None
    try:
        model.policy.load_state_dict(state)
    except RuntimeError:
        raise ValueError(
            f"the network in {path} does not fit {model_of(env)}: name the problem that it was "
            "trained on, with the same --set options"
        ) from None
    if "exploration_rate" in data:
        model.exploration_rate = data["exploration_rate"]
    # As after `load`, all that it knows of its training is the note that its file may have.
    model.env, model.training_wrappers = None, data.get("training_wrappers")
    return model


def _refusal(path: Path, feature: str) -> ValueError:
    return ValueError(
        f"{path} has {feature}, so it cannot be read without running code: load it as `model` in "
        "a Python file and give my_file.py:model, or call agents.policy_of(model, env)"
    )
