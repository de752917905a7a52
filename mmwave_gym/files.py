"""Where the project keeps files, and how it writes them without ever leaving half of one."""

import os
import platform
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil

from mmwave_gym.fingerprints import digest

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    """The folder of compiled kernels and radio maps: `$MMWAVE_GYM_CACHE`, or the user's cache."""
    return Path(os.environ.get("MMWAVE_GYM_CACHE") or platformdirs.user_cache_dir("mmwave-gym"))


def require_writable(path: PathLike) -> None:
    """Make the file's folder, and fail now if the file could not be written after long work."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; give the name of a file to write")
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"{target} cannot be written: its folder is read-only")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds.

    A process that is killed in the block leaves that file, until `path` is next written.
    """
    require_writable(path)
    target = Path(path)
    # A process number means something only on its own machine.
    mark = digest(platform.node(), target.name)
    for left in target.parent.glob(f".{mark}-*.partial*"):
        if not psutil.pid_exists(int(left.name.split("-")[1])):
            with suppress(OSError):
                left.unlink()
    scratch = target.with_name(f".{mark}-{os.getpid()}-{uuid.uuid4().hex}.partial{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(scratch)):
            error.filename = str(target)
        raise
    finally:
        scratch.unlink(missing_ok=True)
