"""One task's results as a picture."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from mmwave_agents.benchmark.views import Column, agent_label

if TYPE_CHECKING:
    from mmwave_agents.benchmark.results import Row

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
_COLOURS = ("#666666", "#e69f00", "#56b4e9", "#009e73", "#d55e00", "#0072b2", "#cc79a7")
_MARKERS = "os^Dv<P>X"


def plot(rows: Sequence["Row"], column: Column) -> Figure:
    """A line for each case, on which each agent has a mark with its interval."""
    cases = {row.case.name: row.case.title for row in rows}
    agents = list(dict.fromkeys(map(agent_label, rows)))
    figure = Figure(figsize=(8.5, 1.8 + 0.45 * len(cases)), dpi=110, layout="constrained")
    axes = figure.subplots()
    marks = {}
    for row in rows:
        number = agents.index(agent_label(row))
        beside = [other.agent for other in rows if other.case is row.case]
        shift = 0.6 * ((beside.index(row.agent) + 0.5) / len(beside) - 0.5)
        mean, low, high = (column.factor * value for value in row.kpis[column.kpi])
        marks[number] = axes.errorbar(
            mean,
            list(cases).index(row.case.name) + shift,
            xerr=[[max(mean - low, 0)], [max(high - mean, 0)]],
            color=_COLOURS[number % len(_COLOURS)],
            fmt=_MARKERS[number % len(_MARKERS)],
            markersize=5,
        )
    for line in range(0, len(cases), 2):
        axes.axhspan(line - 0.5, line + 0.5, color="0.95", zorder=0)
    axes.set_yticks(
        range(len(cases)), [fill(title, 40) for title in cases.values()], parse_math=False
    )
    axes.set(ylim=(len(cases) - 0.5, -0.5), xlabel=f"{column.heading}, with 95 % intervals")
    means = [row.kpis[column.kpi].mean for row in rows]
    if column.kpi == "regret_per_step" and max(means) > 20 * min(means) > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(axis="x", color="0.85")
    handles = [marks[number].lines[0] for number in range(len(agents))]
    legend = figure.legend(handles, agents, loc="outside lower center", ncols=3, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
