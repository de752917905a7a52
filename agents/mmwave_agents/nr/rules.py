"""Event A3 between cells, with beam selection inside the cell, for each mode of handover."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents.handover.base import RememberingAgent
from mmwave_agents.handover.hysteresis import ROUNDING_DB
from mmwave_agents.problem import family
from mmwave_gym.batch import read_only
from mmwave_gym.jit import lean_kernel, rule
from mmwave_gym.nr import NRTask
from mmwave_gym.nr.records import CONDITIONAL, LTM, Layout
from mmwave_gym.nr.reports import best_key, in_order, key_beam, key_dbm, key_of, layout_of, level_of
from mmwave_gym.nr.settings import MODES, filter_weight
from mmwave_gym.nr.task import FULL_LOAD, STATUS
from mmwave_gym.radio.measurement import MAX_LEVEL

_PENDING, _EXECUTING, _REESTABLISHING = range(3)
_STATUS_SIZE = len(STATUS)
_LARGEST_CELL_OFFSET_DB = 24.0  # of Q-OffsetRange in TS 38.331


class RuleSettings(NamedTuple):
    """The rule's parameters. The defaults are TR 38.744's reference, where it has one.

    Attributes:
        filter_coefficient, measurement_period_ms: the L3 filter's k, and the period that it is for.
        a3_offset_db, time_to_trigger_ms: the lead that a cell needs, offset and hysteresis
            together, and for how long. It is then requested, or under LTM switched to.
        preparation_offset_db: under LTM, the lead at which a cell is prepared.
        beam_hysteresis_db, beam_trigger_ms: the same for a beam of the serving cell, unfiltered.
        load_weight: a cell's individual offset falls by this many dB for each dB of users in it.
        load_filter_ms: the time constant with which offsets follow the loads, from 0 dB. Users
            then leave a full cell one by one, where they would otherwise all rush to an empty one.
    """

    filter_coefficient: float = 4.0
    measurement_period_ms: float = 480.0
    a3_offset_db: float = 2.0
    time_to_trigger_ms: float = 320.0
    preparation_offset_db: float = -10.0
    beam_hysteresis_db: float = 0.0
    beam_trigger_ms: float = 0.0
    load_weight: float = 0.0
    load_filter_ms: float = 2000.0


# The settings at one length of step, with what the kernel must know of the task.
_PLAN = np.dtype(
    [
        *((name, np.int64) for name in ("mode", "history", "trigger_steps", "beam_steps")),
        *((name, np.float64) for name in ("weight", "offset_db", "preparation_db", "beam_db")),
        *((name, np.float64) for name in ("db_per_load", "load_step")),
        ("floor_dbm", np.float32),
        ("grouped", np.bool_),
    ],
    align=True,
)


class _Memory(NamedTuple):
    """One user's. For each cell: its filter or -inf, its individual offset, and for how many
    reports it has led. Then the beam that leads in the serving cell, and for how many.
    """

    filtered_dbm: np.ndarray
    offset_db: np.ndarray
    held: np.ndarray
    challenger: np.ndarray


@rule
def _choose_cell(plan: Any, own: int, state: np.ndarray, memory: _Memory) -> int:
    """The cell to request, or -1. `state` is the observation's `procedure_state`."""
    filtered_dbm, held, cells = memory.filtered_dbm, memory.held, len(memory.held)
    preparation, load = state[_STATUS_SIZE:], state[_STATUS_SIZE + cells :]
    connected = state[_EXECUTING] + state[_REESTABLISHING] == 0
    chosen, chosen_db = -1, -np.inf
    for cell in range(cells):
        aim_db = -plan.db_per_load * load[cell]
        memory.offset_db[cell] += plan.load_step * (aim_db - memory.offset_db[cell])
    for cell in range(cells):
        offset_db = memory.offset_db[cell] - memory.offset_db[own]
        offset_db = min(max(offset_db, -_LARGEST_CELL_OFFSET_DB), _LARGEST_CELL_OFFSET_DB)
        lead_db = filtered_dbm[cell] - filtered_dbm[own] + offset_db - ROUNDING_DB
        eligible = connected and cell != own
        held[cell] = held[cell] + 1 if eligible and lead_db > plan.offset_db else 0
        wanted = held[cell] > plan.trigger_steps
        if plan.mode == LTM:
            # A switch to a ready cell goes before any preparation.
            early = eligible and lead_db > min(plan.preparation_db, plan.offset_db)
            wanted = wanted if preparation[cell] == 1 else early and preparation[cell] == 0
            lead_db += 1000 * preparation[cell]
        elif plan.mode == CONDITIONAL:
            wanted = wanted and preparation[cell] == 0
        if wanted and lead_db > chosen_db:
            chosen, chosen_db = cell, lead_db
    return -1 if state[_PENDING] else chosen


@rule
def _choose_beam(plan: Any, serving: int, best: int, lead_db: float, challenger: np.ndarray) -> int:
    if lead_db <= plan.beam_db + ROUNDING_DB:
        challenger[1] = 0
        return serving
    challenger[0], challenger[1] = best, challenger[1] + 1 if challenger[0] == best else 1
    return best if challenger[1] > plan.beam_steps else serving


@lean_kernel
def _decide(
    plans: np.ndarray,
    cells: np.ndarray,
    order: np.ndarray,
    first: np.ndarray,
    ranks: np.ndarray,
    observations: np.ndarray,
    fresh: np.ndarray,
    filtered_dbm: np.ndarray,
    offset_db: np.ndarray,
    held: np.ndarray,
    challengers: np.ndarray,
    scratch: np.ndarray,
    actions: np.ndarray,
) -> None:
    plan, layout, beams = plans[0], Layout(cells, order, first, ranks), len(cells)
    unsorted, spare, best = scratch[0, :beams], scratch[1, :beams], scratch[2]
    floor_dbm = key_dbm(key_of(level_of(plan.floor_dbm, plan.floor_dbm), np.int32(0)))
    for i in range(len(actions)):
        report = observations[i, (plan.history - 1) * beams :]
        marks, state, mark = report[beams:], report[2 * beams :], np.int32(0)
        for beam in range(beams):
            level = min(max(report[beam], np.float32(-MAX_LEVEL)), np.float32(MAX_LEVEL))
            unsorted[beam] = key_of(level, ranks[beam])
        for beam in range(beams):
            mark = max(mark, np.int32(beam) if marks[beam] > 0 else np.int32(0))
        serving, own = int(mark), cells[mark]
        keys = in_order(layout, plan.grouped, unsorted, spare)
        memory = _Memory(filtered_dbm[i], offset_db[i], held[i], challengers[i])
        if fresh[i]:
            memory.challenger[1] = 0
        for cell in range(len(memory.held)):
            if fresh[i]:
                memory.filtered_dbm[cell], memory.offset_db[cell], memory.held[cell] = -np.inf, 0, 0
            best[cell] = best_key(layout, keys, cell)
            dbm, before_dbm = key_dbm(best[cell]), memory.filtered_dbm[cell]
            # A cell that drops out of the reports is forgotten, and its filter starts again.
            blended_dbm = before_dbm + plan.weight * (dbm - before_dbm)
            known_dbm = blended_dbm if before_dbm > -np.inf else dbm
            memory.filtered_dbm[cell] = known_dbm if dbm > floor_dbm or cell == own else -np.inf
        lead_db = float(key_dbm(best[own]) - key_dbm(unsorted[serving]))
        inside = key_beam(layout, own, best[own])
        actions[i] = _choose_beam(plan, serving, inside, lead_db, memory.challenger)
        if state[_EXECUTING] + state[_REESTABLISHING] > 0:
            actions[i] = serving
        target = _choose_cell(plan, own, state, memory)
        if target >= 0:
            actions[i] = key_beam(layout, target, best[target])


class CellRule(RememberingAgent):
    """Requests the best beam of a cell whose filtered quality has led for the time-to-trigger.

    Under conditional handover that prepares the cell, so its offset is usually negative. Its
    `state` begins with the filtered quality of each cell, (copies, cells) in dBm.
    """

    name = "a3-tuned"
    task: NRTask

    def __init__(
        self, task: NRTask, training: dict[str, Any] | None, settings: RuleSettings
    ) -> None:
        super().__init__(task, training)
        self.settings = RuleSettings(*map(float, settings))
        self.training["settings"] = self.settings._asdict()
        self._adapt()

    def for_task(self, task: Any) -> Self:
        """At another length of step, the filter and the triggers keep their times."""
        twin = super().for_task(task)
        twin._adapt()
        return twin

    def _adapt(self) -> None:
        task, given = self.task, self.settings
        if family(task) != "nr":
            raise ValueError(
                f"this {self.name} agent reads the state of NR procedures, and the environment has "
                "none; pass procedures=True"
            )
        step_ms = 1000 * task.step_s
        self._layout, plan = layout_of(task.cells), np.zeros(1, _PLAN)
        plan["mode"] = MODES.index(task.settings.procedures.mode)
        plan["history"], plan["floor_dbm"] = task.settings.history, task.floor_dbm
        plan["grouped"] = self._layout.grouped
        plan["trigger_steps"] = math.ceil(given.time_to_trigger_ms / step_ms - 1e-9)
        plan["beam_steps"] = math.ceil(given.beam_trigger_ms / step_ms - 1e-9)
        plan["weight"] = filter_weight(*given[:2], step_ms)
        plan["offset_db"], plan["preparation_db"] = given.a3_offset_db, given.preparation_offset_db
        plan["beam_db"] = given.beam_hysteresis_db
        plan["db_per_load"] = given.load_weight * 10 * math.log10(FULL_LOAD)
        plan["load_step"] = 1 - math.exp(-step_ms / max(given.load_filter_ms, 1e-3))
        self._plan = plan

    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, Any]:
        copies, cells = len(observations), self.task.cell_count
        shapes = (copies, cells), (copies, cells), (copies, cells), (copies, 2)
        fresh = self._fresh(state, episode_start, *shapes)
        before = map(np.zeros, shapes) if state is None else state
        state = tuple(
            np.array(part, kind, order="C")
            for part, kind in zip(before, (np.float32, np.float32, np.int32, np.int32), strict=True)
        )
        scratch = np.empty((3, max(self.task.beams, cells)), np.int32)
        actions, rows = np.empty(copies, np.int64), read_only(observations, np.float32)
        arguments = (self._plan, *self._layout, rows, fresh, *state, scratch, actions)
        _decide(*arguments)
        return actions, state

    def arrays(self) -> dict[str, np.ndarray]:
        return {"settings": np.array(self.settings)}

    @classmethod
    def restore(cls, task: Any, training: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(task, training, RuleSettings(*arrays["settings"]))


class LoadAwareRule(CellRule):
    """`CellRule` with an individual offset for each cell that favours those with fewer users."""

    name = "load-aware"
