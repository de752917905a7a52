"""Time and peak memory of `load_recording`, for each format and size, each in a fresh process."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import scipy.io

BEAMS = 224
# Linux's count of the peak resident memory, which unlike `getrusage` starts afresh in a child.
LOAD = """
import re, sys, time
from pathlib import Path
from mmwave_gym import load_recording
import h5py, scipy.io, mmwave_gym.sources.readers.long

def memory(kind):
    return 1024 * int(re.search(kind + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

before, started = memory("VmRSS"), time.perf_counter()
power_db = load_recording(sys.argv[1]).power_db
print(time.perf_counter() - started, (memory("VmHWM") - before) / power_db.nbytes, len(power_db))
"""


def write(path: Path, block: np.ndarray, repeats: int) -> None:
    """The same block many times over, which is quick to write and no quicker to read."""
    names = [f"beam_{beam}" for beam in range(BEAMS)]
    if path.name == "wide.csv":
        text = "".join(",".join(map(str, row)) + "\n" for row in block.tolist())
        with path.open("w") as file:
            file.writelines([",".join(names) + "\n", *[text] * repeats])
    elif path.name == "long.csv":
        with path.open("w") as file:
            file.write("time_s,pci,ssb,rsrp\n")
            ends = [[f",{b // 32},{b % 32},{v}\n" for b, v in enumerate(row)] for row in block]
            for sample in range(len(block) * repeats):
                file.write(str(sample).join(["", *ends[sample % len(block)]]))
    elif path.suffix == ".parquet":
        table = pa.table(list(np.tile(block, (10, 1)).T), names=names)
        with pyarrow.parquet.ParquetWriter(path, table.schema, use_dictionary=False) as writer:
            for _ in range(repeats // 10):
                writer.write_table(table)
    elif path.name == "v7.3.mat":
        with h5py.File(path, "w", userblock_size=512) as file:
            file["power"] = np.tile(block.T, repeats)
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    elif path.suffix == ".mat":
        scipy.io.savemat(path, {"power": np.tile(block.T, repeats).T})
    else:
        (np.save if path.suffix == ".npy" else np.savez)(path, np.tile(block, (repeats, 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    files = ["power.npy", "power.npz", "v7.mat", "v7.3.mat", "wide.parquet", "wide.csv"]
    parser.add_argument("--files", nargs="+", default=files, choices=[*files, "long.csv"])
    parser.add_argument("--samples", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()

    block = np.random.default_rng(0).normal(-90, 12, (1000, BEAMS)).round(1)
    print(f"{'file':<14}{'samples':>10}{'MB':>7}{'s':>7}{'ns a value':>12}{'peak / table':>14}")
    for name in arguments.files:
        for samples in arguments.samples:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                write(path, block, samples // len(block))
                printed = subprocess.check_output([sys.executable, "-c", LOAD, path], text=True)
                seconds, peak, loaded = map(float, printed.split())
                print(
                    f"{name:<14}{loaded:>10,.0f}{path.stat().st_size / 1e6:>7,.0f}{seconds:>7.1f}"
                    f"{1e9 * seconds / loaded / BEAMS:>12.1f}{peak:>14.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
