"""What 16 bits cost each shipped DeepIA agent, on test receivers."""

import gymnasium as gym
import numpy as np

import mmwave_agents
import mmwave_fpga
from mmwave_agents.intervals import estimate
from mmwave_agents.shipped import SHIPPED

BATCHES, COPIES = 100, 10_000


def percent(values):
    mean, low, high = (100 * value for value in estimate(values))
    return f"{mean:z.3f} [{low:z.3f}, {high:z.3f}]"


print("| Agent | Same decision (%) | If only inputs are rounded | Accuracy (%) | Change (points) |")
print("|---|---|---|---|---|")
for file, (name, env_id, keywords) in SHIPPED.items():
    if not name.startswith("deepia"):
        continue
    original = mmwave_agents.pretrained(name, env_id, **keywords)
    quantised = mmwave_fpga.quantise(original)
    unit = np.float32(2.0**-quantised.network.input_fraction_bits)
    env = gym.make_vec(env_id, COPIES, probes=original.probes, split="test", privileged=True)
    beams = []
    for batch in range(BATCHES):
        observations, info = env.reset(seed=None if batch else 0)
        beams.append(
            [
                info["best_beam"],
                original.predict(observations)[0],
                quantised.predict(observations)[0],
                original.choices(unit * quantised.words(observations)),
            ]
        )
    best, floating, integer, rounded = np.concatenate(beams, axis=1)
    change = (integer == best).astype(float) - (floating == best)
    print(
        f"| `{file}` | {percent(integer == floating)} | {100 * np.mean(rounded == floating):.3f} "
        f"| {100 * np.mean(floating == best):.2f} | {percent(change)} |"
    )
