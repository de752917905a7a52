"""Verilog, memory files, test vectors and a self-checking bench."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

import numpy as np
from amaranth.back import verilog
from numpy.typing import ArrayLike

from mmwave_fpga.design import Design
from mmwave_fpga.image import parameter_words
from mmwave_fpga.network import IntegerNetwork
from mmwave_fpga.rtl.axi import AxiStream
from mmwave_fpga.rtl.comparator import Comparator
from mmwave_fpga.rtl.core import Core
from mmwave_gym import files

FORMAT_VERSION = 1
TOP = "deepia_core"


def _verilog(component: AxiStream | Comparator, name: str) -> str:
    """Verilog-2005 that also simulates rightly when it is compiled as SystemVerilog.

    Yosys counts on registers' initial values to wake each `always @*` at time 0. SystemVerilog
    makes no event of them, so the logic would start out unknown. An `initial` mends each of the
    two forms: blocks that watch a dummy register, and blocks of one assignment.
    """
    text = verilog.convert(component, name=name, emit_src=False)
    mend = r"\g<0> `ifndef SYNTHESIS initial {} `endif"
    text = re.sub(r"reg (\\\$auto\$verilog_backend\S+) += 0;", mend.format(r"\1 = 1;"), text)
    return re.sub(r"always @\*\n +(.* = .*;)", mend.format(r"\1"), text)


def core_verilog(design: Design, *, preload: IntegerNetwork | None = None) -> str:
    """The module `deepia_core`: the core in its AXI4-Stream wrapper."""
    return _verilog(AxiStream(Core(design, preload=preload)), TOP)


def packaged_verilog(name: str) -> str:
    """One of the Verilog files that come with the package."""
    return resources.files("mmwave_fpga").joinpath(name).read_text(encoding="ascii")


def bench_verilog(design: Design, *, preloaded: bool = False) -> str:
    """The module `bench`, for the core of `design`."""
    text = packaged_verilog("bench.v")
    values = {
        "INPUTS": design.widths[0],
        "OUTPUTS": design.widths[-1],
        "PARAMETER_WORDS": 0 if preloaded else design.parameter_words,
        "CYCLES": design.cycles,
    }
    for name, value in values.items():
        text = text.replace(f"@{name}@", str(value))
    return text


def memory_text(words: ArrayLike) -> str:
    """16-bit two's complement words in hexadecimal, one a line, as `$readmemh` reads them."""
    return np.asarray(words).astype(">i2").tobytes().hex("\n", 2) + "\n"


def export(
    design: Design,
    network: IntegerNetwork,
    vectors: ArrayLike,
    folder: files.PathLike,
    *,
    probes: Sequence[int] | None = None,
    features: Mapping[str, object] | None = None,
    preload: bool = False,
) -> list[Path]:
    """Write the core, `network`'s parameters, and a bench that checks them on `vectors`.

    With `probes`, the sweep's comparator is written too. With `preload`, the core powers up
    holding `network`; otherwise its Verilog does not depend on the weights. `features` goes into
    the manifest, for the host. Returns the files.
    """
    inputs = network.check_inputs(vectors)
    parameters = parameter_words(design, network)
    logits = network.logits(inputs)
    manifest = {
        "format_version": FORMAT_VERSION,
        "widths": design.widths,
        "lanes": design.lanes,
        "taps": design.taps,
        "multipliers": design.multipliers,
        "cycles": design.cycles,
        "parameter_words": design.parameter_words,
        "preloaded": preload,
        "probes": None if probes is None else list(map(int, probes)),
        "features": features and dict(features),
        "input_fraction_bits": network.input_fraction_bits,
        "logit_fraction_bits": network.logit_fraction_bits,
        "vectors": len(inputs),
    }
    texts = {
        f"{TOP}.v": core_verilog(design, preload=network if preload else None),
        "bench.v": bench_verilog(design, preloaded=preload),
        "parameters.mem": memory_text(parameters),
        "inputs.mem": memory_text(inputs),
        "expected.mem": memory_text(np.column_stack([logits.argmax(axis=1), logits])),
        "manifest.json": json.dumps(manifest, indent=2) + "\n",
    }
    if probes is not None:
        texts["cbs_comparator.v"] = _verilog(Comparator(probes), "cbs_comparator")
    return write_texts(folder, texts)


def write_texts(folder: files.PathLike, texts: Mapping[str, str]) -> list[Path]:
    """Write each text into `folder` under its name."""
    for name, text in texts.items():
        with files.atomic_path(Path(folder, name)) as scratch:
            scratch.write_text(text, encoding="ascii")
    return [Path(folder, name) for name in texts]
