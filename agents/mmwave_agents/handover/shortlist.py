"""The few beams worth weighing at each step, and what the reports so far say about each.

Nothing here depends on which beam is which, so what a network learns from it holds in any street.
"""

from typing import NamedTuple

import numpy as np

from mmwave_gym.jit import kernel

# The weight of the latest report in each running mean. The middle one is a beam's level.
_WEIGHTS = (1.0, 1 / 2, 1 / 4, 1 / 8, 1 / 24)
_LEVEL = 2
_OFFSETS = (0, -1, 1, -2, 2)
_NEXT = _OFFSETS.index(1)
FILTERS = len(_WEIGHTS)
FEATURES = FILTERS * (len(_OFFSETS) + 1)
LEVEL_UNIT_DB = 8.0
_TREND_UNIT_DB = 3.0
_RANGE_DB = 50.0
# A beam that comes out of a shadow is listed at once, but not one that has a lucky report.
_LUCK_DB = 4.0


class Shortlist(NamedTuple):
    """K beams for each copy: the serving one, its cell's best other, and the most promising.

    Attributes:
        beams: (K, copies).
        features: (K, copies, FEATURES). For the beam, its neighbours and its cell's mean: the
            level under `top_dbm`, and how far each other running mean is from that level.
        top_dbm: (copies,), the highest level.
    """

    beams: np.ndarray
    features: np.ndarray
    top_dbm: np.ndarray


class Shortlister:
    """Keeps running means, (copies, FILTERS, beams + cells), of each beam and each cell's mean."""

    def __init__(self, cells: tuple[int, ...], length: int) -> None:
        self.cells = np.array(cells, np.uint32)
        self._sizes = np.maximum(np.bincount(self.cells), 1).astype(np.float32)
        self.length = min(length, len(cells))
        self.shape = FILTERS, len(cells) + len(self._sizes)
        self._related = np.empty((len(cells), len(_OFFSETS) + 1), np.uint32)
        for cell in np.unique(self.cells):
            own = np.flatnonzero(self.cells == cell)
            self._related[own, :-1] = np.stack([np.roll(own, -step) for step in _OFFSETS], axis=1)
            self._related[own, -1] = len(cells) + cell

    def __call__(
        self, report_dbm: np.ndarray, serving: np.ndarray, age: np.ndarray, means_dbm: np.ndarray
    ) -> Shortlist:
        """Take reports into `means_dbm`. `age` counts each copy's earlier reports."""
        shape = self.length, len(serving)
        listed = Shortlist(
            np.empty(shape, np.int32),
            np.empty((*shape, FEATURES), np.float32),
            np.empty(len(serving), np.float32),
        )
        _take_in(self.cells, self._sizes, report_dbm, age, means_dbm)
        _describe(self._related, means_dbm, serving, *listed)
        return listed


@kernel
def _take_in(
    cells: np.ndarray,
    sizes: np.ndarray,
    report_dbm: np.ndarray,
    age: np.ndarray,
    means_dbm: np.ndarray,
) -> None:
    beams = len(cells)
    for copy in range(len(age)):
        report, latest = report_dbm[copy], means_dbm[copy, 0]
        strongest = report[0]
        for beam in range(beams):
            strongest = max(strongest, report[beam])
        for beam in range(beams):
            latest[beam] = max(report[beam], strongest - np.float32(_RANGE_DB))
        latest[beams:] = 0
        cell, total = cells[0], np.float32(0)
        for beam in range(beams):
            if cells[beam] != cell:
                latest[beams + cell] += total / sizes[cell]
                cell, total = cells[beam], np.float32(0)
            total += latest[beam]
        latest[beams + cell] += total / sizes[cell]
        for row in range(1, FILTERS):
            weight = np.float32(max(_WEIGHTS[row], 1 / (1 + age[copy])))
            mean, rest = means_dbm[copy, row], np.float32(1) - weight
            for column in range(len(mean)):
                mean[column] = rest * mean[column] + weight * latest[column]


@kernel
def _describe(
    related: np.ndarray,
    means_dbm: np.ndarray,
    serving: np.ndarray,
    beams: np.ndarray,
    features: np.ndarray,
    top_dbm: np.ndarray,
) -> None:
    length = len(beams)
    promise = np.empty(len(related), np.float32)
    best, best_promise = np.zeros(length, np.int32), np.empty(length, np.float32)
    for copy in range(len(serving)):
        means = means_dbm[copy]
        latest, quick, level = means[0], means[1], means[_LEVEL]
        for beam in range(len(promise)):
            promise[beam] = max(latest[beam] - np.float32(_LUCK_DB), quick[beam], level[beam])
        # However weak, the best other beam of the serving cell may be the cheapest way on.
        promise[serving[copy]] = -np.inf
        mate, other = serving[copy], related[serving[copy], _NEXT]
        while other != serving[copy]:
            mate = other if promise[other] > promise[mate] else mate
            other = related[other, _NEXT]
        promise[mate] = 1e9
        promise[serving[copy]] = np.inf
        best_promise[:] = bar = -np.float32(np.inf)
        for beam in range(len(promise)):
            if promise[beam] > bar:
                place = length - 1
                while place > 0 and best_promise[place - 1] < promise[beam]:
                    best[place], best_promise[place] = best[place - 1], best_promise[place - 1]
                    place -= 1
                best[place], best_promise[place] = beam, promise[beam]
                bar = best_promise[length - 1]
        top = level[best[0]]
        for each in best:
            top = max(top, level[each])
        top_dbm[copy] = top
        for place in range(length):
            beams[place, copy], out = best[place], features[place, copy]
            for index in range(len(_OFFSETS) + 1):
                column = related[best[place], index]
                for row in range(FILTERS):
                    trend_db = means[row, column] - level[column]
                    out[FILTERS * index + row] = trend_db * np.float32(1 / _TREND_UNIT_DB)
                # Neighbours and cells lie well under the beam itself; this centres them.
                under_db = level[column] - top + np.float32(2 * LEVEL_UNIT_DB * (index > 0))
                out[FILTERS * index + _LEVEL] = under_db * np.float32(1 / LEVEL_UNIT_DB)


def levels_db(features: np.ndarray) -> np.ndarray:
    """Each listed beam's own level under the highest, from NumPy's or JAX's arrays."""
    return features[..., _LEVEL] * LEVEL_UNIT_DB
