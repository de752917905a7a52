"""Trained DeepIA networks. They run in NumPy, so that playing one needs no JAX."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mmwave_agents import dense
from mmwave_agents.dense import Dense
from mmwave_agents.sweep.fixed import FixedSweepAgent, counts_along, planned_probes
from mmwave_gym.sweep import SweepTask


class Scaling(NamedTuple):
    """What the training sweeps were like, in dB. Inputs are standardised with it."""

    range_db: float  # What lies further under a sweep's strongest, such as a floor, is raised.
    spread_db: float  # of a sweep about its own mean
    mean_db: float
    mean_spread_db: float


def relative_power(measured_dbm: Any, probed: Any = True) -> Any:
    """The paper's inputs: linear power over the sweep's own maximum. NumPy or JAX arrays."""
    xp = measured_dbm.__array_namespace__()
    measured_dbm = xp.where(probed, measured_dbm, -xp.inf)
    return xp.exp((measured_dbm - measured_dbm.max(axis=-1, keepdims=True)) * 0.23025851)


def standardised_db(measured_dbm: Any, scaling: Scaling, probed: Any = True) -> Any:
    """Each probe's dB about the sweep's mean, and then that mean. NumPy or JAX arrays."""
    xp = measured_dbm.__array_namespace__()
    strongest_dbm = xp.where(probed, measured_dbm, -xp.inf).max(axis=-1, keepdims=True)
    measured_dbm = xp.maximum(measured_dbm, strongest_dbm - scaling.range_db)
    mean_db = measured_dbm.mean(axis=-1, keepdims=True, where=probed)
    shape = xp.where(probed, measured_dbm - mean_db, 0) / scaling.spread_db
    # Bounded, so that another gain or site cannot carry the network far from what it has seen.
    level = xp.clip((mean_db - scaling.mean_db) / scaling.mean_spread_db, -3, 3)
    return xp.concatenate([shape, level], axis=-1)


class DensePredictor(FixedSweepAgent):
    """Dense `layers` with ReLU between them, from the `features` of fixed probes to N logits."""

    def __init__(
        self,
        task: SweepTask,
        training: dict[str, Any] | None,
        probes: Sequence[int],
        layers: Sequence[Dense],
    ) -> None:
        super().__init__(task, training)
        self._probes = tuple(probes)
        self.layers = dense.checked(layers)

    @property
    def probes(self) -> tuple[int, ...]:
        return self._probes

    def features(self, observations: np.ndarray) -> np.ndarray:
        """The network's inputs, (..., inputs) float32, for finished sweeps of its own probes."""
        counts = self.task.probe_counts(observations).reshape(-1, self.task.beams)
        wrong = counts != counts_along(self.probes, self.task.beams)[-1]
        if wrong.any():
            theirs = counts[wrong.any(axis=1).argmax()]
            raise self._other_probes(f"has probed {np.flatnonzero(theirs).tolist()}")
        return self.inputs(self.task.measured_dbm(observations).take(self.probes, axis=-1))

    @abstractmethod
    def inputs(self, measured_dbm: np.ndarray) -> np.ndarray:
        """The network's inputs for the power measured on each of `probes`."""

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return dense.forward(self.layers, inputs)

    def choices(self, inputs: np.ndarray) -> np.ndarray:
        """The top beam for any number of inputs."""
        return dense.in_blocks(lambda block: self.logits(block).argmax(axis=1), inputs)

    def scores(self, observations: np.ndarray) -> np.ndarray:
        return self.logits(self.features(observations))

    def for_task(self, task: SweepTask) -> Self:
        twin = super().for_task(task)
        if task.settings.probes is not None and sorted(task.settings.probes) != sorted(self.probes):
            raise self._other_probes(f"probes {list(task.settings.probes)}")
        if task.settings.budget != len(self.probes):
            raise self._other_probes(f"has a budget of {task.settings.budget}")
        return twin

    def was_fitted_for(self, task: SweepTask) -> bool:
        return (
            super().was_fitted_for(task)
            and sorted(planned_probes(task)) == sorted(self.probes)
            and task.settings.snapshots == self.task.settings.snapshots
        )

    def _other_probes(self, theirs: str) -> ValueError:
        return ValueError(
            f"this {self.name} agent reads the {len(self.probes)} probes {list(self.probes)}, and "
            f"the environment {theirs}; make it with probes=agent.probes, or train another agent"
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {"probes": np.array(self.probes), **dense.to_arrays(self.layers)}

    @classmethod
    def restore(cls, task: Any, training: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        scaling = [Scaling(*arrays["scaling"].tolist())] if "scaling" in arrays else []
        return cls(task, training, arrays["probes"].tolist(), dense.from_arrays(arrays), *scaling)


class PaperPredictor(DensePredictor):
    """The paper's network, with each batch norm folded into the layer after it."""

    name = "deepia-paper"

    def inputs(self, measured_dbm: np.ndarray) -> np.ndarray:
        return relative_power(measured_dbm)


class DecibelPredictor(DensePredictor):
    """A network on standardised dB values, which keep the weak probes' information."""

    name = "deepia"

    def __init__(
        self,
        task: SweepTask,
        training: dict[str, Any] | None,
        probes: Sequence[int],
        layers: Sequence[Dense],
        scaling: Scaling,
    ) -> None:
        super().__init__(task, training, probes, layers)
        self.scaling = scaling

    def inputs(self, measured_dbm: np.ndarray) -> np.ndarray:
        return standardised_db(measured_dbm, self.scaling)

    def arrays(self) -> dict[str, np.ndarray]:
        return {**super().arrays(), "scaling": np.array(self.scaling)}
