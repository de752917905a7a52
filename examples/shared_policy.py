"""Train one policy that every user of a crowd shares, and play it through PettingZoo."""

import argparse
import sys
from pathlib import Path

import numpy as np
from matplotlib.image import imsave

import mmwave_agents
import mmwave_gym
from mmwave_gym.command import run

ENV_ID = "BeamHO-MadridNR-v0"
# Each user chooses among the beams of its report, and sees the load of each one's cell.
CROWD = {"users": 32, "candidates": 8, "history": 3}
OPTIONS = {"steps": 4_000_000, "width": 64, "discount": 0.9}
QUICK = {"steps": 200_000, "width": 32, "copies": 128, "discount": 0.9}


def main(arguments: argparse.Namespace) -> None:
    folder, quick = arguments.output, arguments.quick
    folder.mkdir(parents=True, exist_ok=True)
    # Every user is a row of one batch, so PPO learns from all of them at once.
    policy = mmwave_agents.train("ppo", ENV_ID, options=QUICK if quick else OPTIONS, **CROWD)
    policy.save(folder / "ppo.npz")
    agents = {"ppo": policy, "3gpp": mmwave_agents.train("3gpp", ENV_ID)}
    if not quick:
        agents |= {name: mmwave_agents.train(name, ENV_ID) for name in ("a3-tuned", "load-aware")}

    shown = ("throughput_mbps", "throughput_5th_percentile_mbps", "handovers_per_minute")
    print(f"{'':<12}", *(f"{name:<32}" for name in shown))
    for name, agent in agents.items():
        kpis = mmwave_agents.evaluate(agent, ENV_ID, 64 if quick else 1280, users=CROWD["users"])
        print(f"{name:<12}", *(f"{kpis[kpi]!s:<32}" for kpi in shown))

    env = mmwave_gym.parallel_env(split="test", render_mode="rgb_array", **CROWD)
    observations, _ = env.reset(seed=0)
    while env.agents:
        actions, _ = policy.predict(np.stack([observations[user] for user in env.agents]))
        observations, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
    imsave(folder / "crowd.png", env.render())
    print(f"\nThe policy, and a picture of a crowd that it served, are in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("results/shared-policy"))
    parser.add_argument("--quick", action="store_true", help="train briefly, to try the set-up")
    parser.set_defaults(handler=main)
    sys.exit(run(parser))
