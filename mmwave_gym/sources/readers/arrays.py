"""Recordings from NumPy and MATLAB files. Sizes are checked first, and nothing is unpickled."""

import math
import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from mmwave_gym.checks import MAX_VALUES
from mmwave_gym.sources.readers.options import (
    FORMAT_KEY,
    Options,
    Part,
    listed,
    require_known_format,
)
from mmwave_gym.sources.readers.power import store_db
from mmwave_gym.sources.recording import check_table

SUFFIXES = (".npy", ".npz", ".mat")
_BLOCK_VALUES = 1_000_000
_SPILLED_VALUES = 20_000_000
_MAX_LABEL_BYTES = 4_000_000_000
_LABELS = {
    "sequence": ("sequence", "seq_index"),
    "cell": ("cell",),
    "position_m": ("position_m",),
    "step_s": ("step_s",),
}
_NO_POWER = re.compile(r"(?i)(.*[._])?(pos(ition)?s?(_m)?|loc(ation)?s?|xyz?|coord\w*|gps)")
_PICKLED = "it holds pickled objects, which are never loaded"
_MATLAB_NUMBERS = re.compile(r"double|single|u?int\d+")


class _DamagedError(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Variable:
    """An array that is yet to be read. `blocks` yields its values flat, in `order`."""

    shape: tuple[int, ...]
    dtype: np.dtype
    order: Any
    blocks: Callable[[], Iterator[np.ndarray]]

    def whole(self, name: str) -> np.ndarray:
        if math.prod(self.shape) * self.dtype.itemsize > _MAX_LABEL_BYTES:
            raise ValueError(f"{name} has shape {self.shape}, which is too large for labels")
        flat = np.concatenate([np.empty(0, self.dtype), *self.blocks()])
        return flat.reshape(self.shape, order=self.order)


def read_arrays(path: Path, options: Options) -> Part:
    options.refuse(path, "an array", "carrier_hz", "beam_column", "time_column", "scan_s")
    with _opened(path) as variables:
        exported = FORMAT_KEY in variables
        if exported:
            require_known_format(path, variables[FORMAT_KEY].whole(FORMAT_KEY).tolist())
        available = [name for name in variables if name]
        sources = {}
        for keyword, usual in _LABELS.items():
            names = options.named(keyword, path, available)
            if getattr(options, keyword) is None:
                names = [name for name in usual if name in variables][:1]
            if names:
                sources[keyword] = names
        name = _power_name(path, variables, options, {n for ns in sources.values() for n in ns})
        variable = variables[name]
        if variable.dtype.hasobject:
            raise _DamagedError(_PICKLED)
        shape = variable.shape
        if len(shape) > 2:
            shape = tuple(length for length in shape if length != 1)
        check_table(f"{name} in {path}" if name else str(path), shape, variable.dtype)
        flat, first = np.empty(math.prod(shape), np.float32), 0
        for block in variable.blocks():
            check_table(str(path), shape, block.dtype)
            store_db(path, block, options, flat[first : first + len(block)])
            first += len(block)
        labels = {
            keyword: _label(keyword, [variables[name].whole(name) for name in names])
            for keyword, names in sources.items()
        }
    notes = {"format": f"an array of shape {variable.shape}{f', {name!r}' if name else ''}"}
    notes |= {keyword: f"from {listed(names)}" for keyword, names in sources.items()}
    return Part(
        path=path,
        power_db=flat.reshape(shape, order=variable.order),
        beam_axis=1 if exported else None,
        states_db=bool(re.search(r"(?i)_dbm?$", name)),
        labels=labels,
        notes=notes,
    )


def read_labels(keyword: str, path: Path) -> np.ndarray:
    """The one array of a file, or the one that is named after `keyword`."""
    with _opened(path) as variables:
        names = [keyword] if keyword in variables else list(variables)
        if len(names) != 1:
            raise ValueError(f"{path} must hold one array for {keyword}=, but has {listed(names)}")
        return _label(keyword, [variables[names[0]].whole(str(path))])


def _label(keyword: str, arrays: list[np.ndarray]) -> Any:
    array = arrays[0] if len(arrays) == 1 else np.column_stack([a.ravel() for a in arrays])
    if keyword == "step_s" and array.size == 1:
        return array.item()
    if keyword == "position_m" and array.ndim == 2:
        return (array if array.shape[1] in (2, 3) else array.T)[:, :2]
    if keyword == "sequence" and len(arrays) > 1:
        return np.unique(array, axis=0, return_inverse=True)[1]
    return array


def _power_name(path: Path, found: dict[str, Variable], options: Options, taken: set[str]) -> str:
    if options.power_column is not None:
        names = options.named("power_column", path, [name for name in found if name])
        if len(names) != 1:
            raise ValueError(f"power_column= must name one variable of {path}: {listed([*found])}")
        return names[0]
    if "power_db" in found or len(found) == 1:
        return "power_db" if "power_db" in found else next(iter(found))
    tables = [
        name
        for name, variable in found.items()
        if sum(length > 1 for length in variable.shape) >= 2
        and variable.dtype.kind in "fiuc"
        and not (name in taken or _NO_POWER.fullmatch(name))
    ]
    if len(tables) == 1:
        return tables[0]
    shapes = ", ".join(f"{name!r} {found[name].shape}" for name in (tables or [*found])[:20])
    if tables:
        raise ValueError(f"{path} is ambiguous: pass power_column= to choose among {shapes}")
    raise ValueError(
        f"{path} holds no table of numbers{f', only {shapes}' if shapes else ''}; "
        "save the power as a plain matrix of samples and beams"
    )


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, Variable]]:
    """The file's arrays by name. That of a `.npy` file has the name ""."""
    suffix = path.suffix.lower()
    with path.open("rb") as file, ExitStack() as stack:
        try:
            if (size := path.stat().st_size) == 0:
                raise _DamagedError("it is empty")
            if suffix == ".npy":
                yield {"": _npy(file, size)}
            else:
                yield (_npz if suffix == ".npz" else _mat)(file, stack)
        except (_DamagedError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ValueError(
                f"{path} is not a whole {suffix} file of numbers or text: {error}"
            ) from None


@contextmanager
def _parsing() -> Iterator[None]:
    """These libraries report a damaged file by errors of many classes."""
    try:
        yield
    except (ValueError, TypeError, LookupError, OSError, RuntimeError, TokenError) as error:
        raise _DamagedError(f"it is truncated, damaged or of another kind ({error})") from None


def _npy(file: IO[bytes], size: int) -> Variable:
    form = np.lib.format
    with _parsing():
        first_version = form.read_magic(file) == (1, 0)
        header = form.read_array_header_1_0 if first_version else form.read_array_header_2_0
        shape, fortran, dtype = header(file)
    count = math.prod(shape)

    def blocks() -> Iterator[np.ndarray]:
        if dtype.hasobject:
            raise _DamagedError(_PICKLED)
        for first in range(0, count, _BLOCK_VALUES):
            wanted = min(_BLOCK_VALUES, count - first)
            with _parsing():
                block = np.frombuffer(file.read(wanted * dtype.itemsize), dtype, wanted)
            yield block

    if not dtype.hasobject and count <= MAX_VALUES and file.tell() + count * dtype.itemsize > size:
        raise _DamagedError(f"it is truncated, with {size:,} bytes for shape {shape} of {dtype}")
    return Variable(shape=shape, dtype=dtype, order="F" if fortran else "C", blocks=blocks)


def _npz(file: IO[bytes], stack: ExitStack) -> dict[str, Variable]:
    with _parsing():
        archive = stack.enter_context(zipfile.ZipFile(file))
        return {
            member.filename[:-4]: _npy(stack.enter_context(archive.open(member)), member.file_size)
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }


def _mat(file: IO[bytes], stack: ExitStack) -> dict[str, Variable]:
    from scipy.io import matlab

    try:
        with _parsing():
            if matlab.matfile_version(file)[0] == 2:
                return _mat_in_hdf5(file, stack)
            found = matlab.whosmat(file)
    except matlab.MatReadError as error:
        raise _DamagedError(f"it is truncated or of another kind ({error})") from None

    def load(name: str) -> np.ndarray:
        with _parsing(), warnings.catch_warnings(action="ignore"):
            return matlab.loadmat(file, variable_names=[name])[name]

    def blocks(name: str) -> Iterator[np.ndarray]:
        array = load(name)
        if array.size < _SPILLED_VALUES:
            yield from _in_blocks(array)
            return
        # SciPy reads an array only whole. By way of the disk, it is gone before its copy is made.
        with tempfile.TemporaryFile() as spill:
            np.save(spill, np.asfortranarray(array))
            size = spill.tell()
            del array
            spill.seek(0)
            yield from _npy(spill, size).blocks()

    variables: dict[str, Variable] = {}
    for name, shape, kind in found:
        if kind == "struct" and shape == (1, 1):
            variables |= _fields(name, load(name))
        elif _MATLAB_NUMBERS.fullmatch(kind) and not name.startswith("__"):
            dtype, read = np.dtype(kind), partial(blocks, name)
            variables[name] = Variable(shape=shape, dtype=dtype, order="F", blocks=read)
    return variables


def _in_blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    flat = array.ravel("F")
    return (flat[first : first + _BLOCK_VALUES] for first in range(0, len(flat), _BLOCK_VALUES))


def _fields(name: str, value: Any) -> dict[str, Variable]:
    """The arrays within a MATLAB structure, named as MATLAB would: `drive.rsrp`."""
    if not isinstance(value, np.ndarray):
        return {}
    if value.dtype.kind in "fiuc":
        read = partial(_in_blocks, value)
        return {name: Variable(shape=value.shape, dtype=value.dtype, order="F", blocks=read)}
    variables: dict[str, Variable] = {}
    for key in (value.dtype.names or ()) if value.size == 1 else ():
        variables |= _fields(f"{name}.{key}", value[key].item())
    return variables


def _mat_in_hdf5(file: IO[bytes], stack: ExitStack) -> dict[str, Variable]:
    """Version 7.3, which stores each array with its axes reversed."""
    import h5py

    def blocks(stored: h5py.Dataset) -> Iterator[np.ndarray]:
        step = max(_BLOCK_VALUES * len(stored) // stored.size, (stored.chunks or (1,))[0])
        for first in range(0, len(stored), step):
            with _parsing():
                block = stored[first : first + step].ravel()
            yield from _in_blocks(block)

    def visit(name: str, stored: Any) -> None:
        if not isinstance(stored, h5py.Dataset) or name.startswith("#"):
            return
        kind = np.bytes_(stored.attrs.get("MATLAB_class", b"double")).decode()
        in_this_file = not (stored.external or stored.is_virtual)
        if _MATLAB_NUMBERS.fullmatch(kind) and stored.ndim >= 2 and stored.size and in_this_file:
            variables[name.replace("/", ".")] = Variable(
                shape=stored.shape[::-1],
                dtype=np.dtype(complex) if stored.dtype.names else stored.dtype,
                order="F",
                blocks=partial(blocks, stored),
            )

    variables: dict[str, Variable] = {}
    stack.enter_context(h5py.File(file, "r")).visititems(visit)
    return variables
