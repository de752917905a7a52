"""A hint to the processor that a kernel will soon read a row of a table."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mmwave_gym.jit import rule

_LINE_BYTES = 64


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, pointer = cgutils.int32_t, cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into the nearest cache, as data.
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])

    return types.void(types.uintp), generate


@rule
def prefetch_row(table: np.ndarray, row: int) -> None:
    start = table.ctypes.data + np.uintp(row * table.strides[0])
    for offset in range(0, table.strides[0], _LINE_BYTES):
        _prefetch(start + np.uintp(offset))
