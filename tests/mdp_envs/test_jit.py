"""Numba's disk cache only saves time: no state of it stops a program or changes an answer."""

import errno
import importlib.util

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


def imported(folder, factor=2):
    """A compiled function, as a new process would find it."""
    path = folder / "kernels.py"
    source = f"from mdp_envs.jit import compiled\n@compiled\ndef f(x):\n    return {factor} * x\n"
    if not path.exists() or path.read_text() != source:
        path.write_text(source)
    spec = importlib.util.spec_from_file_location("kernels", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.f


@pytest.fixture(autouse=True)
def cache_beside_the_source(monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")


DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "a hole": lambda data: data[:60] + bytes(len(data) // 2) + data[60 + len(data) // 2 :],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_made_again(tmp_path, pattern, damage):
    assert imported(tmp_path)(3) == 6
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert imported(tmp_path)(3) == 6
    mended = imported(tmp_path)
    assert mended(3) == 6
    assert mended.stats.cache_hits


def test_a_disk_that_fills_leaves_no_index_to_older_code(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert imported(tmp_path)(3) == 6
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", full)
        assert imported(tmp_path, factor=100)(3) == 300
    assert imported(tmp_path, factor=100)(3) == 300


def test_a_folder_that_cannot_be_written_stops_nothing(tmp_path):
    function = imported(tmp_path)
    (tmp_path / "__pycache__").rename(tmp_path / "moved")
    (tmp_path / "__pycache__").touch()  # a file in the folder's place stops even the superuser
    assert function(3) == 6
