"""The decorators through which all Numba code is compiled."""

import hashlib
import shutil
import tempfile
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

from mmwave_gym.files import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOM_BYTES = 20_000_000


@cache
def _kernel_folder() -> str:
    """A cache folder named after all the package's source, or "" if none can be written.

    Numba alone looks only at the kernel's own file, and would keep running a stale callee.
    """
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.rglob("*.py")):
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
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _kernel_folder()
    try:
        compile_ = numba.njit(
            cache=bool(_kernel_folder()), nogil=True, error_model="numpy", **options
        )
        dispatcher = compile_(function)
    finally:
        numba.config.CACHE_DIR = theirs
    dispatcher.compile = partial(_quietly, dispatcher.compile)
    return cast(Function, dispatcher)


def _quietly(compile_: Callable[[Any], Any], signature: Any) -> Any:
    """Tasks share rules, and one's record may extend another's.

    Numba compiles such a rule for each and calls the exact one, but warns that the other would fit.
    """
    with global_compiler_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* subtype of ", numba.NumbaExperimentalFeatureWarning)
        return compile_(signature)


def entry_point(function: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """A kernel's compiled code for arguments of these very types, which it will not check again.

    Numba's own check of a dozen arrays takes as long as a whole step of one environment.
    """
    return function.compile(tuple(map(numba.typeof, arguments)))


def rule(function: Function) -> Function:
    """Compile a small function that kernels call, to be inlined into them."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
