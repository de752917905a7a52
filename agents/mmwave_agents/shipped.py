"""The trained agents that come with the package."""

from pathlib import Path
from typing import Any

from mmwave_agents.agent import Agent
from mmwave_agents.catalogue import find, load, train
from mmwave_agents.problem import Problem, family, task_and_source
from mmwave_gym import checks

FOLDER = Path(__file__).parent / "weights"
_LOS, _NLOS, _SWEEP = "BeamIA-LoS-v0", "BeamIA-NLoS-v0", "BeamIA-Madrid-v0"
_WALKS, _NR = "BeamHO-Madrid-v0", "BeamHO-MadridNR-v0"
_WEST = {"area": "west"}

# Each file's agent, environment and keywords. `mmwave-agents ship` trains them with seed 0.
SHIPPED: dict[str, tuple[str, str, dict[str, Any]]] = {
    **{
        f"{name}-{channel}-{budget}": (name, env_id, {"budget": budget})
        for name, in_sight, out_of_sight in (
            ("deepia-paper", (6, 7), (7, 24)),
            ("deepia", (5, 7), (7, 12, 24)),
            ("adaptive", (5, 7), (12, 24)),
            ("ppo", (7,), ()),
        )
        for channel, env_id, budgets in (("los", _LOS, in_sight), ("nlos", _NLOS, out_of_sight))
        for budget in budgets
    },
    **{
        f"adaptive-nlos-{n}x{k}": ("adaptive", _NLOS, {"budget": n * k, "beams_per_step": k})
        for n, k in ((2, 6), (3, 4), (2, 12), (3, 8))
    },
    "ppo-los-7-fixed": ("ppo", _LOS, {"probes": [0, 3, 6, 10, 13, 17, 20]}),
    "ppo-madrid-sweep": ("ppo", _SWEEP, {}),
    "ppo-madrid-sweep-west": ("ppo", _SWEEP, _WEST),
    **{
        f"{name}-madrid{suffix}": (name, _SWEEP, keywords)
        for name in ("deepia-paper", "deepia", "adaptive")
        for suffix, keywords in (("", {}), ("-west", _WEST))
    },
    **{
        f"{name}-madrid-{db}": (name, _WALKS, {"noise_db": db})
        for name, noises_db in (("staged", (0, 1, 3, 5)), ("recurrent", (3, 5)), ("ppo", (3, 5)))
        for db in noises_db
    },
    **{f"{name}-madrid-west": (name, _WALKS, _WEST) for name in ("staged", "recurrent", "ppo")},
    "ppo-nr": ("ppo", _NR, {}),
    **{
        f"ppo-nr-{speed}-{mode}": ("ppo", _NR, {"procedures": mode, "history": 4, **moving})
        for speed, moving in (("5kmh", {"speed_m_s": 5 / 3.6}), ("30kmh", {"mobility": "vehicle"}))
        for mode in ("command", "ltm")
    },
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
