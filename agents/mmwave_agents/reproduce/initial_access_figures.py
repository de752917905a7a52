"""Figures of the initial access results, each with its numbers as CSV."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mmwave_agents.tables import Row, write_csv
from mmwave_gym.canvas import save_figure
from mmwave_gym.radio.sector_pattern import beam_gains_dbi

_STYLES = {
    "CBS": {"color": "#666666", "marker": "s", "label": "CBS"},
    "MSB": {"color": "#0072b2", "marker": "o", "label": "DeepIA, evenly spaced (MSB)"},
    "SFS": {"color": "#d55e00", "marker": "^", "label": "DeepIA, selected (SFS)"},
}
# Probes and accuracy that the paper states in figures, by channel and snapshots.
_PAPER = {
    ("LoS", 1): [(5, 95), (7, 100), (24, 95)],
    ("NLoS", 10): [(11, 95)],
    ("NLoS", 25): [(6, 95)],
}


def write_all(folder: Path, rows: Sequence[Row], confusions: Mapping[str, ArrayLike]) -> None:
    save_figure(_accuracy(rows), folder / "accuracy.png")
    if confusions:
        save_figure(confusion_figure(confusions), folder / "confusion.png")
        cells = [
            {"case": title, "best_beam": best, "chosen_beam": chosen, "receivers": count}
            for title, counts in confusions.items()
            for (best, chosen), count in np.ndenumerate(counts)
        ]
        write_csv(folder / "confusion.csv", cells)
    azimuth_deg = np.arange(-720, 721) / 4
    gain_dbi = beam_gains_dbi(np.radians(azimuth_deg), 24, 10)
    pattern = zip(azimuth_deg, gain_dbi[:, 0].round(3), strict=True)
    write_csv(folder / "pattern.csv", [{"azimuth_deg": a, "gain_dbi": g} for a, g in pattern])
    save_figure(_pattern(azimuth_deg, gain_dbi), folder / "pattern.png")


def _accuracy(rows: Sequence[Row]) -> Figure:
    figure = Figure(figsize=(11, 3.4), dpi=100, layout="constrained")
    panels = [(key, list(part)) for key, part in groupby(rows, _condition)]
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, ((channel, snapshots), part) in zip(all_axes, panels, strict=True):
        for method, style in _STYLES.items():
            line = [(r["probes"], 100 * r["accuracy"]) for r in part if r["method"] == method]
            axes.plot(*zip(*line, strict=True), markersize=3.5, linewidth=1.2, **style)
        if stated := _PAPER.get((channel, snapshots)):
            axes.plot(*zip(*stated, strict=True), "k*", markersize=9, label="stated in the paper")
        axes.set(title=f"{channel}, s = {snapshots}", xlabel="Probes M", ylim=(0, 104))
        axes.set_xticks([1, 6, 12, 18, 24])
        axes.grid(alpha=0.3)
    all_axes[0].set_ylabel("Test accuracy (%)")
    handles, labels = all_axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _condition(row: Row) -> tuple[str, int]:
    return row["channel"], row["snapshots"]


def confusion_figure(confusions: Mapping[str, ArrayLike]) -> Figure:
    """A panel for each titled matrix of counts by best beam and chosen beam."""
    figure = Figure(figsize=(3.3 * len(confusions) + 0.9, 3.5), dpi=100, layout="constrained")
    all_axes = figure.subplots(1, len(confusions), squeeze=False)[0]
    for axes, (title, counts) in zip(all_axes, confusions.items(), strict=True):
        counts = np.asarray(counts)
        percent = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        image = axes.imshow(percent, cmap="Blues", norm=PowerNorm(0.4, 0, 100))
        axes.set_title(title, fontsize=10)
        axes.set(xlabel="Chosen beam", ylabel="Best beam")
    figure.colorbar(image, ax=all_axes, label="Share of the row (%)", ticks=[0, 1, 10, 50, 100])
    return figure


def _pattern(azimuth_deg: np.ndarray, gain_dbi: np.ndarray) -> Figure:
    figure = Figure(figsize=(7, 3.2), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.plot(azimuth_deg, gain_dbi[:, 1], color="#c4c8cc", linewidth=1, label="beam 1")
    axes.plot(azimuth_deg, gain_dbi[:, 0], color="#0072b2", label="beam 0")
    axes.set(xlabel="Azimuth (degrees)", ylabel="Gain (dBi)", xlim=(-180, 180), ylim=(-30, 22))
    axes.set_xticks(range(-180, 181, 45))
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    return figure
