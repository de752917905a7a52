"""A batch of sweep episodes: the arrays that the kernels work on."""

from typing import Any

import numpy as np
from gymnasium import spaces

from mmwave_gym.batch import Batch, checked_table
from mmwave_gym.radio.measurement import MAX_LEVEL, averaged_deviation_db
from mmwave_gym.sources.source import SWEEP_SOURCES, SweepSource, settings_and_source
from mmwave_gym.sweep import kernel
from mmwave_gym.sweep.task import SweepSettings, SweepTask
from mmwave_gym.threads import thread_count

# Roughly what a step takes for each copy, for each of its beams, and for each probe.
_COPY_NS, _BEAM_NS, _PROBE_NS = 6, 0.25, 5
# How long a thread takes to wake, and the least work that is worth one.
_WAKE_NS, _THREAD_NS = 40_000, 100_000


class SweepBatch(Batch):
    """`copies` receivers of one source. `keywords` are those of `SweepSettings` and the source."""

    truncates = False
    state_dtype = kernel.STATE
    result_dtype = kernel.RESULT
    mutable = ("state", "seen")
    _derived = ("receivers", "_table", "_records", "_constants", "_scratches", "_head_start")

    task: SweepTask
    source: SweepSource

    def __init__(
        self,
        copies: int,
        *,
        source: str | SweepSource,
        split: str = "train",
        privileged: bool = False,
        **keywords: Any,
    ) -> None:
        settings, self.source = settings_and_source(SweepSettings, source, SWEEP_SOURCES, keywords)
        self.task = SweepTask.on(self.source, settings)
        beams, width = self.task.beams, settings.beams_per_step
        super().__init__(
            copies, width=width, observed=2 * beams, split=split, privileged=privileged
        )
        self.observation_space = spaces.Box(
            np.repeat(np.array([-MAX_LEVEL, 0], np.float32), beams),
            np.repeat(np.array([MAX_LEVEL, settings.budget], np.float32), beams),
        )
        self.action_space = (
            spaces.Discrete(beams) if width == 1 else spaces.MultiDiscrete([beams] * width)
        )
        self.seen = np.zeros((self.copies, 2 * beams), np.float32)

    def _attach(self) -> None:
        self.receivers = receivers = self.source.receivers(self.split)
        self._table = checked_table(receivers.power_dbm, self.task.beams)

        records = self._records = np.zeros(len(receivers.rows), kernel.RECEIVER)
        strongest = receivers.power_dbm.argmax(axis=1)[receivers.rows]
        records["row"] = receivers.rows
        records["strongest_dbm"] = self._table[receivers.rows, strongest]
        records["best_beam"] = strongest if receivers.best_beam is None else receivers.best_beam
        if receivers.path_loss_exponent is not None and receivers.position_m is not None:
            records["reach_m"] = np.hypot(*receivers.position_m.T)

        settings = self.task.settings
        rules = np.zeros(1, kernel.RULES)
        rules["budget"] = settings.budget
        rules["deviation_db"] = averaged_deviation_db(self.source.noise_db, settings.snapshots)
        rules["floor_dbm"] = self.source.floor_dbm
        rules["farthest_m"] = records["reach_m"].max()
        rules["path_loss_exponent"] = receivers.path_loss_exponent or 0.0
        rules["strongest_wins"] = receivers.best_beam is None
        rules["reward_is_hit"] = settings.reward == "hit"
        self._constants = rules, np.array(settings.probes or (), np.int64), records, self._table

        probes_a_step = settings.budget / (settings.rounds + 2)
        copy_ns = _COPY_NS + _BEAM_NS * self.task.beams + _PROBE_NS * probes_a_step
        threads = min(thread_count(), int(self.copies * copy_ns / _THREAD_NS), self.copies)
        self._scratches = [np.zeros(1, kernel.SCRATCH) for _ in range(max(threads, 1))]
        self._head_start = int(_WAKE_NS / copy_ns)

    @property
    def starts(self) -> int:
        return len(self._records)

    @property
    def finite(self) -> bool:
        return self.receivers.path_loss_exponent is None

    def advance(self, actions: np.ndarray, mode: int) -> np.ndarray:
        out = self._room(self.seen.shape)
        arrays = self.state, self.seen, self.result, actions, out
        self._call(kernel.advance, arrays, actions, mode)
        return out

    def truth(self) -> dict[str, np.ndarray]:
        state, receivers = self.state, self.receivers
        truth = {
            "true_power_dbm": self._table.take(state["row"], axis=0) + state["offset_db"][:, None],
            "best_beam": state["best_beam"].astype(np.int64),
        }
        if receivers.position_m is not None:
            truth["position_m"] = receivers.position_m.take(state["receiver"], axis=0)
            if receivers.path_loss_exponent is not None:
                along = state["distance_m"] / self._records["reach_m"][state["receiver"]]
                truth["position_m"] *= along[:, None]
        return truth

    def draw(self, copy: int) -> np.ndarray:
        from mmwave_gym.sweep.drawing import draw_sweep

        return draw_sweep(self, copy)
