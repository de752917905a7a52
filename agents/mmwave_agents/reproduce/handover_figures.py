"""Figures of the handover results, each with its numbers as CSV."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mmwave_agents.tables import write_csv
from mmwave_gym import Scenario
from mmwave_gym.canvas import save_figure
from mmwave_gym.city.drawing import draw_map

Results = Mapping[float, Mapping[str, Any]]

_COLOURS = {"3gpp": "#666666", "a3-tuned": "#e69f00", "staged": "#0072b2", "optimum": "#009e73"}
_DASHES = ("-", "--", "-.", ":")


def write_deployment(folder: Path) -> None:
    """Figure 3: the stations, and the first one's 17th beam."""
    save_figure(draw_map(Scenario.madrid().radio_map(), 16), folder / "figure3.png")


def write_results(folder: Path, results: Results, shares: np.ndarray) -> None:
    errors = {
        (noise_db, place): values
        for noise_db, result in results.items()
        for place, values in result["positioning"]["quantiles"].items()
    }
    powers = {
        (noise_db, agent): scored["rsrp"]
        for noise_db, result in results.items()
        for agent, scored in result["agents"].items()
        if agent in _COLOURS
    }
    for name, curves, columns, draw in (
        ("figure5", errors, ("place", "error_m"), _position_errors),
        ("figure6", powers, ("agent", "rsrp_dbm"), _serving_powers),
    ):
        rows = [
            {"noise_db": noise_db, columns[0]: label, "share": round(share, 4), columns[1]: value}
            for (noise_db, label), values in curves.items()
            for share, value in zip(shares.tolist(), values, strict=True)
        ]
        write_csv(folder / f"{name}.csv", rows)
        save_figure(draw(curves, shares), folder / f"{name}.png")
    frontier = [
        {"noise_db": db, **row} for db, found in results.items() for row in found["frontier"]
    ]
    write_csv(folder / "frontier.csv", frontier)
    save_figure(_frontier(results), folder / "frontier.png")


def _position_errors(curves: Mapping[tuple[float, str], Any], shares: np.ndarray) -> Figure:
    figure = Figure(figsize=(7, 3.8), dpi=100, layout="constrained")
    axes = figure.subplots()
    noises_db = sorted({noise_db for noise_db, _ in curves})
    for (noise_db, place), errors_m in curves.items():
        label = f"{noise_db:g} dB, {'test walks' if place == 'all' else 'in the park'}"
        colour = f"C{noises_db.index(noise_db)}"
        axes.plot(errors_m, shares, "-" if place == "all" else "--", color=colour, label=label)
    axes.plot(1.43, 0.5, "k*", markersize=10, label="the paper's median, without noise")
    axes.set(xlabel="Positioning error (m)", ylabel="Share of samples", xlim=(0, 8), ylim=(0, 1))
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8, loc="lower right")
    return figure


def _serving_powers(curves: Mapping[tuple[float, str], Any], shares: np.ndarray) -> Figure:
    figure = Figure(figsize=(10, 3.8), dpi=100, layout="constrained")
    whole, tail = figure.subplots(1, 2)
    noises_db = sorted({noise_db for noise_db, _ in curves})
    for (noise_db, agent), rsrp_dbm in curves.items():
        dashes, label = _DASHES[noises_db.index(noise_db) % 4], f"{agent}, {noise_db:g} dB"
        whole.plot(rsrp_dbm, shares, dashes, color=_COLOURS[agent], linewidth=1, label=label)
        tail.plot(rsrp_dbm, shares, dashes, color=_COLOURS[agent], linewidth=1)
    for axes, low, high in ((whole, 0.005, 0.995), (tail, 0.03, 0.07)):
        ends_dbm = [np.interp([low, high], shares, values) for values in curves.values()]
        axes.set(xlabel="Serving RSRP (dBm)", xlim=(np.min(ends_dbm), np.max(ends_dbm)))
        axes.grid(alpha=0.3)
    whole.set(ylabel="Share of samples", ylim=(0, 1), title="All")
    tail.set(ylim=(0.03, 0.07), title="Round the 5th percentile")
    figure.legend(loc="outside right center", fontsize=8, frameon=False)
    return figure


def _frontier(results: Results) -> Figure:
    figure = Figure(figsize=(2.6 * len(results) + 1, 3.5), dpi=100, layout="constrained")
    all_axes = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for axes, (noise_db, result) in zip(all_axes, results.items(), strict=True):
        for agent, colour in _COLOURS.items():
            rows = [row for row in result["frontier"] if row["agent"] == agent]
            line = [[row[name] for row in rows] for name in ("changes_per_step", "rsrp_dbm")]
            axes.plot(*line, "o-", color=colour, markersize=3, linewidth=1.2, label=agent)
        top_dbm = max(row["rsrp_dbm"] for row in result["frontier"])
        axes.set(title=f"{noise_db:g} dB of noise", xlabel="Beam changes a step", xlim=(0.02, 0.25))
        axes.set_ylim(top_dbm - 3, top_dbm + 0.1)
        axes.grid(alpha=0.3)
    all_axes[0].set_ylabel("Mean RSRP (dBm)")
    handles, labels = all_axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
    return figure
