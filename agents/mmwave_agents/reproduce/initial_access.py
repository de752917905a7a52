"""The results of Cousik et al., "Deep Learning for Fast and Reliable Initial Access"."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mmwave_agents import select_probes, train
from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.evaluation import play
from mmwave_agents.progress import progress
from mmwave_agents.reproduce import initial_access_figures as figures
from mmwave_agents.sweep import masked
from mmwave_agents.tables import Row, flattened, markdown, write_csv
from mmwave_gym import checks, coherence_time_s
from mmwave_gym.sweep import evenly_spaced
from mmwave_gym.threads import thread_count

BEAMS = 24
COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 16, 20, 24)
CONDITIONS = (("LoS", 1), ("NLoS", 1), ("NLoS", 10), ("NLoS", 25))
METHODS = ("CBS", "MSB", "SFS")


class Point(NamedTuple):
    """MSB and SFS are `deepia-paper` on those probes; CBS has evenly spaced ones."""

    channel: str
    snapshots: int
    method: str
    probes: int


_CLAIMS = {
    Point("LoS", 1, "CBS", 24): "95",
    Point("LoS", 1, "MSB", 5): "better than with 6",
    Point("LoS", 1, "MSB", 6): "",
    Point("LoS", 1, "MSB", 7): "close to 100",
    Point("LoS", 1, "SFS", 5): "as good as CBS with 24",
    Point("NLoS", 1, "CBS", 24): "",
    Point("NLoS", 1, "MSB", 24): "up to 35 above CBS",
    Point("NLoS", 10, "SFS", 11): "over 95",
    Point("NLoS", 25, "SFS", 6): "over 95",
}
_CONFUSED = (
    Point("LoS", 1, "CBS", 24),
    Point("LoS", 1, "MSB", 7),
    Point("NLoS", 1, "CBS", 24),
    Point("NLoS", 1, "MSB", 24),
)


def reproduce(folder: Path, receivers: int, counts: Sequence[int] | None, seed: int) -> str:
    """Write the tables and figures into `folder`, going on from what it holds; return a summary."""
    receivers = checks.integer("receivers", receivers, 1000, 10**7)
    counts = sorted({checks.integer("each count", count, 1, BEAMS) for count in counts or COUNTS})
    kept = Checkpoint(folder / "scores.checkpoint", {"receivers": receivers, "seed": seed})

    def select(channel: str, snapshots: int) -> list[int]:
        return select_probes(
            "deepia-paper",
            f"BeamIA-{channel}-v0",
            counts[-1],
            seed=seed,
            options={"steps": max(masked.Options.steps * receivers // 10**6, 1)},
            checkpoint=folder / f"selection-{channel}-{snapshots}.checkpoint",
            snapshots=snapshots,
        )

    def probes_of(point: Point) -> list[int]:
        if point.method == "SFS":
            return sorted(orders[point[:2]][: point.probes])
        return list(evenly_spaced(point.probes, BEAMS))

    def measure(name: str, env_id: str, snapshots: int, probes: list[int]) -> dict[str, Any]:
        options = None if name == "cbs" else {"receivers": receivers}
        agent = train(name, env_id, seed, options, probes=probes, snapshots=snapshots)
        played = play(agent, env_id, receivers // 5, seed)
        return {"kpis": played.kpis(), "confusion": played.confusion().tolist()}

    def score(*point: Any) -> dict[str, Any]:
        channel, snapshots, method, _ = point
        name = "cbs" if method == "CBS" else "deepia-paper"
        job = name, f"BeamIA-{channel}-v0", snapshots, probes_of(Point(*point))
        return kept.once(str(job), partial(measure, *job))

    points = [Point(*c, method, m) for c in CONDITIONS for method in METHODS for m in counts]
    orders: dict[Any, list[int]] = dict(_in_parallel("selecting probes", select, CONDITIONS))
    results = dict(_in_parallel("training and scoring", score, points))

    rows = [
        {
            **point._asdict(),
            "beams": " ".join(map(str, probes_of(point))),
            **flattened(result["kpis"]),
        }
        for point, result in results.items()
    ]
    write_csv(folder / "accuracy.csv", rows)
    claims = [_claim(point, results[point]["kpis"]) for point in _CLAIMS if point in results]
    if claims:
        write_csv(folder / "claims.csv", claims)
    confusions = {_title(p): results[p]["confusion"] for p in _CONFUSED if p in results}
    figures.write_all(folder, rows, confusions)
    walking_ms, driving_ms = (1e3 * coherence_time_s(speed) for speed in (1.4, 25.0))
    return (
        f"{markdown(claims) if claims else ''}\n\n"
        f"The channel holds for {walking_ms:.1f} ms at 1.4 m/s, and {driving_ms:.2f} ms at 25 m/s."
        f"\nTables and figures are in {folder}"
    )


def _in_parallel(label: str, work: Any, jobs: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """Each job with `work(*job)`. One small network cannot keep two cores busy, but two can."""
    pool = ThreadPoolExecutor(min(thread_count(), 8))
    try:
        with progress(label, len(jobs)) as bar:
            for job, result in zip(jobs, pool.map(lambda job: work(*job), jobs), strict=True):
                bar.update()
                yield job, result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _title(point: Point) -> str:
    method = "CBS" if point.method == "CBS" else f"DeepIA ({point.method})"
    averaged = f", s = {point.snapshots}" if point.snapshots > 1 else ""
    return f"{point.channel}{averaged}, {method}, {point.probes} probes"


def _claim(point: Point, kpis: dict[str, list[float]]) -> Row:
    mean, low, high = (100 * value for value in kpis["accuracy"])
    return {
        "Case": _title(point),
        "Paper (%)": _CLAIMS[point],
        "Ours (%)": f"{mean:.1f} [{low:.1f}, {high:.1f}]",
        "Lost (dB)": f"{kpis['power_loss_db'][0]:.2f}",
        "Sweep (ms)": f"{kpis['sweep_time_ms'][0]:.2f}",
    }
