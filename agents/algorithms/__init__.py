"""One file for each algorithm: an update rule and a small class. Start at ``q_learning.py``."""
