"""Scoring agents as they learn. ``compare.py`` hands out runs, and ``runs.py`` does one.

| File | Job |
|---|---|
| `specs`, `parameter_sweeps`, `training_functions` | the forms in which agents are given |
| `budgets`, `workers` | how long a run lasts; where it runs |
| `counter`, `evaluator`, `comparison` | pausing an agent; measuring it; the result |
| `resuming`, `descriptions`, `inputs` | kept runs; the code and the files that they depend on |
| `callback` | exact regret in Stable-Baselines3's log |
"""
