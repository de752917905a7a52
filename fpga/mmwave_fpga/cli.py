"""The `mmwave-fpga` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mmwave_agents
from mmwave_fpga.design import CONFIGS, PAPER_WIDTHS, Design
from mmwave_gym import command
from mmwave_gym.arguments import add_data_arguments, data_keywords

if TYPE_CHECKING:
    from mmwave_fpga.agents import IntegerAgent

# Amaranth's simulator manages a few inferences a second, and Verilator thousands.
_DEFAULT_VECTORS = {"verilator": 1000, "amaranth": 10}
_WAVEFORM_VECTORS = 2


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="mmwave-fpga", description="From a trained DeepIA agent to checked Verilog."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    simulate = _subcommand(commands, "simulate", _simulate, "check the core against the model")
    _checking_options(simulate)
    simulate.add_argument(
        "--waveform",
        type=Path,
        metavar="FILE",
        help=f"write the first {_WAVEFORM_VECTORS} inferences as a VCD file",
    )

    export = _subcommand(
        commands, "export", _export, "write Verilog, memory files, test vectors and a bench"
    )
    export.add_argument("folder", type=Path, help="where to write them")
    _checking_options(export)
    export.add_argument("--preload", action="store_true", help="power up holding the weights")
    export.add_argument("--no-check", action="store_true", help="do not simulate the result")

    synth = _subcommand(commands, "synth", _synth, "count resources, and place and route")
    synth.add_argument(
        "--family",
        choices=["ecp5", "ultrascale"],
        help="only ecp5 is routed (default: ecp5, if it has enough multipliers)",
    )
    synth.add_argument("--no-route", action="store_true", help="stop after counting resources")
    synth.add_argument("--seed", type=int, default=1, help="of the placer (default: 1)")
    synth.add_argument(
        "--folder",
        type=Path,
        help="for the netlist, logs and reports (default: build/synth-CONFIG)",
    )
    return command.run(parser, arguments)


def _subcommand(commands: Any, name: str, handler: Any, summary: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(handler=handler)
    parser.add_argument("--config", choices=CONFIGS, default="fast", help="(default: fast)")
    parser.add_argument("--lanes", type=int, help="neurons at once, in place of the config's")
    parser.add_argument("--taps", type=int, help="inputs of each a cycle, in place of the config's")
    agent = parser.add_mutually_exclusive_group()
    agent.add_argument(
        "--agent",
        type=Path,
        metavar="FILE",
        help="a saved DeepIA agent (default: the shipped 6-input deepia-paper)",
    )
    agent.add_argument("--quantised", type=Path, metavar="FILE", help="a saved integer agent")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    return parser


def _checking_options(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser, "the data that --agent was trained on")
    parser.add_argument(
        "--vectors", type=int, metavar="N", help="(default: 1000; Amaranth simulates 10)"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the vectors (default: 0)")
    parser.add_argument(
        "--simulator",
        choices=["auto", "verilator", "amaranth"],
        default="auto",
        help="(default: Verilator if it is installed)",
    )


def _design(given: argparse.Namespace, widths: Sequence[int]) -> tuple[Design, dict[str, Any]]:
    """The design, and how every report begins."""
    lanes, taps = CONFIGS[given.config]
    design = Design(
        widths=tuple(widths),
        lanes=lanes if given.lanes is None else given.lanes,
        taps=taps if given.taps is None else given.taps,
    )
    named = (design.lanes, design.taps) == (lanes, taps)
    return design, {
        "config": given.config if named else f"{design.lanes}x{design.taps}",
        "network": design.shape,
        "multipliers": design.multipliers,
        "cycles": design.cycles,
    }


def _integer_agent(given: argparse.Namespace) -> "IntegerAgent":
    from mmwave_fpga.agents import load, quantise

    if (given.recording or given.scenario) and not given.agent:
        raise ValueError("--recording and --scenario go with --agent")
    data = data_keywords(given)
    if given.quantised:
        return load(given.quantised)
    if given.agent:
        return quantise(mmwave_agents.load(given.agent), **data)
    return quantise(mmwave_agents.pretrained("deepia-paper", "BeamIA-LoS-v0", budget=6))


def _vectors(given: argparse.Namespace, agent: "IntegerAgent", simulator: str) -> Any:
    from mmwave_fpga.vectors import make_vectors

    count = _DEFAULT_VECTORS[simulator] if given.vectors is None else given.vectors
    return make_vectors(agent.network, count, typical=agent.calibration, seed=given.seed)


def _check(simulator: Any, words: Any) -> tuple[dict[str, Any], int]:
    """What a simulation found, and the exit status."""
    from mmwave_fpga.vectors import coverage

    run, predicted = simulator.run(words), simulator.design.cycles
    mismatches = run.mismatches(simulator.network, words)
    return {
        "cycles": int(run.cycles.max()),
        "predicted_cycles": predicted,
        "simulator": simulator.name,
        "vectors": len(words),
        "mismatches": mismatches,
        **coverage(simulator.network, words)._asdict(),
    }, int(mismatches > 0 or (run.cycles != predicted).any())


def _simulate(given: argparse.Namespace) -> int:
    from mmwave_fpga.simulation import Simulator

    agent = _integer_agent(given)
    design, report = _design(given, agent.network.widths)
    simulator = Simulator(design, agent.network, given.simulator)
    words = _vectors(given, agent, simulator.name)
    if given.waveform:
        simulator.run(words[:_WAVEFORM_VECTORS], waveform=given.waveform)
    found, status = _check(simulator, words)
    _print(given, report | found)
    return status


def _export(given: argparse.Namespace) -> int:
    from mmwave_fpga.exporter import export
    from mmwave_fpga.simulation import Simulator
    from mmwave_fpga.verilator import check_export

    agent = _integer_agent(given)
    design, report = _design(given, agent.network.widths)
    simulator = Simulator(design, agent.network, given.simulator)
    words = _vectors(given, agent, "verilator")
    written = export(
        design,
        agent.network,
        words,
        given.folder,
        probes=agent.probes,
        features=agent.feature_constants,
        preload=given.preload,
    )
    report |= {"vectors": len(words), "files": list(map(str, written))}
    status = 0
    if given.no_check:
        report["check"] = "none"
    elif simulator.name == "verilator":
        if failure := check_export(given.folder):
            print(failure, file=sys.stderr)
            status = 1
        report["check"] = f"the bench {'FAILS' if status else 'passes'} in Verilator"
    else:
        found, status = _check(simulator, words[: _DEFAULT_VECTORS["amaranth"]])
        report["check"] = (
            f"the core {'FAILS' if status else 'passes'} {found['vectors']} vectors in Amaranth's "
            "simulator; install Verilator to check the Verilog itself"
        )
    _print(given, report)
    return status


def _synth(given: argparse.Namespace) -> None:
    from mmwave_fpga.floorplan import ECP5_MULTIPLIERS
    from mmwave_fpga.synthesis import synthesise

    design, report = _design(given, _widths(given))
    family = given.family or ("ecp5" if design.multipliers <= ECP5_MULTIPLIERS else "ultrascale")
    folder = given.folder or Path("build", f"synth-{report['config']}")
    found = asdict(
        synthesise(design, folder, family=family, route=not given.no_route, seed=given.seed)
    )
    resources = found.pop("resources")
    _print(given, report | found | resources | {"folder": str(folder)})


def _widths(given: argparse.Namespace) -> Sequence[int]:
    """The network's shape, which is all that synthesis depends on."""
    if not (given.agent or given.quantised):
        return PAPER_WIDTHS
    from mmwave_fpga.agents import dense_predictor, load

    agent = load(given.quantised).original if given.quantised else mmwave_agents.load(given.agent)
    layers = dense_predictor(agent).layers
    return (len(layers[0].kernel), *(len(layer.bias) for layer in layers))


def _print(given: argparse.Namespace, report: dict[str, Any]) -> None:
    if given.json:
        print(json.dumps(report))
        return
    for name, value in report.items():
        if isinstance(value, float):
            value = f"{value:.2f}"
        elif isinstance(value, list):
            value = " ".join(value)
        if value is not None:
            print(f"{name:<17} {value}")
