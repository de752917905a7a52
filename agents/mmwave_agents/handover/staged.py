"""The model of Klus et al., Figure 4: a positioning network that feeds a handover network."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from numpy.typing import ArrayLike

from mmwave_agents import dense
from mmwave_agents.dense import Dense
from mmwave_agents.handover.base import RememberingAgent
from mmwave_agents.network import Perceptron
from mmwave_gym.handover import HandoverTask

HISTORY = 9
_FILTERS = 3
# Inputs count from this far below the latest report's strongest beam, in units of 10 dB.
_RANGE_DB = 30.0
_UNIT_DB = 10.0

# _SHIFTS[k, i, o] is 1 where tap k of a centred window carries sample i to position o.
_SHIFTS = np.stack([np.eye(HISTORY, k=HISTORY // 2 - k, dtype=np.float32) for k in range(HISTORY)])


class Chooser(nnx.Module):
    """Three convolutions along each beam's history; then, with serving beam and place, three dense.

    It starts as a filter with hysteresis, laid along one unit for each beam. From random weights,
    the dense layers would spend most of the training on learning which output is which input.
    """

    def __init__(self, beams: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        kernels = [rng.normal(0, 0.1, (HISTORY, n, _FILTERS)) for n in (1, _FILTERS)]
        for kernel in kernels:
            kernel[..., 0] = 0
            kernel[HISTORY // 2, 0, 0] = 1
        last = np.zeros((HISTORY, _FILTERS, 1))
        last[:, 0, 0] = 0.5 ** np.arange(HISTORY, 0, -1)
        self.kernels = nnx.List([nnx.Param(k.astype(np.float32)) for k in (*kernels, last)])
        self.biases = nnx.List(
            [nnx.Param(np.zeros(n, np.float32)) for n in (_FILTERS, _FILTERS, 1)]
        )

        self.head = Perceptron((2 * beams + 2, 2 * beams + 2, beams + 1, beams), seed)
        lanes = [np.eye(*layer.kernel.shape, dtype=np.float32) for layer in self.head.dense]
        lanes[0][beams:, beams:] = 0
        lanes[0][beams : 2 * beams, :beams] = np.eye(beams) * 3 / _UNIT_DB
        lanes[2] *= _UNIT_DB / 2
        for layer, lane in zip(self.head.dense, lanes, strict=True):
            layer.kernel[...] = 0.1 * layer.kernel[...] + lane

    def __call__(self, history_dbm: jax.Array, serving: jax.Array, place: jax.Array) -> jax.Array:
        """Logits (batch, N) from reports (batch, 9, N), beams (batch,) and places (batch, 2)."""
        strongest_dbm = history_dbm[:, -1:].max(axis=2, keepdims=True)
        x = jnp.clip(history_dbm - strongest_dbm + _RANGE_DB, 0, 2 * _RANGE_DB) / _UNIT_DB
        batch, _, beams = x.shape
        x = x.transpose(0, 2, 1).reshape(-1, HISTORY)
        # As banded matrices the convolutions run several times faster on a CPU than XLA's own.
        for kernel, bias in zip(self.kernels[:2], self.biases[:2], strict=True):
            banded = jnp.einsum("kio,kcf->icof", _SHIFTS, kernel[...]).reshape(x.shape[1], -1)
            x = nnx.relu(x @ banded + jnp.tile(bias[...], HISTORY))
        x = nnx.relu(x @ self.kernels[2][...].ravel() + self.biases[2][...]).reshape(batch, beams)
        return self.head(jnp.concatenate([x, jax.nn.one_hot(serving, beams), place], axis=1))


@cache
def layout(beams: int) -> tuple[Any, Any]:
    """The network's graph, and parameters of the right shapes."""
    return nnx.split(Chooser(beams, 0))


def choose(logits: jax.Array, serving: jax.Array, margin: Any) -> jax.Array:
    """The top beam, where the serving one is given a head start of `margin`."""
    return (logits + margin * jax.nn.one_hot(serving, logits.shape[1])).argmax(axis=1)


@jax.jit
def _decide(weights: Any, history_dbm: Any, serving: Any, place: Any, margin: Any) -> jax.Array:
    graph, params = layout(history_dbm.shape[2])
    network = nnx.merge(graph, jax.tree.unflatten(jax.tree.structure(params), weights))
    return choose(network(history_dbm, serving, place), serving, margin)


class StagedAgent(RememberingAgent):
    """Keeps the last nine reports itself, so the environment needs no `history`.

    Attributes:
        positioning: layers from a report in dBm to metres; none if the source had no positions.
        frame_m: x and y of the centre, and the scale, by which the handover network sees places.
        weights: the handover network's, in the order of `layout`.
        margin: the lead in log-probability that another beam needs over the serving one.
    """

    name = "staged"

    def __init__(
        self,
        task: HandoverTask,
        training: dict[str, Any] | None,
        positioning: Sequence[Dense],
        frame_m: np.ndarray,
        weights: Sequence[Any],
        margin: float,
    ) -> None:
        super().__init__(task, training)
        self.positioning, self.frame_m, self.margin = dense.checked(positioning), frame_m, margin
        # Half precision is ample for these, and halves the file.
        self.weights = [
            jax.device_put(np.asarray(w, np.float16).astype(np.float32)) for w in weights
        ]

    def locate(self, observations: ArrayLike) -> np.ndarray:
        """The position in metres, (2,) or (copies, 2), estimated from the latest report alone."""
        if not self.positioning:
            raise ValueError("this agent was trained on a source without positions")
        batch, single = self._as_batch(observations)
        position_m = dense.forward(self.positioning, self.task.latest_report_dbm(batch))
        return position_m[0] if single else position_m

    def places(self, report_dbm: np.ndarray) -> np.ndarray:
        """The position estimates as the handover network takes them, (reports, 2) float32."""
        if not self.positioning:
            return np.zeros((len(report_dbm), 2), np.float32)
        position_m = dense.forward(self.positioning, report_dbm)
        return ((position_m - self.frame_m[:2]) / self.frame_m[2]).astype(np.float32)

    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, Any]:
        report_dbm = self.task.latest_report_dbm(observations)
        history_dbm = np.repeat(report_dbm[:, None], HISTORY, axis=1)
        fresh = self._fresh(state, episode_start, history_dbm.shape)
        if state is not None:
            np.copyto(history_dbm[:, :-1], state[0][:, 1:], where=~fresh[:, None, None])
        serving, place = self.task.staying_action(observations), self.places(report_dbm)
        beams = _decide(self.weights, history_dbm, serving, place, self.margin)
        # The network has only seen users who move, and expects it even of one who plainly stands.
        settled = (report_dbm.argmax(axis=1) == serving) & (history_dbm[:, 0] == report_dbm).all(1)
        return np.where(settled, serving, np.asarray(beams)), (history_dbm,)

    def arrays(self) -> dict[str, np.ndarray]:
        # Named by their paths, so that a file does not depend on the order of a tree's leaves.
        weights = (np.asarray(weight, np.float16) for weight in self.weights)
        return {
            **dense.to_arrays(self.positioning),
            **dict(zip(_weight_names(self.task.beams), weights, strict=True)),
            "frame_m": self.frame_m,
            "margin": np.array(self.margin),
        }

    @classmethod
    def restore(cls, task: Any, training: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        weights = [arrays[name] for name in _weight_names(task.beams)]
        positioning, margin = dense.from_arrays(arrays), float(arrays["margin"])
        return cls(task, training, positioning, arrays["frame_m"], weights, margin)


def _weight_names(beams: int) -> list[str]:
    paths = jax.tree.leaves_with_path(nnx.to_pure_dict(layout(beams)[1]))
    return ["chooser/" + jax.tree_util.keystr(p, simple=True, separator="/") for p, _ in paths]
