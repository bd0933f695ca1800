"""Proofs that a V is close to V*, whichever method found it. docs/bounds.md derives them.

Start at ``bounds.py``, which has the proof, and ``optimum.py``, which asks a solver for a V until
the proof is good enough. ``acyclic.py`` and ``settling.py`` find some values without a solver.
Nothing here imports a solver, or takes a solver's word for anything.
"""
