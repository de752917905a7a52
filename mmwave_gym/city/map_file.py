"""A radio map on disk: found by a hash of all that decides it, checked, and traced if need be.

The file is a line of text with the format, the key and a checksum, then the grid of row numbers as
int32, then the rows as float32. Until it is whole it has another suffix, and in place of that line
the number of finished rows and their checksum, so that an interrupted build goes on from there.
"""

import os
import shutil
import struct
import zlib
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from mmwave_gym.files import cache_folder
from mmwave_gym.fingerprints import digest

if TYPE_CHECKING:
    from mmwave_gym.city.scenario import Scenario

FORMAT = 1
_HEADER_BYTES = 64
_PROGRESS = struct.Struct("<QI")
# Working memory for each point of the grid while a map is traced.
_BYTES_A_POINT = 160
_PHYSICS = {
    "city": "beam_power buildings bundles coverage fields mesh pattern_power search sightings "
    "station tracer visibility walk",
    "radio": "arrays codebooks constants diffraction materials measured_pattern phase_shifters",
}

Tables = tuple[np.ndarray, np.ndarray]


@cache
def _physics_digest() -> str:
    """A map is never reused once the code that traced it has changed."""
    package = Path(__file__).parents[1]
    files = [f"{folder}/{name}.py" for folder, names in _PHYSICS.items() for name in names.split()]
    return digest(*((package / file).read_bytes() for file in files))


def map_path(scenario: "Scenario") -> Path:
    key = digest(FORMAT, _physics_digest(), scenario.fingerprint, scenario.area_m)
    return cache_folder() / "maps" / f"{key}.map"


def load_or_trace(
    scenario: "Scenario",
    origin_m: tuple[float, float],
    shape: tuple[int, int],
    progress: bool,
    threads: int | None,
) -> Tables:
    """The grid of row numbers and the table of power, both memory-mapped and read-only."""
    path, beams = map_path(scenario), len(scenario.cells)
    if tables := _load(path, shape, beams):
        return tables
    _check_memory(scenario, shape)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not _load(path, shape, beams):  # another process may have been tracing it
                _trace(scenario, origin_m, shape, path, progress, threads)
    except OSError as error:
        raise OSError(
            f"cannot store the radio map ({error}); set MMWAVE_GYM_CACHE to a folder that can"
        ) from error
    if tables := _load(path, shape, beams):
        return tables
    raise OSError(f"the radio map {path} does not read back as it was written")


def _header(path: Path, checksum: int) -> bytes:
    return f"mmwave-gym map {FORMAT} {path.stem} {checksum:08x}\n".encode().ljust(_HEADER_BYTES)


def _load(path: Path, shape: tuple[int, int], beams: int) -> Tables | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return _open(path, shape, beams, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=8)
def _open(
    path: Path, shape: tuple[int, int], beams: int, version: tuple[int, ...]
) -> Tables | None:
    """Map a file if it is whole. A process checks each `version` of it only once."""
    start = _HEADER_BYTES + 4 * shape[0] * shape[1]
    if version[1] <= start:
        return None
    data = np.memmap(path, np.uint8, "r")
    if data[:_HEADER_BYTES].tobytes() != _header(path, zlib.crc32(data[_HEADER_BYTES:].data)):
        return None
    grid, table = data[_HEADER_BYTES:start].view("<i4"), data[start:].view("<f4")
    return grid.reshape(shape), table.reshape(-1, beams)


def _memory_bytes() -> int:
    """The machine's memory, or its container's if that is less."""
    limits = [2**34]
    if hasattr(os, "sysconf"):
        limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (limit := container.read_text().strip()).isdigit():
        limits.append(int(limit))
    return min(limits)


def _check_memory(scenario: "Scenario", shape: tuple[int, int]) -> None:
    beams = len(scenario.cells)
    needed, memory = shape[0] * shape[1] * (4 * beams + _BYTES_A_POINT), _memory_bytes()
    if needed > 0.75 * memory or shape[0] * shape[1] >= 2**31:
        raise ValueError(
            f"a map of {shape[1]:,} x {shape[0]:,} points and {beams:,} beams needs up to "
            f"{needed / 1e9:,.1f} GB, too much for {memory / 1e9:.1f} GB of memory; raise "
            f"resolution_m from {scenario.resolution_m:g}, or narrow bounds_m"
        )


def _trace(
    scenario: "Scenario",
    origin_m: tuple[float, float],
    shape: tuple[int, int],
    path: Path,
    progress: bool,
    threads: int | None,
) -> None:
    from mmwave_gym.city.coverage import outdoor_points, trace_power

    outdoors, points = outdoor_points(scenario, origin_m, shape)
    grid = np.where(outdoors, outdoors.cumsum() - 1, -1).astype("<i4")
    row_bytes, start = 4 * len(scenario.cells), _HEADER_BYTES + grid.nbytes
    # Tracing happens under the lock, so this file is ours, and any rows in it are an earlier try's.
    partial = path.with_suffix(".partial")
    if _load(partial, shape, len(scenario.cells)):
        partial.replace(path)
        return
    partial.touch()
    needed, kept = start + row_bytes * len(points), partial.stat().st_size
    if needed > (free := shutil.disk_usage(path.parent).free + kept):
        raise OSError(
            f"it takes {needed / 1e6:,.0f} MB, and {path.parent} has {free / 1e6:,.0f} free"
        )
    with partial.open("rb+") as file:
        done, checksum = _finished_rows(file, grid, row_bytes)
        file.seek(_HEADER_BYTES)
        file.write(grid.data)
        file.truncate(start + done * row_bytes)
        with tqdm(
            desc="Tracing the radio map",
            total=len(points),
            initial=done,
            unit="point",
            mininterval=1,
            disable=not progress,
        ) as bar:
            for block in trace_power(scenario, points[done:], threads):
                data = block.astype("<f4").tobytes()
                file.seek(0, os.SEEK_END)
                file.write(data)
                done, checksum = done + len(block), zlib.crc32(data, checksum)
                file.seek(0)
                file.write(_PROGRESS.pack(done, checksum))
                file.flush()
                bar.update(len(block))
        file.seek(0)
        file.write(_header(path, checksum))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _finished_rows(file: BinaryIO, grid: np.ndarray, row_bytes: int) -> tuple[int, int]:
    """How many rows an interrupted build has left whole, and the checksum up to their end."""
    fresh = checksum = zlib.crc32(grid.data)
    rows, expected = _PROGRESS.unpack(file.read(_PROGRESS.size).ljust(_PROGRESS.size, b"\0"))
    file.seek(_HEADER_BYTES + grid.nbytes)
    left = rows * row_bytes
    while data := file.read(min(left, 2**24)):
        left, checksum = left - len(data), zlib.crc32(data, checksum)
    return (rows, checksum) if (left, checksum) == (0, expected) else (0, fresh)
