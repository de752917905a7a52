"""Train the staged handover model on Madrid, set it beside the 3GPP rules, and plot a walk."""

import argparse
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.image import imsave

import mmwave_agents
from mmwave_gym.command import run

ENV_ID = "BeamHO-Madrid-v0"
# Half of the paper's data and half of the default rounds, so that this takes minutes.
OPTIONS = {"samples": 400_000, "validation_samples": 40_000, "closed_loop_samples": 30_000}
OPTIONS |= {"positioning_epochs": 3, "rounds": 4}
QUICK = {"samples": 5000, "validation_samples": 1000, "closed_loop_samples": 1000}
QUICK |= {"positioning_epochs": 1, "rounds": 1, "margin": 1}


def main(arguments: argparse.Namespace) -> None:
    folder, noise_db = arguments.output, arguments.noise_db
    folder.mkdir(parents=True, exist_ok=True)
    agents = {}
    for name, options in (
        ("3gpp", None),
        ("a3-tuned", {"samples": 2000} if arguments.quick else None),
        ("staged", QUICK if arguments.quick else OPTIONS),
    ):
        print(f"Training {name} at {noise_db:g} dB of noise", flush=True)
        agents[name] = mmwave_agents.train(name, ENV_ID, options=options, noise_db=noise_db)
        agents[name].save(folder / f"{name}.npz")

    shown = ("beam_changes_per_step", "rsrp_dbm", "regret_per_step")
    print("\nOn the same test walks, with 95 % intervals")
    print(f"{'':<10}", *(f"{name:<30}" for name in shown))
    for name, agent in agents.items():
        kpis = mmwave_agents.evaluate(agent, ENV_ID, episodes=2 if arguments.quick else 100)
        print(f"{name:<10}", *(f"{kpis[kpi]!s:<30}" for kpi in shown))

    frames = []
    env = gym.make(
        ENV_ID, noise_db=noise_db, split="test", privileged=True, render_mode="rgb_array"
    )
    for agent in agents.values():
        (observation, info), state = env.reset(seed=0), None
        for _ in range(128):
            action, state = agent.predict(observation, state)
            observation, _, _, _, info = env.step(action)
        frames.append(env.render())
    imsave(folder / "walk.png", np.vstack(frames))
    estimate_m = agents["staged"].locate(observation)
    print(f"\nA user at {info['position_m'].round(1)} m is placed at {estimate_m.round(1)} m.")
    print(f"The agents, and one walk under each of them in turn, are in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise-db", type=float, default=3.0)
    parser.add_argument("--output", type=Path, default=Path("results/staged"))
    parser.add_argument("--quick", action="store_true", help="train briefly, to try the set-up")
    parser.set_defaults(handler=main)
    sys.exit(run(parser))
