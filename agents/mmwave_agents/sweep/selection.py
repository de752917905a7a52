"""Which beams to probe."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from importlib import import_module
from typing import Any

from mmwave_agents.catalogue import find, read_options
from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.problem import Problem, derive_seed
from mmwave_agents.progress import progress
from mmwave_agents.sweep import scoring
from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.sweep import evenly_spaced

METHODS = ("fast", "sfs", "msb")


def select_probes(
    name: str,
    env_id: str,
    count: int,
    method: str = "fast",
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    checkpoint: PathLike | None = None,
    **env_kwargs: Any,
) -> list[int]:
    """`count` beams for the agent `name` to probe. Candidates are compared on validation data.

    Args:
        method: "msb" spaces them evenly. "sfs" is the paper's sequential forward selection, which
            trains the agent anew for every candidate. "fast" makes the same search with one
            network on masked inputs. Both list the most useful beam first, so that the first M
            of a longer selection serve for M probes.
        options: for "sfs" the agent's `Options`, and for "fast" those of `sweep.masked`.
        checkpoint: a file in which progress is kept, and from which the same call resumes.
    """
    checks.choice("method", method, METHODS)
    if given := env_kwargs.keys() & {"probes", "budget", "beams_per_step"}:
        raise ValueError(f"{min(given)} is what the selection decides; give only count")
    problem = Problem(env_id, env_kwargs)
    recipe = find(name, "sweep").recipe
    if problem.task.kind != "sweep":
        raise ValueError(f"{env_id} has no probes; choose a BeamIA environment")
    count = checks.integer("count", count, 1, problem.task.beams)
    if method == "msb":
        return list(evenly_spaced(count, problem.task.beams))
    if recipe is None:
        raise ValueError(f"{name} learns nothing; select probes for deepia or deepia-paper")

    learner = import_module(f"mmwave_agents.{recipe if method == 'sfs' else 'sweep.masked'}")
    settings = read_options(name if method == "sfs" else "fast selection", learner.Options, options)
    seed = derive_seed(seed, "select")
    identity = {"agent": name, "method": method, "options": asdict(settings), "seed": seed}
    kept = Checkpoint(checkpoint, identity | problem.identity)
    if method == "fast":
        return learner.select(name, problem, count, settings, seed, kept)

    fit_split, held_split = problem.held_out

    def score(probes: list[int]) -> float:
        agent = learner.fit(problem.changed(probes=probes, split=fit_split), settings, seed, None)
        # The paper's validation share, where the recipe has one.
        episodes = round(0.15 * getattr(settings, "receivers", 1_000_000))
        held = problem.changed(probes=probes, split=held_split)
        kpis = scoring.play(agent, held, episodes, seed).kpis()
        hit = problem.task.settings.reward == "hit"
        return kpis["accuracy"].mean if hit else -kpis["power_loss_db"].mean

    chosen: list[int] = []
    beams = problem.task.beams
    with progress("forward selection", sum(range(beams - count + 1, beams + 1))) as bar:
        while len(chosen) < count:
            scores = {}
            for beam in range(beams):
                if beam not in chosen:
                    scores[beam] = kept.once(str([*chosen, beam]), partial(score, [*chosen, beam]))
                    bar.update()
            chosen.append(max(scores, key=scores.__getitem__))
    return chosen
