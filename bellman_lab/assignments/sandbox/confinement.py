"""What a submission's process gives up, for good, before it reads the submission.

The runner executes this source, so it too imports nothing of ours. The kernel keeps every limit.
"""

import ctypes
import errno
import os
import signal
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

NETWORK = "socket", "socketpair", "socketcall", "io_uring_setup"  # every way to make a socket

# From <linux/prctl.h>, <seccomp.h> and <linux/landlock.h>.
PARENT_DEATH_SIGNAL, NO_NEW_PRIVILEGES = 1, 38
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
WRITE, READ, LIST, TRUNCATE = 1 << 1, 1 << 2, 1 << 3, 1 << 14
FIRST_RIGHTS = (1 << 13) - 1  # all that version 1 knows: to execute, read, write, make and remove


def confine(
    limits: dict[str, int], user: int | None, offline: bool, view: dict[str, list[str]] | None
) -> None:
    if sys.platform == "win32":
        return
    if offline:
        refuse_calls(NETWORK)
    if view:
        see_only(**view)
    if user:
        become(user)
    die_with_parent()  # only now, since a change of user undoes it
    if offline:
        refuse_calls(["prctl"])  # and so would this
    set_limits(limits)


def die_with_parent() -> None:
    """Have Linux kill this process when the thread that started it ends, even by SIGKILL."""
    if sys.platform == "linux":
        _libc("prctl", PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)


def refuse_calls(names: Sequence[str]) -> None:
    """Make these system calls fail from now on, with libseccomp."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
    for name in names:
        call = seccomp.seccomp_syscall_resolve_name(name.encode())
        if seccomp.seccomp_rule_add(rules, FAIL_WITH | errno.EPERM, call, 0):
            raise OSError(f"libseccomp cannot refuse {name}")
    if seccomp.seccomp_load(rules):
        raise OSError("the kernel refuses a seccomp filter")


def landlock_version() -> int:
    """The version of Landlock that the kernel grants, or 0."""
    try:
        return _libc("syscall", CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    except OSError:
        return 0


def see_only(shown: list[str], hidden: list[str]) -> None:
    """Read only what is in ``shown`` and not in ``hidden``, and write nothing, with Landlock."""
    rights = FIRST_RIGHTS | (TRUNCATE if landlock_version() >= 3 else 0)
    rules = _libc("syscall", CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    closed = [Path(path) for path in hidden]

    def allow(path: Path, rights: int) -> None:
        handle = os.open(path, os.O_PATH)
        _libc("syscall", ADD_RULE, rules, 1, struct.pack("=Qi", rights, handle), 0)
        os.close(handle)

    def allow_reading(path: Path) -> None:
        # A rule covers all below it, so a folder that holds a hidden one is allowed piece by piece.
        if not any(secret.is_relative_to(path) for secret in closed):
            allow(path, READ)
        elif path not in closed:
            for piece in path.iterdir():
                if not piece.is_symlink():
                    allow_reading(piece)

    for path in {Path(path).resolve() for path in shown if Path(path).exists()}:
        allow_reading(path)
        if path.is_dir():
            allow(path, LIST)
    allow(Path(os.devnull), READ | WRITE)
    allow(Path("/dev/urandom"), READ)
    _libc("prctl", NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _libc("syscall", RESTRICT_SELF, rules, 0)
    os.close(rules)


def become(user: int) -> None:
    """Give up root, but keep a way to the libraries, which may lie in root's private folders."""
    handles = {path: os.open(path, os.O_RDONLY) for path in sys.path if Path(path).is_dir()}
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    closed = sorted((p for p in handles if not os.access(p, os.R_OK)), key=len, reverse=True)

    def reachable(path: str) -> str:
        folder = next((folder for folder in closed if path.startswith(folder)), None)
        return f"/proc/self/fd/{handles[folder]}{path[len(folder) :]}" if folder else path

    for paths in [sys.path, *(getattr(module, "__path__", []) for module in sys.modules.values())]:
        paths[:] = map(reachable, paths)


def set_limits(limits: dict[str, int]) -> None:
    import resource

    for name, limit in limits.items():
        if name != "RLIMIT_AS" or sys.platform != "darwin":  # macOS has no such limit
            kind = getattr(resource, name)
            present = resource.getrlimit(kind)[1]
            limit = limit if present == resource.RLIM_INFINITY else min(limit, present)
            resource.setrlimit(kind, (limit, limit))


def _libc(function: str, *arguments: Any) -> int:
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function} {arguments[0]} failed")
    return result
