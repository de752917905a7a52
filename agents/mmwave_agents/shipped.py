"""The trained agents that come with the package."""

from pathlib import Path
from typing import Any

from mmwave_agents.agent import Agent
from mmwave_agents.catalogue import find, load, train
from mmwave_agents.handover import shipped as handover
from mmwave_agents.problem import Problem, family, task_and_source
from mmwave_agents.sweep import shipped as sweep
from mmwave_gym import checks

FOLDER = Path(__file__).parent / "weights"

# Each file's agent, environment and keywords. `mmwave-agents ship` trains them with seed 0.
SHIPPED = sweep.SHIPPED | handover.SHIPPED
SHIPPED |= {
    "deepia-paper-madrid": ("deepia-paper", "BeamIA-Madrid-v0", {}),
    "deepia-paper-madrid-west": ("deepia-paper", "BeamIA-Madrid-v0", {"area": "west"}),
    "ppo-los-7": ("ppo", "BeamIA-LoS-v0", {"budget": 7}),
    "ppo-los-7-fixed": ("ppo", "BeamIA-LoS-v0", {"probes": [0, 3, 6, 10, 13, 17, 20]}),
    "ppo-madrid-sweep": ("ppo", "BeamIA-Madrid-v0", {}),
    "ppo-madrid-sweep-west": ("ppo", "BeamIA-Madrid-v0", {"area": "west"}),
    "ppo-madrid-3": ("ppo", "BeamHO-Madrid-v0", {"noise_db": 3}),
    "ppo-madrid-5": ("ppo", "BeamHO-Madrid-v0", {"noise_db": 5}),
    "ppo-madrid-west": ("ppo", "BeamHO-Madrid-v0", {"area": "west"}),
    "ppo-nr": ("ppo", "BeamHO-MadridNR-v0", {}),
    **{
        f"ppo-nr-{speed}-{mode}": (
            "ppo",
            "BeamHO-MadridNR-v0",
            {"procedures": mode, "history": 4, **moving},
        )
        for speed, moving in (("5kmh", {"speed_m_s": 5 / 3.6}), ("30kmh", {"mobility": "vehicle"}))
        for mode in ("command", "ltm")
    },
    "staged-madrid-west": ("staged", "BeamHO-Madrid-v0", {"area": "west"}),
}


class NotShipped(ValueError):
    """No weights were trained on this environment."""


def pretrained(name: str, env_id: str, **env_kwargs: Any) -> Agent:
    """The shipped agent that was trained on this very environment. A rule is made or tuned now."""
    task = Problem(env_id, env_kwargs).task
    if not find(name, family(task)).learned:
        return train(name, env_id, **env_kwargs)
    files = {
        file: entry
        for file, entry in SHIPPED.items()
        if entry[0] == name and task_and_source(entry[1])[0] == task.kind
    }
    for file, (_, its_id, _) in files.items():
        if task_and_source(its_id) == (task.kind, task.source):
            agent = load(FOLDER / f"{file}.npz")
            if agent.was_fitted_for(task):
                return agent.for_task(task)
    there_are = "; ".join(f"{its_id} with {keywords}" for _, its_id, keywords in files.values())
    call = ", ".join([repr(name), repr(env_id), *(f"{key}=..." for key in env_kwargs)])
    raise NotShipped(
        f"no {name} weights are shipped for this environment (only for: {there_are or 'none'}). "
        f"Train your own with mmwave_agents.train({call})"
    )


def ship(files: list[str], folder: Path) -> None:
    """Train the named entries of `SHIPPED` into `folder`."""
    for file in files:
        name, env_id, keywords = SHIPPED[checks.choice("each name", file, SHIPPED)]
        train(name, env_id, seed=0, **keywords).save(folder / f"{file}.npz")
