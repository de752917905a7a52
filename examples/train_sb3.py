"""Train Stable-Baselines3's own PPO or DQN on the native batch, and set it beside the usual rule.

pip install -e '.[sb3]'
python examples/train_sb3.py ppo sweep
python examples/train_sb3.py dqn handover
"""

import argparse
import sys
import time
from pathlib import Path

import mmwave_agents
from mmwave_agents.problem import derive_seed
from mmwave_gym.command import run
from mmwave_gym.extras import require
from mmwave_gym.files import atomic_path, require_writable

# Each task's ID and settings, its conventional rule, the discount, and the scores to show.
TASKS = {
    "sweep": (
        "BeamIA-LoS-v0",
        {"probes": [0, 3, 6, 10, 13, 17, 20]},
        "cbs",
        1.0,
        ["accuracy", "power_loss_db"],
    ),
    "handover": (
        "BeamHO-Madrid-v0",
        {"candidates": 4, "history": 4, "reward": "relative"},
        "3gpp",
        0.8,
        ["regret_per_step", "beam_changes_per_step"],
    ),
}
# Steps are cheap beside updates, so both take many copies and large batches.
COPIES = 256
ALGORITHMS = {
    "ppo": {"n_steps": 32, "n_epochs": 4, "batch_size": 1024, "ent_coef": 0.01},
    "dqn": {"train_freq": 1, "gradient_steps": 2, "batch_size": 256, "buffer_size": 200_000},
}


def main(arguments: argparse.Namespace) -> None:
    sb3, torch = require("stable_baselines3", "sb3"), require("torch", "sb3")
    from mmwave_gym.sb3 import make_vec_env

    env_id, settings, rule, gamma, shown = TASKS[arguments.task]
    path = arguments.output / f"{arguments.algorithm}-{arguments.task}.zip"
    require_writable(path)
    torch.set_num_threads(1)  # Networks this small gain nothing from more.

    # Only rewards are scaled, so the saved model reads the environment's own observations.
    env = make_vec_env(env_id, COPIES, **settings)
    env = sb3.common.vec_env.VecNormalize(env, norm_obs=False, gamma=gamma)
    model = getattr(sb3, arguments.algorithm.upper())(
        "MlpPolicy",
        env,
        gamma=gamma,
        learning_rate=lambda remaining: 3e-3 * remaining,
        policy_kwargs={"net_arch": [64, 64], "activation_fn": torch.nn.ReLU},
        seed=derive_seed(arguments.seed, "train") % 2**32,
        device="cpu",
        **ALGORITHMS[arguments.algorithm],
    )
    started = time.perf_counter()
    model.learn(arguments.steps)
    print(f"{model.num_timesteps:,} steps of {env_id} in {time.perf_counter() - started:.0f} s")
    with atomic_path(path) as scratch:
        model.save(scratch)

    print(f"{'On test data':<14}", *(f"{name:<32}" for name in shown))
    agents = {rule: mmwave_agents.train(rule, env_id, **settings), arguments.algorithm: model}
    for label, agent in agents.items():
        kpis = mmwave_agents.evaluate(agent, env_id, **settings)
        print(f"{label:<14}", *(f"{kpis[name]!s:<32}" for name in shown))
    print(f"The model is in {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("algorithm", choices=ALGORITHMS)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("results/sb3"))
    parser.set_defaults(handler=main)
    sys.exit(run(parser))
