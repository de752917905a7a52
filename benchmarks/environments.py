"""Steps a second of each environment beside CartPole-v1, and the time to a first step.

Actions are random, and drawn beforehand. Resets are in the time. A vector step counts once for
each copy, as Gymnasium counts it; "real" leaves out the steps that only reset a copy.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import gymnasium as gym
import numpy as np

from mmwave_gym import Recording

YARDSTICK = ("CartPole-v1", {})
SECONDS = 0.2


def cases():
    rng = np.random.default_rng(0)
    small, large = (Recording(rng.normal(-80, 8, s)) for s in [(2_000, 64), (200_000, 224)])
    return {
        "CartPole-v1": YARDSTICK,
        "BeamIA-LoS-v0": ("BeamIA-LoS-v0", {}),
        "BeamIA-NLoS-v0": ("BeamIA-NLoS-v0", {}),
        "BeamIA-LoS-v0, 7 fixed probes": ("BeamIA-LoS-v0", {"probes": range(7)}),
        "BeamIA-LoS-v0, 256 beams": ("BeamIA-LoS-v0", {"beams": 256}),
        "BeamIA-Recorded-v0, 2,000 x 64": ("BeamIA-Recorded-v0", {"recording": small}),
        "BeamIA-Recorded-v0, 200,000 x 224": ("BeamIA-Recorded-v0", {"recording": large}),
        "BeamIA-Madrid-v0": ("BeamIA-Madrid-v0", {}),
        "BeamHO-Madrid-v0": ("BeamHO-Madrid-v0", {}),
        "BeamHO-Madrid-v0, history=9": ("BeamHO-Madrid-v0", {"history": 9}),
        "BeamHO-Madrid-v0, candidates=8": ("BeamHO-Madrid-v0", {"candidates": 8}),
        "BeamHO-Madrid-v0, relative reward": ("BeamHO-Madrid-v0", {"reward": "relative"}),
        "BeamHO-Madrid-v0, vehicles": ("BeamHO-Madrid-v0", {"mobility": "vehicle"}),
        "BeamHO-Recorded-v0, 200,000 x 224": ("BeamHO-Recorded-v0", {"recording": large}),
    }


def single_rate(env, actions):
    steps, started = 0, time.perf_counter()
    while time.perf_counter() - started < SECONDS:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        steps += len(actions)
    return steps / (time.perf_counter() - started)


def vector_rate(env, actions):
    steps, started = 0, time.perf_counter()
    while time.perf_counter() - started < SECONDS:
        for action in actions:
            env.step(action)
        steps += len(actions) * env.num_envs
    return steps / (time.perf_counter() - started)


def prepared(env, count):
    env.reset(seed=0)
    env.action_space.seed(0)
    return env, [env.action_space.sample() for _ in range(count)]


def real_share(env, actions):
    return 1 - np.mean([np.logical_or(*env.step(action)[2:4]) for action in actions * 4])


def first_step_s(env_id, **variables):
    code = (
        f"import gymnasium, mmwave_gym; env = gymnasium.make({env_id!r}); env.reset(); env.step(0)"
    )
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | variables)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=1024)
    parser.add_argument("--only", default="", help="time only the cases with this in their name")
    arguments = parser.parse_args()

    chosen = {k: v for k, v in cases().items() if arguments.only in k or v is YARDSTICK}
    singles = {k: prepared(gym.make(i, **given), 1000) for k, (i, given) in chosen.items()}
    vectors = {
        k: prepared(gym.make_vec(i, arguments.copies, **given), 36)
        for k, (i, given) in chosen.items()
    }
    # Rounds alternate between the cases, so that a slow moment falls on all alike.
    rounds = [
        [(single_rate(*singles[name]), vector_rate(*vectors[name])) for name in chosen]
        for _ in range(5)
    ]
    rates = np.median(rounds, axis=0)
    real = rates[:, 1] * [real_share(*vectors[name]) for name in chosen]
    print(f"| Environment | gym.make | Ratio | {arguments.copies:,} copies | Ratio | Ratio, real |")
    for name, (single, vector), real_rate in zip(chosen, rates, real, strict=True):
        print(
            f"| {name} | {single:,.0f} | {single / rates[0, 0]:.2f} | {vector / 1e6:.2f} M "
            f"| {vector / rates[0, 1]:.2f} | {real_rate / real[0]:.2f} |"
        )

    for env_id in dict.fromkeys(i for i, given in chosen.values() if not given):
        warm_s = np.median([first_step_s(env_id) for _ in range(3)])
        print(f"Python to a first step of {env_id}, warm: {warm_s:.2f} s")
    with tempfile.TemporaryDirectory() as empty:
        cold_s = first_step_s("BeamIA-LoS-v0", MMWAVE_GYM_CACHE=empty)
    print(f"Python to a first step of BeamIA-LoS-v0, compiling: {cold_s:.2f} s")


if __name__ == "__main__":
    main()
