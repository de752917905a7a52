"""The handover task as Gymnasium environments."""

import pkgutil
from typing import Any

from gymnasium.vector import AutoresetMode

from mmwave_gym.adapters import BatchEnv, SingleEnv
from mmwave_gym.handover.batch import HandoverBatch
from mmwave_gym.handover.task import HandoverTask


def wants_procedures(keywords: dict[str, Any]) -> bool:
    """Whether an environment's keywords switch NR procedures on."""
    procedures = keywords.get("procedures")
    return procedures is not None and procedures is not False


class HandoverEnv(SingleEnv):
    """Choose the serving beam, out of N, of one moving user from noisy reports.

    Actions:
        `Discrete(N)`: the beam to serve on. With `candidates=K`, `Discrete(K)`: 0 keeps the serving
        beam, and the rest are the strongest others of the latest report, in order.
    Observations:
        (history + 1) x N float32: the reports as levels, oldest first, then the serving beam
        one-hot. A level is (dBm + 80) / 40, clipped to +-5. With candidates, (history + 1) x K in
        the order of the actions, and the last K are 1 for the beams of the serving cell.
    Reward:
        The chosen beam's clean RSRP in dBm at the sample just observed, less the costs of a change.
        `reward="relative"` also subtracts the strongest beam's RSRP. Then the user moves.
    Ending:
        Truncated after `episode_steps`, or after the last sample of a recorded sequence.

    Keywords are `split`, `privileged`, those of `HandoverSettings`, and those of the `source`.
    With `procedures=`, an `NREnv` is made instead.
    """

    batch: HandoverBatch
    task: HandoverTask

    def __new__(cls, **keywords: Any) -> Any:
        if wants_procedures(keywords):
            return pkgutil.resolve_name("mmwave_gym.nr:NREnv")(**keywords)
        return super().__new__(cls)

    def __init__(self, *, render_mode: str | None = None, **keywords: Any) -> None:
        keywords.pop("procedures", None)
        super().__init__(HandoverBatch(1, drawn=bool(render_mode), **keywords), render_mode)


class HandoverVectorEnv(BatchEnv):
    """`num_envs` copies of `HandoverEnv`. A large batch runs on all cores."""

    batch: HandoverBatch
    task: HandoverTask

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        if wants_procedures(keywords):
            return pkgutil.resolve_name("mmwave_gym.nr:NRVectorEnv")(*arguments, **keywords)
        return super().__new__(cls)

    def __init__(
        self,
        num_envs: int = 1,
        *,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        keywords.pop("procedures", None)
        batch = HandoverBatch(num_envs, drawn=bool(render_mode), **keywords)
        super().__init__(batch, render_mode, autoreset_mode)
