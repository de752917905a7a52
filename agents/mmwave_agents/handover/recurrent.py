"""A network with memory that values each beam, and changes when a lead is worth the cost.

The equations are written once, for any `net` whose attributes are layers and any array module
`xp`: Flax and JAX in training, plain matrices and NumPy in play.
"""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents import dense
from mmwave_agents.dense import Dense
from mmwave_agents.handover.base import RememberingAgent, change_costs
from mmwave_agents.handover.shortlist import FEATURES, LEVEL_UNIT_DB, Shortlister, levels_db
from mmwave_agents.problem import family
from mmwave_gym.handover import HandoverSettings, HandoverTask

SHORTLIST = 6
_BLOCK = 256
_COSTS = ("handover_cost", "cell_change_cost")


def layer_shapes(beams: int, width: int) -> dict[str, tuple[int, int]]:
    """The inputs and outputs of each layer, for a memory of `width` units."""
    narrow = max(3 * width // 8, 16)
    return {
        "encode": (beams, width),
        "drive": (width, 2 * width),
        "recur": (width, 2 * width),
        "place": (width, width),
        "hints": (width, 2 * beams),
        "context": (width, narrow),
        "own": (FEATURES + 2, narrow),
        "rivals": (narrow, narrow),
        "compare": (narrow, narrow),
        "verdict": (narrow, 3),
    }


class Appraisal(NamedTuple):
    """What the network expects of each listed beam, (..., K, copies).

    Attributes:
        power_db: its clean power now, over the shortlist's `top_dbm`.
        beam_logit: of the share of `handover_cost` that being on it will save later.
        cell_logit: the same for `cell_change_cost`; alike for the beams of a cell.
        all_beams: (..., copies, N), a guess at every beam's power from the place alone.
    """

    power_db: Any
    beam_logit: Any
    cell_logit: Any
    all_beams: Any

    def value_db(self, settings: HandoverSettings, xp: Any) -> Any:
        value_db = self.power_db + settings.handover_cost * _sigmoid(self.beam_logit, xp)
        if settings.cell_change_cost:
            value_db += settings.cell_change_cost * _sigmoid(self.cell_logit, xp)
        return value_db


def _sigmoid(x: Any, xp: Any) -> Any:
    return 0.5 + 0.5 * xp.tanh(0.5 * x)


def encode(net: Any, report_dbm: Any, scale_db: Any, xp: Any) -> Any:
    """The whole report's code. `scale_db` is (2, N): each beam's mean and deviation."""
    standard = (report_dbm - scale_db[0]) / scale_db[1]
    return xp.maximum(net.encode(xp.minimum(xp.maximum(standard, -5), 5)), 0)


def remember(net: Any, memory: Any, drive: Any, xp: Any) -> Any:
    """One step of a gated recurrent unit without a reset gate. `drive` is `net.drive(code)`."""
    both, width = drive + net.recur(memory), memory.shape[-1]
    return memory + _sigmoid(both[..., :width] - 2, xp) * (xp.tanh(both[..., width:]) - memory)


def appraise(
    net: Any, code: Any, memory: Any, beams: Any, cells: Any, features: Any, xp: Any
) -> Appraisal:
    """All listed `beams` share the layers that weigh them; the place adds two hints for each."""
    place = xp.maximum(net.place(memory) + code, 0)
    hints = net.hints(place)
    count = hints.shape[-1] // 2
    firsts = np.arange(0, hints.size, count).reshape(*beams.shape[:-2], 1, -1, 2)
    hint = hints.reshape(-1)[firsts + beams[..., None]]
    own = net.own(xp.concatenate([features, hint], axis=-1))
    own = xp.maximum(own + net.context(place)[..., None, :, :], 0)
    level_db = levels_db(features)
    weight = xp.exp(xp.maximum(level_db, -60) / 4)
    weight = weight / weight.sum(axis=-2, keepdims=True)
    rivals = net.rivals((weight[..., None] * own).sum(axis=-3))[..., None, :, :]
    verdict = net.verdict(xp.maximum(net.compare(own) + rivals, 0))
    # Before any training, this makes a filter with about 3 dB of hysteresis.
    prior = 3 + 1.5 * xp.maximum(level_db, -5)
    mates = (cells[..., None, :] == cells[..., None, :, :]) * weight[..., None, :, :]
    votes = (prior + 2 * verdict[..., 2])[..., None, :, :]
    return Appraisal(
        power_db=level_db + LEVEL_UNIT_DB / 2 * verdict[..., 0],
        beam_logit=prior + 2 * (verdict[..., 1] + hint[..., 1]),
        cell_logit=(mates * votes).sum(axis=-2) / mates.sum(axis=-2),
        all_beams=hints[..., :count],
    )


class _Layer(Dense):
    def __call__(self, x: np.ndarray) -> np.ndarray:
        out = x.reshape(-1, x.shape[-1]) @ self.kernel
        out += self.bias
        return out.reshape(*x.shape[:-1], -1)


class RecurrentAgent(RememberingAgent):
    """Needs neither a map nor positions, and keeps its own memory of the reports.

    Attributes:
        layers: by the names of `layer_shapes`.
        scale_db: (2, N), each beam's mean and deviation in the training data.
    """

    name = "recurrent"

    def __init__(
        self,
        task: HandoverTask,
        training: dict[str, Any] | None,
        layers: Mapping[str, Dense],
        scale_db: np.ndarray,
    ) -> None:
        super().__init__(task, training)
        # Half precision is ample, and halves the file.
        halved = [Dense(*(np.asarray(x, np.float16) for x in layer)) for layer in layers.values()]
        self.layers = dict(zip(layers, dense.checked(halved), strict=True))
        self.scale_db = scale_db
        self._net = SimpleNamespace(**{name: _Layer(*x) for name, x in self.layers.items()})
        self._shortlister = Shortlister(task.cells, SHORTLIST)

    def for_task(self, task: HandoverTask) -> Self:
        twin = super().for_task(task)
        twin._shortlister = Shortlister(task.cells, SHORTLIST)
        if family(task) == "nr" != family(self.task):
            costs = {name: getattr(self.task.settings, name) for name in _COSTS}
            twin.training = self.training | {"costs_db": costs}
        return twin

    @property
    def _costs(self) -> HandoverSettings:
        """Under procedures a change costs time and not dB, so the trained costs stand for it."""
        if family(self.task) == "nr":
            return HandoverSettings(**self.training["costs_db"])
        return self.task.settings

    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, Any]:
        copies, width = len(observations), len(self.layers["recur"].kernel)
        shapes = (copies, *self._shortlister.shape), (copies, width), (copies,)
        means_dbm, memory, age = self._carried(state, episode_start, *shapes)
        actions = np.empty(copies, np.int64)
        for start in range(0, copies, _BLOCK):
            rows = slice(start, start + _BLOCK)
            actions[rows] = self._choose(
                observations[rows], means_dbm[rows], memory[rows], age[rows]
            )
        return actions, (means_dbm, memory, age + 1)

    def _choose(
        self, observations: np.ndarray, means_dbm: np.ndarray, memory: np.ndarray, age: np.ndarray
    ) -> np.ndarray:
        net, settings = self._net, self._costs
        report_dbm = self.task.latest_report_dbm(observations)
        serving = self.task.staying_action(observations)
        beams, features, _ = self._shortlister(report_dbm, serving, age, means_dbm)
        code = encode(net, report_dbm, self.scale_db, np)
        memory[:] = remember(net, memory, net.drive(code), np)
        cells = self._shortlister.cells
        seen = appraise(net, code, memory, beams, cells[beams], features, np)
        value_db = seen.value_db(settings, np) - change_costs(settings, cells, serving, beams)
        return beams[value_db.argmax(axis=0), np.arange(len(serving))]

    def arrays(self) -> dict[str, np.ndarray]:
        weights = {
            f"{name}/{part}": array.astype(np.float16)
            for name, layer in self.layers.items()
            for part, array in layer._asdict().items()
        }
        return weights | {"scale_db": self.scale_db}

    @classmethod
    def restore(cls, task: Any, training: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        names = layer_shapes(task.beams, len(arrays["recur/kernel"]))
        layers = {name: Dense(arrays[f"{name}/kernel"], arrays[f"{name}/bias"]) for name in names}
        return cls(task, training, layers, arrays["scale_db"])
