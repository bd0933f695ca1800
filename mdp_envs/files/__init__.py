"""Reading models and policies from files."""

from mdp_envs.files.models import SUFFIXES, Loaded, is_table, load, read
from mdp_envs.files.policy_tables import POLICY_SUFFIXES, load_policy

__all__ = ["POLICY_SUFFIXES", "SUFFIXES", "Loaded", "is_table", "load", "load_policy", "read"]
