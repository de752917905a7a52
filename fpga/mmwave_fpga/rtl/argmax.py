"""Gathers the logits, a row a cycle, and finds the largest."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from mmwave_fpga.design import Design
from mmwave_fpga.network import WORD_BITS, WORD_MIN
from mmwave_fpga.rtl.pipeline import WORD, delay_flag, row_of, tree


def result_layout(design: Design) -> data.StructLayout:
    """The chosen beam, and every beam's logit."""
    beams = design.widths[-1]
    return data.StructLayout({"beam": range(beams), "logits": row_of(beams)})


def _logit(candidate: Value) -> Value:
    return candidate[:WORD_BITS].as_signed()


def _larger(earlier: Value, later: Value) -> Value:
    return Mux(_logit(later) > _logit(earlier), later, earlier)


class Argmax(wiring.Component):
    """Takes a `row` of logits whenever `valid`. In a tie the lowest beam wins.

    `finishing` is high 1 + `tree_levels` cycles after the row marked `last`. From the next cycle
    `result` is complete, and it stays until another row arrives.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__(
            {
                "row": In(row_of(design.taps)),
                "valid": In(1),
                "last": In(1),
                "finishing": Out(1),
                "result": Out(result_layout(design)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design = self._design
        taps, beams, rows = design.taps, design.widths[-1], design.plans[-1].rows_out

        logits = Signal(row_of(rows * taps), reset_less=True)
        with m.If(self.valid):
            m.d.sync += logits.eq(Cat(logits.as_value()[taps * WORD_BITS :], self.row))
        m.d.comb += self.result.logits.eq(logits.as_value()[: beams * WORD_BITS])

        newest_is_last = delay_flag(m, self.last, 1, "newest_is_last")
        candidates = []
        for tap in range(taps):
            place = (rows - 1) * taps + tap
            logit = logits[place]
            if place >= beams:  # padding, which must never win
                logit = Mux(newest_is_last, WORD_MIN, logit)
            candidates.append(Cat(logit, Const(tap, range(taps))))
        winner = tree(m, candidates, _larger, "winner")
        valid = delay_flag(m, self.valid, 1 + design.tree_levels, "valid")
        m.d.comb += self.finishing.eq(delay_flag(m, newest_is_last, design.tree_levels, "last"))

        best = Signal(WORD, reset_less=True)
        row_start = Signal(range(beams))
        with m.If(valid):
            m.d.sync += row_start.eq(Mux(self.finishing, 0, row_start + taps))
            with m.If((row_start == 0) | (_logit(winner) > best)):
                m.d.sync += best.eq(_logit(winner))
                m.d.sync += self.result.beam.eq(row_start + winner[WORD_BITS:])
        return m
