"""Models and policies in files."""

from mdp_envs.files.models import SUFFIXES, Loaded, load, read
from mdp_envs.files.policy_tables import load_policy

__all__ = ["SUFFIXES", "Loaded", "load", "load_policy", "read"]
