"""Scripted channels, on which every event's time can be worked out by hand."""

import gymnasium as gym
import numpy as np

from mmwave_gym import Recording

# Over the noise of -113.2 dBm: at the rate's cap, under Qout, and between Qout and Qin.
GOOD, BAD, MIDDLING = -70.0, -130.0, -120.2
# Nothing but the timer under test takes time, and each indication looks at one sample.
PLAIN = {
    "report_delay_ms": 0,
    "interference": False,
    "t_evaluate_out_ms": 0,
    "t_evaluate_in_ms": 0,
    "filter_coefficient": 0,
}


def scripted(script, step_ms=20, length_ms=3000, **keywords):
    """Three cells of two beams. `script` maps a time to the powers that change then, by beam."""
    power = np.full((round(length_ms / step_ms) + 1, 6), -100.0)
    power[:, 0] = GOOD
    for time_ms, changes in sorted(script.items()):
        for beam, dbm in changes.items():
            power[round(time_ms / step_ms) :, beam] = dbm
    recording = Recording(power, cell=np.arange(6) // 2, step_s=step_ms / 1000)
    keywords["procedures"] = PLAIN | keywords.get("procedures", {})
    steps = len(power)
    return gym.make(
        "BeamHO-Recorded-v0", recording=recording, split="all", episode_steps=steps, **keywords
    )


class Timeline:
    """An episode of a script, in which beams are requested at given times and never otherwise."""

    def __init__(self, script, requests, step_ms=20, length_ms=3000, keywords=(), **procedures):
        env = scripted(script, step_ms, length_ms, procedures=procedures, **dict(keywords))
        self.task = env.unwrapped.task
        observation, _ = env.reset(seed=0)
        self.observations, self.rewards, self.ignored, ended = [observation], [], [], False
        while not ended:
            time_ms = len(self.rewards) * step_ms
            action = requests.get(time_ms, self.task.staying_action(observation))
            observation, reward, terminated, ended, self.totals = env.step(action)
            assert not terminated
            self.observations.append(observation)
            self.rewards.append(reward)
            if self.totals["request_ignored"]:
                self.ignored.append(time_ms)
        self.observations = np.array(self.observations)
        self.events = env.unwrapped.events()
        self.log = [event[:3] for event in self.events]

    def counts(self, *names):
        return tuple(self.totals[name] for name in names)

    @property
    def conventions(self):
        """Successes and failures under TS 38.331, then under TR 36.839."""
        return self.counts(
            "handovers", "handover_failures", "handovers_36839", "handover_failures_36839"
        )
