"""From wide sums back to 16 bits: shift, round, add the bias, saturate."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from mmwave_fpga.design import Design
from mmwave_fpga.image import Image
from mmwave_fpga.network import MAX_SHIFT, WORD_BITS, WORD_MAX, WORD_MIN
from mmwave_fpga.rtl.loader import write_layout
from mmwave_fpga.rtl.pipeline import register, row_of
from mmwave_fpga.rtl.tile import NO_COLLISIONS


class Requantiser(wiring.Component):
    """Takes one tile's `sums` a cycle, with their `layer` and `bias_row`.

    `outputs` follow three cycles later, saturated but not rectified.
    """

    def __init__(self, design: Design, image: Image) -> None:
        self._design, self._image = design, image
        super().__init__(
            {
                "sums": In(data.ArrayLayout(signed(design.sum_bits), design.taps)),
                "layer": In(range(len(design.plans))),
                "bias_row": In(range(design.bias_rows)),
                "write": In(write_layout(design)),
                "outputs": Out(row_of(design.taps)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, write = self._design, self.write

        m.submodules.biases = biases = memory.Memory(
            shape=row_of(design.taps),
            depth=design.bias_rows,
            init=self._image.biases.tolist(),
            attrs=NO_COLLISIONS,
        )
        writer, reader = biases.write_port(granularity=1), biases.read_port()
        m.d.comb += [
            writer.addr.eq(write.row),
            writer.data.eq(write.word.replicate(design.taps)),
            writer.en.eq(write.bias << write.tap),
            reader.addr.eq(self.bias_row),
        ]
        shifts = Array(
            Signal(range(MAX_SHIFT + 1), init=shift, name=f"shift_{layer}", reset_less=True)
            for layer, shift in enumerate(self._image.shifts.tolist())
        )
        with m.If(write.shift):
            m.d.sync += shifts[write.row].eq(write.word)
        shift = register(m, shifts[self.layer], "shift")

        # A shifted sum beyond 17 bits saturates whatever the bias. Testing the bits above those
        # under a mask runs beside the shifter instead of after it.
        high_bits = range(design.sum_bits - 1 - WORD_BITS)
        mask = register(m, Cat(shifts[self.layer] <= bit for bit in high_bits), "mask")

        for tap in range(design.taps):
            total = register(m, self.sums[tap], f"collected_{tap}")

            doubled = Cat(Const(0, 1), total).as_signed()
            halves = register(m, (doubled >> shift)[: WORD_BITS + 2].as_signed(), f"halves_{tap}")
            magnitude = Mux(total[-1], ~total[WORD_BITS:-1], total[WORD_BITS:-1])
            excess = register(m, magnitude & mask, f"excess_{tap}")
            sign = register(m, total[-1], f"sign_{tap}")
            bias = register(m, reader.data[tap], f"bias_{tap}")

            # The 1 below the bias is the half that rounds.
            biased = register(
                m, (halves + Cat(Const(1, 1), bias).as_signed()) >> 1, f"biased_{tap}"
            )
            huge = register(m, excess.any(), f"huge_{tap}")
            negative = Mux(huge, register(m, sign, f"huge_sign_{tap}"), biased[-1])

            top = biased[WORD_BITS - 1 :]
            fits = ~huge & (top.all() | ~top.any())
            m.d.comb += self.outputs[tap].eq(Mux(fits, biased, Mux(negative, WORD_MIN, WORD_MAX)))
        return m
