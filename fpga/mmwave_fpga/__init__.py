"""Hardware that runs a trained beam predictor."""

from typing import TYPE_CHECKING

from mmwave_gym.lazy import lazy_exports

if TYPE_CHECKING:
    from mmwave_fpga.agents import HardwareAgent, IntegerAgent, load, quantise
    from mmwave_fpga.design import Design
    from mmwave_fpga.exporter import core_verilog, export
    from mmwave_fpga.image import parameter_words
    from mmwave_fpga.network import IntegerLayer, IntegerNetwork
    from mmwave_fpga.quantiser import quantise_layers
    from mmwave_fpga.rtl.axi import AxiStream
    from mmwave_fpga.rtl.comparator import Comparator
    from mmwave_fpga.rtl.core import Core
    from mmwave_fpga.simulation import Simulator, simulate_comparator
    from mmwave_fpga.synthesis import synthesise
    from mmwave_fpga.vectors import coverage, make_vectors
    from mmwave_fpga.verilator import check_export

__all__ = [
    "AxiStream",
    "Comparator",
    "Core",
    "Design",
    "HardwareAgent",
    "IntegerAgent",
    "IntegerLayer",
    "IntegerNetwork",
    "Simulator",
    "check_export",
    "core_verilog",
    "coverage",
    "export",
    "load",
    "make_vectors",
    "parameter_words",
    "quantise",
    "quantise_layers",
    "simulate_comparator",
    "synthesise",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "agents": ["HardwareAgent", "IntegerAgent", "load", "quantise"],
        "design": ["Design"],
        "exporter": ["core_verilog", "export"],
        "image": ["parameter_words"],
        "network": ["IntegerLayer", "IntegerNetwork"],
        "quantiser": ["quantise_layers"],
        "rtl.axi": ["AxiStream"],
        "rtl.comparator": ["Comparator"],
        "rtl.core": ["Core"],
        "simulation": ["Simulator", "simulate_comparator"],
        "synthesis": ["synthesise"],
        "vectors": ["coverage", "make_vectors"],
        "verilator": ["check_export"],
    },
)
