"""The benchmark's jobs on a Ray cluster."""

import inspect
import os
from collections.abc import Iterator, Mapping

from mmwave_agents.benchmark.guests import is_factory
from mmwave_agents.benchmark.jobs import Job, Outcome
from mmwave_gym.extras import require


def on_cluster(jobs: Mapping[int, Job], address: str) -> Iterator[tuple[int, Outcome]]:
    """Each job's number and outcome, as they finish. A job takes one of the cluster's cores."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = require("ray", "ray")
    ours = not ray.is_initialized()
    if ours:
        ray.init(address, **({"include_dashboard": False} if address == "local" else {}))
    try:
        for job in jobs.values():
            if not isinstance(job.agent, str) and is_factory(job.agent):
                # The user's file travels with the job, since other machines do not have it.
                ray.cloudpickle.register_pickle_by_value(inspect.getmodule(job.agent))
        run = ray.remote(num_cpus=1)(Job.run)
        waiting = {run.remote(job): number for number, job in jobs.items()}
        while waiting:
            (done,), _ = ray.wait(list(waiting))
            yield waiting.pop(done), ray.get(done)
    finally:
        if ours:
            ray.shutdown()
