"""A picture of one handover episode: the user in the city, and the recent RSRP."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmwave_gym.canvas import pixels
from mmwave_gym.city.drawing import draw_city
from mmwave_gym.handover.batch import HandoverBatch
from mmwave_gym.handover.kernel import TRAIL_STEPS
from mmwave_gym.sources.source import Tracks

_SERVING, _ROUTE = "#0072b2", "#a0a5aa"
_MOST_DOTS = 5000


def draw_handover(batch: HandoverBatch, copy: int) -> np.ndarray:
    """The picture of one copy, (400, 960, 3), uint8. It shows the truth, so is not for agents."""
    step, serving = int(batch.state[copy]["step"]), int(batch.state[copy]["serving"])
    trail = batch.trail(copy)
    figure = Figure(figsize=(9.6, 4), dpi=100)
    has_plan = not isinstance(batch.walks, Tracks) or batch.walks.position_m is not None
    if has_plan:
        _draw_plan(figure.add_axes((0.07, 0.13, 0.46, 0.78)), batch, copy, serving)

    chart = figure.add_axes((0.62, 0.13, 0.36, 0.78) if has_plan else (0.08, 0.13, 0.9, 0.78))
    steps = np.arange(step - len(trail), step)
    chart.plot(steps, trail["serving_dbm"], color=_SERVING, label="serving beam")
    changed = trail["changed"]
    chart.plot(steps[changed], trail["serving_dbm"][changed], "o", color="#d55e00", label="change")
    first = max(step - TRAIL_STEPS, 0)
    title = f"Beam {serving} of cell {batch.task.cells[serving]}"
    chart.set(xlabel="Step", ylabel="RSRP (dBm)", title=title)
    chart.set_xlim(first, first + TRAIL_STEPS)
    chart.margins(y=0.2)
    chart.legend(loc="upper center", ncols=3, fontsize=8, frameon=False)
    return pixels(figure)


def _draw_plan(plan: Axes, batch: HandoverBatch, copy: int, serving: int) -> None:
    x_m, y_m = batch.truth()["position_m"][copy]
    if isinstance(batch.walks, Tracks):
        assert batch.walks.position_m is not None
        some_m = batch.walks.position_m[:: 1 + len(batch.walks.rows) // _MOST_DOTS]
        plan.plot(some_m[:, 0], some_m[:, 1], ".", color=_ROUTE, markersize=2)
        plan.set(xlabel="x (m)", ylabel="y (m)")
        plan.set_aspect("equal", adjustable="datalim")
    else:
        ground = batch.walks
        stride = 1 + max(ground.grid.shape) // 400
        grid = ground.grid[::stride, ::stride]
        rows, columns = ground.grid.shape
        west, south = np.subtract(ground.origin_m, ground.resolution_m / 2)
        east, north = west + columns * ground.resolution_m, south + rows * ground.resolution_m
        footprint_dbm = np.where(grid >= 0, ground.power_dbm[grid, serving], np.nan)
        top_dbm = np.fmax.reduce(footprint_dbm, axis=None)
        style: dict = {"cmap": "Blues", "vmin": top_dbm - 45, "vmax": top_dbm, "origin": "lower"}
        plan.imshow(footprint_dbm, extent=(west, east, south, north), **style)
        if (scenario := getattr(batch.source, "scenario", None)) is not None:
            draw_city(plan, scenario)
        trail = batch.trail(copy)
        plan.plot(trail["x_m"], trail["y_m"], color="#d55e00", linewidth=1.5)
        plan.set_title("The serving beam's RSRP, and the user")
    plan.plot(x_m, y_m, "k*", markersize=13, markeredgecolor="white")
