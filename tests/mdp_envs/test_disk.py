"""Writes that fail, and loads that run out of memory."""

import errno
import resource
import signal
import sys
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from mdp_envs import load
from mdp_envs.formats import disk
from mdp_envs.formats.archive import Format
from mdp_envs.problems.grid import grid


@contextmanager
def limited(kind, amount):
    """A limit of the operating system's own. A write past it fails as on a full disk."""
    handler, before = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(kind)
    resource.setrlimit(kind, (amount, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["model.npz", "model.csv"])
def test_a_failed_save_names_the_file_and_leaves_it_as_it_was(name, tmp_path):
    mdp, path = grid(20, slip=0.2), tmp_path / name
    path.write_text("precious")
    with pytest.raises(OSError, match=name) as caught, limited(resource.RLIMIT_FSIZE, 4096):
        mdp.save(path)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    def write(size):
        with disk.new_folder(tmp_path / "results") as folder:
            disk.write_text(folder / "first.txt", "fits")
            disk.write_text(folder / "second.txt", "x" * size)

    with pytest.raises(OSError, match=r"results/second\.txt"), limited(resource.RLIMIT_FSIZE, 99):
        write(100)
    assert not list(tmp_path.iterdir())
    write(1)
    with pytest.raises(OSError, match="results"):
        write(2)
    assert (tmp_path / "results" / "second.txt").read_text() == "x"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
def test_a_sound_file_that_does_not_fit_in_memory_is_not_called_damaged(tmp_path):
    zeros, path = Format("zeros", 1), tmp_path / "zeros.npz"
    zeros.write(path, {}, {"x": np.zeros(2**24)})
    room = psutil.Process().memory_info().vms + 2**25
    with pytest.raises(MemoryError, match=r"zeros\.npz"), limited(resource.RLIMIT_AS, room):
        zeros.read(path)


def test_an_altered_shape_is_damage_however_much_memory_it_asks_for(tmp_path):
    grid(40).save(path := tmp_path / "model.npz")
    shape = b"(1600, 4), }" + b" " * 12
    path.write_bytes(path.read_bytes().replace(shape, b"(1600, 4000000000000), }", 1))
    with pytest.raises(ValueError, match="damaged"):
        load(path)
