"""What was understood of a recording, in words and in a picture."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from mmwave_gym.sources.readers.files import Reading
from mmwave_gym.sources.readers.options import listed
from mmwave_gym.sources.recording import Recording
from mmwave_gym.sources.source import SPLITS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWN_SAMPLES = 2000
_SPLIT_COLOURS = {"train": "#0072b2", "validation": "#e69f00", "test": "#009e73"}


def describe(reading: Reading) -> str:
    recording = reading.recording
    power_db = recording.power_db
    heard = power_db > np.float32(recording.floor_db)
    strongest_db = power_db.max(axis=1)
    lowest_db = power_db.min(where=heard, initial=strongest_db.max())
    at_lowest = np.count_nonzero(power_db == lowest_db) / power_db.size
    tied = (power_db == strongest_db[:, None]).sum(axis=1) > 1
    sequences = int(recording.sequence_number.max()) + 1
    names = f": {listed(reading.beam_names, 6)}" if reading.beam_names else ""
    placed = 0 if recording.position_m is None else np.isfinite(recording.position_m[:, 0]).sum()
    sizes = ", ".join(f"{len(rows):,} {split}" for split, rows in _splits(recording).items())
    facts = {
        "samples": f"{recording.samples:,}",
        "beams": f"{recording.beams}{names}",
        "cells": "one"
        if recording.cell is None
        else listed([*dict.fromkeys(recording.cell.tolist())]),
        "power": f"{lowest_db:.1f} to {strongest_db.max():.1f} dB; "
        f"the strongest beam's median is {np.median(strongest_db):.1f}"
        + (f"; {at_lowest:.0%} are {lowest_db:g}, which may be a floor" * bool(at_lowest > 0.05)),
        "not heard": f"{1 - heard.mean():.1%} of values, which read {recording.floor_db:g}; "
        f"{(~heard.any(axis=0)).sum()} beams and {(~heard.any(axis=1)).sum():,} samples wholly",
        "ties": f"{(tied & heard.any(axis=1)).mean():.1%} of samples have several best beams",
        "sequences": "none" if recording.sequence is None else f"{sequences:,}",
        "positions": f"of {placed:,} samples" if placed else "none",
        "step": "unknown" if recording.step_s is None else f"{recording.step_s:g} s",
        "splits": f"{sizes}, {'by sequence' if recording.splits_by_sequence else 'in blocks'}",
    }
    sections = [*((str(path), notes) for path, notes in reading.notes), ("Recording", facts)]
    return "\n".join(
        line
        for title, notes in sections
        for line in (title, *(f"  {topic:<12}{note}" for topic, note in notes.items()))
    )


def _splits(recording: Recording) -> dict[str, np.ndarray]:
    rows = dict.fromkeys(SPLITS[:3], np.zeros(0, np.intp))
    for split in rows:
        with suppress(ValueError):
            rows[split] = recording.split_rows(split)
    return rows


def draw_recording(reading: Reading) -> "Figure":
    """Power by sample and beam under the splits, how often each beam is best, and the route."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    recording = reading.recording
    stride = -(-recording.samples // _DRAWN_SAMPLES)
    shown = np.ma.masked_less_equal(recording.power_db[::stride], np.float32(recording.floor_db))
    placed = recording.position_m is not None and bool(np.isfinite(recording.position_m).any())
    figure = Figure(figsize=(12 if placed else 9, 4), layout="constrained")
    axes = figure.subplot_mosaic(
        [["splits", ".", *["route"] * placed], ["power", "best", *["route"] * placed]],
        width_ratios=[6, 1, *[3] * placed],
        height_ratios=[1, 20],
    )

    power = axes["power"]
    image = power.imshow(
        shown.T,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        cmap=colormaps["viridis"].with_extremes(bad="#dddddd"),
        vmin=np.percentile(shown.compressed(), 1) if shown.count() else None,
        extent=(-0.5, len(shown) * stride - 0.5, -0.5, recording.beams - 0.5),
    )
    strongest = recording.power_db.argmax(axis=1)
    hearing = np.flatnonzero(recording.power_db.max(axis=1) > np.float32(recording.floor_db))
    marked = hearing[hearing % stride == 0]
    power.scatter(marked, strongest[marked], np.clip(1000 / len(shown), 1, 12), "#d55e00", lw=0)
    for edge in np.flatnonzero(np.diff(recording.cell_number))[:64]:
        power.axhline(edge + 0.5, color="white", linewidth=0.8)
    power.set(xlabel="Sample (dots: strongest beam; grey: not heard)", ylabel="Beam")
    power.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    power.yaxis.set_major_locator(MaxNLocator(integer=True))
    figure.colorbar(image, ax=axes["best"], label="Power (dB)", fraction=0.3)

    share = np.bincount(strongest[hearing], minlength=recording.beams) / max(len(hearing), 1)
    axes["best"].barh(np.arange(recording.beams), 100 * share, color="#d55e00")
    axes["best"].set(xlabel="Strongest (%)", yticks=[], ylim=power.get_ylim())

    for split, rows in _splits(recording).items():
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > stride) + 1)
        spans = [(run[0] - 0.5, run[-1] - run[0] + 1) for run in runs if len(run)]
        axes["splits"].broken_barh(spans, (0, 1), facecolor=_SPLIT_COLOURS[split], label=split)
    axes["splits"].set(xlim=power.get_xlim(), ylim=(0, 1))
    axes["splits"].legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    axes["splits"].axis("off")

    if placed and recording.position_m is not None:
        x_m, y_m = recording.position_m[marked].T
        dots = axes["route"].scatter(x_m, y_m, s=4, c=strongest[marked], cmap="turbo")
        axes["route"].set(xlabel="x (m)", ylabel="y (m)")
        axes["route"].set_aspect("equal", adjustable="datalim")
        figure.colorbar(dots, label="Strongest beam", ticks=MaxNLocator(integer=True))
    return figure
