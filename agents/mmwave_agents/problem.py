"""An environment ID with its keywords: where an agent gets its experience."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from mmwave_gym import checks
from mmwave_gym.adapters import BatchEnv, native_vector_env
from mmwave_gym.registration import ENVIRONMENTS


def derive_seed(seed: int, purpose: str, index: int = 0) -> int:
    """A 63-bit seed for one purpose. Copy i of a batch takes seed + i, so 0 and 1 would overlap."""
    seed = checks.integer("seed", seed, 0, 2**128)
    sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), index))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 1


def task_and_source(env_id: str) -> tuple[str, str]:
    """The names of the task and of the source behind an ID."""
    return ENVIRONMENTS[
        checks.choice("env_id", str(env_id).removeprefix("mmwave_gym:"), ENVIRONMENTS)
    ]


def family(task: Any) -> str:
    """The package of a task's scores, and its table of agents: its kind, or "nr"."""
    return "nr" if hasattr(task.settings, "procedures") else task.kind


class Problem:
    """Makes batches of one environment, on any split. Its source is read or built once."""

    def __init__(self, env_id: str, keywords: Mapping[str, Any]) -> None:
        self.env_id = env_id
        users = checks.integer("users", keywords.get("users", 1), 1, 10**9)
        batch = native_vector_env(env_id, users, **keywords).batch
        self.task, self.source, self.split = batch.task, batch.source, batch.split
        self.finite: bool = batch.finite

    @property
    def held_out(self) -> tuple[str, str]:
        """The splits on which to fit and to compare candidates. They never overlap."""
        overlaps = self.split == "validation" or (self.split == "all" and self.finite)
        return "train" if overlaps else self.split, "validation"

    @property
    def identity(self) -> dict[str, Any]:
        """Plain values that differ whenever the experience would."""
        return {"task": asdict(self.task), "split": self.split}

    def keywords(self, **changes: Any) -> dict[str, Any]:
        """Keywords that make this environment again, under `changes`."""
        return {
            "source": self.source,
            "split": self.split,
            **self.task.settings.keywords(**changes),
        }

    def changed(self, **changes: Any) -> "Problem":
        return Problem(self.env_id, self.keywords(**changes))

    def make(self, copies: int, **changes: Any) -> BatchEnv:
        """A batch that shows the truth in its `info`, and that resets only when told to."""
        keywords = self.keywords(
            **{"privileged": True, "autoreset_mode": AutoresetMode.DISABLED, **changes}
        )
        return native_vector_env(self.env_id, copies, **keywords)
