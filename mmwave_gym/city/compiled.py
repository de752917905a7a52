"""Decorators for the tracer's larger inner functions."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np

from mmwave_gym.jit import Function

# Numba would compile a callee again for each literal and each width of integer that it is given.
wide = cast(Callable[[Any], int], np.int64)


# Without reference counts no atomic operation runs in an inner loop, and without wrappers the cold
# start is shorter.
_LEAN = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing."""
    return cast(Function, numba.njit(fastmath=False, **_LEAN)(function))


def arithmetic(function: Function) -> Function:
    """Like `inner`, for finite arithmetic whose last bit decides nothing, so may be fused."""
    return cast(Function, numba.njit(fastmath={"contract", "nnan", "nsz"}, **_LEAN)(function))
