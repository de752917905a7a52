"""A picture of one sweep episode: the plan on the left, power by beam on the right."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mmwave_gym.canvas import pixels
from mmwave_gym.episodes import ENDED
from mmwave_gym.sweep.batch import SweepBatch

_IDLE, _PROBED, _BEST, _CHOSEN = "#c4c8cc", "#0072b2", "#009e73", "#d55e00"
_LOBE_RANGE_DB = 15.0
_MOST_DOTS = 5000


def draw_sweep(batch: SweepBatch, copy: int) -> np.ndarray:
    """The picture of one copy, (400, 880, 3), uint8. It shows the truth, so is not for agents."""
    state, task = batch.state[copy], batch.task
    truth = {name: values[copy] for name, values in batch.truth().items()}
    probed = np.flatnonzero(task.probe_counts(batch.seen[copy]))
    best = int(state["best_beam"])
    chosen = int(state["chosen_beam"]) if state["phase"] == ENDED else None

    figure = Figure(figsize=(8.8, 4), dpi=100)
    has_plan = "position_m" in truth
    if has_plan:
        plan = figure.add_axes((0.08, 0.13, 0.35, 0.77))
        if batch.receivers.path_loss_exponent is None:
            _draw_receivers(plan, batch)
        else:
            colours = dict.fromkeys(probed.tolist(), _PROBED) | {best: _BEST}
            _draw_lobes(plan, batch, colours if chosen is None else colours | {chosen: _CHOSEN})
        plan.plot(*truth["position_m"], "k*", markersize=13, markeredgecolor="white", zorder=5)
        plan.set(xlabel="x (m)", ylabel="y (m)", title="Receiver")
        plan.set_aspect("equal", adjustable="datalim" if plan.get_autoscale_on() else "box")

    bars = figure.add_axes((0.53, 0.13, 0.45, 0.77) if has_plan else (0.09, 0.13, 0.89, 0.77))
    clean_dbm = truth["true_power_dbm"]
    measured_dbm = task.measured_dbm(batch.seen[copy])[probed]
    shown_dbm = np.concatenate([clean_dbm, measured_dbm])
    span_db = max(np.ptp(shown_dbm), 1.0)
    bottom_dbm = shown_dbm.min() - 0.05 * span_db
    edges = np.arange(task.beams + 1) - 0.5
    bars.stairs(clean_dbm, edges, baseline=bottom_dbm, fill=True, color=_IDLE, label="clean")
    bars.bar(best, clean_dbm[best] - bottom_dbm, 1, bottom_dbm, color=_BEST, label="best")
    bars.plot(probed, measured_dbm, "o", color=_PROBED, markersize=5, label="measured")
    title = f"{state['probes_made']} of {task.settings.budget} probes"
    if chosen is not None:
        bars.axvline(chosen, ymax=0.88, color=_CHOSEN, label="chosen")
        title = f"Chose beam {chosen}, losing {clean_dbm.max() - clean_dbm[chosen]:.1f} dB"
    bars.set(xlabel="Beam", ylabel="Power (dBm)", title=title, xlim=(edges[0], edges[-1]))
    bars.set_ylim(bottom_dbm, shown_dbm.max() + 0.2 * span_db)
    bars.legend(loc="upper center", ncols=4, fontsize=8, frameon=False)
    return pixels(figure)


def _draw_lobes(plan: Axes, batch: SweepBatch, colours: dict[int, str]) -> None:
    """The cell's outline and each beam's pattern, with radius in dB."""
    assert batch.receivers.position_m is not None
    rays = np.linspace(0, batch.starts, 721, dtype=int) % batch.starts
    outline_m, power_dbm = batch.receivers.position_m[rays], batch.receivers.power_dbm[rays]
    reach_m = np.hypot(*outline_m.T)
    radius_m = reach_m.min() * np.clip(1 + (power_dbm - power_dbm.max()) / _LOBE_RANGE_DB, 0, 1)
    lobes_m = radius_m.T[:, :, None] * (outline_m / reach_m[:, None])
    plan.plot(*outline_m.T, color="black", linewidth=0.8)
    plan.add_collection(LineCollection(list(lobes_m), colors=_IDLE, linewidths=0.7))
    for beam, colour in colours.items():
        plan.fill(*lobes_m[beam].T, color=colour, alpha=0.6)
    plan.plot(0, 0, "k^")


def _draw_receivers(plan: Axes, batch: SweepBatch) -> None:
    """Where the split's receivers are, coloured by their strongest beam."""
    receivers = batch.receivers
    assert receivers.position_m is not None
    some = slice(None, None, 1 + batch.starts // _MOST_DOTS)
    strongest = receivers.power_dbm[receivers.rows[some]].argmax(axis=1)
    x_m, y_m = receivers.position_m[some].T
    plan.scatter(x_m, y_m, c=strongest, s=4, cmap="turbo", linewidths=0)
    if scenario := getattr(batch.source, "scenario", None):
        from mmwave_gym.city.drawing import draw_city

        draw_city(plan, scenario)
