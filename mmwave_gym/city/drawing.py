"""Pictures of a radio map, with its buildings and each station's boresight."""

import math

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from mmwave_gym import checks
from mmwave_gym.city.radio_map import RadioMap
from mmwave_gym.city.scenario import Scenario
from mmwave_gym.radio.constants import FLOOR_DBM

VIEWS = ("coverage", "best-beam")
_TOP_DBM = -44.0


def draw_city(axes: Axes, scenario: Scenario) -> None:
    """Draw the buildings that rise above the receivers, and the stations, over the map's area."""
    west, south, east, north = scenario.area_m
    tall = [b.polygon for b in scenario.city.buildings if b.height_m > scenario.receiver_height_m]
    if tall:
        rings = shapely.get_rings(shapely.orient_polygons(tall))
        outline = Path.make_compound_path(*(Path(ring.coords, closed=True) for ring in rings))
        axes.add_artist(PathPatch(outline, facecolor="#d5d8dc", edgecolor="#7b8087", linewidth=0.4))
    reach_m = 0.07 * max(east - west, north - south)
    for number, station in enumerate(scenario.stations):
        x, y, _ = station.position_m
        bearing = math.radians(station.bearing_deg)
        dx, dy = math.cos(bearing), math.sin(bearing)
        arrow = {"arrowstyle": "-|>", "color": "#d7191c", "linewidth": 1.6, "shrinkA": 0}
        axes.annotate("", (x + reach_m * dx, y + reach_m * dy), (x, y), arrowprops=arrow)
        axes.plot(x, y, "o", color="#d7191c", markeredgecolor="white", markersize=7)
        axes.annotate(
            station.name or str(number),
            (x, y),
            (-13 * dx, -13 * dy),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=8,
            parse_math=False,
            bbox={"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0.4},
        )
    margin_m = reach_m / 2
    axes.set(xlim=(west - margin_m, east + margin_m), ylim=(south - margin_m, north + margin_m))
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")


def draw_map(radio_map: RadioMap, show: str | int = "coverage") -> Figure:
    """A figure of the strongest RSRP (`"coverage"`), the `"best-beam"`, or one beam's RSRP."""
    power_dbm, cells = radio_map.power_dbm, radio_map.cells
    label = "RSRP (dBm)"
    style: dict = {"cmap": "viridis", "vmin": FLOOR_DBM, "vmax": _TOP_DBM}
    if not isinstance(show, str):
        beam = checks.integer("the beam", show, 0, len(cells) - 1)
        own = beam - int(np.searchsorted(cells, cells[beam]))
        title, values = f"Beam {beam} (beam {own} of station {cells[beam]})", power_dbm[:, beam]
    elif checks.choice("show", show, VIEWS) == "coverage":
        title, values = "Strongest beam's RSRP", power_dbm.max(axis=1)
    else:
        title, label = "Best beam", "Beam (a hue for each station)"
        values = np.where(power_dbm.max(axis=1) > FLOOR_DBM, power_dbm.argmax(axis=1), np.nan)
        style = {"cmap": _beam_colours(cells), "vmin": -0.5, "vmax": len(cells) - 0.5}

    rows, columns = radio_map.grid.shape
    figure = Figure(figsize=(8, np.clip(6.4 * rows / columns, 2, 8) + 0.9), layout="compressed")
    axes = figure.add_subplot(title=title)
    west, south, *_ = radio_map.scenario.area_m
    step = radio_map.resolution_m
    extent = (west, west + columns * step, south, south + rows * step)
    image = axes.imshow(
        radio_map.image(values), origin="lower", extent=extent, interpolation="nearest", **style
    )
    figure.colorbar(image, label=label)
    draw_city(axes, radio_map.scenario)
    return figure


def _beam_colours(cells: np.ndarray) -> ListedColormap:
    """A hue for each station, in shades that set neighbouring beams apart."""
    if cells[-1] == 0:
        return ListedColormap(colormaps["turbo"](np.linspace(0.05, 0.95, len(cells))))
    hues = colormaps["tab10"](cells % 10)[:, :3]
    return ListedColormap(1 - (1 - hues) * (1 - 0.25 * (np.arange(len(cells)) % 3))[:, None])
