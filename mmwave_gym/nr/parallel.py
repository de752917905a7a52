"""PettingZoo's parallel interface over a crowd."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import ParallelEnv  # type: ignore[import-untyped]

from mmwave_gym.adapters import Info
from mmwave_gym.nr.env import crowd_env
from mmwave_gym.nr.events import Event
from mmwave_gym.nr.records import STEP_OR_WAIT


class CrowdParallelEnv(ParallelEnv):
    """The agents "user_0", "user_1", ... each play `NREnv`, and share the cells' time.

    A user whose recorded sequence ends before the others' is truncated, and leaves its cell.

    Attributes:
        crowd: the same users as arrays.
    """

    def __init__(self, users: int, **keywords: Any) -> None:
        self.metadata = {
            "name": "mmwave_crowd_v0",
            "render_modes": ["rgb_array"],
            "render_fps": 4,
            "is_parallelizable": True,
        }
        self.crowd = crowd_env(users, **{"event_log": 1000, **keywords})
        self.task, self.render_mode = self.crowd.task, self.crowd.render_mode
        self.possible_agents = [f"user_{number}" for number in range(self.crowd.num_envs)]
        self.agents: list[str] = []
        self.state_space = self.crowd.state_space
        self._rows = np.arange(0)
        self._numbers = {agent: number for number, agent in enumerate(self.possible_agents)}
        self.observation_spaces = dict.fromkeys(self._numbers, self.crowd.single_observation_space)
        # Each has its own, so that seeding one user's samples leaves the others' alone.
        self.action_spaces = {agent: spaces.Discrete(self.task.choices) for agent in self._numbers}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Info]]:
        observations = self.crowd.batch.reset(seed, None, options)
        self.agents, self._rows = self.possible_agents.copy(), np.arange(self.crowd.num_envs)
        return self._by_agent(observations), self._infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:  # type: ignore[override]
        batch = self.crowd.batch
        if not self.agents:
            raise ResetNeeded("no user is left; call reset() before step()")
        batch.actions[self._rows, 0] = self._listed(actions)
        observations = batch.advance(batch.actions, STEP_OR_WAIT)
        ended, infos = batch.result["ended"][self._rows], self._infos()
        for place in np.flatnonzero(ended):
            outcome = batch.result[self._rows[place]].item()[-len(batch.outcome_names) :]
            infos[self.agents[place]].update(zip(batch.outcome_names, outcome, strict=True))
        returned = (
            self._by_agent(observations),
            self._by_agent(batch.result["reward"]),
            dict.fromkeys(self.agents, False),
            self._by_agent(batch.result["ended"]),
            infos,
        )
        if ended.any():
            self._rows = self._rows[~ended]
            self.agents = [self.possible_agents[row] for row in self._rows]
        return returned

    def _listed(self, actions: Mapping[str, Any]) -> np.ndarray:
        if not isinstance(actions, Mapping):
            raise ValueError(
                f"actions must be a dictionary by user, got {actions!r:.80}; crowd_env takes arrays"
            )
        if unknown := actions.keys() - self._numbers.keys():
            raise ValueError(f"there is an action for {unknown.pop()!r}, who is none of the users")
        try:
            return np.array([operator.index(actions[agent]) for agent in self.agents], np.int64)
        except KeyError as error:
            raise ValueError(f"there is no action for {error}") from None
        except (TypeError, OverflowError) as error:
            space = self.crowd.single_action_space
            raise ValueError(f"each action must be an integer in {space}: {error}") from None

    def _by_agent(self, column: np.ndarray) -> dict[str, Any]:
        rows = column if len(self._rows) == len(column) else column[self._rows]
        return dict(zip(self.agents, rows.tolist() if rows.ndim == 1 else rows, strict=True))

    def _infos(self) -> dict[str, Info]:
        batch = self.crowd.batch
        ignored = self._by_agent(batch.state["ignored"])
        infos = {agent: {"request_ignored": flag} for agent, flag in ignored.items()}
        for name, column in batch.truth().items() if batch.privileged else ():
            for agent, value in self._by_agent(column).items():
                infos[agent][name] = value
        return infos

    def state(self) -> np.ndarray:
        """As `NRVectorEnv.state`."""
        return self.crowd.state()

    def events(self, agent: str) -> list[Event]:
        """What has happened to one user in this episode: the latest `event_log` events."""
        if agent not in self._numbers:
            raise ValueError(f"the agents are user_0 to {self.possible_agents[-1]}, got {agent!r}")
        return self.crowd.events(self._numbers[agent])

    def render(self) -> np.ndarray:
        return self.crowd.render()[0]


def parallel_env(users: int = 10, **keywords: Any) -> CrowdParallelEnv:
    """A PettingZoo environment of users who share one network. Keywords are `crowd_env`'s."""
    return CrowdParallelEnv(users, **keywords)
