"""Landlock, the Linux feature with which an ordinary process gives up access to files and TCP.

A restriction binds the calling thread and whatever that thread starts, and not the rest of the
process. So a throwaway thread can confine a child with no code between fork and exec.
"""

import contextlib
import ctypes
import enum
import functools
import os
import stat
import struct
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

# The same numbers on every architecture that Trimtab runs on.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_RULE_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
_TCP_BIND_AND_CONNECT = 0b11
_SCOPE_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11


class Access(enum.IntFlag):
    EXECUTE = 1 << 0
    WRITE_FILE = 1 << 1
    READ_FILE = 1 << 2
    READ_DIR = 1 << 3
    REMOVE_DIR = 1 << 4
    REMOVE_FILE = 1 << 5
    MAKE_CHAR = 1 << 6
    MAKE_DIR = 1 << 7
    MAKE_REG = 1 << 8
    MAKE_SOCK = 1 << 9
    MAKE_FIFO = 1 << 10
    MAKE_BLOCK = 1 << 11
    MAKE_SYM = 1 << 12
    REFER = 1 << 13
    TRUNCATE = 1 << 14


READ = Access.EXECUTE | Access.READ_FILE | Access.READ_DIR
WRITE = ~(Access.MAKE_CHAR | Access.MAKE_BLOCK)
_OF_A_FILE = Access.EXECUTE | Access.WRITE_FILE | Access.READ_FILE | Access.TRUNCATE


@functools.cache
def abi() -> int:
    """The kernel's Landlock version; 0 where there is none."""
    if sys.platform != "linux":
        return 0
    try:
        return _syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


@contextlib.contextmanager
def ruleset(grants: Iterable[tuple[str | Path, Access]], *, tcp: bool) -> Iterator[int]:
    """A rule set that allows only `grants`. A path that is not there grants nothing."""
    known = {1: Access.REFER - 1, 2: Access.TRUNCATE - 1}.get(abi(), int(~Access(0)))
    attributes = struct.pack(
        "=QQQ",
        known,
        _TCP_BIND_AND_CONNECT if abi() >= 4 and not tcp else 0,
        _SCOPE_SIGNALS_AND_ABSTRACT_SOCKETS if abi() >= 6 else 0,
    )
    rules = _syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    try:
        for path, access in grants:
            _grant(rules, path, int(access) & known)
        yield rules
    finally:
        os.close(rules)


def restrict_this_thread(rules: int) -> None:
    """There is no way back: call it only in a thread that is about to end."""
    _checked(_libc().prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _syscall(_RESTRICT_SELF, rules, 0)


def _grant(rules: int, path: str | Path, access: int) -> None:
    try:
        handle = os.open(path, os.O_PATH)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return
    try:
        if not stat.S_ISDIR(os.fstat(handle).st_mode):
            access &= int(_OF_A_FILE)
        _syscall(_ADD_RULE, rules, _RULE_PATH_BENEATH, struct.pack("=Qi", access, handle), 0)
    finally:
        os.close(handle)


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _syscall(*arguments: int | bytes | None) -> int:
    return _checked(
        _libc().syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    )


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result
