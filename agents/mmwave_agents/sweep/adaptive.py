"""A network that picks each probe from what it has seen. Playing it needs no JAX."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mmwave_agents import dense
from mmwave_agents.dense import Dense
from mmwave_agents.sweep.base import FeedbackAgent, Seen
from mmwave_agents.sweep.predictors import Scaling
from mmwave_agents.sweep.prototypes import Prototypes, merit
from mmwave_gym.radio.measurement import averaged_deviation_db
from mmwave_gym.sweep import SweepSettings, SweepTask

# The network has N logits for each: the best beam, the probe that says most about which it is,
# and the probe that stands to beat the strongest so far by most.
CHOOSE, EXPLORE, IMPROVE = HEADS = range(3)

# The inputs begin with this many features of each beam, among them these two.
BEAM_FEATURES = 8
LOG_MERIT, UNCERTAINTY = 0, 1

BARRED = np.float32(-1e4)


class Plan(NamedTuple):
    """What an adaptive agent knows of its task, besides its network.

    Attributes:
        opening: the first round, which all receivers share.
        exploring: how many probes are made before the rest try to improve on the strongest.
        noise_db: of one snapshot.
        labelled: whether the aim is a labelled sector, as opposed to the strongest beam.
    """

    opening: Sequence[int]
    exploring: int
    noise_db: float
    labelled: bool


def heads(outputs: Any, inputs: Any, shortcut: Any) -> Any:
    """Logits (copies, heads, N): dense `outputs`, plus a `shortcut` from each beam's own features.

    NumPy or JAX arrays.
    """
    beams = outputs.shape[1] // len(HEADS)
    own = inputs[:, : BEAM_FEATURES * beams].reshape(-1, BEAM_FEATURES, beams)
    return outputs.reshape(-1, len(HEADS), beams) + shortcut @ own


def _probing(settings: SweepSettings) -> str:
    if settings.probes is not None:
        return f"the fixed probes {sorted(settings.probes)}"
    return f"budget={settings.budget} with beams_per_step={settings.beams_per_step}"


class AdaptiveAgent(FeedbackAgent):
    """Dense `layers` read the probes, and what the posterior over `prototypes` makes of them."""

    name = "adaptive"

    def __init__(
        self,
        task: SweepTask,
        training: dict[str, Any] | None,
        plan: Plan,
        scaling: Scaling,
        prototypes: Prototypes,
        layers: Sequence[Dense] = (),
        shortcut: Any = None,
    ) -> None:
        super().__init__(task, training)
        self.plan, self.scaling, self.prototypes = plan, scaling, prototypes
        self.layers, self.shortcut = dense.checked(layers), np.array(shortcut, np.float32)
        stated: dict[str, Any] = dict(task.source_settings)
        noise_db = stated.get("noise_db", stated.get("shadowing_db", plan.noise_db))
        self.noiseless = noise_db == 0
        self.belief = prototypes.belief(averaged_deviation_db(noise_db, task.settings.snapshots))
        power_dbm = self.belief.hypotheses.power_dbm.T
        shape = power_dbm - power_dbm.mean(axis=1, keepdims=True)
        shape /= shape.std() + 1e-6
        self._values = np.c_[merit(self.belief.hypotheses.regret), shape, shape**2]

    def changed(self, **changes: Any) -> Self:
        """This agent with other `task`, `plan`, `layers` or `shortcut`."""
        names = "task", "training", "plan", "scaling", "prototypes", "layers", "shortcut"
        return type(self)(**{name: copy.copy(getattr(self, name)) for name in names} | changes)

    def inputs(self, seen: Seen) -> np.ndarray:
        """The network's inputs. With several probes a round, the last N count those picked."""
        (measured_dbm, counts), scaling, settings = seen, self.scaling, self.task.settings
        good, shape, square = np.split(self.belief.expected(self._values, *seen), 3, axis=1)
        spread = np.sqrt(np.maximum(square - shape**2, 0) + 1e-4)
        spread /= spread.mean(axis=1, keepdims=True)
        believed = [np.log(good + 1e-3) / 3 + 2, 2 * spread - 2, 2 * np.sqrt(good), shape]

        probed, made = np.minimum(counts, 1), counts.sum(axis=1, keepdims=True)
        strongest_dbm = (measured_dbm + BARRED * (1 - probed)).max(axis=1, keepdims=True)
        under = np.clip(measured_dbm - strongest_dbm, -scaling.range_db, 0) / scaling.spread_db
        mean = (under * counts).sum(axis=1, keepdims=True) / np.maximum(made, 1)
        weights = counts / max(1, settings.budget / self.task.beams)
        measured = [probed, weights - probed, weights * (under - mean), probed * np.exp(2 * under)]

        mean_db = strongest_dbm + mean * scaling.spread_db - scaling.mean_db
        level = np.clip(mean_db / scaling.mean_spread_db, -3, 3)
        overall = [level, -mean, 2 * made / settings.budget - 1]
        picked = [np.zeros_like(counts)] * (1 < settings.beams_per_step < settings.budget)
        return np.concatenate([*believed, *measured, *overall, *picked], axis=1, dtype=np.float32)

    def _logits(self, inputs: np.ndarray) -> np.ndarray:
        return dense.in_blocks(
            lambda block: heads(dense.forward(self.layers, block), block, self.shortcut), inputs
        )

    def beaten(self, seen: Seen) -> np.ndarray:
        """The beams that cannot be best, because another was measured stronger without noise."""
        known = (seen.counts > 0) & (self.noiseless and not self.plan.labelled)
        strongest_dbm = seen.measured_dbm.max(axis=1, keepdims=True, where=known, initial=-np.inf)
        return known & (seen.measured_dbm < strongest_dbm)

    def choice_logits(self, seen: Seen) -> np.ndarray:
        return self._logits(self.inputs(seen))[:, CHOOSE] + BARRED * self.beaten(seen)

    def scores(self, observations: np.ndarray) -> np.ndarray:
        return self.choice_logits(self._seen(observations))

    def picks(
        self, seen: Seen, exploring: Any, dither: np.random.Generator | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each place of a later round, the beams picked and the inputs that led to them."""
        inputs, counts, rows = self.inputs(seen), seen.counts.copy(), np.arange(len(seen.counts))
        for left in reversed(range(self.task.settings.beams_per_step)):
            head = np.where(counts.sum(axis=1) < exploring, EXPLORE, IMPROVE)
            logits = self._logits(inputs)[rows, head]
            if dither is not None:
                logits += dither.random(counts.shape, np.float32)
            beams = (logits + BARRED * counts if self.noiseless else logits).argmax(axis=1)
            yield beams, inputs
            if left:
                counts[rows, beams] += 1
                inputs[rows, beams - self.task.beams] += 1

    def next_probes(self, observations: np.ndarray) -> np.ndarray:
        opening, width = self.plan.opening, self.task.settings.beams_per_step
        made = self.task.probe_counts(observations).sum(axis=1).astype(np.intp)
        probes = np.take(opening, made[:, None] + np.arange(width), mode="clip")
        if (later := made >= len(opening)).any():
            picks = self.picks(self._seen(observations[later]), self.plan.exploring)
            probes[later] = np.stack([beams for beams, _ in picks], axis=1)
        return probes

    def for_task(self, task: SweepTask) -> Self:
        super().for_task(task)
        if _probing(task.settings) != _probing(self.task.settings):
            raise ValueError(
                f"this adaptive agent learned to play {_probing(self.task.settings)}, and the "
                f"environment has {_probing(task.settings)}; train another for it"
            )
        return self.changed(task=task)

    def was_fitted_for(self, task: SweepTask) -> bool:
        ours, theirs = self.task.settings, task.settings
        return (
            super().was_fitted_for(task)
            and _probing(ours) == _probing(theirs)
            and (ours.snapshots, ours.reward) == (theirs.snapshots, theirs.reward)
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """Training rounds the layers to float16, so nothing is lost here."""
        return {
            **{
                name: part.astype(np.float16) for name, part in dense.to_arrays(self.layers).items()
            },
            **{name: np.array(part) for name, part in self.plan._asdict().items()},
            **self.prototypes._asdict(),
            "scaling": np.array(self.scaling),
            "shortcut": self.shortcut,
        }

    @classmethod
    def restore(cls, task: Any, training: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        plan = Plan(*(arrays[name].tolist() for name in Plan._fields))
        prototypes = Prototypes(*(arrays[name] for name in Prototypes._fields))
        scaling, layers = Scaling(*arrays["scaling"].tolist()), dense.from_arrays(arrays)
        return cls(task, training, plan, scaling, prototypes, layers, arrays["shortcut"])
