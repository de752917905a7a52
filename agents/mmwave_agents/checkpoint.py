"""Work that survives an interruption."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mmwave_agents import storage
from mmwave_agents.progress import progress
from mmwave_gym.files import PathLike

State = TypeVar("State")

_SAVE_EVERY_S = 2.0


class Checkpoint:
    """A file with the finished parts of one job. Without a path, they stay in memory.

    `identity` holds plain values that describe the job. Another job's file is refused, and kept.
    """

    def __init__(self, path: PathLike | None, identity: Mapping[str, Any]) -> None:
        self._path = path
        self._identity = json.loads(json.dumps(identity))
        self._results: dict[str, Any] = {}
        self._arrays: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()
        if path is not None and Path(path).exists():
            header, self._arrays = storage.read(path, "checkpoint")
            self._results = header["results"]
            if other := [k for k, v in self._identity.items() if header["identity"].get(k) != v]:
                raise ValueError(
                    f"{path} belongs to a run with another {' and '.join(other)}; "
                    "name a new file, or delete this one to start again"
                )
        else:
            # A file that cannot be written should fail before the work, not after it.
            self._keep({}, {})

    def _keep(self, results: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        with self._lock:
            self._results.update(results)
            self._arrays.update(arrays)
            if self._path is not None:
                header = {"identity": self._identity, "results": self._results}
                storage.write(self._path, "checkpoint", header, self._arrays)

    def once(self, key: str, compute: Callable[[], Any]) -> Any:
        """The plain value that `compute` returns, unless it is already kept under `key`."""
        if key not in self._results:
            self._keep({key: json.loads(json.dumps(compute()))}, {})
        return self._results[key]

    def iterate(
        self, key: str, state: State, stages: int, advance: Callable[[State, int], State]
    ) -> State:
        """Pass a tree of arrays through `advance(state, stage)` for each stage still to do."""
        import jax

        leaves, tree = jax.tree.flatten(state)
        names = [f"{key}/{index}" for index in range(len(leaves))]
        done = self._results.get(key, 0)
        if done:
            state = jax.tree.unflatten(tree, [self._arrays[name] for name in names])
        saved_at = time.monotonic()
        with progress(key, stages, done) as bar:
            for stage in range(done, stages):
                state = jax.block_until_ready(advance(state, stage))
                if stage + 1 == stages or time.monotonic() - saved_at > _SAVE_EVERY_S:
                    arrays = dict(zip(names, map(np.array, jax.tree.leaves(state)), strict=True))
                    self._keep({key: stage + 1}, arrays)
                    saved_at = time.monotonic()
                bar.update()
        return state
