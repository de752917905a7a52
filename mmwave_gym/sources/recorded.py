"""A recording as a source."""

from typing import ClassVar

import numpy as np

from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.radio.measurement import MAX_LEVEL, level_to_dbm
from mmwave_gym.sources.readers import load_recording
from mmwave_gym.sources.recording import Recording
from mmwave_gym.sources.source import Plain, Receivers, Tracks


class RecordedSource:
    """Takes the recorded values as the clean power, and adds `noise_db` to each measurement."""

    name: ClassVar[str] = "recorded"

    def __init__(self, *, recording: Recording | PathLike, noise_db: float = 0.0) -> None:
        self.noise_db = checks.number("noise_db", noise_db, 0.0, 40.0)
        self.recording = (
            recording if isinstance(recording, Recording) else load_recording(recording)
        )
        self.cells = self.recording.cell_number
        self.floor_dbm = self.recording.floor_db
        self.step_s = self.recording.step_s
        strongest_db = self.recording.power_db.max()
        low_db, high_db = level_to_dbm(-MAX_LEVEL), level_to_dbm(MAX_LEVEL)
        if not low_db < strongest_db <= high_db:
            raise ValueError(
                f"the recording peaks at {strongest_db:g} dB, and observations hold {low_db:g} to "
                f"{high_db:g} dB; check its units, or shift all of it by a constant"
            )

    @property
    def settings(self) -> dict[str, Plain]:
        return {"noise_db": self.noise_db}

    @property
    def fingerprint(self) -> str:
        return self.recording.fingerprint

    def receivers(self, split: str) -> Receivers:
        """The split's samples, less those that hear nothing: any choice would win there."""
        recording = self.recording
        rows = recording.split_rows(split)
        power_db, floor_db = recording.power_db, np.float32(self.floor_dbm)
        strongest_db = power_db.max(axis=1)[rows]
        hears = strongest_db > floor_db
        # A file may have a floor of its own, such as -100, at which the beams then tie.
        weakest = strongest_db == power_db.min(where=power_db > floor_db, initial=np.inf)
        if not weakest.all():
            hears[weakest] = (power_db[rows[weakest]] > floor_db).sum(axis=1) == 1
        rows = rows[hears]
        if len(rows) == 0:
            raise ValueError(f"no sample of the recording's {split} split hears any beam")
        return Receivers(
            power_dbm=recording.power_db,
            rows=rows,
            position_m=None if recording.position_m is None else recording.position_m[rows],
            sequence=recording.sequence_number[rows],
        )

    def walks(self, split: str) -> Tracks:
        recording = self.recording
        rows = recording.split_rows(split)
        rows = rows[np.argsort(recording.sequence_number[rows], kind="stable")]
        return Tracks(
            power_dbm=recording.power_db,
            rows=rows,
            sequence=recording.sequence_number[rows],
            position_m=None if recording.position_m is None else recording.position_m[rows],
        )
