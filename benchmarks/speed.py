"""Time every interface, agent and start, and print the tables of docs/speed.md.

    pip install -e '.[sb3]'
    python benchmarks/speed.py [PART ...]

Without arguments it runs all parts but `memory` and `training`, in a few minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import stepping
from stepping import microseconds

import mmwave_agents
from mmwave_agents.catalogue import AGENTS
from mmwave_gym import Recording
from mmwave_gym.files import cache_folder

HERE = Path(__file__).parent
TOWN = {"scenario": HERE.parent / "examples" / "old_town.toml"}
NR = "BeamHO-MadridNR-v0"
NEEDS_SB3 = stepping.sb3, stepping.sb3_floor


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells):
    row(*cells)
    print("|" + "---|" * len(cells))


def figure(value):
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def timed(maker, env_id, copies, **keywords):
    """Microseconds a call, or None without the library."""
    if maker in NEEDS_SB3 and not find_spec("stable_baselines3"):
        return None
    return microseconds(*maker(env_id, copies, **keywords))


def recording(samples, beams):
    power_db = np.random.default_rng(0).normal(-80, 8, (samples, beams))
    return {"recording": Recording(power_db, cell=np.arange(beams) // 32, step_s=0.02)}


def environments():
    """Millions of steps a second, counted once for each copy."""
    small, large = recording(2_000, 64), recording(20_000, 640)
    cases = {
        "CartPole-v1": {},
        "BeamIA-LoS-v0": {},
        "BeamIA-LoS-v0, 7 fixed probes": {"probes": range(7)},
        "BeamIA-LoS-v0, 240 beams, 70 probes": {"beams": 240, "budget": 70},
        "BeamIA-NLoS-v0": {},
        "BeamIA-Madrid-v0": {},
        "BeamIA-City-v0": TOWN,
        "BeamIA-Recorded-v0, 2,000 x 64": small,
        "BeamIA-Recorded-v0, 20,000 x 640": large,
        "BeamHO-Madrid-v0": {},
        "BeamHO-Madrid-v0, 8 candidates": {"candidates": 8},
        "BeamHO-Madrid-v0, history of 9": {"history": 9},
        "BeamHO-City-v0": TOWN,
        "BeamHO-Recorded-v0, 2,000 x 64": small,
        "BeamHO-Recorded-v0, 20,000 x 640": large,
        NR: {},
    }
    columns = {
        "`gym.make`": (stepping.single, 1),
        **{f"Vector, {n:,}": (stepping.vector, n) for n in (1, 64, 1024, 4096, 40_960)},
        "SB3, 64": (stepping.sb3, 64),
        **{f"JAX, {n:,}": (stepping.scan, n) for n in (1, 4096)},
    }
    heading("Environment", *columns)
    for name, keywords in cases.items():
        env_id, cells = name.split(",")[0], []
        for maker, copies in columns.values():
            absent = maker is stepping.scan and env_id == "CartPole-v1"
            us = None if absent else timed(maker, env_id, copies, **keywords)
            cells.append(figure(copies / us) if us else "")
        row(name, *cells)


def adapters():
    """Microseconds a call, on BeamIA-LoS-v0 or for PettingZoo on BeamHO-MadridNR-v0."""
    sweep = "BeamIA-LoS-v0", stepping.kernel
    crowd = NR, stepping.crowd_kernel
    heading("Interface", "Copies", "Whole step", "The batch", "The adapter", "Its floor")
    for name, (env_id, kernel), maker, floor, sizes in [
        ("`gym.make`", sweep, stepping.single, stepping.single_floor, [1]),
        ("`gym.make_vec`", sweep, stepping.vector, stepping.vector_floor, [1, 64, 4096]),
        ("SB3", sweep, stepping.sb3, stepping.sb3_floor, [1, 64, 640]),
        ("JAX", sweep, stepping.scan, stepping.scan_floor, [1, 64, 4096]),
        ("PettingZoo", crowd, stepping.pettingzoo, stepping.pettingzoo_floor, [10, 100, 1000]),
    ]:
        for copies in sizes:
            whole, batch, least = (timed(each, env_id, copies) for each in (maker, kernel, floor))
            if whole:
                times = whole, batch, whole - batch, least
                row(name, f"{copies:,}", *(f"{us:,.1f}" for us in times))


def predict_microseconds(agent, env_id, copies):
    """The mean over 8 steps of play, which is a whole sweep, in the best of a few rounds."""
    env, rounds = gym.make_vec(env_id, copies), []
    while len(rounds) < 2 or (len(rounds) < 50 and sum(rounds) < 0.2):
        (observations, _), state, spent = env.reset(seed=len(rounds)), None, 0.0
        for _ in range(8):
            given, started = observations if copies > 1 else observations[0], time.perf_counter()
            actions, state = agent.predict(given, state)
            spent += time.perf_counter() - started
            observations = env.step(np.reshape(actions, env.action_space.shape))[0]
        rounds.append(spent)
    return 1e6 * min(rounds) / 8 / copies


def agents():
    """Microseconds of `predict` for each observation."""
    sizes = 1, 128, 1280
    usual = {"sweep": "BeamIA-LoS-v0", "handover": "BeamHO-Madrid-v0", "nr": NR}
    heading("Agent", "On", "Alone", *(f"Among {copies:,}" for copies in sizes[1:]))
    for kind, entries in AGENTS.items():
        for name in entries:
            if (name, kind) == ("load-aware", "handover"):  # It plays only under procedures.
                continue
            env_id = usual[kind]
            agent = mmwave_agents.pretrained(name, env_id)
            times = (predict_microseconds(agent, env_id, n) for n in sizes)
            row(f"`{name}`", env_id, *map(figure, times))


def python(*arguments, **variables):
    """The seconds that a new interpreter takes with these arguments."""
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, env=os.environ | variables)
    return time.perf_counter() - started


def starts():
    """Seconds from starting Python, with the kernels cached and on a first run."""
    step = "import gymnasium as g; e = g.make('mmwave_gym:{}'); e.reset(); e.step(0)".format
    programs = {
        **{
            f"`mmwave-{name} --help`": f"import sys, mmwave_{name}.cli as c; sys.stdout = "
            "__import__('io').StringIO(); c.main(['--help'])"
            for name in ("gym", "agents", "fpga")
        },
        **{f"A step of {i}": step(i) for i in ("BeamIA-LoS-v0", "BeamHO-Madrid-v0", NR)},
        "A sweep's step in JAX": "from mmwave_gym.jax import JaxEnv; e = JaxEnv('BeamIA-LoS-v0'); "
        "e.step(e.reset(0)[0], 0)[1].reward.item()",
        "A step by the shipped `deepia`": step("BeamIA-LoS-v0") + "; import mmwave_agents as a; "
        "e.step(a.pretrained('deepia', e.spec.id).predict(e.reset()[0])[0])",
    }
    gym.make("BeamHO-Madrid-v0")  # A first run here has the map; `tracing` times making one.
    heading("Until", "Usually", "First run")
    for name, code in programs.items():
        with tempfile.TemporaryDirectory() as empty:
            Path(empty, "maps").symlink_to(cache_folder().absolute() / "maps")
            first, *later = (python("-c", code, MMWAVE_GYM_CACHE=empty) for _ in range(3))
        row(name, f"{min(later):.2f}", f"{first:.1f}")


def tracing():
    """Links a second, and a small town's radio map from an empty cache."""
    python(HERE / "tracer.py", "--alone", "--receivers", "1000", "10000")
    python(HERE / "maps.py", TOWN["scenario"])


def loading():
    """Recordings of 224 beams, in each format."""
    python(HERE / "recordings.py", "--samples", "10000", "100000")


def memory():
    """Resident megabytes over 10^8 steps, in episodes of 8 or 100."""
    walks = {"episode_steps": 100, "candidates": 4}
    heading("Environment", "Interface", "After 10⁷ steps", "After 10⁸")
    for env_id, keywords, maker, copies in [
        ("BeamIA-LoS-v0", {}, stepping.single, 1),
        ("BeamIA-LoS-v0", {}, stepping.vector, 64),
        ("BeamIA-LoS-v0", {}, stepping.scan, 64),
        ("BeamIA-LoS-v0", {}, stepping.sb3, 64),
        ("BeamHO-City-v0", TOWN | walks, stepping.vector, 256),
        ("BeamHO-City-v0", TOWN | walks | {"procedures": True}, stepping.vector, 256),
    ]:
        (run, calls), steps, readings = maker(env_id, copies, **keywords), 0, []
        for goal in 10**7, 10**8:
            while steps < goal:
                run()
                steps += calls * copies
            readings.append(f"{psutil.Process().memory_info().rss / 1e6:,.1f}")
        name = env_id + " with procedures" * ("procedures" in keywords)
        row(name, f"{maker.__name__}, {copies}", *readings)


def training():
    """Seconds to train on 24 probes, compiling included."""
    heading("Agent", "Seconds")
    for name in ("deepia-paper", "deepia"):
        started = time.perf_counter()
        mmwave_agents.train(name, "BeamIA-NLoS-v0", budget=24)
        row(f"`{name}`", f"{time.perf_counter() - started:.0f}")


def main():
    usual = [environments, adapters, agents, starts, tracing, loading]
    parts = {part.__name__: part for part in [*usual, memory, training]}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    names = parser.parse_args().parts
    if unknown := [name for name in names if name not in parts]:
        parser.error(f"{unknown[0]!r} is none of {', '.join(parts)}")
    if not find_spec("stable_baselines3"):
        print("SB3 is left out; to time it, run: pip install -e '.[sb3]'")
    for part in [parts[name] for name in names] or usual:
        print(f"\n## {part.__name__.title()}\n\n{part.__doc__}\n", flush=True)
        part()


if __name__ == "__main__":
    main()
