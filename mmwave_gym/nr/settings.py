"""The settings of the NR procedures. Times are in ms, whatever the length of a step."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar

from mmwave_gym import checks
from mmwave_gym.handover.task import HandoverSettings
from mmwave_gym.sources.source import UnknownSettingError

MODES = ("command", "conditional", "ltm")
MAX_USERS = 1_000_000

_THERMAL_NOISE_DBM_PER_HZ = -174.0
_TIME_MS, _LEVEL_DB = (0.0, 100_000.0), (-60.0, 60.0)


@dataclass(frozen=True, kw_only=True)
class Procedures:
    """What stands between a request and its effect. docs/nr.md explains each setting.

    `fading_db` and `blockages_per_s` default to 2 and 0.1 in a city, and to 0 in a recording,
    which holds its own.
    """

    mode: str = "command"
    ssb_period_ms: float = 20.0

    # L1 reports (TS 38.214 5.2.1.4.2)
    reported_cells: int = 4
    reported_beams: int = 2
    quantised: bool = True
    report_delay_ms: float = 20.0

    # Changes of beam and of cell
    beam_switch_ms: float = 3.0
    preparation_ms: float = 50.0
    execution_ms: float = 40.0
    ltm_execution_ms: float = 25.0
    t304_ms: float = 200.0
    max_candidates: int = 8
    ping_pong_ms: float = 1000.0

    # The terminal's own event A3 (TS 38.331 5.5.3.2 and 5.5.4.4)
    filter_coefficient: int = 4
    measurement_period_ms: float = 40.0
    a3_offset_db: float = 5.0
    hysteresis_db: float = 1.0
    time_to_trigger_ms: float = 0.0

    # Radio link monitoring (TS 38.133 8.1, TS 38.331 5.3.10)
    qout_db: float = -8.0
    qin_db: float = -6.0
    t_evaluate_out_ms: float = 200.0
    t_evaluate_in_ms: float = 100.0
    n310: int = 1
    n311: int = 1
    t310_ms: float = 1000.0
    reestablishment_ms: float = 1000.0

    # The link
    subcarrier_spacing_khz: float = 120.0
    noise_figure_db: float = 10.0
    bandwidth_mhz: float = 100.0
    max_bits_per_hz: float = 7.4
    interference: bool = True
    fading_db: float | None = None
    fading_m: float = 1.0
    blockages_per_s: float | None = None
    blockage_db: float = 20.0
    blockage_ms: float = 500.0
    blockage_ramp_ms: float = 100.0

    def __post_init__(self) -> None:
        checks.choice("mode", self.mode, MODES)
        for name in ("quantised", "interference"):
            object.__setattr__(self, name, checks.flag(name, getattr(self, name)))
        ranges: dict[str, tuple[float, float]] = {
            **{one.name: _TIME_MS for one in fields(self) if one.name.endswith("_ms")},
            **dict.fromkeys(("a3_offset_db", "qout_db", "qin_db"), _LEVEL_DB),
            **dict.fromkeys(("hysteresis_db", "fading_db"), (0.0, 20.0)),
            **dict.fromkeys(("reported_cells", "reported_beams"), (1, 4096)),
            **dict.fromkeys(("n310", "n311"), (1, 1000)),
            **dict.fromkeys(("t_evaluate_out_ms", "t_evaluate_in_ms"), (0.0, 20_000.0)),
            "ssb_period_ms": (5.0, 160.0),
            "report_delay_ms": (0.0, 1000.0),
            "max_candidates": (1, 8),
            "filter_coefficient": (0, 19),
            "measurement_period_ms": (1.0, 100_000.0),
            "subcarrier_spacing_khz": (15.0, 960.0),
            "noise_figure_db": (0.0, 200.0),
            "bandwidth_mhz": (0.1, 10_000.0),
            "max_bits_per_hz": (0.1, 100.0),
            "fading_m": (1e-3, 1e4),
            "blockages_per_s": (0.0, 100.0),
            "blockage_db": (0.0, 200.0),
        }
        checks.fields(self, **ranges)
        if self.qin_db < self.qout_db:
            raise ValueError(f"qin_db must be at least qout_db, {self.qout_db}, got {self.qin_db}")
        if self.t304_ms < self.interruption_ms:
            raise ValueError(
                f"t304_ms must be at least the execution's {self.interruption_ms:g} ms, or every "
                f"handover would fail; got {self.t304_ms:g}"
            )

    @classmethod
    def read(cls, given: Any) -> "Procedures":
        """From True for the defaults, a mode's name, or a dictionary of settings."""
        if isinstance(given, cls):
            return given
        if given is True:
            return cls()
        if isinstance(given, str):
            return cls(mode=given)
        if not isinstance(given, Mapping):
            raise ValueError(
                f"procedures must be True, one of {', '.join(map(repr, MODES))}, a dictionary or a "
                f"Procedures, got {given!r:.80}; for none, use BeamHO-Madrid-v0, -City- or "
                "-Recorded- without that setting"
            )
        names = [one.name for one in fields(cls)]
        if unknown := [name for name in given if name not in names]:
            raise UnknownSettingError(
                f"unknown setting {unknown[0]!r} in procedures, which takes {', '.join(names)}"
            )
        return cls(**given)

    def changed(self, given: Any) -> "Procedures":
        """These settings, but for those that `given` names. It is anything that `read` takes."""
        if given is True:
            return self
        named = {"mode": given} if isinstance(given, str) else given
        return self.read(asdict(self) | dict(named) if isinstance(named, Mapping) else named)

    @property
    def interruption_ms(self) -> float:
        """How long a handover of this mode interrupts service, if the target answers at once."""
        return self.ltm_execution_ms if self.mode == "ltm" else self.execution_ms

    @property
    def noise_dbm(self) -> float:
        """The noise in one resource element, to which RSRP also refers."""
        thermal_dbm = _THERMAL_NOISE_DBM_PER_HZ + 10 * math.log10(1e3 * self.subcarrier_spacing_khz)
        return thermal_dbm + self.noise_figure_db


@dataclass(frozen=True, kw_only=True)
class NRSettings(HandoverSettings):
    """A handover task's settings under procedures.

    Attributes:
        handover_cost, cell_change_cost: in the reward's own unit, for changes that take place.
        reward: "throughput" in bit/s/Hz, or "rsrp" or "relative" in dB.
        procedures: also anything that `Procedures.read` takes.
        users: how many neighbouring copies of a batch share one network.
    """

    rewards: ClassVar[tuple[str, ...]] = ("throughput", *HandoverSettings.rewards)

    handover_cost: float = 0.0
    reward: str = "throughput"
    procedures: Procedures = field(default_factory=Procedures)
    users: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fields(self, users=(1, MAX_USERS))
        object.__setattr__(self, "procedures", Procedures.read(self.procedures))


def filter_weight(coefficient: float, measurement_period_ms: float, step_ms: float) -> float:
    """The a of the L3 filter F = (1 - a) F + a M (TS 38.331 5.5.3.2), for a sample each step.

    The coefficient k gives a = 2 ** (-k / 4) for a sample each measurement period. At any other
    rate the filter must forget as fast in time.
    """
    return 1 - (1 - 2 ** (-coefficient / 4)) ** (step_ms / measurement_period_ms)
