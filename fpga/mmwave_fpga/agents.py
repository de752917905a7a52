"""Agents that decide in 16-bit integers: the model, and the simulated core itself."""

import copy
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents import storage
from mmwave_agents.agent import Agent
from mmwave_agents.catalogue import agent_class
from mmwave_agents.problem import Problem, derive_seed
from mmwave_agents.sweep.examples import ExampleStream
from mmwave_agents.sweep.fixed import FixedSweepAgent
from mmwave_agents.sweep.predictors import DecibelPredictor, DensePredictor
from mmwave_fpga.design import Design
from mmwave_fpga.network import IntegerLayer, IntegerNetwork, Words
from mmwave_fpga.quantiser import quantise_layers
from mmwave_fpga.simulation import Run, Simulator
from mmwave_gym.files import PathLike
from mmwave_gym.registration import ENVIRONMENTS
from mmwave_gym.sweep import SweepTask

CALIBRATION_SWEEPS = 50_000

_FILE_KIND = "integer agent"


class IntegerAgent(FixedSweepAgent):
    """A quantised DeepIA agent. It makes the choices that the core makes, bit for bit.

    Attributes:
        original: the floating-point agent, which still makes the features.
        network: the integer network.
        calibration: the input words on which the scales were chosen, (sweeps, inputs).
    """

    name = "deepia-int16"

    def __init__(
        self, original: DensePredictor, network: IntegerNetwork, calibration: ArrayLike
    ) -> None:
        super().__init__(original.task, original.training)
        self.original, self.network = original, network
        self.calibration = network.check_inputs(calibration)

    @property
    def probes(self) -> tuple[int, ...]:
        return self.original.probes

    @property
    def feature_constants(self) -> dict[str, object]:
        """What a host must know to make the features: their kind, and any standardisation."""
        scaled = (
            self.original.scaling._asdict() if isinstance(self.original, DecibelPredictor) else {}
        )
        return {"agent": self.original.name, **scaled}

    def words(self, observations: ArrayLike) -> Words:
        """The core's input words, (copies, inputs), for one finished sweep or a batch."""
        return self.network.encode(self.original.features(self._as_batch(observations)[0]))

    def scores(self, observations: np.ndarray) -> np.ndarray:
        # Ranking negates the scores, which -32768 would not survive in 16 bits.
        return self.network.logits(self.words(observations)).astype(np.int32)

    def for_task(self, task: SweepTask) -> Self:
        twin = copy.copy(self)
        twin.original, twin.task = self.original.for_task(task), task
        return twin

    def was_fitted_for(self, task: SweepTask) -> bool:
        return self.original.was_fitted_for(task)

    def save(self, path: PathLike) -> None:
        """Write the agent to one file, which `mmwave_fpga.load` opens."""
        header = {
            "agent": self.original.name,
            "task": asdict(self.task),
            "training": self.training,
            "shifts": [layer.shift for layer in self.network.layers],
            "input_fraction_bits": self.network.input_fraction_bits,
            "logit_fraction_bits": self.network.logit_fraction_bits,
        }
        arrays = {**self.original.arrays(), "integer_calibration": self.calibration}
        for index, layer in enumerate(self.network.layers):
            arrays[f"integer_kernel{index}"] = layer.kernel
            arrays[f"integer_bias{index}"] = layer.bias
        storage.write(path, _FILE_KIND, header, arrays)


class HardwareAgent(IntegerAgent):
    """`agent` with the simulated core in the loop: the beam that it chooses is the core's.

    `config` is a `Design` or the name of one.
    """

    name = "deepia-core"

    def __init__(
        self, agent: IntegerAgent, config: str | Design = "fast", simulator: str = "auto"
    ) -> None:
        super().__init__(agent.original, agent.network, agent.calibration)
        design = (
            config if isinstance(config, Design) else Design.named(config, agent.network.widths)
        )
        self.simulator = Simulator(design, agent.network, simulator)
        self._latest: tuple[Words, Run] | None = None

    def run(self, observations: ArrayLike) -> Run:
        """The core's beams, logits and cycles. The latest batch is kept, as `rank` repeats it."""
        words = self.words(observations)
        if self._latest is None or not np.array_equal(words, self._latest[0]):
            self._latest = words, self.simulator.run(words)
        return self._latest[1]

    def scores(self, observations: np.ndarray) -> np.ndarray:
        run = self.run(observations)
        scores = run.logits.astype(np.int32)
        # The core's own argmax decides. Its logits only rank the rest.
        scores[np.arange(len(scores)), run.beams] = np.iinfo(np.int32).max
        return scores


def dense_predictor(agent: Agent) -> DensePredictor:
    """`agent`, if it is of a kind that the core can run."""
    if not isinstance(agent, DensePredictor):
        raise ValueError(
            "the core runs trained dense networks, such as deepia-paper and deepia; "
            f"got {getattr(agent, 'name', agent)!r}"
        )
    return agent


def quantise(agent: Agent, env_id: str | None = None, **env_kwargs: Any) -> IntegerAgent:
    """Quantise a trained DeepIA agent, with scales chosen on an environment's training split.

    By default that is the environment on which it was trained. An agent's file holds no recording
    or scenario, so give those again as keywords.
    """
    agent = dense_predictor(agent)
    task = agent.task
    own_id = next((i for i, env in ENVIRONMENTS.items() if env == (task.kind, task.source)), None)
    if env_id is None and own_id is None:
        raise ValueError(f"this agent was trained on the source {task.source!r}: give an env_id")
    keywords = {"split": "train", **task.settings.keywords(probes=agent.probes), **env_kwargs}
    if env_id in (None, own_id) and "source" not in keywords:
        keywords = {**dict(task.source_settings), **keywords}
    problem = Problem(env_id or str(own_id), keywords)
    agent.for_task(problem.task)
    if env_id is None and not env_kwargs and problem.task.fingerprint != task.fingerprint:
        raise ValueError(
            f"this agent was trained on other data than the default of {own_id}; give its "
            "scenario or recording, so that the scales suit it"
        )
    sweeps = ExampleStream(problem, agent.probes, problem.split).draw(
        CALIBRATION_SWEEPS, derive_seed(0, "calibrate"), power=False
    )
    features = agent.inputs(sweeps.measured_dbm)
    network = quantise_layers(agent.layers, features)
    return IntegerAgent(agent, network, network.encode(features))


def load(path: PathLike) -> IntegerAgent:
    """Open an agent that `IntegerAgent.save` wrote."""
    header, arrays = storage.read(path, _FILE_KIND)
    try:
        task = SweepTask.from_dict(header["task"])
        original = agent_class(header["agent"], task.kind).restore(task, header["training"], arrays)
        network = IntegerNetwork(
            layers=tuple(
                IntegerLayer(
                    kernel=arrays[f"integer_kernel{i}"],
                    bias=arrays[f"integer_bias{i}"],
                    shift=shift,
                )
                for i, shift in enumerate(header["shifts"])
            ),
            input_fraction_bits=header["input_fraction_bits"],
            logit_fraction_bits=header["logit_fraction_bits"],
        )
        return IntegerAgent(original, network, arrays["integer_calibration"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or from a later release: {error!r}") from None
