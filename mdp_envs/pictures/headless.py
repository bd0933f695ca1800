"""Letting an environment draw with pygame, without its looking for a screen or a loudspeaker."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

DRIVERS = "SDL_VIDEODRIVER", "SDL_AUDIODRIVER"


@contextmanager
def headless() -> Iterator[None]:
    """Use SDL's dummy drivers, unless pygame is running. A window can still be opened later."""
    if "pygame" in sys.modules and sys.modules["pygame"].display.get_init():
        yield
        return
    unset = [name for name in DRIVERS if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, "dummy"))
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]
        if "pygame" in sys.modules:
            sys.modules["pygame"].display.quit()
            sys.modules["pygame"].mixer.quit()
