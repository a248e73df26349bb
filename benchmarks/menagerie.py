"""Takes the legged models of mujoco_menagerie through `pace init`, a short `pace train` and `pace play`, unedited.

Usage: menagerie.py CLONE [ITERATIONS [PART OF A NAME]...]
"""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

from figures import finish, report
from urdfs import pace

from pace.policy import load_policy
from pace.robot import load_robot
from pace.sim.standing import try_standing

ITERATIONS = 40
# Each robot of the categories biped, humanoid and quadruped, with the flags that its model leaves to the user.
MODELS = {
    "agility_cassie/cassie": (),
    "anybotics_anymal_b/anymal_b": (),
    "anybotics_anymal_c/anymal_c": (),
    "apptronik_apollo/apptronik_apollo": (),
    "berkeley_humanoid/berkeley_humanoid": (),
    "booster_t1/t1": (),
    "boston_dynamics_spot/spot": (),
    "fourier_n1/n1": (),
    "google_barkour_v0/barkour_v0": ("--effort-limit", 18),  # it states none; this is its MJX variant's
    "google_barkour_vb/barkour_vb": (),
    "pal_talos/talos_position": (),
    "pndbotics_adam_lite/adam_lite": (),
    "robotis_op3/op3": (),
    "toddlerbot_2xc/toddlerbot_2xc_pos": ("--effort-limit", 10),  # that of a class which its actuators do not use
    "toddlerbot_2xm/toddlerbot_2xm_pos": ("--effort-limit", 10),
    "unitree_a1/a1": (),
    "unitree_g1/g1": (),
    "unitree_go1/go1": (),
    "unitree_go2/go2": (),
    "unitree_h1/h1": (),
}


def trained(flags, iterations):
    """A row's cells, and whether it walks."""
    started = time.process_time()
    options = ("--joints", "legs", "--iterations", iterations, "--workers", 1, *flags)
    pace("train", "--robot", "robot.yaml", "--out", "walk", *options)
    seconds, commands = time.process_time() - started, load_policy("walk").metadata.commands[1]
    scores = json.loads(pace("play", "walk", "--episodes", 16, "--seconds", 4, "--json"))
    error = "" if scores["velocity_error"] is None else f"{scores['velocity_error']:.2f}"
    status = scores["verdict"]["status"]
    cells = ["{:g}, {:g}, {:g}".format(*commands), f"{seconds:.0f}", f"{scores['falls']:.0%}", error, status]
    return cells, status == "good"


def main(clone, iterations=ITERATIONS, *only):
    models = {name: flags for name, flags in MODELS.items() if not only or any(part in name for part in only)}
    if missing := [name for name in models if not (Path(clone) / f"{name}.xml").is_file()]:
        sys.exit(f"{clone} has no {missing[0]}.xml; give a clone of google-deepmind/mujoco_menagerie")
    clone, stand, train, walk = Path(clone).resolve(), 0, 0, 0
    print("| Model | Feet | Stance | Commands | CPU s | Falls | Speed error, m/s | Verdict |\n" + "|---" * 8 + "|")
    for name, flags in models.items():
        row = [name.partition("/")[0]]
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            try:
                pace("init", clone / f"{name}.xml")
                standing = try_standing(robot := load_robot("robot.yaml"))
                row, stand = (
                    [*row, len(robot.feet), "yes" if standing.stands else standing.text],
                    stand + standing.stands,
                )
                cells, walks = trained(flags, iterations)
                row, train, walk = row + cells, train + 1, walk + walks
            except RuntimeError as error:
                row.append(error)
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    report("robots that have a stance", stand, len(models), at_most=False)
    report("robots that train and play", train, len(models), at_most=False)
    report(f"robots that walk after {iterations} iterations", walk)
    finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
