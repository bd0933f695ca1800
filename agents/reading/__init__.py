"""Reading any agent's policy and values as exact tables, with a row for each state.

``policy.py`` and ``values.py`` hold the public functions, and ``reader.py`` tells the kinds of
agent apart. ``agent_view.py`` works out what the agent is shown in each state, and ``training.py``
refuses one that was trained to read that otherwise. ``trained.py`` is for ``train(env_id, ...)``
functions. ``randomness.py`` and ``peeking.py`` notice a function that depends on more than its
observation.
"""
