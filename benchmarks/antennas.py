"""How much DeepIA leans on a perfect pattern, and what it learns of a measured one.

    python benchmarks/antennas.py [PATTERN]

PATTERN is what `load_pattern` reads, such as the folder of the Talon router's planar patterns.
"""

import argparse

import mmwave_agents
from mmwave_gym import load_pattern

ENV_ID = "BeamIA-LoS-v0"
EPISODES = 100_000
IMPERFECTIONS = [
    {},
    {"phase_bits": 4},
    {"phase_bits": 2},
    {"phase_error_deg": 5},
    {"phase_error_deg": 20},
]


def report(label, agent, **settings):
    kpis = mmwave_agents.evaluate(agent, ENV_ID, EPISODES, **settings)
    cells = [
        f"{name} {kpis[name].mean:.3f} ({kpis[name].low:.3f} to {kpis[name].high:.3f})"
        for name in ("accuracy", "power_loss_db")
    ]
    print(f"{label:45}", *cells, sep="  ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?")
    path = parser.parse_args().pattern
    shipped = mmwave_agents.pretrained("deepia", ENV_ID)
    for settings in IMPERFECTIONS:
        report(f"shipped deepia, {settings or 'perfect'}", shipped, **settings)
    worst = IMPERFECTIONS[-1]
    report(f"deepia trained with {worst}", mmwave_agents.train("deepia", ENV_ID, **worst))
    if path:
        pattern = load_pattern(path)
        for name, budget in (("cbs", 7), ("cbs", pattern.beams), ("deepia", 7)):
            agent = mmwave_agents.train(name, ENV_ID, pattern=pattern, budget=budget)
            report(f"{name} on the pattern, {budget} probes", agent)


if __name__ == "__main__":
    main()
