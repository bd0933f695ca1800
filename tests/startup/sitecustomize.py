"""Each Python that a test starts runs this first: ``conftest.py`` puts it on the path.

Imports make many lasting objects and little garbage. Walking them again and again, and once more
at exit, is a third of a short program's time.
"""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)
