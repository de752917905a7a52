"""The inference core."""

from amaranth import Array, Module, Mux, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from mmwave_fpga.design import Design
from mmwave_fpga.image import blank_image, memory_image
from mmwave_fpga.network import IntegerNetwork
from mmwave_fpga.rtl.argmax import Argmax, result_layout
from mmwave_fpga.rtl.loader import Loader
from mmwave_fpga.rtl.pipeline import WORD, register
from mmwave_fpga.rtl.requantiser import Requantiser
from mmwave_fpga.rtl.sequencer import Sequencer, buffer_rows
from mmwave_fpga.rtl.tile import Tile


class Core(wiring.Component):
    """A dense 16-bit network on one shared array of multipliers, one inference at a time.

    With `preload`, the memories power up holding that network. Either way they can be loaded at
    any time, and they keep their contents through a reset.

    Ports, all streams whose `ready` and `valid` depend on registers alone:

    - `parameters`: the signed 16-bit words that `parameter_words` gives.
      A load begins between inferences, and no input is accepted until one has been completed.
    - `inputs`: one signed 16-bit word for each input of the network.
    - `result`: `beam` and the signed 16-bit `logits`, held until taken. With no gaps in the
      inputs, `valid` rises `design.cycles` clock edges after the edge that accepted the first.
    """

    def __new__(cls, design: Design, *, preload: IntegerNetwork | None = None) -> "Core":
        # Refuse before the component exists, or Amaranth would also warn that it was never used.
        image = blank_image(design) if preload is None else memory_image(design, preload)
        core = super().__new__(cls, src_loc_at=1)
        core._image = image
        return core

    def __init__(self, design: Design, *, preload: IntegerNetwork | None = None) -> None:
        self.design = design
        self._preloaded = preload is not None
        super().__init__(
            {
                "parameters": In(stream.Signature(WORD)),
                "inputs": In(stream.Signature(WORD)),
                "result": Out(stream.Signature(result_layout(design))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design = self.design
        m.submodules.loader = loader = Loader(design)
        m.submodules.sequencer = sequencer = Sequencer(design)
        m.submodules.requantiser = requantiser = Requantiser(design, self._image)
        m.submodules.argmax = argmax = Argmax(design)
        now = sequencer.instruction

        tiles: list[Tile] = []
        for index in range(design.tiles):
            lanes = slice(index * design.taps, (index + 1) * design.taps)
            tile = Tile(design, index=index, weights=self._image.weights[:, lanes])
            m.submodules[f"tile_{index}"] = tile
            if tiles:
                m.d.comb += tile.upstream.eq(tiles[-1].downstream)
            tiles.append(tile)
        head = tiles[0].upstream

        m.d.comb += [
            loader.word.eq(self.parameters.payload),
            loader.take.eq(self.parameters.valid & self.parameters.ready),
            head.write.eq(loader.write),
            head.weight_row.eq(now.weight_row),
            head.accumulate.eq(now.accumulate),
            requantiser.write.eq(loader.write),
            requantiser.sums.eq(Array(tile.sums.as_value() for tile in tiles)[now.tile]),
            requantiser.layer.eq(now.layer),
            requantiser.bias_row.eq(now.bias_row),
            argmax.row.eq(requantiser.outputs),
            argmax.valid.eq(now.emit),
            argmax.last.eq(now.last),
            self.result.payload.eq(argmax.result),
        ]
        m.d.comb += sequencer.start.eq(self._activations(m, now, requantiser.outputs, head))
        self._handshakes(m, loaded=loader.last, started=sequencer.start, done=argmax.finishing)
        return m

    def _activations(self, m: Module, now: Value, outputs: Value, head: Value) -> Value:
        """The memory between layers, which the inputs enter too. Returns: the last input is in."""
        design = self.design
        rows = sum(buffer_rows(design))
        row, tap = Signal(range(rows)), Signal(range(design.taps))
        last_row, last_tap = divmod(design.widths[0] - 1, design.taps)
        taken = self.inputs.valid & self.inputs.ready
        complete = taken & (row == last_row) & (tap == last_tap)
        with m.If(complete):
            m.d.sync += [row.eq(0), tap.eq(0)]
        with m.Elif(taken & (tap == design.taps - 1)):
            m.d.sync += [row.eq(row + 1), tap.eq(0)]
        with m.Elif(taken):
            m.d.sync += tap.eq(tap + 1)
        input_word = register(m, self.inputs.payload, "input_word")
        input_row = register(m, row, "input_row")
        input_banks = register(m, (taken << tap)[: design.taps], "input_banks")

        for bank in range(design.taps):
            # Block RAM is too slow to feed a multiplier without a further register.
            m.submodules[f"activations_{bank}"] = store = memory.Memory(
                shape=WORD, depth=rows, init=[], attrs={"ram_style": "distributed"}
            )
            writer, reader = store.write_port(), store.read_port(domain="comb")
            rectified = Mux(outputs[bank][-1], 0, outputs[bank])
            m.d.comb += [
                writer.en.eq(now.store | input_banks[bank]),
                writer.addr.eq(Mux(now.store, now.store_row, input_row)),
                writer.data.eq(Mux(now.store, rectified, input_word)),
                reader.addr.eq(now.read_row),
                head.activations[bank].eq(reader.data),
            ]
        return complete

    def _handshakes(self, m: Module, *, loaded: Value, started: Value, done: Value) -> None:
        """Which port is open. An inference never sees half of a load."""
        # Like the memories that it describes, this outlives a reset.
        whole = Signal(init=self._preloaded, reset_less=True)
        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.inputs.ready.eq(whole)
                with m.If(started):
                    m.next = "COMPUTE"
                with m.Elif(self.inputs.valid & whole):
                    m.next = "RECEIVE"
                with m.Elif(self.parameters.valid):
                    m.next = "LOAD"
            with m.State("RECEIVE"):
                m.d.comb += self.inputs.ready.eq(1)
                with m.If(started):
                    m.next = "COMPUTE"
            with m.State("COMPUTE"), m.If(done):
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.result.valid.eq(1)
                # A waiting load goes first, or a steady flow of inputs would starve it.
                with m.If(self.result.ready & self.parameters.valid):
                    m.next = "LOAD"
                with m.Elif(self.result.ready):
                    m.next = "IDLE"
            with m.State("LOAD"):
                m.d.comb += self.parameters.ready.eq(1)
                with m.If(self.parameters.valid):
                    m.d.sync += whole.eq(loaded)
                    with m.If(loaded):
                        m.next = "IDLE"
