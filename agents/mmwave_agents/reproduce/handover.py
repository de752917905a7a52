"""The results of Klus et al., "Deep Learning Based Localization and HO Optimization"."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mmwave_agents import evaluate, train
from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.evaluation import play
from mmwave_agents.handover import a3
from mmwave_agents.handover.a3 import A3Rule, A3Settings
from mmwave_agents.handover.logs import log_walks
from mmwave_agents.handover.positioning import errors_m
from mmwave_agents.handover.staged import StagedAgent
from mmwave_agents.handover.staged_training import Options
from mmwave_agents.intervals import Estimate, estimate
from mmwave_agents.problem import Problem
from mmwave_agents.progress import progress
from mmwave_agents.reproduce import handover_figures as figures
from mmwave_agents.tables import Row, flattened, markdown, write_csv
from mmwave_gym import checks
from mmwave_gym.handover import optimal_beams

ENV_ID = "BeamHO-Madrid-v0"
_WALK_STEPS = 1000
_FRONTIER_WALKS = 100
_PARK_M = (147, 285), (267, 405)
SHARES = np.linspace(0, 1, 401)

# Table II: changes a step and mean RSRP, by uncertainty.
_PAPER = {
    "3gpp": {0: (0.0616, -31.33), 1: (0.0678, -31.42), 3: (0.1471, -31.68), 5: (0.2404, -32.42)},
    "staged": {0: (0.0650, -31.37), 1: (0.0650, -31.37), 3: (0.0697, -31.40), 5: (0.0734, -31.45)},
}


def reproduce(folder: Path, samples: int, noises_db: Sequence[float], seed: int) -> str:
    """Write the tables and figures into `folder`, going on from what it holds; return a summary."""
    samples = checks.integer("samples", samples, 5 * _WALK_STEPS, 5_000_000)
    noises_db = sorted({checks.number("each noise", noise, 0.0, 40.0) for noise in noises_db})
    kept = Checkpoint(folder / "scores.checkpoint", {"samples": samples, "seed": seed})
    figures.write_deployment(folder)
    results = {}
    with progress("noise levels", len(noises_db)) as bar:
        for noise_db in noises_db:
            work = partial(_at_noise, folder, samples, noise_db, seed)
            results[noise_db] = kept.once(f"{noise_db:g} dB", work)
            bar.update()

    scores = [
        (noise_db, label, result["kpis"])
        for noise_db, at_noise in results.items()
        for label, result in at_noise["agents"].items()
    ]
    rows = [{"noise_db": db, "agent": label, **flattened(kpis)} for db, label, kpis in scores]
    write_csv(folder / "table2.csv", rows)
    located = [
        {"noise_db": db, **flattened({"mean_error_m": at_noise["positioning"]["mean"]})}
        for db, at_noise in results.items()
    ]
    write_csv(folder / "positioning.csv", located)
    figures.write_results(folder, results, SHARES)
    return (
        f"{markdown([_beside_the_paper(*score) for score in scores])}\n\n{markdown(located)}\n\n"
        f"Tables, figures and agents are in {folder}"
    )


def _at_noise(folder: Path, samples: int, noise_db: float, seed: int) -> dict[str, Any]:
    held = round(0.2 * samples)
    options = {
        "samples": round(0.6 * samples),
        "validation_samples": held,
        "closed_loop_samples": min(held, Options.closed_loop_samples),
    }
    stem = f"staged-madrid-{noise_db:g}"
    staged = train(
        "staged", ENV_ID, seed, options, folder / f"{stem}.checkpoint", noise_db=noise_db
    )
    assert isinstance(staged, StagedAgent)
    staged.save(folder / f"{stem}.npz")
    agents = {"3gpp": train("3gpp", ENV_ID, noise_db=noise_db)}
    if noise_db not in (0, 1):
        agents["3gpp, noise as variance"] = train("3gpp", ENV_ID, noise_db=math.sqrt(noise_db))
    tuning = {"samples": min(held, a3.Options.samples)}
    agents["a3-tuned"] = train("a3-tuned", ENV_ID, seed, tuning, noise_db=noise_db)
    agents["staged, no margin"] = _with_margin(staged, 0.0)
    agents["staged"] = staged

    walks, scored = -(-held // _WALK_STEPS), {}
    for label, agent in agents.items():
        played = play(agent, ENV_ID, walks, seed)
        scored[label] = {
            "kpis": played.kpis(),
            "rsrp": np.quantile(played.rsrp_dbm, SHARES).tolist(),
        }

    logged = log_walks(Problem(ENV_ID, {"noise_db": noise_db}), "test", held, seed)
    missed_m = errors_m(staged.positioning, logged)
    in_park = ((logged.position_m > _PARK_M[0]) & (logged.position_m < _PARK_M[1])).all(axis=1)
    parts = {"all": missed_m, "park": missed_m[in_park]}
    positioning: dict[str, Any] = {
        "mean": estimate(missed_m, logged.walk, low=0.0),
        "quantiles": {k: np.quantile(v, SHARES).tolist() for k, v in parts.items() if len(v)},
    }
    frontier = _frontier(staged, noise_db, min(walks, _FRONTIER_WALKS), seed, tuning)
    return {"agents": scored, "positioning": positioning, "frontier": frontier}


def _with_margin(agent: StagedAgent, margin: float) -> StagedAgent:
    twin = copy.copy(agent)
    twin.margin = margin
    return twin


def _frontier(
    staged: StagedAgent, noise_db: float, walks: int, seed: int, tuning: dict[str, int]
) -> list[Row]:
    """Changes against RSRP on the same test walks, as each agent is made more or less eager."""

    def point(label: str, knob: str, agent: Any) -> Row:
        kpis = evaluate(agent, ENV_ID, walks, seed)
        changes, rsrp_dbm = kpis["beam_changes_per_step"].mean, kpis["rsrp_dbm"].mean
        return {"agent": label, "knob": knob, "changes_per_step": changes, "rsrp_dbm": rsrp_dbm}

    rows = [
        point("3gpp", f"hysteresis {db} dB", A3Rule(staged.task, None, A3Settings(1, db, 0, 0)))
        for db in (1, 3, 5, 7, 10, 13, 16)
    ]
    for cost in (1, 3, 10, 25, 60):
        tuned = train("a3-tuned", ENV_ID, seed, tuning, noise_db=noise_db, handover_cost=cost)
        rows.append(point("a3-tuned", f"cost {cost} dB", tuned))
    rows += [
        point("staged", f"margin {m}", _with_margin(staged, m)) for m in (0.0, 0.5, 1.0, 1.5, 2.0)
    ]

    logged = play(train("3gpp", ENV_ID), ENV_ID, walks, seed, keep=True)
    power_dbm = logged.true_power_dbm.reshape(walks, _WALK_STEPS, -1)
    for cost in (0, 1, 3, 10, 25, 60, 120):
        beams = np.array([optimal_beams(walk, handover_cost=cost) for walk in power_dbm])
        changed = np.diff(beams, prepend=power_dbm[:, :1].argmax(axis=2)) != 0
        rsrp_dbm = np.take_along_axis(power_dbm, beams[..., None], axis=2).mean(dtype=np.float64)
        means = {"changes_per_step": float(changed.mean()), "rsrp_dbm": float(rsrp_dbm)}
        rows.append({"agent": "optimum", "knob": f"cost {cost} dB", **means})
    return rows


def _beside_the_paper(noise_db: float, label: str, kpis: dict[str, list[float]]) -> Row:
    paper = _PAPER.get(label.split(",")[0], {}).get(noise_db)  # type: ignore[call-overload]

    def shown(name: str, form: str) -> str:
        mean, low, high = Estimate(*kpis[name])
        return f"{mean:{form}} ± {(high - low) / 2:{form}}"

    return {
        "Noise (dB)": f"{noise_db:g}",
        "Agent": label,
        "Changes a step": shown("beam_changes_per_step", ".4f"),
        "RSRP (dBm)": shown("rsrp_dbm", ".2f"),
        "Regret a step (dB)": shown("regret_per_step", ".3f"),
        "Paper: changes, RSRP": "" if paper is None else "{:.4f}, {:.2f}".format(*paper),
    }
