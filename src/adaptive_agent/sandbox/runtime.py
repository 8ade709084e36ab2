"""What a tool may use besides the workspace: the interpreter, its packages and the system's libraries."""

from __future__ import annotations

import functools
import os
import re
import sys

from .inside.wire import HOME

_SYSTEM = """
    /lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /etc/ld.so.cache /nix/store
    /etc/localtime /usr/share/zoneinfo /etc/mime.types /usr/share/fonts /usr/local/share/fonts
    /dev/null /dev/zero /dev/random /dev/urandom /sys/devices/system/cpu
"""
_HOMEBREW = "/opt/homebrew/Cellar /opt/homebrew/opt /usr/local/Cellar /usr/local/opt"
_NETWORK = """
    /etc/hosts /etc/resolv.conf /etc/nsswitch.conf /etc/host.conf /etc/gai.conf /etc/services
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/tls/cert.pem
    /etc/pki/ca-trust /etc/ca-certificates /usr/share/ca-certificates /usr/local/share/ca-certificates
    /opt/homebrew/etc/openssl@3/cert.pem /opt/homebrew/etc/openssl@3/certs
    /opt/homebrew/etc/openssl@3/openssl.cnf
    /usr/local/etc/openssl@3/cert.pem /usr/local/etc/openssl@3/certs /usr/local/etc/openssl@3/openssl.cnf
"""
_PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
BOOT = os.path.join(_PACKAGE, "sandbox", "inside", "boot.py")


@functools.cache
def sites() -> list[str]:
    """Not all of `sys.path`, which may hold the user's own folders."""
    names = ("site-packages", "dist-packages")
    return [os.path.realpath(path) for path in sys.path if os.path.basename(path) in names]


@functools.cache
def readable(network: bool) -> list[str]:
    """Each path as it is spelled and as it resolves, since a tool may reach it either way."""
    python = [os.path.dirname(os.__file__), _PACKAGE, *sites()]
    parts = ["lib", "lib64", "share/zoneinfo", *(["ssl/cert.pem", "ssl/cacert.pem"] if network else [])]
    python += [f"{prefix}/{part}" for prefix in (sys.base_prefix, sys.base_exec_prefix) for part in parts]
    if sys.platform == "darwin":
        python += [*_HOMEBREW.split(), *([sys.base_prefix] if ".framework/" in sys.base_prefix else [])]
    paths = [*python, *_SYSTEM.split(), *(_NETWORK.split() if network else ())]
    return sorted({form for path in paths if os.path.exists(path) for form in _forms(path)})


def _forms(path: str) -> set[str]:
    head, name = os.path.split(os.path.abspath(path))
    return {os.path.join(head, name), os.path.join(os.path.realpath(head), name), os.path.realpath(path)}


@functools.cache
def _places() -> re.Pattern[str]:
    folders = {*sites(), os.path.dirname(_PACKAGE), os.path.dirname(os.__file__)} - {"/"}
    return re.compile("|".join(f"{re.escape(path)}/" for path in sorted(folders, key=len, reverse=True)))


def without_places(text: str) -> str:
    """With each library's file named from its package on, since the rest describes only this machine."""
    return text and _places().sub("", text)


def environment() -> dict[str, str]:
    """All that the server, and so a tool, gets."""
    fixed = {
        "LANG": "C.UTF-8",
        "HOME": HOME,
        "MPLBACKEND": "Agg",
        # A tool is one process, so `n_jobs=` has to make do with threads.
        "JOBLIB_MULTIPROCESSING": "0",
        "LOKY_MAX_CPU_COUNT": str(min(os.cpu_count() or 1, 8)),
        "OMP_WAIT_POLICY": "passive",
        # Arrow's own allocators reserve a gigabyte, and start a thread in a server that has to fork.
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "JE_ARROW_MALLOC_CONF": "background_thread:false",
        # Each of these threads and arenas reserves memory that counts towards the cap.
        "OPENBLAS_NUM_THREADS": "1",
        "MALLOC_ARENA_MAX": "2",
    }
    # Some interpreters cannot start without their library path.
    return fixed | {name: os.environ[name] for name in ("TZ", "LD_LIBRARY_PATH") if name in os.environ}
