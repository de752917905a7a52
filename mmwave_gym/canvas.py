"""Matplotlib figures that need no screen and leave no global state."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from mmwave_gym.files import PathLike, atomic_path


def pixels(figure: Figure) -> np.ndarray:
    """The figure as (height, width, 3), uint8."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write the figure in the format that the path's suffix names."""
    with atomic_path(path) as scratch:
        figure.savefig(scratch)
