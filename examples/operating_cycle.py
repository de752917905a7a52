"""A network that retrains itself: it starts on the 3GPP rule, and recovers from a new building."""

import argparse
from dataclasses import replace

import numpy as np

import mmwave_agents
from mmwave_agents.evaluation import play
from mmwave_agents.handover.positioning import errors_m
from mmwave_gym import Building, City, Scenario

ENV_ID = "BeamHO-City-v0"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="train briefly, to try the set-up")
quick = parser.parse_args().quick
samples, walks = (3000, 2) if quick else (200_000, 40)
options = {"samples": samples, "validation_samples": samples // 10, "rounds": 1 if quick else 4}
options |= {"closed_loop_samples": samples // 10, "positioning_epochs": 2, "margin": 1}

# Madrid's park with its two stations, before and after a hall is built in it.
madrid = Scenario.madrid()
before = replace(
    madrid, stations=madrid.stations[:2], resolution_m=2, bounds_m=(129, 276, 297, 423)
)
hall = Building([(180, 320), (235, 320), (235, 365), (180, 365)], height_m=20)
after = replace(before, city=City([*madrid.city.buildings, hall]))


def report(label, agent, scenario):
    played = play(agent, ENV_ID, walks, scenario=scenario, keep=True)
    line = f"{label:<34}{agent.name:<8}regret a step {played.kpis()['regret_per_step']} dB"
    if agent.name == "staged":
        line += f", position error {np.mean(errors_m(agent.positioning, played)):.1f} m"
    print(line, flush=True)


def turn(agent, scenario, seed):
    cycle = mmwave_agents.improve(agent, ENV_ID, seed, options, scenario=scenario)
    verdict = "promoted" if cycle.promoted else "not promoted"
    print(f"  the retrained model gains {cycle.gain_per_step} dB a step on validation: {verdict}")
    return cycle.agent


agent = mmwave_agents.train("3gpp", ENV_ID, scenario=before)
report("At first", agent, before)
agent = turn(agent, before, seed=0)
report("After a night of training", agent, before)
report("The hall is built", agent, after)
agent = turn(agent, after, seed=1)
report("After another night", agent, after)
