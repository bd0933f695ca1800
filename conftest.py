"""Settings that keep the whole suite quick and offline. They change no result."""

import gc
import os
from pathlib import Path

# Each core has a worker already, so further threads only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # or TRL's trainers report each run

# Tests start many Pythons. These import this clone, keep bytecode and seldom collect garbage.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
ROOT = Path(__file__).parent
PATHS = str(ROOT), str(ROOT / "tests" / "startup"), os.environ.get("PYTHONPATH")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, PATHS))
collect_ignore = ["tests/startup"]

gc.set_threshold(200_000)  # while the tests are imported


def pytest_collection_finish() -> None:
    """Compiling makes much garbage, and each collection would walk all of torch and TRL."""
    gc.freeze()
    gc.set_threshold(50_000)
