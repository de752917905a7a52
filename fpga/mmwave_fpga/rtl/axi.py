"""The core behind AXI4-Stream ports."""

from amaranth import Array, ClockDomain, Module, Mux, Signal, Value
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

        result = core.result
        words = Array([result.payload.beam, *(word.as_unsigned() for word in result.payload.logits)])
        position = _count(m, result.valid & self.m_axis_result_tready, len(words), "result_position")
        m.d.comb += [
            self.m_axis_result_tdata.eq(words[position]),
            self.m_axis_result_tvalid.eq(result.valid),
            self.m_axis_result_tlast.eq(position == len(words) - 1),
            result.ready.eq(self.m_axis_result_tready & self.m_axis_result_tlast),
        ]
        return m


def _count(m: Module, transfer: Value, length: int, name: str) -> Signal:
    """The place of the next word in its packet."""
    position = Signal(range(length), name=name)
    with m.If(transfer):
        m.d.sync += position.eq(Mux(position == length - 1, 0, position + 1))
    return position
