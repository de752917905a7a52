"""The one file format of agents and checkpoints: an `.npz` of arrays with a JSON header."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mmwave_gym.files import PathLike, atomic_path

FORMAT_VERSION = 1
MAX_BYTES = 2**30


def write(
    path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write a file of the given `kind` under exactly this name, whole or not at all."""
    text = json.dumps({"format": f"mmwave-agents {kind}", "version": FORMAT_VERSION, **header})
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read(path: PathLike, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays of a file of the given `kind`. Nothing is unpickled."""
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                assert archive.zip is not None
                size = sum(member.file_size for member in archive.zip.infolist())
                if size > MAX_BYTES:
                    raise ValueError(f"it unpacks to {size:,} bytes, over {MAX_BYTES:,}")
                arrays = dict(archive)
            header = json.loads(arrays.pop("header").tobytes())
            found, version = header["format"], header["version"]
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} is not a whole mmwave-agents {kind} file: {error}") from None
    if found != f"mmwave-agents {kind}":
        raise ValueError(f"{path} is a file of the kind {found!r}, and no {kind}")
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads version "
            f"{FORMAT_VERSION}; upgrade mmwave-gym"
        )
    return header, arrays
