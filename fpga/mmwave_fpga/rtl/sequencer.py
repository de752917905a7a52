"""The control: a program with one instruction a cycle, worked out when the core is built."""

from collections import defaultdict

from amaranth import Module, Mux, Signal
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from mmwave_fpga.design import Design

# From collecting a tile's sums to storing its outputs: the requantiser's three registers.
_COLLECT_TO_STORE = 3


def buffer_rows(design: Design) -> tuple[int, int]:
    """Rows of the two activation buffers: even layers read the first, and odd ones the second."""
    rows = [plan.rows_in for plan in design.plans]
    return max(rows[::2]), max(rows[1::2], default=0)


def instruction_layout(design: Design) -> data.StructLayout:
    """What the datapath does in one cycle. All zeros is nothing."""
    activation_rows = range(sum(buffer_rows(design)))
    return data.StructLayout(
        {
            "weight_row": range(design.weight_rows),  # for the next cycle's activations
            "read_row": activation_rows,
            "accumulate": 1,  # add this row to the sums; otherwise start them anew
            "tile": range(design.tiles),  # whose sums to collect
            "layer": range(len(design.plans)),
            "bias_row": range(design.bias_rows),
            "store": 1,  # the requantiser's outputs are activations
            "store_row": activation_rows,
            "emit": 1,  # they are logits
            "last": 1,  # and the last row of them
        }
    )


def program(design: Design) -> list[dict[str, int]]:
    """Start each group of neurons in the first cycle that its inputs and the collector allow."""
    steps: defaultdict[int, dict[str, int]] = defaultdict(dict)
    bases = (0, buffer_rows(design)[0])
    readable = [0] * design.plans[0].rows_in
    array_free = collector_free = weight_row = bias_row = 0
    for layer, (rows_in, rows_out, _) in enumerate(design.plans):
        source, target = bases[layer % 2], bases[1 - layer % 2]
        inputs_ready = max(cycle - row for row, cycle in enumerate(readable))
        to_collect = rows_in - 1 + design.depth - 1 - _COLLECT_TO_STORE
        readable = []
        for first_row in range(0, rows_out, design.tiles):
            start = max(array_free, inputs_ready, collector_free - to_collect)
            for row in range(rows_in):
                steps[start + row - 1].update(weight_row=weight_row)
                steps[start + row].update(read_row=source + row, accumulate=row > 0)
                weight_row += 1
            array_free = start + rows_in
            for tile, row in enumerate(range(first_row, min(first_row + design.tiles, rows_out))):
                collect = start + to_collect + tile
                store = collect + _COLLECT_TO_STORE
                steps[collect].update(tile=tile, layer=layer, bias_row=bias_row)
                if layer < len(design.plans) - 1:
                    steps[store].update(store=1, store_row=target + row)
                else:
                    steps[store].update(emit=1, last=row == rows_out - 1)
                bias_row += 1
                collector_free = collect + 1
                readable.append(store + 1)
    # Step -1 asks for weight row 0, which an idle sequencer does anyway.
    return [steps[cycle] for cycle in range(readable[-1])]


class Sequencer(wiring.Component):
    """Plays the program once. Its first instruction appears two cycles after `start`."""

    def __init__(self, design: Design) -> None:
        self._layout = instruction_layout(design)
        self._program = program(design)
        super().__init__({"start": In(1), "instruction": Out(self._layout)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        length = len(self._program)
        m.submodules.rom = rom = memory.Memory(shape=self._layout, depth=length, init=self._program)
        port = rom.read_port()
        counter = Signal(range(length))
        fetched = Signal()
        fetching = self.start | (counter != 0)
        m.d.comb += port.addr.eq(counter)
        with m.If(fetching):
            m.d.sync += counter.eq(Mux(counter == length - 1, 0, counter + 1))
        m.d.sync += fetched.eq(fetching)
        m.d.sync += self.instruction.eq(Mux(fetched, port.data.as_value(), 0))
        return m
