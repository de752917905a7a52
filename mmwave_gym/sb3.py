"""Stable-Baselines3's vector interface over the native batch. It needs the `sb3` extra."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from mmwave_gym.adapters import BatchEnv, Info, draw, native_vector_env
from mmwave_gym.extras import require

if TYPE_CHECKING:
    from stable_baselines3.common import vec_env
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices
else:
    vec_env = require("stable_baselines3.common.vec_env", "sb3")


def make_vec_env(
    env_id: str, n_envs: int = 1, seed: int | None = None, **env_kwargs: Any
) -> vec_env.VecMonitor:
    """`n_envs` copies in one kernel call, with episode statistics, as SB3's namesake gives them."""
    env = BatchVecEnv(env_id, n_envs, **env_kwargs)
    if seed is not None:
        env.seed(seed)
    return vec_env.VecMonitor(env)


class BatchVecEnv(vec_env.VecEnv):
    """Returns what `DummyVecEnv` would for `n_envs` single environments with these keywords."""

    def __init__(self, env_id: str, n_envs: int = 1, **env_kwargs: Any) -> None:
        env = self.env = native_vector_env(
            env_id, n_envs, autoreset_mode=AutoresetMode.DISABLED, **env_kwargs
        )
        self.task, self.spec = env.task, env.spec
        self._copies = [_Copy(env, index) for index in range(env.num_envs)]
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self.metadata = {name: env.metadata[name] for name in ("render_modes", "render_fps")}

    def reset(self) -> np.ndarray:
        starts = [options.get("start") for options in self._options]
        given = {"start": starts} if any(start is not None for start in starts) else None
        # `seed` numbers the copies in a row, as a batch does; but a batch spreads a crowd's users.
        observations, info = self.env.reset(seed=self._seeds[0], options=given)
        self.reset_infos = _spread(info, [{} for _ in range(self.num_envs)])
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Info]]:
        env = self.env
        observations, rewards, terminated, truncated, info = env.step(self._actions)
        ended = truncated if env.batch.truncates else terminated
        infos: list[Info] = [{"TimeLimit.truncated": cut} for cut in truncated.tolist()]
        _spread(info, infos)
        if np.count_nonzero(ended):
            _spread({"terminal_observation": observations, "_terminal_observation": ended}, infos)
            observations = env.batch.restart(ended)
            if info := env.info_of(ended):
                for row in ended.nonzero()[0].tolist():
                    self.reset_infos[row] = {}
                _spread(info, self.reset_infos)
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Sequence[np.ndarray]:
        return self.env.render()

    def get_attr(self, attr_name: str, indices: "VecEnvIndices" = None) -> list[Any]:
        return [getattr(self._copies[index], attr_name) for index in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: "VecEnvIndices" = None) -> None:
        """Keep a value for `get_attr`. The task is frozen, so this changes no episode."""
        for index in self._get_indices(indices):
            setattr(self._copies[index], attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: "VecEnvIndices" = None, **kwargs: Any
    ) -> list[Any]:
        """Call `reset` or `render` of single copies. They can only step together."""
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper], indices: "VecEnvIndices" = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _spread(info: Info, infos: list[Info]) -> list[Info]:
    """Add what Gymnasium's vector `info` has for each copy to that copy's dictionary."""
    for name, column in info.items():
        if name[0] != "_":
            rows = info["_" + name].nonzero()[0]
            values = column[rows].tolist() if column.ndim == 1 else column[rows]
            for row, value in zip(rows.tolist(), values, strict=True):
                infos[row][name] = value
    return infos


class _Copy:
    """One copy of the batch, where SB3 expects a single environment."""

    def __init__(self, env: BatchEnv, index: int) -> None:
        self._env, self._index = env, index
        self.task, self.spec, self.metadata = env.task, env.spec, env.metadata
        self.render_mode = env.render_mode
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        mask = np.arange(self._env.num_envs) == self._index
        observations, info = self._env.reset(
            seed=[seed] * len(mask), options={**(options or {}), "reset_mask": mask}
        )
        return observations[self._index], _spread(info, [{} for _ in mask])[self._index]

    def render(self) -> np.ndarray:
        return draw(self._env.batch, self.render_mode, self._index)
