"""Keeping a submission away from the secret, the solution, the results and other submissions."""

import os
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bellman_lab.assignments.sandbox.confinement import landlock_version

PACKAGES = "mdp_envs", "planners", "agents", "bellman_lab"
SPARE_USERS = range(40_000, 60_000)


class Isolation(Enum):
    """The ways to confine a submission, the strongest first."""

    BUBBLEWRAP = "in bubblewrap"
    LANDLOCK = "as another user, under Landlock"
    OTHER_USER = "as another user"
    NONE = "without isolation"


def strongest() -> Isolation:
    """The best isolation that works here."""
    if shutil.which("bwrap"):
        trial = subprocess.run(Sandbox(Isolation.BUBBLEWRAP).command("pass"), capture_output=True)
        if trial.returncode == 0:
            return Isolation.BUBBLEWRAP
    if is_root():
        return Isolation.LANDLOCK if landlock_version() else Isolation.OTHER_USER
    raise OSError(
        "submissions cannot be isolated here: install bubblewrap (Linux) and allow it user "
        "namespaces, grade as root in a container, or pass --trust-code to run them as you"
    )


def is_root() -> bool:
    return sys.platform == "linux" and os.geteuid() == 0


def package_folder(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise OSError(f"the package {name} is not installed")
    return Path(spec.origin).resolve().parent


def libraries() -> list[str]:
    """The folders of installed packages, which a submission may import from."""
    installed = [Path(p).resolve() for p in sys.path if p.endswith("-packages")]
    folders = dict.fromkeys([*installed, package_folder("numpy").parent])
    return [str(folder) for folder in folders if folder.is_dir()]


def shown() -> list[str]:
    """All that a submission needs to see: Python, its libraries and the system's."""
    prefixes = "/", "/usr", "/usr/local", Path(sys.base_prefix).resolve()
    system = [str(Path(prefix, name)) for prefix in prefixes for name in ("lib", "lib64")]
    python = [str(Path(sys.executable).resolve()), *libraries()]
    return list(dict.fromkeys([*system, "/etc/ld.so.cache", "/etc/alternatives", *python]))


@dataclass(frozen=True)
class Sandbox:
    """A kind of isolation, and the paths that it must hide."""

    isolation: Isolation
    private: Sequence[Path] = ()  # what a submission must not see into

    def hidden(self) -> list[Path]:
        """The private paths and our own packages, which hold the planners and the solutions."""
        return sorted({path.resolve() for path in (*self.private, *map(package_folder, PACKAGES))})

    def command(self, program: str) -> list[str]:
        """The command that runs a Python ``program`` inside."""
        executable = Path(sys.executable).resolve()
        python = [str(executable), "-I", "-S", "-B", "-u", "-X", "utf8", "-c", program]
        if self.isolation is not Isolation.BUBBLEWRAP:
            return python
        command, visible = [shutil.which("bwrap") or "bwrap", "--die-with-parent"], shown()
        command += [f"--unshare-{space}" for space in ("pid", "net", "ipc", "uts")]
        for path in visible:
            command += ["--ro-bind-try", path, path]
        # One folder can show in two places: /lib is often a link to /usr/lib.
        hidden = self.hidden()
        exposed = {
            Path(path, folder.relative_to(real))
            for path, real in zip(visible, map(os.path.realpath, visible), strict=True)
            for folder in hidden
            if folder.is_relative_to(real)
        }
        for folder in sorted(exposed):
            if exposed.isdisjoint(folder.parents):
                command += ["--tmpfs", str(folder), "--remount-ro", str(folder)]
        command += ["--proc", "/proc", "--dev", "/dev", "--remount-ro", "/dev", "--remount-ro", "/"]
        return [*command, "--chdir", "/", *python]

    def restrictions(self) -> dict[str, Any]:
        """What the program must then give up itself, as keywords of ``confinement.confine``."""
        hidden = list(map(str, self.hidden()))
        if self.isolation is Isolation.OTHER_USER:
            _require_closed(hidden)
        view = {"shown": shown(), "hidden": hidden}
        filters = {Isolation.BUBBLEWRAP: "none", Isolation.NONE: "writes"}
        return {
            "user": _spare_user() if is_root() and self.isolation is not Isolation.NONE else None,
            "filters": filters.get(self.isolation, "all"),
            "view": view if self.isolation is Isolation.LANDLOCK else None,
        }


def _require_closed(paths: list[str]) -> None:
    if still_open := [path for path in paths if Path(path).stat().st_mode & 0o077]:
        raise OSError(
            "with neither bubblewrap nor Landlock, only permissions keep a submission out: "
            f"install bubblewrap, or run `chmod go= {shlex.join(still_open)}`"
        )


def _spare_user() -> int:
    """An id that no account has. Each thread has its own, so no two running submissions share."""
    import pwd

    taken = {number for account in pwd.getpwall() for number in account[2:4]}
    spare = [user for user in SPARE_USERS if user not in taken]
    return spare[threading.get_native_id() % len(spare)]
