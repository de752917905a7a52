"""The environment IDs. Registering one imports nothing of it."""

import gymnasium as gym

# Each ID's task and source.
ENVIRONMENTS = {
    "BeamIA-LoS-v0": ("sweep", "los"),
    "BeamIA-NLoS-v0": ("sweep", "nlos"),
    "BeamIA-Madrid-v0": ("sweep", "madrid"),
    "BeamIA-City-v0": ("sweep", "city"),
    "BeamIA-Recorded-v0": ("sweep", "recorded"),
    "BeamHO-Madrid-v0": ("handover", "madrid"),
    "BeamHO-City-v0": ("handover", "city"),
    "BeamHO-Recorded-v0": ("handover", "recorded"),
    "BeamHO-MadridNR-v0": ("handover", "madrid"),
}
# The IDs whose NR procedures are always on.
WITH_PROCEDURES = ("BeamHO-MadridNR-v0",)


def register_environments() -> None:
    for env_id, (task, source) in ENVIRONMENTS.items():
        stem = "nr:NR" if env_id in WITH_PROCEDURES else f"{task}:{task.title()}"
        gym.register(
            env_id,
            entry_point=f"mmwave_gym.{stem}Env",
            vector_entry_point=f"mmwave_gym.{stem}VectorEnv",
            kwargs={"source": source},
            # The kernels check order and actions on every step, for less than these wrappers cost.
            order_enforce=False,
            disable_env_checker=True,
        )
