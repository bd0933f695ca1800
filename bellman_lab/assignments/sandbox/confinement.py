"""What a submission's process gives up, irrevocably, before it reads the submission.

The runner executes this source, so it too imports nothing of ours. The kernel keeps every limit.
"""

import ctypes
import errno
import os
import signal
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

NETWORK = "socket", "socketpair", "socketcall", "io_uring_setup"  # every way to make a socket
CHANGES_TO_FILES = (
    *("creat", "openat2", "open_by_handle_at", "io_uring_setup", "truncate", "truncate64"),
    *("unlink", "unlinkat", "rmdir", "rename", "renameat", "renameat2"),
    *("mkdir", "mkdirat", "mknod", "mknodat", "link", "linkat", "symlink", "symlinkat"),
    *("chmod", "fchmod", "fchmodat", "chown", "fchown", "lchown", "fchownat"),
    *("utime", "utimes", "futimesat", "utimensat"),
    *("setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr"),
)
WRITING = os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC  # flags of open
OPENING_TO_WRITE = [  # a call, the position of its flags, and a flag
    (call, position, flag) for call, position in [("open", 1), ("openat", 2)] for flag in WRITING
]

# From <linux/prctl.h>, <seccomp.h> and <linux/landlock.h>.
PARENT_DEATH_SIGNAL, NO_NEW_PRIVILEGES = 1, 38
ALLOW, FAIL_WITH, MASKED_EQUAL = 0x7FFF0000, 0x00050000, 7
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
READ, LIST, TRUNCATE = 1 << 2, 1 << 3, 1 << 14
FIRST_RIGHTS = (1 << 13) - 1  # all that version 1 knows: to execute, read, write, make and remove


def confine(
    limits: dict[str, int], user: int | None, filters: str, view: dict[str, list[str]] | None
) -> None:
    """Restrict this process.

    Args:
        limits: Resource limits, by their names in the ``resource`` module.
        user: The user to become, if any.
        filters: Which system calls to refuse. "all" is those that change files or reach the
            network, and failing to is an error. "writes" is the first kind, where Linux and
            libseccomp allow it. "none" is for bubblewrap, whose namespaces do the same.
        view: The arguments of ``see_only``, if Landlock is to hide files.
    """
    if sys.platform == "win32":
        return
    if filters == "all":
        refuse_calls([*NETWORK, *CHANGES_TO_FILES], OPENING_TO_WRITE)
    elif filters == "writes":
        with suppress(OSError):  # the runner's audit hook still stops whatever Python writes
            refuse_calls(CHANGES_TO_FILES, OPENING_TO_WRITE)
    if view:
        see_only(**view)
    if user:
        become(user)
    die_with_parent()  # after the change of user, which would undo it
    if filters == "all":
        refuse_calls(["prctl"])  # or the submission could undo it
    set_limits(limits)


def die_with_parent() -> None:
    """Have Linux kill this process when the thread that started it ends, even by SIGKILL."""
    if sys.platform == "linux":
        _libc("prctl", PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)


def refuse_calls(names: Sequence[str], with_flag: Sequence[tuple[str, int, int]] = ()) -> None:
    """Make system calls fail from now on, with libseccomp.

    Args:
        names: The calls that always fail.
        with_flag: Triples of a call, the position of an argument, and a bit that makes it fail.
    """
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))

    def refuse(name: str, *tests: bytes) -> None:
        call, outcome = seccomp.seccomp_syscall_resolve_name(name.encode()), FAIL_WITH | errno.EPERM
        if seccomp.seccomp_rule_add_array(rules, outcome, call, len(tests), b"".join(tests)):
            raise OSError(f"libseccomp cannot refuse {name}")

    for name in dict.fromkeys(names):
        refuse(name)
    for name, position, flag in with_flag:
        refuse(name, struct.pack("IiQQ", position, MASKED_EQUAL, flag, flag))  # a scmp_arg_cmp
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
    allow(Path(os.devnull), READ)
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
