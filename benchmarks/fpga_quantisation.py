"""What 16 bits cost each shipped DeepIA agent, on test receivers, and how fast the model runs."""

import time

import gymnasium as gym
import numpy as np

import mmwave_agents
import mmwave_fpga
from mmwave_agents.intervals import estimate
from mmwave_agents.shipped import SHIPPED

BATCHES, COPIES = 100, 10_000


def percent(values, digits):
    mean, low, high = (100 * value for value in estimate(values))
    return f"{mean:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"


print("| Agent | Same decision (%) | Float accuracy (%) | Change (points) | Time, over float's |")
print("|---|---|---|---|---|")
for file, (name, env_id, keywords) in SHIPPED.items():
    if not name.startswith("deepia"):
        continue
    original = mmwave_agents.pretrained(name, env_id, **keywords)
    agents = original, mmwave_fpga.quantise(original)
    env = gym.make_vec(env_id, COPIES, probes=original.probes, split="test", privileged=True)
    choices, best, seconds = ([], []), [], np.zeros(2)
    for batch in range(BATCHES):
        observations, info = env.reset(seed=None if batch else 0)
        best.append(info["best_beam"])
        for index, agent in enumerate(agents):
            start = time.process_time()
            choices[index].append(agent.predict(observations)[0])
            seconds[index] += time.process_time() - start
    floating, integer, best = (np.concatenate(part) for part in (*choices, best))
    change = (integer == best).astype(float) - (floating == best)
    print(
        f"| `{file}` | {percent(floating == integer, 3)} | {100 * np.mean(floating == best):.2f} "
        f"| {percent(change, 3)} | {seconds[1] / seconds[0]:.1f} |"
    )
