"""A square of multipliers with its own weights: the link of which the array is a chain."""

import operator

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from mmwave_fpga.design import Design
from mmwave_fpga.network import Words
from mmwave_fpga.rtl.loader import write_layout
from mmwave_fpga.rtl.pipeline import delay_flag, register, row_of, tree

# Weights are never written while they are in use, so synthesis need add no logic for that case.
NO_COLLISIONS = {"no_rw_check": 1}


def link_layout(design: Design) -> data.StructLayout:
    """What travels down the chain, one tile a cycle, so that no net has to span the chip."""
    return data.StructLayout(
        {
            "activations": row_of(design.taps),
            "accumulate": 1,
            "weight_row": range(design.weight_rows),  # a cycle ahead of its activations
            "write": write_layout(design),
        }
    )


class Tile(wiring.Component):
    """`taps` lanes of `taps` multipliers, whose memories power up as (rows, taps, taps) `weights`.

    `downstream` is `upstream` a cycle later. `sums` include a row of activations
    3 + `tree_levels` cycles after it was on `upstream`.
    """

    def __init__(self, design: Design, *, index: int, weights: Words) -> None:
        self._design, self._index, self._weights = design, index, weights
        super().__init__(
            {
                "upstream": In(link_layout(design)),
                "downstream": Out(link_layout(design)),
                "sums": Out(data.ArrayLayout(signed(design.sum_bits), design.taps)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design = self._design
        link = Signal(link_layout(design), reset_less=True)
        m.d.sync += link.eq(self.upstream)
        m.d.comb += self.downstream.eq(link)
        accumulate = delay_flag(m, link.accumulate, 1 + design.tree_levels, "accumulate")
        write = link.write
        addressed = Signal()
        m.d.comb += addressed.eq(write.weight & (write.tile == self._index))

        for lane in range(design.taps):
            m.submodules[f"weights_{lane}"] = store = memory.Memory(
                shape=row_of(design.taps),
                depth=design.weight_rows,
                init=self._weights[:, lane].tolist(),
                attrs=NO_COLLISIONS,
            )
            writer, reader = store.write_port(granularity=1), store.read_port()
            m.d.comb += [
                writer.addr.eq(write.row),
                writer.data.eq(write.word.replicate(design.taps)),
                writer.en.eq((addressed & (write.lane == lane)) << write.tap),
                reader.addr.eq(self.upstream.weight_row),
            ]
            products = []
            for tap in range(design.taps):
                weight = register(m, reader.data[tap], f"weight_{lane}_{tap}")
                product = weight * link.activations[tap]
                products.append(register(m, product, f"product_{lane}_{tap}"))
            row_sum = tree(m, products, operator.add, f"partial_{lane}")
            total = Signal(signed(design.sum_bits), name=f"sum_{lane}", reset_less=True)
            m.d.sync += total.eq(Mux(accumulate, total, 0) + row_sum)
            m.d.comb += self.sums[lane].eq(total)
        return m
