"""Builds and runs the Verilog bench with Verilator. Builds are cached."""

import hashlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path

from mmwave_fpga.design import Design
from mmwave_fpga.exporter import TOP, bench_verilog, core_verilog, write_texts
from mmwave_gym import files

_SOURCES = ("bench.v", f"{TOP}.v")
_OPTIONS = [
    *("--binary", "--top-module", "bench", "--timescale", "1ns/1ns", "-Wno-fatal", "-Wno-lint"),
    # Short functions in one file, lightly optimised, compile several times sooner and run as fast.
    *("-j", "0", "--output-split-cfuncs", "200"),
    *("-MAKEFLAGS", "VM_PARALLEL_BUILDS=0 OPT_FAST=-Og OPT_GLOBAL=-Og"),
]


def version() -> tuple[int, ...]:
    """Verilator's major and minor version, or nothing if it is not installed."""
    if shutil.which("verilator") is None:
        return ()
    return tuple(map(int, re.findall(r"\d+", call(["verilator", "--version"], None))[:2]))


def require() -> None:
    if version() < (5, 0):
        raise FileNotFoundError("Verilator 5 or later is not on PATH (apt install verilator)")


def bench_for(design: Design, *, trace: bool) -> Path:
    """The compiled bench and core. The key covers what makes the Verilog, which is slow to make."""
    package = sorted(p for p in Path(__file__).parent.rglob("*") if p.suffix in (".py", ".v"))
    key = design, metadata.version("amaranth"), [path.read_bytes() for path in package]
    return _built(
        key,
        lambda: dict(zip(_SOURCES, (bench_verilog(design), core_verilog(design)), strict=True)),
        ["--trace", "-DWAVEFORM"] if trace else [],
    )


def check_export(folder: files.PathLike) -> str | None:
    """Run the bench that `export` wrote to `folder`, with and without stalls.

    Returns None if it passes, and otherwise what it printed.
    """
    require()
    sources = {name: Path(folder, name).read_text(encoding="ascii") for name in _SOURCES}
    bench = _built(sources, lambda: sources, [])
    for arguments in ([], ["+stall"]):
        done = subprocess.run([bench, *arguments], cwd=folder, capture_output=True, text=True)
        if done.returncode or "PASS" not in done.stdout.split():
            return done.stdout + done.stderr
    return None


def _built(key: object, sources: Callable[[], Mapping[str, str]], options: list[str]) -> Path:
    digest = hashlib.sha256(repr((key, _OPTIONS, options, version())).encode()).hexdigest()
    executable = (files.cache_folder() / "verilator" / digest[:32]).absolute()
    if not executable.exists():
        with tempfile.TemporaryDirectory() as name, files.atomic_path(executable) as scratch:
            write_texts(name, sources())
            call(["verilator", *_OPTIONS, *options, *_SOURCES], name)
            shutil.copy(Path(name, "obj_dir", "Vbench"), scratch)
    return executable


def call(command: list[str], folder: files.PathLike | None) -> str:
    """The output of Verilator or of a bench that it built."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        output = (done.stderr or done.stdout).strip()[-1000:]
        raise ChildProcessError(f"the Verilator simulation failed: {output}")
    return done.stdout
