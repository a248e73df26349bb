"""Takes each legged robot of example-robot-data and ../shared/data through `pace init` and the preview, unedited."""

import contextlib
import sys
import tempfile
from pathlib import Path

from figures import DATA, finish, report
from urdfs import pace

from pace.robot import load_robot
from pace.sim.standing import try_standing

# By their folders, so that a robot whose legs PACE does not find counts against it.
QUADRUPEDS = "a1 anymal_b anymal_c b1 centauro go1 go2 hyq laikago quadruped solo"
BIPEDS = "alexander bolt g1 human icub romeo simple_humanoid talos"


def legged(folder):
    for urdf in sorted(Path(folder).resolve().rglob("*.urdf")):
        family = urdf.parts[urdf.parts.index("robots") + 1].removesuffix("_description").removesuffix("_simple")
        if family.removesuffix("_data") in f"{QUADRUPEDS} {BIPEDS}".split() and urdf.stem != "talos_left_arm":
            yield urdf
    yield from sorted((DATA / "robots").glob("*.urdf"))
    yield from (DATA / "go2/go2.xml", DATA / "aliengo/aliengo.xml")


def main(folder, only=""):
    stand, pass_preview = [], []
    for model in (each for each in legged(folder) if only in each.name):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            pace("init", model)
            robot, refusal = load_robot("robot.yaml"), ""
            try:
                pace("excite", "--robot", "robot.yaml", "--dry-run")
            except RuntimeError as error:
                refusal = f"\n    {str(error)[:330]}"
        standing = try_standing(robot)
        print(
            f"{model.name:36} {len(robot.feet)} feet  {'' if standing.stands else 'NO: '}{standing.text}{refusal}",
            flush=True,
        )
        stand, pass_preview = [*stand, standing.stands], [*pass_preview, not refusal]
    report("robots that have a stance", sum(stand), len(stand), at_most=False)
    report("robots that pass the preview", sum(pass_preview), len(stand), at_most=False)
    finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
