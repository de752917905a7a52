"""The core behind AXI4-Stream ports."""

from amaranth import ClockDomain, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from mmwave_fpga.network import WORD_BITS
from mmwave_fpga.rtl.core import Core

_CHANNEL = {"tdata": Out(WORD_BITS), "tvalid": Out(1), "tready": In(1), "tlast": Out(1)}


class AxiStream(wiring.Component):
    """Wraps `core` in three 16-bit AXI4-Stream channels, named as vendor tools expect.

    - `aclk`, and `aresetn`, which is synchronous and active low.
    - `s_axis_parameters_*` and `s_axis_inputs_*`: a packet is one load, or one input vector.
    - `m_axis_result_*`: a packet is the beam, then every logit. The wrapper adds no latency.
    - `framing_error`: the core counts words and needs no TLAST. This goes high, until reset, once
      a TLAST has disagreed with that count.
    """

    def __init__(self, core: Core) -> None:
        self.core = core
        members = {"aclk": In(1), "aresetn": In(1), "framing_error": Out(1)}
        for name, member in _CHANNEL.items():
            members[f"s_axis_parameters_{name}"] = member.flip()
            members[f"s_axis_inputs_{name}"] = member.flip()
            members[f"m_axis_result_{name}"] = member
        super().__init__(dict(sorted(members.items())))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain(local=True)
        m.d.comb += [domain.clk.eq(self.aclk), domain.rst.eq(~self.aresetn)]
        m.submodules.core = core = self.core

        packets = {"parameters": core.design.parameter_words, "inputs": core.design.widths[0]}
        for name, length in packets.items():
            port = getattr(core, name)
            tdata, tvalid, tready, tlast = (getattr(self, f"s_axis_{name}_{s}") for s in _CHANNEL)
            m.d.comb += [port.payload.eq(tdata), port.valid.eq(tvalid), tready.eq(port.ready)]
            position = _count(m, tvalid & tready, length, f"{name}_position")
            with m.If(tvalid & tready & (tlast != (position == length - 1))):
                m.d.sync += self.framing_error.eq(1)

        result, ready = core.result, self.m_axis_result_tready
        beams = core.design.widths[-1]
        position = _count(m, result.valid & ready, 1 + beams, "result_position")
        sending_logits = Signal()
        with m.If(result.valid & ready):
            m.d.sync += sending_logits.eq(~self.m_axis_result_tlast)
        # A shift register, filled while the beam goes out, keeps a wide multiplexer off the port.
        queue = Signal(beams * WORD_BITS, reset_less=True)
        with m.If(~sending_logits):
            m.d.sync += queue.eq(result.payload.logits)
        with m.Elif(ready):
            m.d.sync += queue.eq(queue[WORD_BITS:])
        m.d.comb += [
            self.m_axis_result_tdata.eq(
                Mux(sending_logits, queue[:WORD_BITS], result.payload.beam)
            ),
            self.m_axis_result_tvalid.eq(result.valid),
            self.m_axis_result_tlast.eq(position == beams),
            result.ready.eq(ready & self.m_axis_result_tlast),
        ]
        return m


def _count(m: Module, transfer: Value, length: int, name: str) -> Signal:
    """The place of the next word in its packet."""
    position = Signal(range(length), name=name)
    with m.If(transfer):
        m.d.sync += position.eq(Mux(position == length - 1, 0, position + 1))
    return position
