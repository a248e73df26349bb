"""Shows a played episode in MuJoCo's viewer."""

import itertools
import os
import sys
import time

import mujoco

from pace.evaluate.playback import Play


def has_display() -> bool:
    """On macOS the viewer runs only under mjpython."""
    if sys.platform == "darwin":
        return "MJPYTHON_BIN" in os.environ
    return sys.platform == "win32" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def show(played: Play) -> None:
    """In real time, over and over, until the window is closed."""
    from mujoco import viewer

    model = played.scene.mounted.model
    model.vis.headlight.ambient[:] = 0.45  # the scene has no light of its own
    data = mujoco.MjData(model)
    with viewer.launch_passive(model, data, show_left_ui=False, show_right_ui=False) as window:
        window.cam.type, window.cam.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, 1
        window.cam.distance, window.cam.elevation = 5 * played.scene.stance, -15
        window.opt.geomgroup[:] = 1
        started = time.monotonic()
        for frame, qpos in enumerate(itertools.cycle(played.qpos)):
            if not window.is_running():
                return
            with window.lock():
                data.qpos[:] = qpos
                mujoco.mj_forward(model, data)
            window.sync()
            time.sleep(max(started + frame * played.period - time.monotonic(), 0))
