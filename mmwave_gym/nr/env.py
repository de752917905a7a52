"""Handover under NR procedures as Gymnasium environments."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from mmwave_gym.adapters import BatchEnv, Info, SingleEnv
from mmwave_gym.nr.batch import NRBatch
from mmwave_gym.nr.events import Event
from mmwave_gym.nr.records import CONNECTED
from mmwave_gym.nr.task import NRTask
from mmwave_gym.radio.measurement import DB_PER_LEVEL, MAX_LEVEL, ZERO_LEVEL_DBM


class NREnv(SingleEnv):
    """Request beams for one moving user, through reports, timers and a link that can fail.

    Actions:
        As in `HandoverEnv`, but a request. A beam of the serving cell takes a few ms. Another
        cell is prepared, and then joined as the `mode` has it. A request that cannot be taken is
        ignored, and flagged in the observation and in `info["request_ignored"]`.
    Observations:
        As in `HandoverEnv`, with delayed and quantised reports in which all but a few beams read
        the floor. `NRTask.procedure_state` follows them.
    Reward:
        Throughput in bit/s/Hz: the capped Shannon rate, times the share of the cell's time, times
        the part of the step that was not interrupted. Or `reward="rsrp"` or `"relative"`.
    Ending:
        As in `HandoverEnv`; a link failure ends nothing. The last `info` has the episode's counts.

    Keywords are `split`, `privileged`, those of `NRSettings`, and those of the `source`.
    """

    batch: NRBatch
    task: NRTask

    def __init__(
        self, *, render_mode: str | None = None, event_log: int = 10_000, **keywords: Any
    ) -> None:
        batch = NRBatch(1, drawn=bool(render_mode), event_log=event_log, **keywords)
        super().__init__(batch, render_mode)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        observation, info = super().reset(seed=seed, options=options)
        return observation, info | {"request_ignored": False}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        returned = super().step(action)
        returned[4]["request_ignored"] = self.batch.state["ignored"].item()
        return returned

    def events(self) -> list[Event]:
        """What has happened in this episode, oldest first: the latest `event_log` events."""
        return self.batch.events()


class NRVectorEnv(BatchEnv):
    """`num_envs` copies of `NREnv`, of which each `users` in a row share one network."""

    batch: NRBatch
    task: NRTask

    def __init__(
        self,
        num_envs: int = 1,
        *,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        batch = NRBatch(num_envs, drawn=bool(render_mode), **keywords)
        super().__init__(batch, render_mode, autoreset_mode)

    def _truth(self, where: np.ndarray) -> Info:
        info = super()._truth(where)
        info["request_ignored"] = self.batch.state["ignored"] & where
        info["_request_ignored"] = where.copy()
        return info

    def events(self, user: int) -> list[Event]:
        """What has happened to one copy in its episode. It needs `event_log=`."""
        return self.batch.events(user)

    @property
    def state_space(self) -> spaces.Box:
        size = self.num_envs * 2 * self.task.cell_count
        return spaces.Box(-MAX_LEVEL, MAX_LEVEL, (size,), np.float32)

    def state(self) -> np.ndarray:
        """The truth about all users, flat float32, for a central critic.

        User after user: the level of each cell's strongest beam, then the serving cell one-hot,
        which is all zero while the user is not connected.
        """
        batch, cells = self.batch, np.array(self.task.cells)
        batch.require_started("state")
        state = np.zeros((self.num_envs, 2, self.task.cell_count), np.float32)
        power_dbm = batch.true_power_dbm()
        for cell in range(self.task.cell_count):
            state[:, 0, cell] = power_dbm[:, cells == cell].max(1, initial=self.task.floor_dbm)
        state[:, 0] = ((state[:, 0] - ZERO_LEVEL_DBM) / DB_PER_LEVEL).clip(-MAX_LEVEL, MAX_LEVEL)
        served = np.flatnonzero(batch.state["connection"] == CONNECTED)
        state[served, 1, cells[batch.state["serving"][served]]] = 1
        return state.ravel()

    def render(self) -> Any:
        """A picture of each network, if users share them; or else of each copy."""
        users = self.task.settings.users
        if users == 1 or self.render_mode is None:
            return super().render()
        from mmwave_gym.nr.drawing import draw_crowd

        self.batch.require_started("render")
        crowds = range(0, self.num_envs, users)
        return tuple(draw_crowd(self.batch, slice(first, first + users)) for first in crowds)


def crowd_env(users: int = 10, **keywords: Any) -> NRVectorEnv:
    """Users who share one network, as a Gymnasium vector environment with a row for each.

    The network is Madrid's, unless `scenario=` or `recording=` is given. Other keywords are those
    of `BeamHO-MadridNR-v0`.
    """
    source = (
        "city" if "scenario" in keywords else "recorded" if "recording" in keywords else "madrid"
    )
    return NRVectorEnv(users, **{"source": source, "users": users, **keywords})
