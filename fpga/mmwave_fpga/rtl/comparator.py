"""The conventional beam sweep (CBS) in hardware: keep the strongest of the probed beams."""

from collections.abc import Sequence

from amaranth import Array, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from mmwave_fpga.design import MAX_WIDTH
from mmwave_fpga.rtl.pipeline import WORD
from mmwave_gym import checks


class Comparator(wiring.Component):
    """One comparator for a sweep over the beams `probes`. In a tie the earlier probe wins.

    - `inputs`: a signed 16-bit word for each probe, in any unit that rises with power.
    - `result`: the strongest probe's beam, held until taken. With no gaps in the inputs, `valid`
      rises len(probes) - 1 clock edges after the edge that accepted the first.
    """

    def __new__(cls, probes: Sequence[int]) -> "Comparator":
        # Refuse before the component exists, or Amaranth would also warn that it was never used.
        checks.integer("the number of probes", len(probes), 1, MAX_WIDTH)
        for probe in probes:
            checks.integer("a probe", probe, 0, MAX_WIDTH - 1)
        return super().__new__(cls, src_loc_at=1)

    def __init__(self, probes: Sequence[int]) -> None:
        self.probes = tuple(map(int, probes))
        super().__init__(
            {
                "inputs": In(stream.Signature(WORD)),
                "result": Out(stream.Signature(range(max(2, max(self.probes) + 1)))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        position = Signal(range(len(self.probes)))
        strongest = Signal(WORD, reset_less=True)
        m.d.comb += self.inputs.ready.eq(~self.result.valid)
        with m.If(self.result.ready):
            m.d.sync += self.result.valid.eq(0)
        with m.If(self.inputs.valid & self.inputs.ready):
            last = position == len(self.probes) - 1
            m.d.sync += [position.eq(Mux(last, 0, position + 1)), self.result.valid.eq(last)]
            with m.If((position == 0) | (self.inputs.payload > strongest)):
                m.d.sync += strongest.eq(self.inputs.payload)
                m.d.sync += self.result.payload.eq(Array(self.probes)[position])
        return m
