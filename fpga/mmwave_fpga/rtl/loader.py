"""Turns the stream of parameter words into writes to the core's memories."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from mmwave_fpga.design import Design
from mmwave_fpga.rtl.pipeline import WORD


def write_layout(design: Design) -> data.StructLayout:
    """One word on its way to a memory. At most one of the three flags is set."""
    return data.StructLayout(
        {
            "word": WORD,
            "tap": range(design.taps),
            "lane": range(design.taps),  # within the tile
            "tile": range(design.tiles),
            "row": range(max(design.weight_rows, design.bias_rows)),
            "weight": 1,
            "bias": 1,
            "shift": 1,
        }
    )


class Loader(wiring.Component):
    """Counts through the weights, the biases and the shifts, in the order of `parameter_words`.

    `write` follows a cycle after `take`. `last` is high while the next word ends the load.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__(
            {"word": In(WORD), "take": In(1), "last": Out(1), "write": Out(write_layout(design))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design = self._design
        # Each section's counters, fastest first.
        sections = {
            "weight": {
                "tap": design.taps,
                "lane": design.taps,
                "tile": design.tiles,
                "row": design.weight_rows,
            },
            "bias": {"tap": design.taps, "row": design.bias_rows},
            "shift": {"row": len(design.plans)},
        }
        place = Signal(write_layout(design))
        section = Signal(range(len(sections)))
        # A word that has been accepted is written, even if a reset comes at the same edge.
        write = Signal(write_layout(design), reset_less=True)
        m.d.comb += self.write.eq(write)
        m.d.sync += [write.eq(place), write.word.eq(self.word)]
        for index, (flag, counters) in enumerate(sections.items()):
            with m.If(self.take & (section == index)):
                m.d.sync += write[flag].eq(1)
                carry = 1
                for name, count in counters.items():
                    wraps = place[name] == count - 1
                    with m.If(carry):
                        m.d.sync += place[name].eq(Mux(wraps, 0, place[name] + 1))
                    carry = wraps & carry
                with m.If(carry):
                    m.d.sync += section.eq((index + 1) % len(sections))
        m.d.comb += self.last.eq(
            (section == len(sections) - 1) & (place.row == len(design.plans) - 1)
        )
        return m
