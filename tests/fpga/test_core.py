"""Small cores in Amaranth's simulator, under a host that is as awkward as AXI4-Stream allows."""

from collections import deque

import numpy as np
import pytest
from amaranth import sim
from hypothesis import example, given
from hypothesis import strategies as st

from mmwave_fpga import (
    AxiStream,
    Comparator,
    Core,
    Design,
    IntegerLayer,
    IntegerNetwork,
    Simulator,
    make_vectors,
    parameter_words,
    simulate_comparator,
)
from tests.fpga.networks import designs, random_network

SMALL = Design(widths=(3, 7, 5, 5), lanes=4, taps=2)
FIRST, SECOND = random_network(SMALL.widths, 1), random_network(SMALL.widths, 2)
WORDS = make_vectors(FIRST, 10)


class Host:
    """Drives the wrapper a clock edge at a time. A channel is willing with chance `eagerness`."""

    def __init__(self, context, dut, eagerness):
        self.context, self.dut, self.eagerness = context, dut, eagerness
        self.rng = np.random.default_rng(0)
        self.queues = {"parameters": deque(), "inputs": deque()}
        self.edges = 0
        self.forget()

    def forget(self):
        self.offering = dict.fromkeys(self.queues, False)
        self.packets, self.packet, self.held, self.ends = [], [], None, []
        for queue in self.queues.values():
            queue.clear()

    def send(self, channel, packets):
        for packet in np.asarray(packets).tolist():
            self.queues[channel].extend((w, i == len(packet)) for i, w in enumerate(packet, 1))

    def load(self, network):
        self.send("parameters", [parameter_words(self.dut.core.design, network)])

    def get(self, name):
        return self.context.get(getattr(self.dut, name))

    def set(self, name, value):
        self.context.set(getattr(self.dut, name), value)

    def edge(self):
        for channel, queue in self.queues.items():
            self.offering[channel] |= bool(queue) and self.rng.random() < self.eagerness
            word, last = queue[0] if self.offering[channel] else (int(self.rng.integers(65536)), 1)
            self.set(f"s_axis_{channel}_tvalid", self.offering[channel])
            self.set(f"s_axis_{channel}_tdata", word)
            self.set(f"s_axis_{channel}_tlast", last)
            if self.offering[channel] and self.get(f"s_axis_{channel}_tready"):
                queue.popleft()
                self.offering[channel] = False
        ready = self.rng.random() < self.eagerness
        self.set("m_axis_result_tready", ready)
        valid, word, last = (self.get(f"m_axis_result_{s}") for s in ("tvalid", "tdata", "tlast"))
        assert self.held in (None, (valid, word, last)), "an offer must stand until it is taken"
        self.held = (valid, word, last) if valid and not ready else None
        if valid and ready:
            self.packet.append(word - (word >> 15 << 16))
            if last:
                self.packets.append(self.packet)
                self.ends.append(self.edges)
                self.packet = []
        self.set("aclk", 1)
        self.set("aclk", 0)
        self.edges += 1

    def wait(self, edges):
        for _ in range(edges):
            self.edge()

    def until(self, condition):
        for _ in range(20_000):
            if condition():
                return
            self.edge()
        pytest.fail("the core hangs")

    def reset(self):
        """The shortest reset: one edge."""
        self.forget()
        self.set("aresetn", 0)
        self.edge()
        self.set("aresetn", 1)
        self.forget()

    def infer(self, words):
        self.packets = []
        self.send("inputs", words)
        self.until(lambda: len(self.packets) == len(words))
        return self.packets


def play(script, design=SMALL, *, preload=None, eagerness=1.0):
    dut = AxiStream(Core(design, preload=preload))

    async def bench(context):
        host = Host(context, dut, eagerness)
        host.reset()
        script(host)

    simulator = sim.Simulator(dut)
    simulator.add_testbench(bench)
    simulator.run()


def packets(network, words):
    return np.column_stack([network.beams(words), network.logits(words)]).tolist()


@given(designs(), st.integers(0, 1000))
@example(Design(widths=(1, 1), lanes=1, taps=1), 0)
@example(Design(widths=(1, 12, 1, 11), lanes=5, taps=1), 0)
@example(Design(widths=(7, 5, 4), lanes=3, taps=3), 0)
def test_random_shapes_match_the_model_and_the_formula(design, seed):
    network = random_network(design.widths, seed)
    words = make_vectors(network, 4, seed=seed)
    run = Simulator(design, network, "amaranth").run(words)
    assert run.mismatches(network, words) == 0
    assert run.cycles.tolist() == [design.cycles] * 4


@pytest.mark.parametrize(
    "design",
    [
        SMALL,
        Design(widths=(1, 1), lanes=1, taps=1),
        Design(widths=(1, 9), lanes=9, taps=1),
        Design(widths=(4, 7, 4), lanes=6, taps=3),
    ],
    ids=lambda design: design.shape,
)
@pytest.mark.parametrize("eagerness", [1.0, 0.3])
def test_a_load_then_inputs_with_and_without_back_pressure(design, eagerness):
    network = random_network(design.widths)
    words = make_vectors(network, 6)

    def script(host):
        host.load(network)
        assert host.infer(words) == packets(network, words)
        assert not host.get("framing_error")

    play(script, design, eagerness=eagerness)


def test_back_to_back_inputs_lose_no_cycle():
    def script(host):
        assert host.infer(WORDS) == packets(FIRST, WORDS)
        assert set(np.diff(host.ends)) == {SMALL.cycles + SMALL.widths[-1] + 2}

    play(script, preload=FIRST)


def test_a_reset_in_any_cycle_drops_the_inference_and_keeps_the_weights():
    def script(host):
        host.load(FIRST)
        host.infer(WORDS[:1])
        for edges in range(SMALL.cycles + SMALL.widths[-1] + 3):
            host.send("inputs", WORDS[:1])
            host.wait(edges)
            host.reset()
            assert host.infer(WORDS[1:2]) == packets(FIRST, WORDS[1:2])
        assert not host.get("framing_error")

    play(script)


def test_no_input_is_accepted_until_a_load_has_been_completed():
    def script(host):
        host.load(SECOND)
        host.wait(20)
        host.reset()
        host.send("inputs", WORDS[:1])
        host.wait(2 * SMALL.cycles)
        assert len(host.queues["inputs"]) == SMALL.widths[0]
        host.load(SECOND)
        host.until(lambda: host.packets)
        assert host.packets == packets(SECOND, WORDS[:1])

    play(script, preload=FIRST)


@pytest.mark.parametrize("eagerness", [1.0, 0.4])
@pytest.mark.parametrize(
    "replacement", [SECOND, random_network((3, 4, 2, 5))], ids=["same", "narrower"]
)
def test_a_reload_waits_for_the_running_inference_and_is_never_starved(eagerness, replacement):
    def script(host):
        host.send("inputs", WORDS[:4])
        host.until(lambda: len(host.queues["inputs"]) == 2 * SMALL.widths[0] + 1)
        host.load(replacement)
        host.until(lambda: len(host.packets) == 4)
        assert host.packets == packets(FIRST, WORDS[:2]) + packets(replacement, WORDS[2:4])

    assert packets(FIRST, WORDS[2:4]) != packets(replacement, WORDS[2:4])
    play(script, preload=FIRST, eagerness=eagerness)


def test_every_shift_at_the_edges_of_rounding_and_saturation():
    design = Design(widths=(2, 4), lanes=2, taps=2)
    kernel = [[-32768, 32767, 32767, 1], [-32768, 32767, 0, -1]]

    def script(host):
        for shift in range(32):
            layer = IntegerLayer(kernel=kernel, bias=[-32768, 32767, -32768, 0], shift=shift)
            network = IntegerNetwork(layers=[layer])
            edge = min(2 << shift, 32767)  # takes the first sum to 2**16 after the shift
            words = [[-32768] * 2, [32767] * 2, [-edge, 0], [1 - edge, 0], [edge, 0], [edge, 1]]
            host.load(network)
            host.until(lambda: not host.queues["parameters"])
            assert host.infer(words) == packets(network, words)

    play(script, design)


@pytest.mark.parametrize(
    ("bias", "beam"),
    [([-32768] * 5, 0), ([-9, -9, -9, -9, -3], 4), ([1, 7, 7, 0, 7], 1), ([0, 0, 0, 7, 7], 3)],
)
def test_ties_go_to_the_lowest_beam_and_padding_never_wins(bias, beam):
    layer = IntegerLayer(kernel=np.zeros((1, 5), int), bias=bias, shift=0)
    design = Design(widths=(1, 5), lanes=4, taps=4)
    assert Simulator(design, IntegerNetwork(layers=[layer]), "amaranth").run([[1]]).beams == [beam]


@pytest.mark.parametrize("channel", ["inputs", "parameters"])
def test_a_short_packet_raises_the_framing_error_until_reset(channel):
    def script(host):
        host.send(channel, [[1, 2]])
        host.wait(10)
        assert host.get("framing_error")
        host.reset()
        assert not host.get("framing_error")

    play(script, preload=FIRST)


@pytest.mark.parametrize("probes", [[0, 3, 6, 10, 13, 17, 20], [0], [5, 2]])
def test_the_comparator_finds_the_strongest_in_one_cycle_fewer_than_its_beams(probes):
    words = np.random.default_rng(0).choice([-32768, -1, 0, 5, 32767], (100, len(probes)))
    beams, cycles = simulate_comparator(probes, words)
    assert beams.tolist() == np.take(probes, words.argmax(axis=1)).tolist()
    assert set(cycles) == {len(probes) - 1}


def test_the_comparator_holds_its_result_under_back_pressure():
    dut = Comparator([4, 9])

    async def bench(context):
        context.set(dut.inputs.valid, 1)
        for word in (1, 2, 100):
            context.set(dut.inputs.payload, word)
            await context.tick()
        await context.tick().repeat(3)
        assert not context.get(dut.inputs.ready)
        assert (context.get(dut.result.valid), context.get(dut.result.payload)) == (1, 9)

    simulator = sim.Simulator(dut)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
