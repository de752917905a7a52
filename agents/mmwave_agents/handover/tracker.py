"""What a digital twin is worth: an agent that follows its user on the radio map."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents import storage
from mmwave_agents.handover import cost_to_go, particles
from mmwave_agents.handover.base import RememberingAgent, require_all_beams
from mmwave_agents.handover.cost_to_go import CostToGo
from mmwave_agents.problem import Problem, family
from mmwave_gym import checks
from mmwave_gym.batch import checked_table, read_only
from mmwave_gym.files import PathLike
from mmwave_gym.handover import HandoverTask
from mmwave_gym.radio.measurement import MAX_LEVEL
from mmwave_gym.sources.source import Ground
from mmwave_gym.threads import in_slices, thread_count

# In points of the map a step. Even a user who stands is looked for a little way off.
_LEAST_PACE = 0.02
_COPIES_PER_THREAD = 4


class TrackerAgent(RememberingAgent):
    """Keeps the map that it was built with, wherever it plays.

    Attributes:
        power_dbm, grid: as for `RadioMap`.
        frame_m: the map's origin, x and y, and its resolution.
        table: the cost-to-go table.
        training: has the number of `particles`, the `key` of their draws, and the `speed_m_s`,
            `step_s` and `noise_db` that hold where the task being played does not say.
    """

    name = "tracker"
    knows_model = True

    def __init__(
        self,
        task: HandoverTask,
        training: dict[str, Any],
        power_dbm: np.ndarray,
        grid: np.ndarray,
        frame_m: np.ndarray,
        table: CostToGo,
    ) -> None:
        super().__init__(task, training)
        self.power_dbm, self.grid = checked_table(power_dbm, task.beams), read_only(grid, np.int32)
        self.frame_m, self.table = frame_m, table
        # Kernels check no bounds, and these may come from a file.
        nodes, listed = table.beams.shape
        if not (
            self.grid.max() < len(power_dbm)
            and table.nodes.max() + 1 == np.count_nonzero(table.nodes >= 0) == nodes
            and 0 <= table.beams.min() <= table.beams.max() < task.beams
            and table.lead.shape == (nodes, cost_to_go.HEADINGS, listed)
        ):
            raise ValueError("the map and the cost-to-go table do not fit together")
        order = np.argsort(table.beams[:, 0], kind="stable")
        places = np.argwhere(table.nodes >= 0)[order, ::-1] * table.stride
        self._scouting = (
            np.ascontiguousarray(places, np.float32),
            np.searchsorted(table.beams[order, 0], np.arange(task.beams + 1)),
        )
        self._set_rules()

    def _set_rules(self) -> None:
        task, built = self.task, self.training
        rules = self._rules = np.zeros(1, particles.RULES)
        rules["key"], rules["stride"] = built["key"], self.table.stride
        rules["noise_db"] = dict(task.source_settings).get("noise_db", built["noise_db"])
        step_m = built["speed_m_s"] * (task.step_s or built["step_s"])
        rules["pace"] = max(step_m / self.frame_m[2], _LEAST_PACE)
        rules["handover_cost"] = task.settings.handover_cost
        rules["cell_change_cost"] = task.settings.cell_change_cost
        self._cells = np.array(task.cells, np.int32)
        self._edges = np.flatnonzero(np.diff(self._cells, prepend=-1, append=-1))

    def for_task(self, task: HandoverTask) -> Self:
        twin = super().for_task(task)
        if family(task) == "nr":
            raise ValueError(
                "tracker compares reports of all beams with its map, and under procedures a report "
                "holds only a few; leave procedures out, or use recurrent"
            )
        twin._set_rules()
        return twin

    def position_m(self, state: Any) -> np.ndarray:
        """(copies, 2), where the `state` that `predict` returned has each user."""
        return state[0][..., :2].mean(axis=1) * self.frame_m[2] + self.frame_m[:2]

    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, Any]:
        copies = len(observations)
        count, cells = self.training["particles"], len(self._edges) - 1
        shapes = (copies, count, 4), (copies, cells, 2), (copies, self.task.beams), (copies, 2)
        state = self._carried(state, episode_start, *shapes)
        report_dbm = self.task.latest_report_dbm(observations.clip(-MAX_LEVEL, MAX_LEVEL))
        beams = self.task.staying_action(observations)
        known = self._rules, self.power_dbm, self.grid, self._cells, self._edges, *self.table[1:]

        def track(_: int, rows: slice) -> None:
            own = (array[rows] for array in (report_dbm, beams, *state))
            particles.track(
                *known, *self._scouting, *own, *particles.workspace(count, self.task.beams)
            )

        in_slices(track, copies, max(min(thread_count(), copies // _COPIES_PER_THREAD), 1), 0)
        return beams, state

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"power_dbm": self.power_dbm, "grid": self.grid, "frame_m": self.frame_m}
        arrays |= {name: np.asarray(array) for name, array in self.table._asdict().items()}
        if (size := sum(array.nbytes for array in arrays.values())) > 0.99 * storage.MAX_BYTES:
            raise ValueError(
                f"with its map this tracker takes {size:,} bytes, and load reads at most "
                f"{storage.MAX_BYTES:,}; build it again with train when you need it"
            )
        return arrays

    @classmethod
    def restore(cls, task: Any, training: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        table = CostToGo(int(arrays["stride"]), arrays["nodes"], arrays["beams"], arrays["lead"])
        return cls(task, training, arrays["power_dbm"], arrays["grid"], arrays["frame_m"], table)


@dataclass(frozen=True, kw_only=True)
class Options:
    """How many particles follow each user."""

    particles: int = 512

    def __post_init__(self) -> None:
        checks.fields(self, particles=(1, 10**5))


def fit(problem: Problem, options: Options, seed: int, checkpoint: PathLike | None) -> TrackerAgent:
    """Building takes seconds, and keeps no checkpoint."""
    task, source = problem.task, problem.source
    require_all_beams(TrackerAgent.name, task)
    ground = source.walks(problem.split)
    if not isinstance(ground, Ground):
        raise ValueError(
            f"tracker needs a radio map, and the {task.source} source has none. Build it on "
            "BeamHO-City-v0 with the site's scenario and play it here, or train recurrent"
        )
    speed_m_s, step_s = ground.mobility.speed_m_s, task.step_s or 0.0
    table = cost_to_go.solve(ground, np.array(task.cells), task.settings, speed_m_s * step_s)
    training = {
        "particles": options.particles,
        "key": seed,
        "speed_m_s": speed_m_s,
        "step_s": step_s,
        "noise_db": source.noise_db,
    }
    frame_m = np.array([*ground.origin_m, ground.resolution_m])
    return TrackerAgent(task, training, ground.power_dbm, ground.grid, frame_m, table)
