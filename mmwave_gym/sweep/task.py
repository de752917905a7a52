"""The settings and the frozen description of a sweep task."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from mmwave_gym import checks
from mmwave_gym.radio.measurement import level_to_dbm
from mmwave_gym.task import Task

MAX_PROBES = 16_384
DEFAULT_BUDGET = 7


def evenly_spaced(count: int, beams: int) -> tuple[int, ...]:
    """The paper's manually selected beams (MSB): floor(beams * j / count)."""
    count = checks.integer("count", count, 1, MAX_PROBES)
    return tuple(beams * j // count for j in range(count))


@dataclass(frozen=True, kw_only=True, init=False)
class SweepSettings:
    """How a receiver is probed and a choice is rewarded.

    Attributes:
        budget: probes in an episode.
        probes: a fixed sweep that `reset` makes, in place of `budget` and `beams_per_step`.
        beams_per_step: probes in one action; it must divide `budget`.
        snapshots: measurements averaged, in dB, for each probe.
        reward: "hit" (1 for the best beam) or "power_loss" (minus the dB lost).
    """

    budget: int
    probes: tuple[int, ...] | None
    beams_per_step: int
    snapshots: int
    reward: str

    def __init__(
        self,
        *,
        budget: int | None = None,
        probes: Sequence[int] | np.ndarray | None = None,
        beams_per_step: int = 1,
        snapshots: int = 1,
        reward: str = "hit",
    ) -> None:
        if probes is not None:
            if np.ndim(probes) != 1 or not 1 <= len(probes) <= MAX_PROBES:
                raise ValueError(
                    f"probes must be a list of 1 to {MAX_PROBES:,} beams, got {probes!r:.80}; "
                    "to give their number, use budget="
                )
            probes = tuple(checks.integer("each of probes", b, 0, MAX_PROBES) for b in probes)
            if budget not in (None, len(probes)) or beams_per_step != 1:
                raise ValueError(
                    "probes replaces budget and beams_per_step, so give one or the other; got "
                    f"{len(probes)} probes, budget={budget!r}, beams_per_step={beams_per_step!r}"
                )
            budget = len(probes)
        budget = checks.integer(
            "budget", DEFAULT_BUDGET if budget is None else budget, 1, MAX_PROBES
        )
        if budget % checks.integer("beams_per_step", beams_per_step, 1, budget):
            raise ValueError(f"beams_per_step must divide budget ({budget}), got {beams_per_step}")
        vars(self).update(
            budget=budget,
            probes=probes,
            beams_per_step=int(beams_per_step),
            snapshots=checks.integer("snapshots", snapshots, 1, 1_000_000),
            reward=checks.choice("reward", reward, ("hit", "power_loss")),
        )

    @property
    def rounds(self) -> int:
        """How many steps of an episode are probes."""
        return 0 if self.probes is not None else self.budget // self.beams_per_step

    def keywords(self, **changes: Any) -> dict[str, Any]:
        """These settings as keywords for `gym.make`, under `changes`.

        A change to one way of probing drops what was set for the other.
        """
        kept = asdict(self)
        if changes.get("probes") is not None:
            del kept["budget"], kept["beams_per_step"]
        elif changes.keys() & {"budget", "beams_per_step"}:
            del kept["probes"]
        return {**kept, **changes}


@dataclass(frozen=True, kw_only=True)
class SweepTask(Task[SweepSettings]):
    """A sweep task, and how to read its observations."""

    kind: ClassVar[str] = "sweep"
    settings_class: ClassVar[type] = SweepSettings

    def __post_init__(self) -> None:
        if self.settings.probes is not None and max(self.settings.probes) >= self.beams:
            raise ValueError(
                f"probes must be beams from 0 to {self.beams - 1}, got {max(self.settings.probes)}"
            )

    @property
    def observation_size(self) -> int:
        return 2 * self.beams

    def measured_dbm(self, observations: np.ndarray) -> np.ndarray:
        """Each beam's mean measured power, (..., N). It means nothing where unprobed."""
        return level_to_dbm(observations[..., : self.beams])

    def probe_counts(self, observations: np.ndarray) -> np.ndarray:
        """How often each beam was probed, (..., N)."""
        return observations[..., self.beams :]
