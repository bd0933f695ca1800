"""The stock files of each kind of assignment: its solution, its handout and its settings."""

from pathlib import Path


def text(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
