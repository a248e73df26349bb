import json
from dataclasses import replace

import numpy as np
import pytest

from pace.robot import load_robot
from pace.robot.load import BUNDLED
from pace.robot.snapshot import restore, snapshot
from support import models
from support.urdfs import mechanics, random_urdf

MODELS = [(BUNDLED / "demo.xml").read_text(), models.linkage(), random_urdf(np.random.default_rng(3))]


@pytest.mark.parametrize("text", MODELS, ids=["quadruped", "loop", "urdf"])
def test_robot_comes_back_from_json_without_its_files(tmp_path, text):
    (tmp_path / "model.xml").write_text(text)
    (tmp_path / "robot.yaml").write_text("model: model.xml\nbase_rpy: [0, 0.3, 0]\nfirmware: v1")
    robot = load_robot(tmp_path / "robot.yaml")
    carried = json.dumps(snapshot(robot), allow_nan=False)
    (tmp_path / "model.xml").unlink()
    back, state = restore(json.loads(carried)), dict.fromkeys(robot.joint_names, (0.3, 1.0))
    np.testing.assert_allclose(mechanics(back.model, state), mechanics(robot.model, state), rtol=1e-4, atol=1e-5)
    assert (back.base_rpy, back.firmware, back.model_sha256) == ((0, 0.3, 0), "v1", robot.model_sha256)
    for before, after in zip(robot.joints, back.joints, strict=True):
        assert replace(after, load=0, effective_kp=0, effective_kd=0) == replace(
            before, load=0, effective_kp=0, effective_kd=0
        )
