"""Outcomes as rows: paired comparisons, and the spread over training seeds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmwave_agents.benchmark.cases import Case
from mmwave_agents.benchmark.jobs import TEST_SEED, Job, Outcome
from mmwave_agents.benchmark.views import PLOTTED, markdown_tables
from mmwave_agents.intervals import Estimate, as_json, estimate, over_seeds
from mmwave_gym.files import atomic_path

FORMAT_VERSION = 1


class Row(NamedTuple):
    """One agent on one case.

    Attributes:
        kpis: those of `evaluate`, and the comparisons with the case's reference.
        seeds: the same for each training seed.
        refused: why the agent did not play, in which case there are no KPIs.
    """

    case: Case
    agent: str
    knows_model: bool
    kpis: dict[str, Estimate]
    seeds: list[dict[str, Estimate]]
    refused: str | None


@dataclass(frozen=True)
class Results:
    """A benchmark's rows. As text, it is a Markdown table for each task."""

    rows: list[Row]

    def __str__(self) -> str:
        return markdown_tables(self.rows)

    def json(self) -> str:
        rows = [
            {
                "case": row.case.name,
                "env_id": row.case.env_id,
                "settings": _plain(row.case.keywords),
                "trained_on": row.case.trained_on,
                "reference": row.case.reference,
                "agent": row.agent,
                "knows_model": row.knows_model,
                "refused": row.refused,
                "kpis": as_json(row.kpis),
                "seeds": [as_json(kpis) for kpis in row.seeds],
            }
            for row in self.rows
        ]
        head = {"version": FORMAT_VERSION, "release": version("mmwave-gym"), "seed": TEST_SEED}
        document = {"format": "mmwave-agents benchmark", **head, "results": rows}
        return json.dumps(document, indent=1, default=str)

    def write(self, folder: Path) -> None:
        """`results.md`, `results.json`, and a plot for each task."""
        from mmwave_agents.benchmark.plot import plot
        from mmwave_gym.canvas import save_figure

        for name, text in (("results.md", str(self)), ("results.json", self.json())):
            with atomic_path(folder / name) as scratch:
                scratch.write_text(text + "\n", encoding="utf-8")
        for kind, column in PLOTTED.items():
            if rows := [
                row for row in self.rows if row.case.kind == kind and column.kpi in row.kpis
            ]:
                save_figure(plot(rows, column), folder / f"{kind}.png")


def _plain(keywords: Any) -> dict[str, Any]:
    """A recording or a scenario stands as its fingerprint."""
    return {name: getattr(value, "fingerprint", value) for name, value in keywords.items()}


def summarise(jobs: Sequence[Job], outcomes: Sequence[Outcome]) -> Results:
    pairs = list(zip(jobs, outcomes, strict=True))
    references = {job.case.name: found for job, found in pairs if job.label == job.case.reference}
    rows = []
    for _, group in groupby(pairs, lambda pair: (pair[0].case.name, pair[0].label)):
        runs = list(group)
        (job, first), reference = runs[0], references.get(runs[0][0].case.name)
        refused = next((found.refused for _, found in runs if found.refused), None)
        seeds = [] if refused else [f.kpis | _compared(job.case, f, reference) for _, f in runs]
        kpis = {name: over_seeds([one[name] for one in seeds]) for name in next(iter(seeds), ())}
        rows.append(Row(job.case, job.label, first.knows_model, kpis, seeds, refused))
    return Results(rows)


def _compared(case: Case, ours: Outcome, reference: Outcome | None) -> dict[str, Estimate]:
    """Episode by episode, so that the episodes' own spread drops out of the interval."""
    if reference is None or reference.refused:
        return {}
    score, theirs = ours.episodes["score"], reference.episodes["score"]
    group, weight = ours.episodes.get("group"), ours.episodes.get("weight")
    if case.kind == "sweep":
        return {"regret": estimate(theirs - score, group)}
    if case.kind == "nr":
        return {"gain_mbps": estimate(score - theirs, group, weights=weight)}
    # Weighted with the reference's regret, the mean of the ratios is the ratio of the sums.
    theirs = np.maximum(theirs, 1e-9)
    if theirs.sum() < 1e-3:
        return {}
    return {"regret_share": estimate(score / theirs, group, weights=theirs, low=0.0)}
