"""What saves samples: the default learner beside others, for the same processor time: `make bench-learners`.

Each trains the Go2 on one core, with no linear velocity unless that is the change. Parts: names of ARMS.
"""

import argparse
import copy
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from figures import report
from outdoors import GO2_GAINS
from threadpoolctl import threadpool_limits
from torch import nn
from walking import robot_and_fit

from pace.sim.scene import make_scene
from pace.task.config import resolve_config
from pace.task.presets import PRESETS
from pace.task.scales import choose_interface, scales_for
from pace.task.stairs_curriculum import FLAT, LEVELS, UP
from pace.train.learner import SMOOTHING, Learner
from pace.train.soap import Soap


class Teacher(Learner):
    """Its actor knows all that the critic does. A student would then have to learn from it, and could do no better."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._mirrors["actor"] = self._mirrors["critic"]

    def _make_collectors(self):
        collectors = super()._make_collectors()
        for collector in collectors:
            collector.environment.observe = lambda observe=collector.environment.observe: (observe()[1],) * 2
            collector.observation["actor"] = collector.observation["critic"]
        return collectors


class OffPolicy(Learner):
    """After FastSAC: a replay buffer, and two critics with layer norm. Its noise is fixed, and it is not tuned."""

    ROLLOUTS, UPDATES, BATCH, RATE, TARGET_SHARE, NOISE = 64, 16, 1024, 1e-3, 0.1, 0.3

    def __init__(self, *arguments):
        super().__init__(*arguments)
        inputs = self.collectors[0].observation["critic"].shape[1] + len(self.agent.log_noise)
        self._critics = nn.ModuleList(self._critic(inputs, *self.preset.hidden) for _ in range(2))
        self._targets, self._buffer = copy.deepcopy(self._critics).requires_grad_(False), []
        self._critic_optimizer = Soap(self._critics.parameters(), self.RATE)
        self._actor_optimizer = Soap(self.agent.actor.mlp.parameters(), self.RATE / 3)
        self.agent.log_noise.data[:] = np.log(self.NOISE)

    @staticmethod
    def _critic(inputs, first, second):
        layers = [
            (nn.Linear(*sizes), nn.LayerNorm(sizes[1]), nn.SiLU()) for sizes in ((inputs, first), (first, second))
        ]
        return nn.Sequential(*layers[0], *layers[1], nn.Linear(second, 1))

    def iterate(self):
        self.enter_stage()
        weights, schedule = self._advance_schedules()
        rollout, curves = self._collect(weights)
        self._price_falls(rollout, schedule.gamma)
        for name, seen in rollout.observations.items():
            getattr(self.agent, name).obs_normalizer.update(seen[:-1].flatten(0, 1))
        actor, critic = rollout.observations.values()
        parts = actor[:-1], critic[:-1], actor[1:], critic[1:], rollout.action, rollout.reward, 1 - rollout.terminated
        self._buffer = [*self._buffer[1 - self.ROLLOUTS :], [part[rollout.truncated == 0] for part in parts]]
        replay = [torch.cat(part) for part in zip(*self._buffer, strict=True)]
        for update in range(self.UPDATES):
            drawn = torch.randint(len(replay[0]), (self.BATCH,))
            self._update([part[drawn] for part in replay], schedule.gamma, with_actor=update % 2 == 1)
        self.iteration += 1
        self.agent.average(1 / min(self.preset.averaging, max(self.iteration / 5, 1)))
        self.velocity_error += SMOOTHING * (curves["tracking/velocity_error"] - self.velocity_error)

    def _update(self, batch, gamma, with_actor):
        actor, critic, next_actor, next_critic, action, reward, going = batch
        with torch.no_grad():
            target = reward + gamma * going * self._values(self._targets, next_critic, self._act(next_actor)).mean(0)
        self._step(self._critic_optimizer, (self._values(self._critics, critic, action) - target).square().mean())
        if with_actor:
            own = self._act(actor)
            too_far = (own.abs() - 3).clamp(min=0).square().mean()
            self._step(self._actor_optimizer, too_far - self._values(self._critics, critic, own).mean())
        for slow, latest in zip(self._targets.parameters(), self._critics.parameters(), strict=True):
            slow.lerp_(latest.detach(), self.TARGET_SHARE)

    def _act(self, seen):
        mean = self.agent.forward(self.agent.actor, self.agent.actor.obs_normalizer(seen))
        return mean + self.NOISE * torch.randn_like(mean)

    def _values(self, critics, seen, action):
        inputs = torch.cat([self.agent.critic.obs_normalizer(seen), action], 1)
        return torch.stack([critic(inputs)[:, 0] for critic in critics])

    @staticmethod
    def _step(optimizer, loss):
        optimizer.zero_grad()
        loss.backward(inputs=(weights := optimizer.param_groups[0]["params"]))
        optimizer.precondition(weights)
        optimizer.step()


ARMS = {
    "default": {},
    "adam": {"optimizer": "adam"},
    "fewer_epochs": {"epochs": 2},
    "more_epochs": {"epochs": 8},
    "stairs_from_the_start": {"flat_iterations": 0},
    "history": {"history": 4},
    "true_velocity": {"linear_velocity": True},  # the most that an estimator of it could give
    "teacher": {"kind": Teacher},
    "off_policy": {"kind": OffPolicy},
}


def trained(seed, kind=Learner, linear_velocity=False, history=1, **settings):
    robot, fitted = robot_and_fit("go2", options.out)
    setup = resolve_config(robot, [fitted], (*GO2_GAINS.values(), None), "none", False, False)
    preset, interface = replace(PRESETS["laptop"], **settings), choose_interface(robot, None, linear_velocity, history)
    scales = scales_for(make_scene(setup.robot, setup.simulation), preset, fitted)
    learner, end = kind(setup, preset, scales, interface, True, seed, 1), time.process_time() + options.seconds
    while time.process_time() < end:
        learner.iterate()
    return learner


def score(name, learner):
    """One episode of the training's own task, with no exploration noise, and with flights of every height alike."""
    report(f"{name}: million samples", learner.iteration * learner.preset.environments * learner.preset.steps / 1e6)
    learner.penalised = learner.preset.flat_iterations
    environment = learner._make_collectors()[0].environment
    curriculum, robots = environment.curriculum, np.arange(learner.preset.environments)
    curriculum.level[:] = robots % LEVELS
    environment._restart(robots)
    outcomes, grade, errors = {}, curriculum.grade, []

    def note_first_outcomes(ended, fell, crossed, error):
        outcomes.update(dict(zip(ended, crossed & ~fell, strict=True)) | outcomes)
        grade(ended, fell, crossed, error)

    curriculum.grade = note_first_outcomes
    while len(outcomes) < len(robots):
        seen = learner.agent.actor.obs_normalizer(torch.from_numpy(environment.observe()[0]))
        errors.append(environment.step(learner.agent.averaged(seen).numpy().astype(float)).velocity_error)
    report(f"{name}: speed error on the plane, m/s", np.mean(errors, axis=0)[curriculum.kind == FLAT].mean())
    report(f"{name}: flights climbed, %", 100 * np.mean([outcomes[robot] for robot in robots[curriculum.kind == UP]]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(ARMS))
    parser.add_argument("--seconds", type=float, default=70)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/outdoors"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        for name in options.parts:
            score(name, trained(options.seed, **ARMS[name]))
