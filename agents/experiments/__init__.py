"""Scoring agents as they learn. ``compare.py`` hands out runs, and ``runs.py`` does one."""
