"""What is shown of each task's results, and their tables."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from mmwave_agents.intervals import Estimate
from mmwave_agents.tables import markdown

if TYPE_CHECKING:
    from mmwave_agents.benchmark.results import Row


class Column(NamedTuple):
    """A KPI times `factor`, with so many `digits` after the point."""

    kpi: str
    heading: str
    digits: int
    interval: bool = False
    factor: float = 1.0

    def cell(self, value: Estimate | None) -> str:
        if value is None:
            return ""
        mean = f"{value.mean * self.factor:z.{self.digits}f}"
        margin = max(value.high - value.mean, value.mean - value.low) * self.factor
        if not self.interval or margin < 1e-9:
            return mean
        return f"{mean} ± {margin:.{self.digits}f}" if math.isfinite(margin) else f"{mean} ± ?"


VIEWS = {
    "sweep": (
        Column("accuracy", "Accuracy (%)", 2, True, 100),
        Column("regret", "Points behind bayes", 2, True, 100),
        Column("power_loss_db", "Power lost (dB)", 3, True),
        Column("sweep_time_ms", "Sweep (ms)", 2),
    ),
    "handover": (
        Column("regret_per_step", "Regret (dB a step)", 3, True),
        Column("regret_share", "Share of a3-tuned's", 2, True),
        Column("rsrp_dbm", "RSRP (dBm)", 2),
        Column("beam_changes_per_step", "Changes a step", 3),
    ),
    "nr": (
        Column("throughput_mbps", "Throughput (Mbit/s)", 1, True),
        Column("gain_mbps", "Over a3-tuned (Mbit/s)", 1, True),
        Column("throughput_5th_percentile_mbps", "5th percentile", 1, True),
        Column("handovers_per_minute", "Handovers a minute", 1),
        Column("handover_failure_share_36839", "Failed (%)", 1, False, 100),
        Column("ping_pong_share", "Ping-pongs (%)", 0, False, 100),
        Column("outage_share", "Outage (%)", 2, False, 100),
    ),
}


PLOTTED = {"sweep": VIEWS["sweep"][0], "handover": VIEWS["handover"][0], "nr": VIEWS["nr"][1]}


def agent_label(row: "Row") -> str:
    return row.agent + " (knows the model)" * row.knows_model


def markdown_tables(rows: Sequence["Row"]) -> str:
    """A table for each task, and then why any agent was left out."""
    parts = []
    for kind, view in VIEWS.items():
        played = [row for row in rows if row.case.kind == kind and row.kpis]
        columns = [column for column in view if any(column.kpi in row.kpis for row in played)]
        lines = [
            {
                "Case": "" if n and played[n - 1].case is row.case else _as_text(row.case.title),
                "Agent": _as_text(agent_label(row)),
                **{column.heading: column.cell(row.kpis.get(column.kpi)) for column in columns},
            }
            for n, row in enumerate(played)
        ]
        if lines:
            parts.append(markdown(lines))
    left_out: dict[tuple[str, str], list[str]] = {}
    for row in rows:
        if row.refused:
            left_out.setdefault((row.agent, row.refused), []).append(row.case.name)
    for (agent, cause), cases in left_out.items():
        parts.append(_as_text(f"{agent} is left out of {', '.join(cases)}: {cause}"))
    return "\n\n".join(parts)


def _as_text(text: str) -> str:
    """Users' labels must not become markup."""
    return re.sub(r"[\\`*|<\[&]|(?<!\w)_", r"\\\g<0>", " ".join(text.split()))
