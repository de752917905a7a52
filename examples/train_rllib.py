"""Train RLlib's PPO with remote runners, for one user or for several who share the cells.

pip install -e '.[ray]'
python examples/train_rllib.py single
python examples/train_rllib.py multi

It starts Ray on this machine, unless RAY_ADDRESS names a cluster. Each node needs mmwave-gym.
"""

import argparse
import os
import sys
from pathlib import Path

import mmwave_gym
from mmwave_gym.command import run
from mmwave_gym.extras import require


def single_agent(config):
    """Each runner steps a native batch. The ID's prefix makes it import mmwave_gym."""
    probes = [0, 3, 6, 10, 13, 17, 20]
    config.environment("mmwave_gym:BeamIA-LoS-v0", env_config={"probes": probes})
    config.env_runners(num_envs_per_env_runner=64, gym_env_vectorize_mode="vector_entry_point")


def multi_agent(config):
    """Eight users share Madrid's cells under NR procedures, and one policy."""
    from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
    from ray.tune import register_env

    register_env("crowd", lambda given: ParallelPettingZooEnv(mmwave_gym.parallel_env(**given)))
    settings = {"users": 8, "candidates": 4, "episode_steps": 64}
    mmwave_gym.parallel_env(**settings).reset()  # Trace and compile once, not in every runner.
    config.environment("crowd", env_config=settings)
    config.multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
    config.training(gamma=0.9, train_batch_size_per_learner=512, vf_clip_param=1e4, num_epochs=4)
    config.reporting(metrics_num_episodes_for_smoothing=32)


def main(arguments: argparse.Namespace) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray, ppo = require("ray", "ray"), require("ray.rllib.algorithms.ppo", "ray")

    # No seed is set: RLlib would seed runner w with seed + w, and their copies would overlap.
    config = ppo.PPOConfig()
    config.env_runners(num_env_runners=arguments.runners)
    config.rl_module(model_config={"fcnet_hiddens": [64, 64], "fcnet_activation": "relu"})
    config.training(
        lr=1e-3,
        train_batch_size_per_learner=2048,
        minibatch_size=256,
        num_epochs=8,
        entropy_coeff=0.01,
        use_kl_loss=False,
    )
    SETUPS[arguments.agents](config)

    with ray.init(include_dashboard=False):
        algorithm = config.build_algo()
        for _ in range(arguments.iterations):
            played = algorithm.train()["env_runners"]
            print(
                f"{played['num_env_steps_sampled_lifetime']:9,.0f} steps, "
                f"mean return {played['episode_return_mean']:.3f}",
                flush=True,
            )
        print("The checkpoint is in", algorithm.save_to_path(arguments.output.resolve()))
        algorithm.stop()


SETUPS = {"single": single_agent, "multi": multi_agent}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("agents", choices=SETUPS)
    parser.add_argument("--runners", type=int, default=2)
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--output", type=Path, default=Path("results/rllib"))
    parser.set_defaults(handler=main)
    sys.exit(run(parser))
