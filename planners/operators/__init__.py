"""The Bellman equation of a model and an objective. Start at ``bellman.py``.

``bellman.py`` is the specification, in NumPy and SciPy. ``compiled.py`` is its fast form, and a
test holds the two equal. ``computed.py`` runs that on a model which is not stored.
``soft.py`` and ``matrix_games.py`` hold what may stand in for the max.
``graph.py`` and ``end_components.py`` ask which transitions are possible, and ``elimination.py``
solves a Markov chain without subtracting.
"""
