"""Registers and trees from which the pipelines are built."""

from collections.abc import Callable, Sequence

from amaranth import Module, Signal, Value, signed
from amaranth.lib import data

from mmwave_fpga.network import WORD_BITS

WORD = signed(WORD_BITS)


def row_of(words: int) -> data.ArrayLayout:
    """A row of 16-bit words."""
    return data.ArrayLayout(WORD, words)


def register(m: Module, value: Value, name: str) -> Signal:
    """`value` a cycle later. Data needs no reset, which spares a net that would span the chip."""
    held = Signal(value.shape(), name=name, reset_less=True)
    m.d.sync += held.eq(value)
    return held


def delay_flag(m: Module, flag: Value, cycles: int, name: str) -> Value:
    """A control bit `cycles` later. Reset clears it."""
    for stage in range(cycles):
        held = Signal(name=f"{name}_{stage}")
        m.d.sync += held.eq(flag)
        flag = held
    return flag


def tree(
    m: Module, values: Sequence[Value], combine: Callable[[Value, Value], Value], name: str
) -> Value:
    """Reduce `values` by pairs of neighbours, in ceil(log2(len(values))) cycles."""
    level = 0
    while len(values) > 1:
        pairs = [values[start : start + 2] for start in range(0, len(values), 2)]
        values = [
            register(m, combine(*pair) if len(pair) == 2 else pair[0], f"{name}_{level}_{index}")
            for index, pair in enumerate(pairs)
        ]
        level += 1
    return values[0]
