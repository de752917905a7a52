"""The sweep task as Gymnasium environments."""

from typing import Any

from gymnasium.vector import AutoresetMode

from mmwave_gym.adapters import BatchEnv, SingleEnv
from mmwave_gym.sweep.batch import SweepBatch
from mmwave_gym.sweep.task import SweepTask


class SweepEnv(SingleEnv):
    """Find one receiver's best beam, out of N, from a few noisy probes.

    Actions:
        `Discrete(N)`: the beam to probe, and after `budget` probes the beam to serve on. With
        `beams_per_step=k` above 1, `MultiDiscrete([N] * k)`; the last is a ranking, best first.
    Observations:
        2N float32: each beam's mean measured level (0 if unprobed), then how often each was
        probed. A level is (dBm + 80) / 40, clipped to +-5.
    Reward:
        0 for a probe. For the choice, 1 if it is the best beam (`reward="hit"`), or minus the dB
        lost against the strongest (`reward="power_loss"`).
    Ending:
        The choice terminates the episode; its `info` has `best_beam` and `power_loss_db`.

    Keywords are `split`, `privileged`, those of `SweepSettings`, and those of the `source`.
    """

    batch: SweepBatch
    task: SweepTask

    def __init__(self, *, render_mode: str | None = None, **keywords: Any) -> None:
        super().__init__(SweepBatch(1, **keywords), render_mode)


class SweepVectorEnv(BatchEnv):
    """`num_envs` copies of `SweepEnv` in one kernel call."""

    batch: SweepBatch
    task: SweepTask

    def __init__(
        self,
        num_envs: int = 1,
        *,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        super().__init__(SweepBatch(num_envs, **keywords), render_mode, autoreset_mode)
