"""Progress bars for long work."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

_outermost = threading.Lock()


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[tqdm]:
    """A bar on standard error, for work that lasts. Bars inside another stay hidden."""
    shown = _outermost.acquire(blocking=False)
    try:
        with tqdm(
            desc=description,
            total=total,
            initial=done,
            delay=2,
            # A log keeps every update, where a terminal overwrites it.
            mininterval=0.2 if sys.stderr.isatty() else 5,
            smoothing=0,
            **({} if shown else {"disable": True}),  # type: ignore[call-overload]
        ) as bar:
            yield bar
    finally:
        if shown:
            _outermost.release()
