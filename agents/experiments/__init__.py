"""Comparing agents over seeds. ``compare.py`` hands out runs, and ``runs.py`` does one."""
