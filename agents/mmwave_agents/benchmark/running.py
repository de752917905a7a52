"""A whole benchmark: its jobs, where they run, and what is kept of them."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from mmwave_agents.benchmark.cases import Case, choose_cases
from mmwave_agents.benchmark.cluster import on_cluster
from mmwave_agents.benchmark.guests import is_factory
from mmwave_agents.benchmark.jobs import Job, Outcome
from mmwave_agents.benchmark.results import Results, summarise
from mmwave_agents.catalogue import find, read_options
from mmwave_agents.problem import Problem
from mmwave_gym import checks
from mmwave_gym.files import PathLike, require_writable


def benchmark(
    tasks: Sequence[str] = (),
    agents: Mapping[str, Any] | None = None,
    *,
    only: Collection[str] | None = None,
    episodes: int | None = None,
    seeds: int | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    output: PathLike = "results/benchmark",
    ray: str | None = None,
    **env_kwargs: Any,
) -> Results:
    """Play every case's agents on the same test episodes; write tables, JSON and plots.

    Args:
        tasks: names of cases, or of tasks for all of their cases. By default all.
        agents: the user's own, by label: anything with `predict`, or a function
            `factory(env_id, seed, **env_kwargs)` that returns one, or None to sit a case out.
        only: those of our agents that play, beside each case's reference.
        seeds: train every learned agent this many times, in place of using shipped weights.
        options: training options, by agent.
        output: a folder. It also keeps finished work, so that the same call resumes.
        ray: the address of a Ray cluster on which to run the jobs, or "local" to start one.
        env_kwargs: settings for every case, or the user's `recording` or `scenario`.
    """
    cases = choose_cases([tasks] if isinstance(tasks, str) else tasks, env_kwargs)
    only = [only] if isinstance(only, str) else only
    if episodes is not None:
        checks.integer("episodes", episodes, 1, 10**8)
    each_seed = [None] if seeds is None else range(checks.integer("seeds", seeds, 1, 1000))
    _check(cases, agents or {}, only or (), options or {})
    jobs = [
        job
        for case in cases
        for job in _jobs(case, agents or {}, only, each_seed, options or {}, episodes)
    ]
    folder = Path(output)
    require_writable(folder / "results.json")
    results = summarise(jobs, _outcomes(jobs, folder, ray))
    results.write(folder)
    return results


def _check(
    cases: Sequence[Case],
    guests: Mapping[str, Any],
    only: Collection[str],
    options: Mapping[str, Any],
) -> None:
    """Find mistakes now, and not after the first training."""
    kinds = {player.name: case.kind for case in cases for player in case.players}
    for name in only:
        checks.choice("each agent in only", name, kinds)
    for name, given in options.items():
        recipe = find(name, kinds[checks.choice("each agent in options", name, kinds)]).recipe
        read_options(name, recipe and import_module(f"mmwave_agents.{recipe}").Options, given)
    for label in guests.keys() & {player.label for case in cases for player in case.players}:
        raise ValueError(f"one of our agents is labelled {label!r}; give yours another label")
    for case in cases:
        try:
            Problem(case.env_id, {"split": "test", **case.keywords})
        except ValueError as error:
            raise ValueError(f"in {case.name}: {error}") from None


def _jobs(
    case: Case,
    guests: Mapping[str, Any],
    only: Collection[str] | None,
    each_seed: Sequence[int | None],
    options: Mapping[str, Mapping[str, Any]],
    episodes: int | None,
) -> Iterator[Job]:
    common: dict[str, Any] = {"case": case, "episodes": episodes or case.episodes}
    for player in case.players:
        if only is None or player.name in only or player.label == case.reference:
            for seed in each_seed if find(player.name, case.kind).learned else [None]:
                yield Job(
                    label=player.label,
                    agent=player.name,
                    keywords=player.keywords(case),
                    seed=seed,
                    options=options.get(player.name, {}),
                    **common,
                )
    for label, guest in guests.items():
        for seed in each_seed if is_factory(guest) else [None]:
            yield Job(label=label, agent=guest, keywords=case.keywords, seed=seed, **common)


def _outcomes(jobs: Sequence[Job], folder: Path, ray: str | None) -> list[Outcome]:
    keys = [job.key for job in jobs]
    kept = [folder / "kept" / f"{key}.npz" if key else None for key in keys]
    checkpoints = [path and path.with_suffix(".checkpoint") for path in kept]
    outcomes = {n: Outcome.load(path) for n, path in enumerate(kept) if path and path.exists()}
    left = {number: job for number, job in enumerate(jobs) if number not in outcomes}
    here = ((number, job.run(checkpoints[number])) for number, job in left.items())
    for number, outcome in on_cluster(left, ray) if ray and left else here:
        job, path, checkpoint = jobs[number], kept[number], checkpoints[number]
        if outcome.trained is not None:
            name = f"{job.case.name}-{job.label.replace(', ', '-').lower()}-{job.seed or 0}.npz"
            outcome.trained.save(folder / "agents" / name)
        if path and checkpoint and outcome.refused is None:
            outcome.save(path)
            checkpoint.unlink(missing_ok=True)
        outcomes[number] = outcome
        print(f"{len(outcomes)}/{len(jobs)} {job.case.name}: {job.label}", file=sys.stderr)
    return [outcomes[number] for number in range(len(jobs))]
