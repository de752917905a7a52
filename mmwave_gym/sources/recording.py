"""A user's own table of power per beam, and its division into splits."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.checks import MAX_VALUES
from mmwave_gym.fingerprints import digest
from mmwave_gym.radio.constants import FLOOR_DBM
from mmwave_gym.sources.source import SPLITS

MAX_BEAMS = 4096
_FEWEST_SEQUENCES = 5


def check_table(name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse an array that cannot be power by sample and beam, without reading its values."""
    if dtype.kind == "c":
        raise ValueError(f"{name} holds complex numbers; give power, such as abs(h) ** 2")
    if dtype.kind not in "fiu":
        raise ValueError(f"{name} must hold real numbers, got dtype {dtype}")
    if len(shape) != 2 or min(shape) <= 0:
        raise ValueError(f"{name} must be a table of samples and beams, got shape {shape}")
    if (size := math.prod(shape)) > MAX_VALUES:
        raise ValueError(f"{name} has {size:,} values, and the limit is {MAX_VALUES:,}")


def _labels(name: str, values: ArrayLike, length: int, unit: str) -> np.ndarray:
    labels = np.array(values)
    if labels.shape not in ((length,), (length, 1), (1, length)):
        raise ValueError(
            f"{name} must have one entry for each of the {length:,} {unit}, "
            f"got shape {labels.shape}"
        )
    if labels.dtype.kind == "O" and all(isinstance(label, str) for label in labels.flat):
        labels = labels.astype(str)
    if labels.dtype.kind not in "biufUS" or (labels.dtype.kind == "f" and np.isnan(labels).any()):
        raise ValueError(f"{name} must be all numbers or all text, with none missing")
    return labels.reshape(length)


def numbered(labels: np.ndarray) -> np.ndarray:
    """Each label's number, counted from 0 in order of first appearance."""
    _, first, index = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[index]


def split_numbers(sequence_number: np.ndarray) -> np.ndarray:
    """Each sample's split, as an index into `SPLITS`, from its sequence as counted from 0."""
    count = int(sequence_number.max()) + 1
    if count >= _FEWEST_SEQUENCES:
        # Multiples of the golden ratio scatter evenly, and alike in every release.
        scattered = np.arange(count) * ((math.sqrt(5) - 1) / 2) % 1
        place = np.argsort(np.argsort(scattered))[sequence_number]
    else:
        count, place = len(sequence_number), np.arange(len(sequence_number))
    held = round(count / 5)
    return np.searchsorted([count - 2 * held, count - held], place, side="right")


class Recording:
    """Power of every beam at each of many samples. It keeps its own read-only copy.

    Args:
        power_db: (samples, beams), in dBm or any relative dB. NaN, -inf and masked values mean
            "not heard", and read `floor_db`: -140, or the lowest value if that is lower.
        sequence: (samples,), a label for the pass, walk or drive of each sample.
        cell: (beams,), a label for the cell of each beam.
        position_m: (samples, 2), NaN where unknown.
        step_s: the time between the samples of a sequence.
    """

    power_db: np.ndarray
    floor_db: float
    sequence: np.ndarray | None
    cell: np.ndarray | None
    position_m: np.ndarray | None
    step_s: float | None

    def __init__(
        self,
        power_db: ArrayLike,
        *,
        sequence: ArrayLike | None = None,
        cell: ArrayLike | None = None,
        position_m: ArrayLike | None = None,
        step_s: float | None = None,
        _copy: bool = True,
    ) -> None:
        given = np.asarray(power_db)
        check_table("power_db", given.shape, given.dtype)
        samples, beams = given.shape
        if not 2 <= beams <= MAX_BEAMS:
            raise ValueError(
                f"power_db must be (samples, beams) with 2 to {MAX_BEAMS:,} beams, "
                f"got shape {given.shape}; transpose it if its rows are the beams"
            )
        if sequence is not None:
            sequence = _labels("sequence", sequence, samples, "samples")
        if cell is not None:
            cell = _labels("cell", cell, beams, "beams")
        if position_m is not None:
            position_m = np.array(position_m, np.float64)
            if position_m.shape != (samples, 2) or np.isinf(position_m).any():
                raise ValueError(
                    f"position_m must have shape {(samples, 2)} and no infinite value, "
                    f"got shape {position_m.shape}"
                )
        if step_s is not None:
            step_s = checks.number("step_s", step_s, 1e-9, 1e6)

        with np.errstate(over="ignore"):
            table = np.array(given, np.float32, order="C", copy=_copy or None)
        if isinstance(power_db, np.ma.MaskedArray):
            np.copyto(table, np.nan, where=power_db.mask)
        strongest = np.fmax.reduce(table, axis=None)
        if strongest == math.inf:
            sample, beam = np.argwhere(table == math.inf)[0]
            raise ValueError(f"power_db is infinite at sample {sample}, beam {beam}")
        if not strongest > -math.inf:
            raise ValueError("power_db holds no measurement: every value is NaN or -inf")
        floor_db = float(table.min(where=table > -math.inf, initial=FLOOR_DBM))
        np.fmax(table, floor_db, out=table)

        self.__setstate__(
            {
                "power_db": table,
                "floor_db": floor_db,
                "sequence": sequence,
                "cell": cell,
                "position_m": position_m,
                "step_s": step_s,
            }
        )

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(fields)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Recording cannot change; make a new one with another {name}")

    def __deepcopy__(self, memo: object) -> "Recording":
        # Gymnasium deep-copies an environment's keywords several times over.
        return self

    def __repr__(self) -> str:
        sequences = "no" if self.sequence is None else len(np.unique(self.sequence))
        return f"<Recording: {self.samples:,} samples, {self.beams} beams, {sequences} sequences>"

    @property
    def samples(self) -> int:
        return self.power_db.shape[0]

    @property
    def beams(self) -> int:
        return self.power_db.shape[1]

    @cached_property
    def cell_number(self) -> np.ndarray:
        """(beams,), each beam's cell, counted from 0 in order of first appearance."""
        return np.zeros(self.beams, np.intp) if self.cell is None else numbered(self.cell)

    @cached_property
    def sequence_number(self) -> np.ndarray:
        """(samples,), each sample's sequence, counted from 0 in order of first appearance."""
        if self.sequence is None:
            return np.zeros(self.samples, np.intp)
        return numbered(self.sequence)

    @property
    def splits_by_sequence(self) -> bool:
        return int(self.sequence_number.max()) + 1 >= _FEWEST_SEQUENCES

    @cached_property
    def fingerprint(self) -> str:
        labels = self.sequence_number, self.cell_number, self.position_m
        return digest(self.power_db, *labels, self.step_s)

    def split_rows(self, split: str) -> np.ndarray:
        """The samples of "train", "validation", "test" or "all", in order.

        Whole sequences go 60/20/20, spread evenly over the recording. With fewer than five, the
        samples are cut into three contiguous blocks instead.
        """
        if checks.choice("split", split, SPLITS) == "all":
            return np.arange(self.samples)
        rows = np.flatnonzero(split_numbers(self.sequence_number) == SPLITS.index(split))
        if len(rows) == 0:
            raise ValueError(
                f"the {split} split of a recording of {self.samples} samples is empty; "
                'use split="all" or a longer recording'
            )
        return rows
