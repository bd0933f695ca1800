"""The classic methods as the textbook has them, one a file. ``planners.solve`` is the fast one.

Each file opens with its algorithm, as a generator of iterates. The public function below it hands
those to ``monitor.py``, which stops them, keeps their history and gets their bound proved.
"""
