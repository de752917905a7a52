"""Runs the hardware cycle by cycle, in Verilator or in Amaranth's own simulator."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from amaranth import sim
from numpy.typing import ArrayLike, NDArray

from mmwave_fpga import verilator
from mmwave_fpga.design import Design
from mmwave_fpga.exporter import memory_text
from mmwave_fpga.image import parameter_words
from mmwave_fpga.network import IntegerNetwork, Words, as_words
from mmwave_fpga.rtl.comparator import Comparator
from mmwave_fpga.rtl.core import Core
from mmwave_gym import checks, files

SIMULATORS = ("auto", "verilator", "amaranth")

# The clock in waveforms: the paper's 100 MHz.
_PERIOD_S = 1e-8


class Run(NamedTuple):
    """What the core answered to each vector, and the latency that the bench counted."""

    beams: NDArray[np.int64]
    logits: Words
    cycles: NDArray[np.int64]

    def mismatches(self, network: IntegerNetwork, words: ArrayLike) -> int:
        """How many vectors' beam, or any logit, differs from the integer model's."""
        expected = network.logits(words)
        wrong = (self.logits != expected).any(axis=1) | (self.beams != expected.argmax(axis=1))
        return int(wrong.sum())


def choose_simulator(name: str = "auto") -> str:
    """`auto` is Verilator where version 5 or later is installed, and otherwise Amaranth's."""
    if checks.choice("simulator", name, SIMULATORS) == "auto":
        return "verilator" if verilator.version() >= (5, 0) else "amaranth"
    if name == "verilator":
        verilator.require()
    return name


class Simulator:
    """The core of `design`, holding `network`.

    Verilator runs the exported Verilog under the exported bench, and loads the network through
    the core's port. Its build is cached for each design. Amaranth's simulator, which is far
    slower, starts from preloaded memories.
    """

    def __init__(self, design: Design, network: IntegerNetwork, simulator: str = "auto") -> None:
        self.design, self.network = design, network
        self._parameters = parameter_words(design, network)
        self.name = choose_simulator(simulator)

    def run(self, words: ArrayLike, *, waveform: files.PathLike | None = None) -> Run:
        """Send (vectors, inputs) `words` back to back. A VCD `waveform` covers them all."""
        inputs = self.network.check_inputs(words)
        if not len(inputs):
            raise ValueError("there are no vectors to simulate")
        backend = self._verilator if self.name == "verilator" else self._amaranth
        with ExitStack() as stack:
            scratch = None if waveform is None else stack.enter_context(files.atomic_path(waveform))
            table = backend(inputs, scratch)
        return Run(beams=table[:, 1], logits=table[:, 2:].astype(np.int16), cycles=table[:, 0])

    def _amaranth(self, inputs: Words, waveform: Path | None) -> NDArray[np.int64]:
        answers = _drive(Core(self.design, preload=self.network), inputs, waveform)
        return np.array([[cycles, result.beam, *result.logits] for cycles, result in answers])

    def _verilator(self, inputs: Words, waveform: Path | None) -> NDArray[np.int64]:
        bench = verilator.bench_for(self.design, trace=waveform is not None)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "parameters.mem").write_text(memory_text(self._parameters))
            (folder / "inputs.mem").write_text(memory_text(inputs))
            verilator.call([str(bench), "+record"], folder)
            if waveform is not None:
                shutil.move(folder / "bench.vcd", waveform)
            return np.loadtxt(folder / "results.txt", np.int64, ndmin=2)


def simulate_comparator(
    probes: Sequence[int], words: ArrayLike
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The comparator's beam, and its latency in cycles, for each of (vectors, probes) `words`."""
    inputs = as_words("input words", words)
    if inputs.ndim != 2 or inputs.shape[1] != len(probes) or not len(inputs):
        raise ValueError(
            f"input words must have shape (vectors, {len(probes)}), got {inputs.shape}"
        )
    cycles, beams = np.array(_drive(Comparator(probes), inputs, None)).T
    return beams, cycles


def _drive(unit: Core | Comparator, inputs: Words, waveform: Path | None) -> list[tuple[int, Any]]:
    """Each vector's latency and result, in Amaranth's simulator."""
    answers = []

    async def bench(context: sim.SimulatorContext) -> None:
        context.set(unit.result.ready, 1)
        for vector in inputs.tolist():
            context.set(unit.inputs.valid, 1)
            for word in vector:
                context.set(unit.inputs.payload, word)
                assert context.get(unit.inputs.ready), "an idle unit takes a word at every edge"
                await context.tick()
            context.set(unit.inputs.valid, 0)
            cycles = len(vector) - 1
            while not context.get(unit.result.valid):
                await context.tick()
                cycles += 1
            answers.append((cycles, context.get(unit.result.payload)))
            await context.tick()

    simulator = sim.Simulator(unit)
    simulator.add_clock(_PERIOD_S)
    simulator.add_testbench(bench)
    with ExitStack() as stack:
        if waveform is not None:
            stack.enter_context(simulator.write_vcd(str(waveform)))
        simulator.run()
    return answers
