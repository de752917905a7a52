"""The best that hindsight could have done: Viterbi's algorithm, linear in the number of beams."""

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.jit import kernel, rule
from mmwave_gym.sources.recording import Recording


@rule
def _extend(
    value: np.ndarray,
    power_dbm: np.ndarray,
    cells: np.ndarray,
    costs: tuple[float, float],
    came_from: np.ndarray,
) -> None:
    """Turn the best return of ending on each beam into that of one sample later.

    Costs are not negative, so a change is best made from the best beam of the cell or of all.
    """
    leader = np.zeros(len(value), np.intp)
    leading = np.full(len(value), -np.inf)
    for beam in range(len(value)):
        if value[beam] > leading[cells[beam]]:
            leader[cells[beam]], leading[cells[beam]] = beam, value[beam]
    overall = np.argmax(leading)
    from_afar = leading[overall] - costs[0] - costs[1]
    for beam in range(len(value)):
        best, came_from[beam] = value[beam], beam
        if leading[cells[beam]] - costs[0] > best:
            best, came_from[beam] = leading[cells[beam]] - costs[0], leader[cells[beam]]
        if from_afar > best:
            best, came_from[beam] = from_afar, leader[overall]
        value[beam] = best + power_dbm[beam]


@kernel
def extend_returns(
    values: np.ndarray, power_dbm: np.ndarray, cells: np.ndarray, costs: tuple[float, float]
) -> None:
    """One sample for a batch of walks. `values` (walks, N) starts from `starting_values`."""
    came_from = np.empty(values.shape[1], np.int32)
    for walk in range(len(values)):
        _extend(values[walk], power_dbm[walk], cells, costs, came_from)


def starting_values(first_beam: np.ndarray, beams: int) -> np.ndarray:
    """(..., N) float64: walks can be on no beam but their first."""
    return np.where(np.arange(beams) == first_beam[..., None], 0.0, -np.inf)


@kernel
def _best_path(
    value: np.ndarray, power_dbm: np.ndarray, cells: np.ndarray, costs: tuple[float, float]
) -> np.ndarray:
    came_from = np.empty(power_dbm.shape, np.int32)
    for sample in range(len(power_dbm)):
        _extend(value, power_dbm[sample], cells, costs, came_from[sample])
    path, beam = np.empty(len(power_dbm), np.int64), np.argmax(value)
    for sample in range(len(power_dbm) - 1, -1, -1):
        path[sample], beam = beam, came_from[sample, beam]
    return path


def optimal_beams(
    power_dbm: ArrayLike,
    cells: ArrayLike | None = None,
    *,
    handover_cost: float = 10.0,
    cell_change_cost: float = 0.0,
) -> np.ndarray:
    """The actions, (samples,), with the highest return on a walk of clean power (samples, N).

    Like an episode, the walk starts on its strongest beam. `cells` gives each beam's cell.
    """
    walk = Recording(power_dbm, cell=cells)
    costs = (
        checks.number("handover_cost", handover_cost, 0.0, 1e6),
        checks.number("cell_change_cost", cell_change_cost, 0.0, 1e6),
    )
    value = starting_values(np.array(walk.power_db[0].argmax()), walk.beams)
    return _best_path(value, walk.power_db, walk.cell_number, costs)
