"""How the NR rules are compiled."""

from typing import cast

import numba

from mmwave_gym.jit import Function


def inner_rule(function: Function) -> Function:
    """A `jit.rule` that Python cannot call.

    The code that would unpack a `User` from Python's objects takes long to compile, for each rule.
    """
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", **unwrapped)(function))
