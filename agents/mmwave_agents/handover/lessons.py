"""Walks to practise on: clean power, fresh reports of it, and what hindsight says of each beam."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mmwave_agents.handover.logs import with_long_walks
from mmwave_agents.handover.shortlist import Shortlister
from mmwave_agents.problem import Problem
from mmwave_gym.jit import kernel
from mmwave_gym.radio.measurement import DB_PER_LEVEL, ZERO_LEVEL_DBM, measured_level
from mmwave_gym.radio.noise import fold
from mmwave_gym.radio.noise_rows import fill_normals

PIECE_STEPS = 16
# Hindsight sees this far past the last step that is learned from.
_LOOKAHEAD = 24
_PACES = (0.0, 0.0, 0.25, 0.5, 1.0, 1.0, 1.0, -1.0, 2.0, 3.0, 5.0, 8.0)
_GAIN_DEVIATION_DB = 3.0


class Piece(NamedTuple):
    """`PIECE_STEPS` steps, T, of some copies.

    Attributes:
        report_dbm, true_power_dbm: (T, copies, N).
        fresh: (T, copies), whether a walk begins.
        beams, features: (T, K, copies, ...), of the shortlists.
        power_db: (T, K, copies), their clean power over the shortlist's top level.
        ahead_db, cell_ahead_db: (T, K, copies), see `hindsight`.
    """

    report_dbm: np.ndarray
    true_power_dbm: np.ndarray
    fresh: np.ndarray
    beams: np.ndarray
    features: np.ndarray
    power_db: np.ndarray
    ahead_db: np.ndarray
    cell_ahead_db: np.ndarray


@kernel
def hindsight(
    power_dbm: np.ndarray,
    fresh: np.ndarray,
    cells: np.ndarray,
    costs: tuple[float, float],
    ahead_db: np.ndarray,
    cell_ahead_db: np.ndarray,
) -> None:
    """Viterbi's algorithm backwards, on `power_dbm` (copies, steps, N), into `ahead_db`.

    That is the best return of the steps after each one for a user left on each beam, less that of
    the best beam: from minus both costs to 0. `cell_ahead_db` (copies, steps, cells) takes the part
    that a cell's beams share, from minus the second cost to 0; the rest is within the first.
    """
    copies, steps, beams = power_dbm.shape
    edges: np.ndarray = np.append(np.flatnonzero(np.diff(cells)) + 1, beams)
    leading, value = np.empty(cells.max() + 1, np.float32), np.empty(beams, np.float32)
    near, far = np.float32(costs[0]), np.float32(costs[0] + costs[1])
    for copy in range(copies):
        for t in range(steps - 1, -1, -1):
            out = ahead_db[copy, t]
            if t == steps - 1 or fresh[copy, t + 1]:
                out[:], cell_ahead_db[copy, t] = 0, 0
                continue
            power, later = power_dbm[copy, t + 1], ahead_db[copy, t + 1]
            for beam in range(beams):
                value[beam] = power[beam] + later[beam]
            leading[:], start = -np.inf, 0
            for end in edges:
                most = leading[cells[start]]
                for each in value[start:end]:
                    most = max(most, each)
                leading[cells[start]], start = most, end
            best, start = leading.max(), 0
            for end in edges:
                least = max(leading[cells[start]] - near, best - far)
                cell_ahead_db[copy, t, cells[start]] = max(leading[cells[start]] - best, near - far)
                own, into = value[start:end], out[start:end]
                for beam in range(len(own)):
                    into[beam] = max(own[beam], least) - best
                start = end


@kernel
def _replay(
    table: np.ndarray,
    rows: np.ndarray,
    place: np.ndarray,
    gain_db: np.ndarray,
    floor_dbm: np.float32,
    out: np.ndarray,
) -> None:
    """The power at each `place` (copies, steps), a fractional index of `rows`."""
    for copy in range(len(place)):
        for t in range(place.shape[1]):
            sample = int(place[copy, t])
            part = np.float32(place[copy, t] - sample)
            one, other = table[rows[sample]], table[rows[sample + (part > 0)]]
            into, gain = out[copy, t], gain_db[copy]
            for beam in range(len(into)):
                dbm = one[beam] + part * (other[beam] - one[beam])
                into[beam] = dbm + gain[beam] if dbm > floor_dbm else floor_dbm


@kernel
def _measure(
    power_dbm: np.ndarray,
    start: int,
    noise_db: np.ndarray,
    floor_dbm: np.float32,
    key: np.uint64,
    clean_dbm: np.ndarray,
    report_dbm: np.ndarray,
) -> None:
    """Steps from `start` on, and reports of them as the environment would make."""
    steps, copies, beams = report_dbm.shape
    errors = np.empty(beams + -beams % 4, np.float32)
    bits = np.empty(len(errors) // 4, np.uint64)
    for copy in range(copies):
        for t in range(steps):
            fill_normals(fold(key, copy * steps + t), bits, errors)
            power, deviation_db = power_dbm[copy, start + t], noise_db[copy]
            clean, report = clean_dbm[t, copy], report_dbm[t, copy]
            for beam in range(beams):
                level = measured_level(power[beam], deviation_db * errors[beam], floor_dbm)
                report[beam] = level * np.float32(DB_PER_LEVEL) + np.float32(ZERO_LEVEL_DBM)
            for beam in range(beams):
                clean[beam] = power[beam]


class Lessons:
    """`copies` runs of `steps` steps from a problem's `splits`, drawn anew by each `draw`.

    The share `variety` of them is unlike the source: at another pace, with other noise, other
    gains for the cells, and at times in a place that does not exist.
    """

    def __init__(
        self, problem: Problem, splits: list[str], copies: int, steps: int, variety: float
    ) -> None:
        self._problem = with_long_walks(problem, splits[0])
        self._variety, self.steps = variety, steps
        self._cells = np.array(problem.task.cells, np.int32)
        self._floor_dbm = np.float32(problem.source.floor_dbm)
        shape = copies, steps + _LOOKAHEAD, problem.task.beams
        self.power_dbm, self._ahead_db = np.empty(shape, np.float32), np.empty(shape, np.float32)
        self._cell_ahead_db = np.zeros((*shape[:2], self._cells.max() + 1), np.float32)
        if problem.finite:
            tracks: list[Any] = [problem.source.walks(split) for split in splits]
            self._table = tracks[0].power_dbm
            self._rows = np.concatenate([part.rows for part in tracks]).astype(np.int64)
            begins = [np.append(True, part.sequence[1:] != part.sequence[:-1]) for part in tracks]
            self._first = np.flatnonzero(np.concatenate([*begins, [True]]))
        else:
            # The walks wait where hindsight will later be written.
            self._table = self._ahead_db.reshape(-1, shape[2])
            self._rows = np.arange(len(self._table)).reshape(shape[1], copies).T.ravel()
            self._first = np.arange(copies + 1) * shape[1]

    def _walk(self, rng: np.random.Generator) -> None:
        copies, steps, _ = self.power_dbm.shape
        env = self._problem.make(copies)
        stay = np.zeros(copies, np.int64)
        env.reset(seed=int(rng.integers(2**62)))
        for t in range(steps):
            self._table[t * copies : (t + 1) * copies] = env.step(stay)[4]["true_power_dbm"]

    def _places(self, pace: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Where in the walks each copy is at each step, and whether it has just begun one."""
        copies, steps, _ = self.power_dbm.shape
        place, fresh = np.empty((copies, steps)), np.zeros((copies, steps), bool)
        for copy in range(copies):
            t = 0
            while t < steps:
                sample = rng.integers(len(self._rows)) if self._problem.finite else copy * steps
                walk = np.searchsorted(self._first, sample, "right") - 1
                first, last = self._first[walk], self._first[walk + 1] - 1
                # A run may begin up to its own length early, or first samples would be rare.
                start = max(sample - first - rng.integers(steps), 0) if last - first > steps else 0
                count = min(steps - t, last - first + 1 - start)
                # Slow users would otherwise never leave the beginnings of recorded sequences.
                gone = start + pace[copy] * np.arange(count) + (pace[copy] < 1) * (sample - first)
                span = max(last - first, 1e-9)
                # At either end, the user turns back.
                place[copy, t : t + count] = first + span - np.abs(gone % (2 * span) - span)
                fresh[copy, t] = True
                t += count
        return place.round(6), fresh

    def _estrange(self, copies: np.ndarray, rng: np.random.Generator) -> None:
        """Give some cells of these copies the beams of another walk or cell, turned or mirrored.

        The network so learns to tell when it does not know the place, and to do without. And a
        short recording yields crossings of cells that it never had.
        """
        sizes, donors_dbm = np.bincount(self._cells), self.power_dbm[copies]
        members = [np.flatnonzero(self._cells == cell) for cell in range(len(sizes))]
        for index, copy in enumerate(copies):
            share = rng.uniform(0.3, 1.3)
            for cell in np.flatnonzero(rng.random(len(sizes)) < share):
                donor, other = index, cell
                if rng.random() < 0.5:
                    donor = int(rng.integers(len(copies)))
                    other = rng.choice(np.flatnonzero(sizes == sizes[cell]))
                beams = np.roll(members[other], rng.integers(2**16))[:: rng.choice((-1, 1))]
                self.power_dbm[copy][:, members[cell]] = donors_dbm[donor][:, beams]

    def draw(self, rng: np.random.Generator) -> None:
        copies = len(self.power_dbm)
        if not self._problem.finite:
            self._walk(rng)
        varied = rng.random(copies) < self._variety
        place, self._fresh = self._places(np.where(varied, rng.choice(_PACES, copies), 1.0), rng)
        gain_db = rng.normal(0, _GAIN_DEVIATION_DB, (copies, self._cells.max() + 1))
        gain_db *= (varied * rng.random(copies))[:, None]
        gain_db = np.ascontiguousarray(gain_db[:, self._cells], np.float32)
        _replay(self._table, self._rows, place, gain_db, self._floor_dbm, self.power_dbm)
        self._estrange(np.flatnonzero(varied & (rng.random(copies) < 0.6)), rng)
        settings = self._problem.task.settings
        costs = settings.handover_cost, settings.cell_change_cost
        hindsight(
            self.power_dbm, self._fresh, self._cells, costs, self._ahead_db, self._cell_ahead_db
        )
        noise_db = self._problem.source.noise_db
        other_db = rng.uniform(-0.2, 2, copies).clip(0) * noise_db
        self._noise_db = np.where(varied, other_db, noise_db).astype(np.float32)

    def pieces(
        self, rows: slice, shortlister: Shortlister, serving: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Piece]:
        """The runs of `rows` in order. Between pieces, the caller keeps `serving` up to date."""
        power_dbm = self.power_dbm[rows]
        copies, _, beams = power_dbm.shape
        means_dbm = np.zeros((copies, *shortlister.shape), np.float32)
        age = np.zeros(copies, np.float32)
        for start in range(0, self.steps, PIECE_STEPS):
            clean_dbm, report_dbm = np.empty((2, PIECE_STEPS, copies, beams), np.float32)
            key, noise_db = rng.integers(2**63, dtype=np.uint64), self._noise_db[rows]
            _measure(power_dbm, start, noise_db, self._floor_dbm, key, clean_dbm, report_dbm)
            fresh, lists = self._fresh[rows, start : start + PIECE_STEPS].T, []
            for t in range(PIECE_STEPS):
                serving[fresh[t]], age[fresh[t]] = clean_dbm[t, fresh[t]].argmax(axis=1), 0
                lists.append(shortlister(report_dbm[t], serving, age, means_dbm))
                age += 1
            listed, features, top_dbm = map(np.stack, zip(*lists, strict=True))
            at = np.arange(copies), start + np.arange(PIECE_STEPS)[:, None, None], listed
            yield Piece(
                report_dbm=report_dbm,
                true_power_dbm=clean_dbm,
                fresh=fresh,
                beams=listed,
                features=features,
                power_db=power_dbm[at] - top_dbm[:, None],
                ahead_db=self._ahead_db[rows][at],
                cell_ahead_db=self._cell_ahead_db[rows][*at[:2], self._cells[listed]],
            )
