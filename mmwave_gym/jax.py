"""Reset and step as pure functions of explicit state, for `jit`, `vmap` and `lax.scan`.

They run the batch's own kernels on the CPU, in place on XLA's buffers. However deeply `vmap` is
nested, a step of all copies is one kernel call.
"""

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
from mmwave_gym.adapters import BatchEnv, draw, native_vector_env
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
    """What Gymnasium's `step` returns, with a float32 reward. `reset` fills in zeros.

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
        if keywords.get("users", 1) != 1:
            raise ValueError(
                f"a JaxEnv has one user, got users={keywords['users']!r}; for users who share a "
                "network, see mmwave_gym.crowd_env and parallel_env"
            )
        env = self._model = native_vector_env(env_id, 1, **keywords)
        batch = env.batch
        self.task, self.autoreset_mode = env.task, env.autoreset_mode
        self.render_mode = env.render_mode
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        self._blank = {
            name: array.copy() for name in batch.mutable if (array := getattr(batch, name)).size
        }
        self._owner = digest(asdict(self.task), batch.split, self.render_mode)

        # This also compiles the kernels, which must not wait until XLA calls them.
        observations, info = env.reset(seed=0)
        # Each output costs time, so all fields of the result share one, a word each.
        fields = [(name, batch.result[name].dtype.kind) for name in batch.result_dtype.names or ()]
        self._words = np.dtype([(name, "f4" if kind == "f" else "i4") for name, kind in fields])
        columns = {"observation": observations, "result": np.zeros((1, len(fields)), np.int32)}
        columns |= {name: column for name, column in info.items() if name[0] != "_"}
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            columns["final_obs"] = observations
        self._columns = {
            name: jax.ShapeDtypeStruct(c.shape[1:], jax.dtypes.canonicalize_dtype(c.dtype))
            for name, c in columns.items()
        }

        again = {"source": batch.source, "split": batch.split, "privileged": batch.privileged}
        again |= {"render_mode": self.render_mode, **self.task.settings.keywords()}
        self._host_of = lru_cache(8)(lambda n: _Host(native_vector_env(env_id, n, **again), self))
        self._lock = threading.Lock()
        self._reset = jax.jit(self._traced_reset)
        self._step = jax.jit(partial(self._call, _Host.step))

    def reset(self, seed: int | jax.Array) -> tuple[State, TimeStep]:
        """Begin the episodes of an integer or a PRNG key. `jax.random.key(s)` counts as s."""
        if isinstance(seed, Integral):
            whole = checks.integer("seed", seed, 0, 2**64 - 1)
            return self._reset(np.array(divmod(whole, 2**32), np.uint32))
        if not isinstance(seed, jax.Array | np.ndarray):
            raise ValueError(f"the seed must be one integer or PRNG key, got {seed!r:.80}")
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
        host = _Host(self._model, self)
        host.lend([np.array(array) for array in state.arrays])
        return draw(host.batch, self.render_mode, 0)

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
        return self._call(_Host.reset, blank, seed)

    def _call(self, work: Any, arrays: tuple[Any, ...], given: Any) -> tuple[State, TimeStep]:
        """Have `work(host, given)` advance a batch that holds these arrays."""
        count, row_bytes = len(arrays), arrays[0].size

        def callback(_: Any, buffers: Any, *inputs: Any) -> None:
            outputs = [buffer.__array__() for buffer in buffers]
            if copies := outputs[0].size // row_bytes:
                with self._lock:
                    self._host_of(copies).run(work, inputs[-1].__array__(), outputs)

        # XLA copies an aliased input that is used again, so that a step is pure.
        outputs = buffer_callback(
            callback,
            [*arrays, *self._columns.values()],
            vmap_method="broadcast_all",
            input_output_aliases={index: index for index in range(count)},
        )(*arrays, given)
        columns = dict(zip(self._columns, outputs[count:], strict=True))
        return State(tuple(outputs[:count]), self._owner), self._time_step(columns)

    def _time_step(self, columns: dict[str, jax.Array]) -> TimeStep:
        info = {
            name: word.view(self._words[name])
            for name, word in zip(self._words.names or (), columns.pop("result"), strict=True)
        }
        info |= columns
        observation, reward, ended = info.pop("observation"), info.pop("reward"), info.pop("ended")
        info["refused"] = jnp.isnan(reward)
        if self._model.batch.truncates:
            return TimeStep(observation, reward, jnp.array(False), ended != 0, info)
        return TimeStep(observation, reward, ended != 0, jnp.array(False), info)


class _Host:
    """A batch that works on XLA's buffers, which have an axis for each `vmap`."""

    def __init__(self, env: BatchEnv, owner: JaxEnv) -> None:
        self.env, self.batch = env, env.batch
        self._layouts = [
            (name, (env.num_envs, *blank.shape[1:]), blank.dtype)
            for name, blank in owner._blank.items()
        ]
        self._words, self._names = owner._words, list(owner._columns)[2:]
        self._observed = env.observation_space.shape
        self._mode = STEP if owner.autoreset_mode is AutoresetMode.DISABLED else STEP_OR_RESTART

    def lend(self, arrays: list[np.ndarray]) -> None:
        for place, (name, shape, dtype) in enumerate(self._layouts):
            setattr(self.batch, name, np.ndarray(shape, dtype, arrays[place]))

    def run(self, work: Any, given: np.ndarray, outputs: list[np.ndarray]) -> None:
        """Fill the outputs: the state's arrays, the observations, the result, and then `info`."""
        batch, count = self.batch, len(self._layouts)
        self.lend(outputs)
        destination = batch.destination = outputs[count].reshape(self._observed)
        observations = work(self, given)
        np.ndarray(batch.copies, self._words, outputs[count + 1])[...] = batch.result
        if self._names:
            info = self.env.info_of(batch.everyone) | {"final_obs": observations}
            for name, out in zip(self._names, outputs[count + 2 :], strict=True):
                out.reshape(info[name].shape)[...] = info[name]
            if "final_obs" in self._names and np.count_nonzero(batch.result["ended"]):
                observations = batch.restart(batch.result["ended"])
        if observations is not destination:
            destination[...] = observations

    def reset(self, halves: np.ndarray) -> np.ndarray:
        high, low = halves.reshape(-1, 2).T
        return self.batch.reset(high.astype(np.uint64) << 32 | low)

    def step(self, actions: np.ndarray) -> np.ndarray:
        batch = self.batch
        batch.actions.ravel()[...] = actions.ravel()
        try:
            return batch.advance(batch.actions, self._mode)
        except (ValueError, ResetNeeded):
            refused = refusals(batch.state, batch.actions, batch.choices, self._mode)
            return _advance_all_but(batch, refused)


def _advance_all_but(batch: Batch, refused: np.ndarray) -> np.ndarray:
    """Step the other copies. The `refused` ones begin an episode, which is then undone."""
    arrays = [getattr(batch, name) for name in batch.mutable]
    kept = [array[refused] for array in arrays]
    unchanged = batch.restart(~batch.everyone)[refused]
    batch.state["phase"][refused] = ENDED
    observations = batch.advance(batch.actions, STEP_OR_RESTART)
    for array, rows in zip([*arrays, observations], [*kept, unchanged], strict=True):
        array[refused] = rows
    batch.result["reward"][refused] = np.nan
    return observations
