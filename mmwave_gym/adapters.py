"""Gymnasium's single and vector interfaces over a `Batch`."""

import operator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from mmwave_gym import checks
from mmwave_gym.batch import Batch, Seed
from mmwave_gym.episodes import STEP, STEP_OR_RESTART
from mmwave_gym.registration import ENVIRONMENTS

Info = dict[str, Any]

_METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}


def _render_mode(mode: str | None) -> str | None:
    return mode if mode is None else checks.choice("render_mode", mode, _METADATA["render_modes"])


def draw(batch: Batch, mode: str | None, copy: int) -> np.ndarray:
    if mode is None:
        raise ValueError('make the environment with render_mode="rgb_array" to render it')
    batch.require_started("render")
    return batch.draw(copy)


def _integers(actions: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(actions)
    if array.dtype.kind not in "iu" or array.shape != shape:
        got = repr(actions) if array.size <= 8 else f"{array.dtype} of shape {array.shape}"
        wanted = f"integers of shape {shape}" if shape else "one integer"
        raise ValueError(f"the action must be {wanted}, got {got}")
    return array


class SingleEnv(gym.Env[np.ndarray, Any]):
    """A batch of one."""

    metadata = _METADATA

    def __init__(self, batch: Batch, render_mode: str | None) -> None:
        # Gymnasium's vector environments write their autoreset mode into this dictionary.
        self.metadata = dict(_METADATA)
        self.render_mode = _render_mode(render_mode)
        self.batch = batch
        self.task = batch.task
        self.observation_space = batch.observation_space
        self.action_space = batch.action_space
        self._action_shape = batch.action_space.shape or ()

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        observation = self.batch.reset(seed, None, options)[0]
        if seed is not None:
            super().reset(seed=int(seed))
        return observation, self._truth() if self.batch.privileged else {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        batch = self.batch
        if self._action_shape:
            batch.actions[0] = _integers(action, self._action_shape)
        else:
            try:
                batch.actions[0, 0] = operator.index(action)
            except (TypeError, OverflowError):
                raise ValueError(
                    f"the action must be an integer in {self.action_space}, got {action!r}"
                ) from None
        observation = batch.advance(batch.actions, STEP)[0]
        reward, ended, *outcome = batch.result.item()
        info = self._truth() if batch.privileged else {}
        if ended:
            for index, name in enumerate(batch.outcome_names):
                info[name] = outcome[index]
        if batch.truncates:
            return observation, reward, False, ended, info
        return observation, reward, ended, False, info

    def _truth(self) -> Info:
        return {name: c.item() if c.ndim == 1 else c[0] for name, c in self.batch.truth().items()}

    def render(self) -> Any:
        return draw(self.batch, self.render_mode, 0)


class BatchEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """All copies in one kernel call, in any of Gymnasium's three autoreset modes."""

    metadata = _METADATA

    def __init__(
        self, batch: Batch, render_mode: str | None, autoreset_mode: AutoresetMode | str
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            checks.choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**_METADATA, "autoreset_mode": self.autoreset_mode}
        self.render_mode = _render_mode(render_mode)
        self.batch = batch
        self.task = batch.task
        self.num_envs = batch.copies
        self.single_observation_space = batch.observation_space
        self.single_action_space = batch.action_space
        self.observation_space = batch_space(batch.observation_space, batch.copies)
        self.action_space = batch_space(batch.action_space, batch.copies)
        self._action_shape = (batch.copies, *(batch.action_space.shape or ()))
        self._action_place = np.s_[:, :] if batch.action_space.shape else np.s_[:, 0]

    def reset(self, *, seed: Seed = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        chosen = np.array((options or {}).get("reset_mask", self.batch.everyone))
        if chosen.dtype != bool or chosen.shape != (self.num_envs,):
            raise ValueError(
                f"reset_mask must be bool of shape ({self.num_envs},), "
                f"got {chosen.dtype} of shape {chosen.shape}"
            )
        observations = self.batch.reset(seed, chosen, options)
        if isinstance(seed, int):
            super().reset(seed=seed)
        return observations, self._truth(chosen)

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        batch, mode = self.batch, self.autoreset_mode
        batch.actions[self._action_place] = _integers(actions, self._action_shape)
        restart = mode is AutoresetMode.NEXT_STEP
        observations = batch.advance(batch.actions, STEP_OR_RESTART if restart else STEP)
        reward, ended = batch.result["reward"].copy(), batch.result["ended"].copy()
        info = self._truth(batch.everyone)
        if np.count_nonzero(ended):
            if mode is AutoresetMode.SAME_STEP:
                final = self._with_outcome(self._truth(ended), ended)
                final_observations, observations = observations, batch.restart(ended)
                info = self._truth(batch.everyone)
                info.update(final_obs=final_observations, _final_obs=ended.copy())
                info.update(final_info=final, _final_info=ended.copy())
            else:
                info = self._with_outcome(info, ended)
        never = np.zeros(batch.copies, bool)
        if batch.truncates:
            return observations, reward, never, ended, info
        return observations, reward, ended, never, info

    def info_of(self, chosen: np.ndarray) -> Info:
        """What every `info` has, for the chosen copies as they are now."""
        return self._truth(chosen)

    def _truth(self, where: np.ndarray) -> Info:
        """Gymnasium's vector form of an `info`: each array is zero outside its `_name` mask."""
        info = {}
        if self.batch.privileged:
            for name, column in self.batch.truth().items():
                if where is not self.batch.everyone:
                    column[~where] = 0
                info[name], info["_" + name] = column, where.copy()
        return info

    def _with_outcome(self, info: Info, ended: np.ndarray) -> Info:
        for name in self.batch.outcome_names:
            if name not in info:
                info[name], info["_" + name] = self.batch.result[name].copy(), ended.copy()
        return info

    def render(self) -> Any:
        return tuple(draw(self.batch, self.render_mode, copy) for copy in range(self.num_envs))


def native_vector_env(env_id: str, copies: int, **keywords: Any) -> BatchEnv:
    """`gym.make_vec` of one of our IDs, for the adapters that need its batch."""
    checks.choice("env_id", str(env_id).removeprefix("mmwave_gym:"), ENVIRONMENTS)
    env = gym.make_vec(env_id, copies, "vector_entry_point", **keywords)
    assert isinstance(env, BatchEnv)
    return env
