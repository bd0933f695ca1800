"""What every tabular agent shares. Read ``loop.py``, and then ``learner.py``, which runs it."""
