"""The tuned rules of the three modes at 5 and 30 km/h, and the load-aware rule in crowds.

All are tuned on validation walks, and scored on the same test walks.
"""

import argparse

import mmwave_agents

ENV_ID = "BeamHO-MadridNR-v0"
SPEEDS = {"5 km/h": {"speed_m_s": 5 / 3.6}, "30 km/h": {"mobility": "vehicle"}}
ALONE = (
    *("throughput_mbps", "handovers_per_minute", "ping_pong_share", "interruption_share"),
    *("outage_share", "handover_failure_share", "handover_failure_share_36839"),
)
CROWDED = ("throughput_mbps", "throughput_5th_percentile_mbps", "handovers_per_minute")


def show(label, agent, names, episodes, **keywords):
    kpis = mmwave_agents.evaluate(agent, ENV_ID, episodes, **keywords)
    print(label, *(kpis[name] for name in names), sep=" | ", flush=True)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("", *ALONE, sep=" | ")
    for speed, keywords in SPEEDS.items():
        show(f"{speed}, 3gpp", mmwave_agents.train("3gpp", ENV_ID, **keywords), ALONE, 1000)
        for mode in ("command", "conditional", "ltm"):
            agent = mmwave_agents.train("a3-tuned", ENV_ID, procedures=mode, **keywords)
            show(f"{speed}, {mode}", agent, ALONE, 1000)
            print("   ", agent.settings)

    print("", *CROWDED, sep=" | ")
    for name in ("3gpp", "a3-tuned", "load-aware"):
        agent = mmwave_agents.train(name, ENV_ID)
        for users, crowds in ((32, 40), (256, 10)):
            show(f"{name}, {users} users", agent, CROWDED, crowds * users, users=users)


if __name__ == "__main__":
    main()
