"""The decorators through which all Numba code is compiled."""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from mmwave_gym.files import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOM_BYTES = 20_000_000


@cache
def _kernel_folder(package: str) -> str:
    """A cache folder named after all our source and the package's, or "" if none can be written.

    Numba alone looks only at the kernel's own file, and would keep running a stale callee.
    """
    digest = hashlib.sha256()
    roots = Path(__file__).parent, *map(Path, getattr(sys.modules[package], "__path__", ()))
    for root in dict.fromkeys(roots):
        for source in sorted(root.rglob("*.py")):
            digest.update(source.read_bytes())
    folder = cache_folder() / "kernels" / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    # Numba would fail the step that it compiles for, if it could not store the result.
    return str(folder) if shutil.disk_usage(folder).free > _ROOM_BYTES else ""


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that allocates nothing, so that its arrays need no reference counts.

    That makes each call cheaper, and threads that share an array do not fight over its count.
    """
    return _cached(function, _nrt=False)


def _cached(function: Function, **options: bool) -> Function:
    # Numba reads the folder when it decorates, so other libraries' caches stay where they were.
    folder = _kernel_folder(function.__module__.partition(".")[0])
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        compile_ = numba.njit(cache=bool(folder), nogil=True, error_model="numpy", **options)
        return cast(Function, compile_(function))
    finally:
        numba.config.CACHE_DIR = theirs


def entry_point(function: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """A kernel's compiled code for arguments of these very types, which it will not check again.

    Numba's own check of a dozen arrays takes as long as a whole step of one environment.
    """
    return function.compile(tuple(map(numba.typeof, arguments)))


def rule(function: Function) -> Function:
    """Compile a small function that kernels call, to be inlined into them."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
