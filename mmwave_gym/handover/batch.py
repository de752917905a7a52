"""A batch of handover episodes: the arrays that the kernel works on."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from mmwave_gym.batch import Batch, checked_table, read_only
from mmwave_gym.handover import kernel
from mmwave_gym.handover.task import HandoverSettings, HandoverTask
from mmwave_gym.radio.measurement import MAX_LEVEL
from mmwave_gym.sources.source import (
    HANDOVER_SOURCES,
    Ground,
    HandoverSource,
    Tracks,
    settings_and_source,
)
from mmwave_gym.threads import thread_count

# How many values of power a kernel gets through while a thread wakes, and the fewest worth one.
_VALUES_PER_WAKE = 8_000
_VALUES_PER_THREAD = 40_000


class HandoverBatch(Batch):
    """`copies` users of one source. `keywords` are those of `HandoverSettings` and the source.

    Only a batch that is to be `drawn` keeps each user's recent steps.
    """

    truncates = True
    state_dtype = kernel.STATE
    result_dtype = kernel.RESULT
    rules_dtype: ClassVar[np.dtype] = kernel.RULES
    mutable: ClassVar[tuple[str, ...]] = ("state", "_reports", "_offered", "_trails")
    _derived: ClassVar[tuple[str, ...]] = ("walks", "start_records", "_constants", "_scratches")

    task: HandoverTask
    source: HandoverSource

    def __init__(
        self,
        copies: int,
        *,
        source: str | HandoverSource,
        split: str = "train",
        privileged: bool = False,
        drawn: bool = False,
        **keywords: Any,
    ) -> None:
        self.source, self.task = self._source_and_task(source, keywords)
        task, settings = self.task, self.task.settings
        kept = (settings.history + 1) * task.beams + task.procedure_size
        super().__init__(copies, width=1, observed=kept, split=split, privileged=privileged)
        counts = [settings.history * task.choices, task.choices + task.procedure_size]
        self.observation_space = spaces.Box(
            np.repeat(np.array([-MAX_LEVEL, 0], np.float32), counts),
            np.repeat(np.array([MAX_LEVEL, 1], np.float32), counts),
        )
        self.action_space = spaces.Discrete(task.choices)
        self._reports = self._report_rings()
        self._trails = np.zeros((self.copies, kernel.TRAIL_STEPS if drawn else 0), kernel.TRAIL)
        self._offered = np.zeros((self.copies, settings.candidates or 0), np.int32)
        self._observed_shape = self.copies, task.observation_size

    def _source_and_task(self, source: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
        settings, source = settings_and_source(HandoverSettings, source, HANDOVER_SOURCES, keywords)
        return source, HandoverTask.on(source, settings, step_s=source.step_s)

    def _report_rings(self) -> np.ndarray:
        settings = self.task.settings
        ring = settings.history if settings.history > 1 or settings.candidates else 0
        return np.zeros((self.copies, ring, self.task.beams), np.float32)

    def _attach(self) -> None:
        walks = self.walks = self.source.walks(self.split)
        settings = self.task.settings
        rules = np.zeros(1, self.rules_dtype)
        rules["handover_cost"] = settings.handover_cost
        rules["cell_change_cost"] = settings.cell_change_cost
        rules["deviation_db"] = self.source.noise_db
        rules["floor_dbm"] = self.source.floor_dbm
        rules["relative"] = settings.reward == "relative"
        if isinstance(walks, Tracks):
            rules["recorded"] = True
            grid, room_m = walks.rows[None], np.zeros((0, 0))
            self.start_records = _pieces(walks.sequence, settings.episode_steps)
        else:
            _describe_ground(rules, walks, self.task.step_s or 0.0)
            grid, room_m = walks.grid, walks.room_m
            self.start_records = np.zeros(len(walks.start_m), kernel.START)
            self.start_records["x_m"], self.start_records["y_m"] = walks.start_m.T
            self.start_records["steps"] = settings.episode_steps
        self._constants = (
            rules,
            checked_table(walks.power_dbm, self.task.beams),
            read_only(grid, np.int32),
            read_only(room_m, np.float32),
            self.start_records,
            np.array(self.task.cells, np.int32),
        )
        useful = self.copies * self.task.beams // _VALUES_PER_THREAD
        threads = max(min(thread_count(), useful, self.copies), 1)
        self._head_start = _VALUES_PER_WAKE // self.task.beams
        width = self.task.beams + -self.task.beams % 4
        self._scratches = [
            np.zeros((self._scratch_rows, width), np.float32) for _ in range(threads)
        ]

    @property
    def _scratch_rows(self) -> int:
        return 3

    @property
    def starts(self) -> int:
        return len(self.start_records)

    @property
    def finite(self) -> bool:
        return isinstance(self.walks, Tracks)

    def advance(self, actions: np.ndarray, mode: int) -> np.ndarray:
        out = self._room(self._observed_shape)
        arrays = self.state, self._reports, self._offered, self._trails, self.result, actions, out
        self._call(kernel.advance, arrays, actions, mode)
        return out

    def true_power_dbm(self) -> np.ndarray:
        """(copies, N) float32, at each copy's present sample."""
        power_dbm = np.empty((self.copies, self.task.beams), np.float32)
        kernel.clean_powers(self._constants[0], self._constants[1], self.state, power_dbm)
        return power_dbm

    def truth(self) -> dict[str, np.ndarray]:
        state, power_dbm = self.state, self.true_power_dbm()
        truth = {
            "true_power_dbm": power_dbm,
            "best_beam": power_dbm.argmax(axis=1),
            "serving_beam": state["serving"].astype(np.int64),
        }
        if isinstance(self.walks, Ground):
            truth["position_m"] = np.stack([state["x_m"], state["y_m"]], axis=1)
        elif self.walks.position_m is not None:
            truth["position_m"] = self.walks.position_m[state["sample"]]
        return truth

    def trail(self, copy: int) -> np.ndarray:
        """A `kernel.TRAIL` record for each recent step of one copy's episode, oldest first."""
        step = self.state[copy]["step"]
        recent = np.arange(max(step - kernel.TRAIL_STEPS, 0), step)
        return self._trails[copy, recent % kernel.TRAIL_STEPS]

    def draw(self, copy: int) -> np.ndarray:
        from mmwave_gym.handover.drawing import draw_handover

        return draw_handover(self, copy)


def _describe_ground(rules: np.ndarray, ground: Ground, step_s: float) -> None:
    rules["origin_x_m"], rules["origin_y_m"] = ground.origin_m
    rules["resolution_m"] = ground.resolution_m
    rules["room_west_m"], rules["room_south_m"] = ground.room_corner_m
    rules["room_resolution_m"] = ground.room_resolution_m
    rules["mean_step_m"] = ground.mobility.speed_m_s * step_s
    rules["sight_m"] = ground.mobility.sight_m
    rules["steadiness"] = ground.mobility.steadiness


def _pieces(sequence: np.ndarray, episode_steps: int) -> np.ndarray:
    """Episodes that cover every recorded sample once, and never run on into the next sequence."""
    firsts = np.flatnonzero(np.append(True, sequence[1:] != sequence[:-1]))
    lengths = np.diff(firsts, append=len(sequence))
    within = np.arange(len(sequence)) - np.repeat(firsts, lengths)
    samples = np.flatnonzero(within % episode_steps == 0)
    pieces = np.zeros(len(samples), kernel.START)
    pieces["sample"] = samples
    pieces["last_sample"] = np.repeat(firsts + lengths - 1, lengths)[samples]
    pieces["steps"] = np.diff(samples, append=len(sequence))
    return pieces
