import numpy as np
import pytest

from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from support import messes
from support.truth import assert_recovered


@pytest.fixture(scope="session")
def run(leg):
    """Half a second of the leg in motion, for tests that fit nothing."""
    part = messes.rows(leg.arrays, slice(1000, 1200))
    return part | {"time": np.arange(200) / 400}


@pytest.fixture(scope="session")
def assert_fits_like_its_twin(leg):
    """Fits a file, and compares every value with the truth and with the fit of the clean leg."""
    robot, settings = load_robot(leg.model), {"terms": "paper", "delay_position": "command", "workers": 1}

    def fitted(recording):
        return fit(robot, [recording], kp=25, kd=0.6, servo_rate=400, **settings).summary()

    twin = {name: each["value"] for name, each in fitted(read_recording(leg.file))["parameters"].items()}

    def check(recording, later=0.0, order=(0, 1, 2)):
        """`later` is how much longer than the twin's the delay should be; `order` is the columns of its joints."""
        result = fitted(recording)
        for name, each in result["parameters"].items():
            each["value"] = each["value"] if name == "delay" else np.take(each["value"], order)
        assert_recovered(result["parameters"], leg.truth | {"delay": leg.truth["delay"] + later})
        expected = twin | {"delay": twin["delay"] + later}
        assert_recovered(result["parameters"], expected, relative=0.005, friction=0.005, bias=0.003, delay=5e-5)
        assert result["rms"]["train"] < 1.5e-3

    return check
