"""Train DeepIA, quantise it, and let the simulated FPGA core choose the beams."""

import argparse

import gymnasium as gym
import numpy as np

import mmwave_agents
import mmwave_fpga
from mmwave_gym import coherence_time_s, sweep_time_s

ENV_ID = "BeamIA-LoS-v0"
CLOCK_HZ = 100e6  # the paper's; `mmwave-fpga synth --config paper` shows that the core reaches it

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="train on a tenth of the data")
quick = parser.parse_args().quick

options = {"receivers": 100_000} if quick else None
trained = mmwave_agents.train("deepia-paper", ENV_ID, options=options, budget=6)
integer = mmwave_fpga.quantise(trained)
hardware = mmwave_fpga.HardwareAgent(integer, "paper")
episodes = 2000 if hardware.simulator.name == "verilator" else 20


def sweep(probes):
    """An environment that has just swept `probes`, for the same test receivers each time."""
    env = gym.make_vec(ENV_ID, episodes, probes=probes, split="test")
    return env, env.reset(seed=0)[0]


print(f"Accuracy on {episodes} receivers, from the beams {list(trained.probes)}")
for label, agent in [("floating point", trained), ("16 bits", integer), ("the core", hardware)]:
    env, observations = sweep(agent.probes)
    beams, _ = agent.predict(observations)
    _, hits, *_ = env.step(beams)
    print(f"  {label:<15}{hits.mean():7.1%}")
run = hardware.run(observations)
mismatches = run.mismatches(integer.network, integer.words(observations))
print(f"{mismatches} of the core's answers differ from the 16-bit model's")
rows = [("DeepIA core", len(hardware.probes), hits.mean(), run.cycles.max())]

for count in (7, 24):
    probes = [24 * j // count for j in range(count)]
    env, observations = sweep(probes)
    # Levels lie within +-5, so 12 fraction bits fit a word.
    words = np.round(observations[:, probes] * 2**12).astype(int)
    beams, cycles = mmwave_fpga.simulate_comparator(probes, words)
    _, hits, *_ = env.step(beams)
    rows.append(("CBS comparator", count, hits.mean(), cycles.max()))

walking_us, driving_us = 1e6 * coherence_time_s(1.4), 1e6 * coherence_time_s(25.0)
print(f"\nCoherence time: {walking_us:.0f} us at 1.4 m/s, {driving_us:.0f} us in a car at 25 m/s")
print(f"{'':<15}beams  accuracy  sweep (us)  prediction (us)  in time for a car")
for label, beams, accuracy, cycles in rows:
    sweep_us, prediction_us = 1e6 * sweep_time_s(beams), 1e6 * cycles / CLOCK_HZ
    in_time = "yes" if sweep_us + prediction_us < driving_us else "no"
    print(f"{label:<15}{beams:5}{accuracy:10.1%}{sweep_us:12.0f}{prediction_us:17.2f}  {in_time}")
