"""Train DeepIA, set it beside the conventional sweep, and plot the result.

python examples/train_deepia.py
python examples/train_deepia.py --recording power.npy --units linear --sequence passes.npy
python examples/train_deepia.py --scenario examples/old_town.toml
"""

import argparse
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave

import mmwave_agents
from mmwave_agents.evaluation import play
from mmwave_agents.reproduce.initial_access_figures import confusion_figure
from mmwave_gym.arguments import add_data_arguments, data_keywords
from mmwave_gym.command import run


def main(arguments: argparse.Namespace) -> None:
    data = data_keywords(arguments)
    source = "Recorded" if "recording" in data else "City" if data else arguments.channel
    env_id = f"BeamIA-{source}-v0"
    beams = gym.make(env_id, budget=1, **data).unwrapped.task.beams
    count = min(8 if data else 7, beams)
    # A real codebook rarely closes a circle, so its probes are centred on it.
    probes = arguments.probes or [
        (beams * j + (beams // 2 if data else 0)) // count for j in range(count)
    ]
    folder = arguments.output
    folder.mkdir(parents=True, exist_ok=True)

    agents = {
        f"cbs, all {beams} beams": mmwave_agents.train("cbs", env_id, probes=range(beams), **data),
        f"cbs, {len(probes)} probes": mmwave_agents.train("cbs", env_id, probes=probes, **data),
    }
    quick = {"deepia-paper": {"receivers": 20_000, "epochs": 2}, "deepia": {"steps": 200}}
    for name in ("deepia-paper", "deepia"):
        print(f"Training {name} on probes {probes} of {env_id}", flush=True)
        options = quick[name] if arguments.quick else None
        agent = mmwave_agents.train(name, env_id, options=options, probes=probes, **data)
        agent.save(folder / f"{name}.npz")
        agents[f"{name}, {len(probes)} probes"] = agent

    played = {label: play(agent, env_id, **data) for label, agent in agents.items()}
    kpis = {label: episodes.kpis() for label, episodes in played.items()}
    shown = ("accuracy", "top_3_accuracy", "power_loss_db")
    print("\nOn test data, with 95 % intervals")
    print(f"{'':<25}", *(f"{name:<32}" for name in shown), "sweep_time_ms")
    for label, row in kpis.items():
        cells = (f"{row.get(name, '')!s:<32}" for name in shown)
        print(f"{label:<25}", *cells, f"{row['sweep_time_ms'].mean:.2f}")

    figure = Figure(figsize=(10, 2.8), layout="constrained")
    titles = {"accuracy": "Share of best beams found", "power_loss_db": "Power lost (dB)"}
    for axes, (name, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        mean, low, high = np.array([row[name] for row in kpis.values()]).T
        colours = ["#999999", "#999999", "#56b4e9", "#0072b2"]
        bars = axes.barh(list(kpis), mean, xerr=[mean - low, high - mean], color=colours)
        axes.bar_label(bars, fmt="%.3f", padding=3)
        axes.set(title=title, xlim=(0, 1.2 * max(high.max(), 1e-3)))
    figure.savefig(folder / "scores.png")
    matrices = {label: episodes.confusion() for label, episodes in played.items()}
    confusion_figure(matrices).savefig(folder / "confusion.png")

    env = gym.make(env_id, probes=probes, split="test", render_mode="rgb_array", **data)
    observation, _ = env.reset(seed=0)
    env.step(agent.predict(observation)[0])
    imsave(folder / "episode.png", env.render())
    print(f"\nThe agents and plots are in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--channel", choices=["LoS", "NLoS"], default="LoS")
    parser.add_argument("--probes", type=int, nargs="+", metavar="BEAM", help="counted from 0")
    parser.add_argument("--output", type=Path, default=Path("results/deepia"))
    parser.add_argument("--quick", action="store_true", help="train briefly, to try the set-up")
    add_data_arguments(parser)
    parser.set_defaults(handler=main)
    sys.exit(run(parser))
