"""A picture of a crowd: who is served by which cell, and how many each cell has."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mmwave_gym.canvas import pixels
from mmwave_gym.city.drawing import draw_city
from mmwave_gym.nr.batch import NRBatch

# Red is left to the stations.
_COLOURS = (0, 1, 2, 4, 5, 6, 9, 8, 7)


def draw_crowd(batch: NRBatch, users: slice) -> np.ndarray:
    """The picture of one network, (400, 960, 3), uint8. It shows the truth."""
    truth = {name: column[users] for name, column in batch.truth().items()}
    cell, connected = np.array(batch.task.cells)[truth["serving_beam"]], truth["connected"]
    numbers = np.arange(batch.task.cell_count)
    colours = colormaps["tab10"](np.take(_COLOURS, numbers, mode="wrap"))
    figure = Figure(figsize=(9.6, 4), dpi=100)
    has_plan = "position_m" in truth
    if has_plan:
        plan = figure.add_axes((0.07, 0.13, 0.53, 0.78))
        plan.set(xlabel="x (m)", ylabel="y (m)", title="Users by cell; a cross is not connected")
        if (scenario := getattr(batch.source, "scenario", None)) is not None:
            draw_city(plan, scenario)
        (x_m, y_m), size = truth["position_m"].T, float(np.clip(3000 / len(cell), 2, 25))
        plan.scatter(
            x_m[connected], y_m[connected], s=size, color=colours[cell[connected]], zorder=2
        )
        plan.scatter(x_m[~connected], y_m[~connected], s=size, color="black", marker="x", zorder=2)

    chart = figure.add_axes((0.68, 0.13, 0.3, 0.78) if has_plan else (0.08, 0.13, 0.9, 0.78))
    chart.bar(numbers, np.bincount(cell[connected], minlength=len(numbers)), color=colours)
    time_s = batch.state["now_us"][users].max() / 1e6
    chart.set(xlabel="Cell", ylabel="Users", title=f"After {time_s:.2f} s")
    for axis in (chart.xaxis, chart.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return pixels(figure)
