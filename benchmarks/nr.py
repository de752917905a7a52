"""User-steps a second under NR procedures, beside handoverlab's, at 7 cells of 32 beams.

Both sides run event A3 in the loop and share each cell among its users; neither is timed while it
builds its map or compiles. handoverlab is timed on the faster of its backends: first as it
measures at every step like ours, and then with its defaults, which measure at every fourth.
"""

import argparse
import importlib.util
import time

import gymnasium as gym
import numpy as np

import mmwave_gym
from mmwave_agents.nr.rules import CellRule, RuleSettings

SECONDS = 0.4
REPEATS = 3


def best_rate(step, users):
    def rate():
        steps, started = 0, time.perf_counter()
        while time.perf_counter() - started < SECONDS:
            step()
            steps += users
        return steps / (time.perf_counter() - started)

    step()
    return max(rate() for _ in range(REPEATS))


def array_rate(users, with_rule, **keywords):
    env = mmwave_gym.crowd_env(users, **keywords)
    rule, (observations, _), state = (
        CellRule(env.task, None, RuleSettings()),
        env.reset(seed=0),
        None,
    )
    staying = env.task.staying_action(observations)

    def step():
        nonlocal observations, state
        actions, state = rule.predict(observations, state) if with_rule else (staying, None)
        observations = env.step(actions)[0]

    return best_rate(step, users)


def pettingzoo_rate(users):
    env = mmwave_gym.parallel_env(users, episode_steps=10**9)
    actions = {user: env.task.staying_action(seen) for user, seen in env.reset(seed=0)[0].items()}
    return best_rate(lambda: env.step(actions), users)


def single_rate():
    env = gym.make("BeamHO-MadridNR-v0", episode_steps=10**9)
    action = env.unwrapped.task.staying_action(env.reset(seed=0)[0])
    return best_rate(lambda: env.step(action), 1)


def handoverlab_rate(users, backend, tick_s, l1_period_s):
    import handoverlab as hl

    angles = np.arange(6) * np.pi / 3
    sites = 150 + 100 * np.vstack([[0, 0], np.c_[np.cos(angles), np.sin(angles)]])
    beams = {"sectors": 1, "n_ssb": 32, "panel": [1, 32]}

    def rate(ticks):
        scenario = {
            "layout": {"kind": "open_area", "area_m": [300, 300], "sites": sites.tolist()},
            "radio": {"carrier_ghz": 30, "beams": beams},
            "protocol": {"step_s": tick_s, "l1_period_s": l1_period_s},
            "mobility": {"users": users},
            "run": {"duration_s": ticks * tick_s, "warmup_s": 0.0, "backend": backend},
        }
        world = hl.build_world(hl.Scenario.from_dict(scenario), 0)
        started = time.perf_counter()
        hl.run_world(world, [hl.A3(2.0, 0.32)])
        return users * ticks / (time.perf_counter() - started)

    rate(20)
    return max(rate(200), rate(400))


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    if importlib.util.find_spec("handoverlab"):
        ours = {kind: array_rate(256, True, mobility=kind) for kind in ("pedestrian", "vehicle")}
        print("ours:", ", ".join(f"{rate:,.0f} for {kind}s" for kind, rate in ours.items()))
        for tick_s, l1_s in ((0.02, 0.02), (0.01, 0.04)):
            theirs = max(handoverlab_rate(256, way, tick_s, l1_s) for way in ("numpy", "numba"))
            ratios = " and ".join(f"{rate / theirs:.1f}" for rate in ours.values())
            print(f"handoverlab, ticks of {tick_s} s, measuring each {l1_s} s: {theirs:,.0f}")
            print(f"    ours is {ratios} times that")
    print(f"\ngym.make: {single_rate():,.0f}")
    print(f"{'users':>8}{'crowd_env':>14}{'with the rule':>16}{'parallel_env':>16}")
    for users in (16, 256, 1000, 10_000, 30_000):
        rates = array_rate(users, False), array_rate(users, True), pettingzoo_rate(users)
        print(f"{users:>8,}{rates[0]:>14,.0f}{rates[1]:>16,.0f}{rates[2]:>16,.0f}")


if __name__ == "__main__":
    main()
