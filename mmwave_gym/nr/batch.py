"""A batch of handover episodes under NR procedures: the arrays that the kernel works on."""

import math
from dataclasses import fields
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import spaces

from mmwave_gym import checks
from mmwave_gym.batch import MAX_OBSERVED_VALUES, Seed
from mmwave_gym.handover.batch import HandoverBatch
from mmwave_gym.nr import kernel, records
from mmwave_gym.nr.events import Event, read_log
from mmwave_gym.nr.reports import layout_of
from mmwave_gym.nr.settings import MAX_USERS, MODES, NRSettings, Procedures, filter_weight
from mmwave_gym.nr.sharing import CELL
from mmwave_gym.nr.task import FULL_LOAD, NRTask
from mmwave_gym.sources.mobility import MOBILITIES
from mmwave_gym.sources.source import HANDOVER_SOURCES, UnknownSettingError, settings_and_source

_CITY_FADING_DB, _CITY_BLOCKAGES_PER_S = 2.0, 0.1
_SHORTEST_INDICATION_PERIOD_US = 10_000  # TS 38.133 8.1.6
# The seeds of a crowd's users are this far apart, so that crowds seeded 0 and 1 share no walk.
_SEED_STRIDE = 0x9E3779B97F4A7C15


class NRBatch(HandoverBatch):
    """`copies` users of one source. `keywords` are those of `NRSettings` and the source.

    Each keeps the latest `event_log` events of its episode.
    """

    state_dtype = records.STATE
    result_dtype = records.RESULT
    rules_dtype = records.RULES
    mutable = (*HandoverBatch.mutable, "_links", "_totals", "_windows", "_events")
    _derived = (*HandoverBatch._derived, "_network")

    task: NRTask

    def __init__(self, copies: int, *, event_log: int = 0, **keywords: Any) -> None:
        super().__init__(copies, **keywords)
        task, rules = self.task, self._constants[0][0]
        if self.copies % task.settings.users:
            raise ValueError(
                f"users={task.settings.users} share a network, so num_envs must be a multiple of "
                f"that, got {self.copies}; see also mmwave_gym.parallel_env and crowd_env"
            )
        high = self.observation_space.high.copy()
        high[-task.preparation(high).size :] = math.ceil(math.log(MAX_USERS, FULL_LOAD))
        self.observation_space = spaces.Box(self.observation_space.low, high)
        event_log = checks.integer("event_log", event_log, 0, MAX_OBSERVED_VALUES // self.copies)
        window = max(rules["out_samples"], rules["in_samples"])
        self._links = np.zeros((self.copies, task.cell_count), records.LINK)
        self._totals = np.zeros(self.copies, records.RESULT)
        self._windows = np.zeros((self.copies, window), np.float32)
        self._events = np.zeros((self.copies, event_log), records.EVENT)

    def _source_and_task(self, source: Any, keywords: dict[str, Any]) -> tuple[Any, Any]:
        for name in keywords.keys() & {field.name for field in fields(Procedures)}:
            raise UnknownSettingError(
                f"{name} is a setting of the procedures: pass "
                f"procedures={{{name!r}: {keywords[name]!r:.80}}}"
            )
        if isinstance(source, str) and source != "recorded":
            period_ms = Procedures.read(keywords.get("procedures", True)).ssb_period_ms
            keywords = {"step_s": period_ms / 1000, **keywords}
        settings, source = settings_and_source(NRSettings, source, HANDOVER_SOURCES, keywords)
        return source, NRTask.on(source, settings, step_s=source.step_s, floor_dbm=source.floor_dbm)

    def _report_rings(self) -> np.ndarray:
        rules = self._constants[0][0]
        slots = int(rules["delay_steps"] + rules["history"])
        entries = int(rules["reported_cells"] * rules["reported_beams"])
        if self.copies * slots * entries > MAX_OBSERVED_VALUES:
            raise ValueError(
                f"{self.copies:,} users would each keep {slots:,} reports of {entries:,} beams, "
                f"and the limit is {MAX_OBSERVED_VALUES:,} in all; lower report_delay_ms or history"
            )
        return np.zeros((self.copies, slots, entries), records.ENTRY)

    @property
    def _scratch_rows(self) -> int:
        return kernel.SCRATCH_ROWS + self.task.settings.history

    def _attach(self) -> None:
        super()._attach()
        layout = layout_of(self.task.cells)
        _describe_procedures(self._constants[0], self.task, layout)
        self._constants += (*layout[1:], np.zeros(1, records.RESULT))
        self._network = np.zeros(self.task.cell_count, CELL)

    def _seed(self, seed: Seed, chosen: np.ndarray) -> None:
        users = self.task.settings.users
        if users > 1 and isinstance(seed, Integral) and seed >= 0:
            places = (divmod(copy, users) for copy in range(self.copies))
            seed = [int(seed) + crowd + user * _SEED_STRIDE for crowd, user in places]
        super()._seed(seed, chosen)

    def advance(self, actions: np.ndarray, mode: int) -> np.ndarray:
        out, state, links = self._room(self._observed_shape), self.state, self._links
        arrays = state, links, self._totals, self._offered, self.result, out
        others = self._windows, self._events, self._reports, self._trails, actions
        self._call(kernel.advance, arrays + others, actions, mode)
        if self.task.settings.users > 1:
            kernel.share(self._constants[0], self._constants[5], *arrays, self._network)
        return out

    def true_power_dbm(self) -> np.ndarray:
        rules, table, cells = self._constants[0], self._constants[1], self._constants[5]
        power_dbm = np.empty((self.copies, self.task.beams), np.float32)
        kernel.true_powers(rules, table, cells, self.state, self._links, power_dbm)
        return power_dbm

    def truth(self) -> dict[str, np.ndarray]:
        return super().truth() | {
            "sinr_db": 10 * np.log10(np.maximum(self.state["sinr"], 1e-30)),
            "filtered_dbm": self._links["filtered_dbm"].copy(),
            "connected": self.state["connection"] == records.CONNECTED,
        }

    def events(self, copy: int = 0) -> list[Event]:
        """What has happened to one copy in its episode, oldest first."""
        self.require_started("events")
        copy = checks.integer("the user's number", copy, 0, self.copies - 1)
        if self._events.shape[1] == 0:
            raise ValueError("no events are kept; make the environment with event_log=1000")
        return read_log(self._events[copy], self.state[copy]["logged"], self.task.cells)


def _describe_procedures(rules: np.ndarray, task: NRTask, layout: records.Layout) -> None:
    settings, given = task.settings, task.settings.procedures
    for name, _ in records.PLAIN_SETTINGS:
        rules[name] = getattr(given, name)
    for name in records.TIMES:
        rules[f"{name}_us"] = round(1000 * getattr(given, f"{name}_ms"))
    rules["reported_cells"] = min(given.reported_cells, task.cell_count)
    rules["reported_beams"] = min(given.reported_beams, np.diff(layout.first).max())
    rules["mode"], rules["users"] = MODES.index(given.mode), settings.users
    rules["history"], rules["step_us"] = settings.history, round(1e6 * task.step_s)
    rules["rewards_throughput"] = settings.reward == "throughput"
    rules["grouped"] = layout.grouped

    delay_us = round(1000 * given.report_delay_ms)
    rules["delay_steps"], rules["delay_rest_us"] = divmod(delay_us, rules["step_us"])
    period_us = max(round(1000 * given.ssb_period_ms), _SHORTEST_INDICATION_PERIOD_US)
    rules["indication_period_us"] = period_us
    rules["out_samples"] = max(math.ceil(1000 * given.t_evaluate_out_ms / period_us), 1)
    rules["in_samples"] = max(math.ceil(1000 * given.t_evaluate_in_ms / period_us), 1)
    rules["qout"], rules["qin"] = 10 ** (given.qout_db / 10), 10 ** (given.qin_db / 10)
    rules["noise_mw"] = 10 ** (given.noise_dbm / 10)
    rules["a3_lead_db"] = given.a3_offset_db + given.hysteresis_db
    rules["filter_weight"] = filter_weight(
        given.filter_coefficient, given.measurement_period_ms, 1000 * task.step_s
    )

    recorded = bool(rules["recorded"][0])
    rules["recorded_step_m"] = recorded * MOBILITIES["pedestrian"].speed_m_s * task.step_s
    for name, in_cities in (
        ("fading_db", _CITY_FADING_DB),
        ("blockages_per_s", _CITY_BLOCKAGES_PER_S),
    ):
        value = getattr(given, name)
        rules[name] = (0.0 if recorded else in_cities) if value is None else value
