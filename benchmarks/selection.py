"""Fast probe selection beside the paper's forward selection: time, and what the beams are worth."""

import argparse
import time

import mmwave_agents

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--env", default="BeamIA-NLoS-v0")
parser.add_argument("--snapshots", type=int, default=25)
parser.add_argument("--receivers", type=int, default=100_000, help="for each retraining")
parser.add_argument("--methods", nargs="+", default=["msb", "fast", "sfs"])
arguments = parser.parse_args()

recipe = {"receivers": arguments.receivers}
settings = {"env_id": arguments.env, "snapshots": arguments.snapshots}
for method in arguments.methods:
    count, options = (24, None) if method == "fast" else (6, recipe)
    started = time.perf_counter()
    order = mmwave_agents.select_probes(
        "deepia-paper", count=count, method=method, options=options, **settings
    )
    print(f"{method}: {count} beams in {time.perf_counter() - started:.0f} s: {order}")
    agent = mmwave_agents.train("deepia-paper", options=recipe, probes=order[:6], **settings)
    print(f"  test accuracy with 6: {mmwave_agents.evaluate(agent, arguments.env)['accuracy']}")
