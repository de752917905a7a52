"""Reset and step as pure functions of explicit state, for `jit`, `vmap` and `lax.scan`.

They run the batch's own kernels on the CPU, in place on XLA's buffers. However deeply `vmap` is
nested, a step of all copies is one kernel call.
"""

import math
import threading
from dataclasses import asdict, dataclass, field
from functools import lru_cache, partial
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from jax.experimental.buffer_callback import buffer_callback

from mmwave_gym import checks
from mmwave_gym.adapters import draw, native_vector_env
from mmwave_gym.batch import Batch
from mmwave_gym.episodes import ENDED, STEP, STEP_OR_RESTART, refusals
from mmwave_gym.fingerprints import digest


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class State:
    """All that an episode carries from one step to the next. Pass it on as it is.

    Attributes:
        arrays: the bytes of this copy's row of each of `Batch.mutable`.
        owner: a digest of the task and split. Kernels check no bounds, so others are refused.
    """

    arrays: tuple[jax.Array, ...]
    owner: str = field(metadata={"static": True})


class TimeStep(NamedTuple):
    """What Gymnasium's `step` returns, in JAX's default widths. `reset` fills in zeros.

    Attributes:
        info: always the same keys. An episode's outcome is zero until it ends, and "refused" marks
            a step that could not be taken: its reward is NaN, and its state is unchanged.
    """

    observation: jax.Array
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    info: dict[str, jax.Array]


class JaxEnv:
    """One copy of an environment, with the keywords of `gym.make_vec`. `vmap` makes a batch.

    Under `SAME_STEP`, `info["final_obs"]` is the observation before any reset, and the rest of
    `info` goes with it. Under `DISABLED`, a step after the end is refused.
    """

    def __init__(self, env_id: str, **keywords: Any) -> None:
        env = native_vector_env(env_id, 1, **keywords)
        batch = self._model = env.batch
        self.task, self.autoreset_mode = env.task, env.autoreset_mode
        self.render_mode = env.render_mode
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        self._blank = {
            name: array.copy() for name in batch.mutable if (array := getattr(batch, name)).size
        }
        self._owner = digest(asdict(self.task), batch.split, self.render_mode)

        # This also compiles the kernels, which must not wait until XLA calls them.
        columns = {"observation": batch.reset(0), "refused": batch.everyone}
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            columns["final_obs"] = columns["observation"]
        truth = batch.truth() if batch.privileged else {}
        self._results = ["reward", "ended", *batch.outcome_names]
        columns |= {name: batch.result[name] for name in self._results} | truth
        self._columns = {
            name: jax.ShapeDtypeStruct(c.shape[1:], jax.dtypes.canonicalize_dtype(c.dtype))
            for name, c in columns.items()
        }

        again = {"source": batch.source, "split": batch.split, "privileged": batch.privileged}
        again |= {"render_mode": self.render_mode, **self.task.settings.keywords()}
        self._batch_of = lru_cache(8)(lambda n: native_vector_env(env_id, n, **again).batch)
        self._lock = threading.Lock()
        self._reset = jax.jit(self._traced_reset)
        self._step = jax.jit(partial(self._call, self._host_step))

    def reset(self, seed: int | jax.Array) -> tuple[State, TimeStep]:
        """Begin the episodes of an integer or a PRNG key. `jax.random.key(s)` counts as s."""
        if isinstance(seed, Integral):
            whole = checks.integer("seed", seed, 0, 2**64 - 1)
            return self._reset(np.array(divmod(whole, 2**32), np.uint32))
        return self._reset(seed)

    def step(self, state: State, action: Any) -> tuple[State, TimeStep]:
        """The state after `action`. The old one stays valid, and can be stepped again."""
        self._check(state)
        if not isinstance(action, jax.Array):
            # JAX would wrap a 64-bit action round into the range.
            action = np.asarray(action)
            action = action.clip(-1, 2**31 - 1) if action.dtype.kind in "iu" else action
        if action.dtype.kind not in "iu" or action.shape != self.action_space.shape:
            raise ValueError(
                f"the action must be one of {self.action_space}, got {action.dtype} of shape "
                f"{action.shape}; for a batch, use jax.vmap(env.step)"
            )
        return self._step(state.arrays, action)

    def render(self, state: State) -> np.ndarray:
        """A picture of one state, outside `jit`."""
        self._check(state)
        self._lend(self._model, [np.array(array) for array in state.arrays])
        return draw(self._model, self.render_mode, 0)

    def _check(self, state: State) -> None:
        if not isinstance(state, State) or state.owner != self._owner:
            raise ValueError("the state must come from this environment's reset or step")
        if [a.shape for a in state.arrays] != [(a.nbytes,) for a in self._blank.values()]:
            raise ValueError("the state must be one copy's; for a batch, use jax.vmap(env.step)")

    def _traced_reset(self, seed: jax.Array) -> tuple[State, TimeStep]:
        if jnp.issubdtype(seed.dtype, jnp.integer) and seed.shape == ():
            seed = jax.random.key(seed, impl="threefry2x32")
        if jnp.issubdtype(seed.dtype, jax.dtypes.prng_key):
            seed = jax.random.key_data(seed)[..., -2:]
        if seed.dtype != np.uint32 or seed.shape != (2,):
            raise ValueError(
                f"the seed must be one integer or PRNG key, got {seed.dtype} of shape "
                f"{seed.shape}; for a batch, use jax.vmap(env.reset)"
            )
        blank = tuple(np.frombuffer(array.tobytes(), np.uint8) for array in self._blank.values())
        return self._call(self._host_reset, blank, seed)

    def _call(self, host: Any, arrays: tuple[Any, ...], given: Any) -> tuple[State, TimeStep]:
        """Have `host(batch, given, columns)` work on a batch that holds these arrays."""
        names, count = list(self._columns), len(arrays)

        def callback(_: Any, outputs: Any, *inputs: Any) -> None:
            outputs = [buffer.__array__() for buffer in outputs]
            if copies := math.prod(outputs[0].shape[:-1]):
                with self._lock:
                    batch = self._batch_of(copies)
                    self._lend(batch, outputs[:count])
                    columns = dict(zip(names, outputs[count:], strict=True))
                    batch.destination = columns["observation"].reshape(copies, -1)
                    host(batch, inputs[-1].__array__().reshape(copies, -1), columns)

        # XLA copies an aliased input that is used again, so that a step is pure.
        outputs = buffer_callback(
            callback,
            [*arrays, *self._columns.values()],
            vmap_method="broadcast_all",
            input_output_aliases={index: index for index in range(count)},
        )(*arrays, given)
        info = dict(zip(names, outputs[count:], strict=True))
        observation, reward, ended = (info.pop(name) for name in ("observation", "reward", "ended"))
        endings = [ended, jnp.zeros_like(ended)][:: -1 if self._model.truncates else 1]
        step = TimeStep(observation, reward, endings[0], endings[1], info)
        return State(tuple(outputs[:count]), self._owner), step

    def _lend(self, batch: Batch, arrays: list[np.ndarray]) -> None:
        for (name, blank), data in zip(self._blank.items(), arrays, strict=True):
            setattr(batch, name, np.ndarray((batch.copies, *blank.shape[1:]), blank.dtype, data))

    def _host_reset(self, batch: Batch, halves: np.ndarray, out: dict[str, np.ndarray]) -> None:
        observations = batch.reset(halves[:, 0].astype(np.uint64) << 32 | halves[:, 1])
        self._report(batch, observations, out)
        out["refused"].fill(False)

    def _host_step(self, batch: Batch, actions: np.ndarray, out: dict[str, np.ndarray]) -> None:
        batch.actions[...] = actions
        mode = STEP if self.autoreset_mode is AutoresetMode.DISABLED else STEP_OR_RESTART
        try:
            observations = batch.advance(batch.actions, mode)
            out["refused"].fill(False)
        except (ValueError, ResetNeeded):
            refused = refusals(batch.state, batch.actions, batch.choices, mode)
            observations = _advance_all_but(batch, refused)
            _put(out["refused"], refused)
        self._report(batch, observations, out)
        if "final_obs" in out and np.count_nonzero(out["ended"]):
            _put(out["observation"], batch.restart(out["ended"].reshape(-1)))

    def _report(self, batch: Batch, observations: np.ndarray, out: dict[str, np.ndarray]) -> None:
        if observations is not batch.destination:
            _put(out["observation"], observations)
        if "final_obs" in out:
            _put(out["final_obs"], observations)
        for name in self._results:
            _put(out[name], batch.result[name])
        if batch.privileged:
            for name, column in batch.truth().items():
                _put(out[name], column)


def _put(out: np.ndarray, column: np.ndarray) -> None:
    """Write a row for each copy into an output that has an axis for each `vmap`."""
    out.reshape(column.shape)[...] = column


def _advance_all_but(batch: Batch, refused: np.ndarray) -> np.ndarray:
    """Step the other copies. The `refused` ones begin an episode, which is then undone."""
    kept = {name: getattr(batch, name)[refused] for name in batch.mutable}
    batch.state["phase"][refused] = ENDED
    batch.advance(batch.actions, STEP_OR_RESTART)
    result = batch.result.copy()
    result["reward"][refused] = np.nan
    for name, rows in kept.items():
        getattr(batch, name)[refused] = rows
    observations = batch.restart(~batch.everyone)
    batch.result[...] = result
    return observations
