"""The command, and the Verilog that it makes. Place and route is too slow to run here."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mmwave_fpga import Design, Simulator, check_export, export, make_vectors, quantise
from mmwave_fpga.cli import main
from mmwave_fpga.floorplan import multiplier_sites, pin_blocks
from tests.fpga.networks import random_network
from tests.fpga.test_agents import small_agent

SMALL = ["--lanes", "6", "--taps", "3"]


@pytest.fixture
def report(capsys):
    def run(*arguments, status=0):
        assert main([*map(str, arguments), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def agent_file(tmp_path):
    small_agent().save(tmp_path / "small.npz")
    return tmp_path / "small.npz"


@pytest.mark.parametrize("config", ["paper", "fast", "wide"])
def test_each_configuration_is_bit_exact_and_on_time(config, verilator, report):
    found = report("simulate", "--config", config, "--vectors", 10_000)
    assert (found["vectors"], found["mismatches"], found["simulator"]) == (10_000, 0, "verilator")
    assert found["cycles"] == Design.named(config).cycles
    assert found["classes"] == 24
    assert min(found["ties"], found["saturated"]) > 500


def test_without_verilator_amaranth_simulates(monkeypatch, report, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    found = report("simulate", "--vectors", 2)
    assert (found["simulator"], found["mismatches"]) == ("amaranth", 0)
    assert found["cycles"] == Design.named("fast").cycles


@pytest.mark.parametrize("simulator", ["amaranth", "verilator"])
def test_a_waveform_shows_the_inference(simulator, request, report, agent_file, tmp_path):
    if simulator == "verilator":
        request.getfixturevalue("verilator")
    waveform = tmp_path / "new folder" / "core.vcd"
    options = ["--simulator", simulator, "--vectors", 2, "--waveform", waveform]
    assert report("simulate", "--agent", agent_file, *SMALL, *options)["mismatches"] == 0
    header, _, changes = waveform.read_text().partition("$enddefinitions")
    assert "product_0_0" in header
    assert changes.count("\n#") > 100


def test_a_mismatch_is_counted_and_fails_the_command(monkeypatch, report, agent_file):
    honest = Simulator.run

    def faulty(self, words):
        run = honest(self, words)
        run.logits[1, 7] ^= 1
        return run

    monkeypatch.setattr(Simulator, "run", faulty)
    options = ["--agent", agent_file, *SMALL, "--simulator", "amaranth"]
    assert report("simulate", *options, status=1)["mismatches"] == 1


def test_the_exported_verilog_takes_new_weights_and_its_bench_catches_a_fault(
    verilator, report, agent_file, tmp_path
):
    folder = tmp_path / "with space"
    assert "bench passes" in report("export", folder, "--agent", agent_file, *SMALL)["check"]
    assert json.loads((folder / "manifest.json").read_text())["probes"] == [0, 2, 3]
    assert "module cbs_comparator" in (folder / "cbs_comparator.v").read_text()

    verilog = (folder / "deepia_core.v").read_text()
    network = random_network((3, 6, 24))
    export(
        Design(widths=network.widths, lanes=6, taps=3), network, make_vectors(network, 200), folder
    )
    assert (folder / "deepia_core.v").read_text() == verilog
    assert check_export(folder) is None

    words = (folder / "expected.mem").read_text().split()
    words[-1] = f"{int(words[-1], 16) ^ 1:04x}"
    (folder / "expected.mem").write_text("\n".join(words))
    assert "200 vectors, 1 mismatches" in check_export(folder)
    (folder / "inputs.mem").write_text("")
    assert "holds no vectors" in check_export(folder)


@pytest.mark.skipif(not shutil.which("iverilog"), reason="Icarus Verilog is not installed")
@pytest.mark.parametrize("language", ["-g2005", "-g2012"])
def test_a_four_state_simulator_meets_no_unknowns(language, tmp_path):
    network = random_network((5, 9, 2, 6))
    design = Design(widths=network.widths, lanes=6, taps=2)
    export(design, network, make_vectors(network, 10), tmp_path)
    subprocess.run(["iverilog", language, "bench.v", "deepia_core.v"], cwd=tmp_path, check=True)
    assert b"PASS" in subprocess.check_output(["vvp", "a.out", "+stall"], cwd=tmp_path)


def test_a_preloaded_export_needs_no_load(report, tmp_path):
    quantise(small_agent()).save(tmp_path / "integer.npz")
    found = report("export", tmp_path, "--quantised", tmp_path / "integer.npz", *SMALL, "--preload")
    assert "passes" in found["check"]
    assert "PARAMETER_WORDS = 0;" in (tmp_path / "bench.v").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("simulate --vectors 0", "vectors must be an integer from 1"),
        ("simulate --taps 5", "multiple of taps"),
        ("simulate --agent missing.npz", "missing.npz"),
        ("simulate --scenario city.toml", "go with --agent"),
        ("simulate --simulator verilator", "Verilator 5 or later"),
        ("synth --config wide --family ecp5", "156 multipliers and this core needs 1,024"),
    ],
)
def test_bad_input_ends_in_one_line(arguments, cause, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(arguments.split()) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_floorplan_has_a_site_for_each_multiplier_of_any_core_that_fits():
    for taps in range(1, 13):
        for lanes in range(taps, 156 // taps + 1, taps):
            sites = multiplier_sites(Design(widths=(6, 24), lanes=lanes, taps=taps))
            assert len(set(sites)) == lanes * taps


def test_the_floorplan_puts_a_lanes_weights_beside_its_multipliers():
    design = Design.named("fast")
    cells = {
        "renamed": {"type": "MULT18X18D", "connections": {"A0": [9], "B0": [5]}, "attributes": {}},
        "dut.core.tile_3.weights_1.0.0": {"type": "DP16KD", "attributes": {}},
    }
    nets = {"dut.core.tile_3.weight_1_2": {"bits": [5, 6]}}
    pin_blocks(design, {"cells": cells, "netnames": nets})
    assert [cell["attributes"]["BEL"] for cell in cells.values()] == [
        "X97/Y34/MULT18_1",
        "X96/Y46/EBR0",
    ]


def test_the_example_ends_with_the_papers_comparison(verilator):
    example = Path(__file__).parents[2] / "examples" / "fpga_in_the_loop.py"
    output = subprocess.check_output([sys.executable, example, "--quick"], text=True)
    assert "\n0 of the core's answers differ" in output
    assert [line.split()[-2:] for line in output.splitlines()[-3:]] == [
        ["3.79", "yes"],
        ["0.06", "yes"],
        ["0.23", "no"],
    ]
