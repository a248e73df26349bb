"""The ROS 2 tutorial, as it reads for someone with no robot."""

import json

from support.tutorials import as_in_a_clone, commands

NO_ROBOT = {"my_robot.urdf.xacro": "examples/quadruped.urdf.xacro", "hardware:=real": None}


def test_ros_tutorial_ends_with_a_good_fit(stage):
    as_in_a_clone(stage.folder)
    for command in commands("first-fit.md"):
        run = stage.start(*filter(None, (NO_ROBOT.get(word, word) for word in command)))
        assert stage.exit_status(run) == 0, run.output
    assert json.loads((stage.folder / "bags/first_fit/dynamics.json").read_text())["verdict"]["status"] == "good"
    assert (stage.folder / "bags/first_fit/report.html").is_file()
