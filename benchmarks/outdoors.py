"""Steps, pushes, tracking, energy and standing, of our policies beside public ones: `make bench-outdoors`.

Parts: go2, anymal_c or solo12, with seeds as in go2:0:1; and public, or public:FILE for each further policy to import.
Each of ours trains for ten minutes, with no linear velocity. A training that --out already holds is not repeated.
"""

import argparse
from pathlib import Path

import numpy as np
from figures import DATA, finish, report
from walking import robot_and_fit

from pace.evaluate import play
from pace.evaluate.importing import import_policy
from pace.policy import load_policy
from pace.sim.scene import make_scene
from pace.task.rollout import make_batch, pushes, standing, walk
from pace.train import train

GO2_GAINS = {"kp": 20, "kd": 0.5}  # rl_sar's
ROBOT_LAB = DATA / "policies/rl_sar_go2/robot_lab/policy.pt"
RISES = (0.12, 0.10, 0.08, 0.05, 0.03)  # m, for the Go2; the others' follow the height of their hips
PUSH, CRUISE, SPEED = 2.0, 0.5, 0.7  # m/s
FLIGHTS, PUSHES = 50, 100
FLIGHT_TIME = 10  # s for the Go2. A taller robot starts and ends further from the flight
FRICTION, PAYLOAD = (0.5, 1.1), (0, 0.1)  # of the robots that are pushed, as in `pace staircase`


def survives_pushes(policy):
    """The share that stay up, and the share that also trip no guard."""
    about, random, steps = policy.metadata, np.random.default_rng(0), round(5 * policy.metadata.policy_rate)
    worlds = random.uniform(*FRICTION, PUSHES), random.uniform(*PAYLOAD, PUSHES)
    batch = make_batch(policy, about.dynamics, None, PUSHES, False, about.policy_latency, *worlds)
    turn, moments = 2 * np.pi * np.arange(PUSHES) / PUSHES, random.uniform(1.5, 2.25, PUSHES)
    wrenches = pushes(batch, PUSH * np.column_stack([np.cos(turn), np.sin(turn)]), moments, steps)
    log = walk(policy, batch, standing(batch), [np.tile([CRUISE, 0, 0], (PUSHES, 1))] * steps, random, wrenches)
    up = ~log["fallen"].any(axis=1)
    return up.mean(), (up & (log["fault"][:, -1] == "")).mean()


def score(name, policy, size=1.0, ours=True):
    def row(what, value, target=None, at_most=True):
        report(f"{name}: {what}", value, target if ours else None, at_most)

    for rise in RISES:
        flight = {"step_height": size * rise, "episodes": FLIGHTS, "seconds": FLIGHT_TIME * max(size, 1)}
        crossed = play(policy, command=(CRUISE, 0, 0), **flight).scores["crossed"]
        row(f"crosses six steps of {100 * size * rise:.1f} cm, %", 100 * crossed, 90, at_most=False)
        if crossed >= 0.9:
            break
    up, unguarded = survives_pushes(policy)
    row(f"survives a push of {PUSH:g} m/s, %", 100 * up, 90, at_most=False)
    row("and trips no guard, %", 100 * unguarded)
    scores = play(policy, command=(SPEED, 0, 0), episodes=10).scores
    row(f"speed error at {SPEED} m/s", scores["velocity_error"], 0.06)
    row("cost of transport", scores["cost_of_transport"] or np.nan, 0.8)
    still = play(policy, command=(0, 0, 0), episodes=10)
    drift = np.linalg.norm(still.velocity[:, still.scored[0], :2].mean(axis=1), axis=1).mean()
    row("drift at a command of zero, m/s", drift, 0.01)
    row("steps a second at a command of zero", max(still.gait.frequency), 0)


def stance(name):
    robot, fitted = robot_and_fit(name, options.out)
    return make_scene(robot, fitted.simulation).stance


def ours(name, *seeds):
    robot, fitted = robot_and_fit(name, options.out)
    length = {"iterations": options.iterations} if options.iterations else {"minutes": options.minutes}
    settings = length | (GO2_GAINS if name == "go2" else {}) | {"linear_velocity": False, "workers": options.workers}
    for seed in map(int, seeds or range(3)):
        done = train(robot, [fitted], out := options.out / f"{name}_{seed}", seed=seed, **settings)
        report(f"{name}, seed {seed}: minutes", done.seconds / 60)
        report(f"{name}, seed {seed}: million samples", done.samples / 1e6)
        score(f"{name}, seed {seed}", load_policy(out), stance(name) / stance("go2"))


def public(*files):
    robot, fitted = robot_and_fit("go2", options.out)
    for file in map(Path, files or [ROBOT_LAB]):
        import_policy(file, robot, out := options.out / f"{file.parent.name}.onnx", dynamics=fitted)
        score(file.parent.name, load_policy(out).on(fitted), ours=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["public", "go2", "anymal_c", "solo12"])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--iterations", type=int, help="in place of --minutes, on a machine that is busy")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, default=Path("out/outdoors"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        name, *arguments = part.split(":")
        public(*arguments) if name == "public" else ours(name, *arguments)
    finish()
