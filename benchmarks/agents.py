"""Time of each agent's `predict`, alone and in a batch, and of a training at the paper's size."""

import time
import timeit

import gymnasium as gym

import mmwave_agents

SWEEP = "BeamIA-LoS-v0", {"probes": [0, 3, 6, 10, 13, 17, 20]}
HANDOVER = "BeamHO-Madrid-v0", {}
TASKS = dict.fromkeys(["cbs", "deepia-paper", "deepia"], SWEEP)
TASKS |= dict.fromkeys(["3gpp", "a3-tuned", "staged"], HANDOVER)


def microseconds(agent, observations):
    _, state = agent.predict(observations)
    calls = 200 if observations.ndim == 1 else 5
    runs = timeit.repeat(lambda: agent.predict(observations, state), number=calls, repeat=5)
    return 1e6 * min(runs) / calls


for name in ("deepia-paper", "deepia"):
    started = time.perf_counter()
    mmwave_agents.train(name, "BeamIA-NLoS-v0", budget=24)
    print(
        f"Training {name} on 24 probes, compiling included: {time.perf_counter() - started:.0f} s"
    )

print("| Agent | One observation (us) | In a batch of 1,024 (us each) |")
for name, (env_id, keywords) in TASKS.items():
    agent = mmwave_agents.pretrained(name, env_id, **keywords)
    batch, _ = gym.make_vec(env_id, 1024, **keywords).reset(seed=0)
    alone, together = microseconds(agent, batch[0]), microseconds(agent, batch) / len(batch)
    print(f"| `{name}` | {alone:.0f} | {together:.2f} |")
