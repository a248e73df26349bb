"""The report, in a real browser with no network."""

import json
import shlex
from contextlib import contextmanager
from dataclasses import replace
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest
import trimesh
from playwright.sync_api import sync_playwright
from scipy.spatial.transform import Rotation

from pace.policy.policy import DEMO_POLICY
from pace.report.plots import error_spectra
from pace.robot.load import DEMO_DYNAMICS
from support import mistakes, models, urdfs
from support.cases import make_case
from support.trials import sheet
from support.waiting import PATIENCE

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-unsafe-swiftshader",
]


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET, timeout=PATIENCE * 1000)


@pytest.fixture
def opened(browser, tmp_path):
    @contextmanager
    def open_report(width=1200, plot="#convergence"):
        problems = []
        with browser.new_context(offline=True, viewport={"width": width, "height": 900}) as context:
            context.set_default_timeout(PATIENCE * 1000)
            page = context.new_page()
            page.on("pageerror", lambda error: problems.append(error))
            page.on("request", lambda request: request.url.startswith("http") and problems.append(request.url))
            page.goto((tmp_path / "out/report.html").as_uri())
            page.wait_for_selector(f"{plot} .scatterlayer .trace" if plot else "h1")
            yield page
        assert problems == []

    return open_report


def test_page_leads_with_the_cause_and_its_fix_as_text(pace, tmp_path, opened):
    name = "<i>thigh</i> $x"
    robot = replace(mistakes.LEG, xml=mistakes.LEG.xml.replace('name="thigh"', f"name={quoteattr(name)}"))
    pace("fit", *mistakes.saved(tmp_path, robot, mistakes.Mistake(sign=np.array([1, -1, 1])))[0], "--out", "out")
    with opened(width=390) as page:
        assert page.locator(".cause b").first.inner_text().startswith(f"{name} counts the other way")
        assert shlex.split(page.locator(".cause pre").first.inner_text())[3:] == ["--reverse", name]
        assert page.locator(".cause").first.bounding_box()["y"] < 300
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_page_leads_with_the_verdict_and_plots_the_saved_values(pace, tmp_path, opened):
    case, other = (make_case(tmp_path, models.biped(), name, kp=kp) for name, kp in (("run", 25.0), ("check", 35.0)))
    assert pace("fit", case.file, *case.flags, "--holdout", other.file, "--out", "out").status == 0
    assert pace("validate", other.file, *case.flags, "--dynamics", "out", "--traces", "t.npz").status == 0
    traces, saved = np.load(tmp_path / "t.npz"), json.loads((tmp_path / "out/dynamics.json").read_text())
    with opened() as page:
        assert page.inner_text("h1") == "Good enough to train on." and page.locator("h1").bounding_box()["y"] < 200
        page.select_option("#joint", "right_thigh")
        drawn = page.evaluate("Object.fromEntries(traces.data.filter(t => !t.yaxis).map(t => [t.name, [...t.y]]))")
        np.testing.assert_allclose(drawn["fitted"], traces["simulated"][:, 4], atol=1e-6)
        np.testing.assert_allclose(drawn["measured"], traces["measured"][:, 4], atol=1e-6)
        assert np.abs(np.subtract(drawn["unfitted"], drawn["measured"])).max() > 0.02
        assert [page.locator(f"#{plot} .scatterlayer .trace").count() for plot in ("traces", "phase", "spectrum")] == [
            5,
            3,
            2,
        ]
        rows = [page.locator("#parameters tr").nth(at).locator("td").all_inner_texts() for at in (1, 2)]
        assert [row[0] for row in rows] == ["left_hip", "right_hip"]
        for row, value in zip(rows, saved["parameters"]["armature"]["value"][::3], strict=True):
            assert row[1] == f"{value:.{len(row[1].partition('.')[2])}f}" and len(row[1].lstrip("0.")) > 1


def test_users_text_stays_text_and_an_unvalidated_fit_says_so(pace, tmp_path, opened):
    name = "</script><img src=x onerror=window.ran=1>{{7*7}}"
    xml = models.mjcf(models.leg()).replace('name="knee"', f'name="{name.replace("<", "&lt;")}"')
    case = make_case(tmp_path, xml, "<b>run")
    assert pace("fit", case.file, *case.flags, "--firmware", name, "--out", "out").status == 0
    with opened(width=390) as page:
        page.select_option("#joint", name)
        assert page.inner_text("h1").startswith("Unvalidated")
        assert name in page.inner_text("#parameters") and name in page.inner_text("#provenance")
        assert "<b>run.npz" in page.inner_text("#provenance") and page.evaluate("window.ran") is None
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_error_spectrum_puts_a_sines_rms_in_its_band():
    time = np.arange(4000) / 200
    error = 0.003 * np.sin(2 * np.pi * 5 * time)[:, None]
    frequency, spectra = error_spectra(time, {"fitted": error}, np.ones(4000, bool), 0.005)
    assert frequency[spectra["fitted"].argmax()] == pytest.approx(5, rel=0.15)
    assert spectra["fitted"].max() == pytest.approx(0.003 / np.sqrt(2), rel=0.02)


def test_preview_plots_each_joint_between_its_limits(pace, opened):
    assert (
        pace("excite", "--robot", "demo", "--dry-run", "--scale", 3, "--duration", 4, "--out", "out/report.html").status
        == 3
    )
    with opened(plot="#motion") as page:
        assert page.inner_text("h1").startswith("Refused") and page.locator("td.flagged").count() > 0
        page.select_option("#joint", "RL_knee")
        limits = page.evaluate("motion.data.filter(trace => trace.name == 'limit').map(trace => trace.y[0])")
        assert limits == [-2.7, -0.6, -20, 20, -36, 36]


def test_played_policy_moves_on_its_page_above_its_gait(pace, opened):
    gait = pace("play", "--seconds", 4, "--out", "out/report.html", "--json").json["gait"]
    with opened(plot="#tracking") as page:
        page.wait_for_function("robot.dataset.frame > 3")
        assert page.inner_text("h1") == "It stays up, and follows its command."
        bars = page.evaluate("gait.data.map(trace => [[...trace.base], [...trace.x]])")
    # The score leaves out the first second.
    down = [np.diff(np.cumsum(foot, axis=0).clip(1), axis=0).sum() / 3 for foot in bars]
    assert down == pytest.approx(gait["duty"], abs=0.02)


def vertices(page, frame, figure=0):
    """As they are drawn, once the slider has been moved there."""
    page.locator("#frame").fill(str(frame))
    page.wait_for_selector(f'#robot[data-frame="{frame}"]')
    return np.array(page.evaluate(f"[...'xyz'].map(key => [...robot.data[{figure}][key]])")).T


def test_flight_of_stairs_is_drawn_with_its_rise_and_tread(pace, opened):
    pace("play", "agile", "--step-height", 0.1, "--seconds", 3, "--out", "out/report.html", "--json")
    with opened(plot="#tracking") as page:
        page.wait_for_function("robot.dataset.frame > 0")
        corners = vertices(page, 100, figure=1)[::2]
    assert np.diff(corners[2:6], axis=0) == pytest.approx(np.array([[0.3, 0, 0], [0, 0, 0.1], [0.3, 0, 0]]))


def test_robot_page_draws_its_mesh_where_mujoco_has_it_and_turns_under_the_mouse(pace, tmp_path, opened):
    trimesh.creation.box(bounds=[[0, -1, -20], [3, 1, 0]]).export(tmp_path / "shin.stl")
    mesh = '<geometry><mesh filename="package://lost/shin.stl" scale=".01 .01 .01"/></geometry>'
    visual = f'<visual><origin xyz="0.1 0 0" rpy="0 0 1"/>{mesh}</visual>'
    links = urdfs.link("base") + urdfs.link("shin").replace("</link>", f"{visual}</link>")
    (tmp_path / "leg.urdf").write_text(urdfs.urdf(links + urdfs.joint("knee", "base", "shin", xyz="0 0 -0.3")))
    assert pace("init", "leg.urdf", "--out", "out/leg.yaml").status == 0
    (tmp_path / "out/leg_stance.html").rename(tmp_path / "out/report.html")
    corners = Rotation.from_rotvec([0, 0, 1]).apply(trimesh.load(tmp_path / "shin.stl").vertices / 100) + np.array(
        [0.1, 0, 0]
    )
    with opened(plot=None) as page:
        drawn, expected = vertices(page, 8), Rotation.from_rotvec([0, 0.4, 0]).apply(corners) - [0, 0, 0.3]
        assert np.linalg.norm(drawn - expected[:, None], axis=2).min(axis=1).max() < 1e-6
        assert page.inner_text("#moment") == "knee, the positive way"
        before, (x, y, width, height) = (
            page.locator("#robot").screenshot(),
            page.locator("#robot").bounding_box().values(),
        )
        page.mouse.move(x + width / 2, y + height / 2)
        page.mouse.down()
        for step in range(1, 400):  # Plotly drops moves that come between two of its frames
            page.mouse.move(x + width / 2 + 2 * step, y + height / 2)
            page.wait_for_timeout(30)
            if page.evaluate("robot._fullLayout.scene._scene.getCamera().eye.x") < 0.25:
                break
        page.wait_for_timeout(300)
        page.mouse.up()
        page.wait_for_function("robot.layout.scene.camera.eye.x < 0.3")
        vertices(page, 0), vertices(page, 8)
        assert page.evaluate("robot._fullLayout.scene._scene.getCamera().eye.x") < 0.3
        assert page.locator("#robot").screenshot() != before


def test_preview_waits_at_the_first_collision_and_marks_its_links(pace, tmp_path, opened):
    (tmp_path / "biped.xml").write_text(models.biped())
    (tmp_path / "robot.yaml").write_text(
        "model: biped.xml\njoints: {left_hip: {amplitude: -0.6}, right_hip: {amplitude: 0.6}}"
    )
    ran = pace("excite", "--robot", "robot.yaml", "--dry-run", "--duration", 3, "--out", "out/report.html")
    with opened(plot="#motion") as page:
        page.wait_for_selector("#robot[data-frame]")
        marked = json.loads(page.get_attribute("#robot", "data-marked"))
        assert ran.status == 3 and f"{' and '.join(marked)} collide" in page.inner_text("#verdict") and len(marked) == 2
        assert page.evaluate("new Set(robot.data[0].intensity).size") == 2 and page.inner_text("#pause") == "Play"
        vertices(page, 0)
        assert page.evaluate("new Set(robot.data[0].intensity).size") == 1


def test_validation_page_overlays_the_replay_on_the_recording(pace, quick_leg, opened):
    scores = pace(
        "validate", quick_leg.file, *quick_leg.flags, "--out", "out/report.html", "--traces", "t.npz", "--json"
    ).json
    traces = np.load("t.npz")
    frame = np.abs(traces["simulated"] - traces["measured"])[::4].sum(axis=1).argmax()
    with opened(plot="#traces") as page:
        assert f"{1e3 * scores['rms']:.2f} mrad" in page.inner_text("h1")
        apart = [np.abs(vertices(page, at, 1) - vertices(page, at)).max() for at in (0, frame)]
    assert apart[0] < 1e-3 and apart[1] > 0.005


def test_staircase_page_puts_a_policy_that_never_fails_above_every_level_and_gives_the_unit(pace, opened):
    flags = (
        "--sim",
        "--task",
        "speed",
        "--levels",
        "0.3,0.5",
        "--timeout",
        2,
        "--budget",
        12,
        "--out",
        "out",
        "--json",
    )
    assert set(pace("staircase", "run", "a=demo", "b=demo", *flags).json["boundaries"].values()) == {
        "above every level"
    }
    with opened(plot="#rates") as page:
        assert "a above every level" in page.inner_text("body") and page.text_content("#rates .xtitle") == "speed, m/s"


def test_transfer_page_leads_with_the_verdict_and_marks_the_term(pace, tmp_path, opened):
    weak = json.loads(DEMO_DYNAMICS.read_text())
    weak["parameters"]["friction"]["value"] = [6] * 12
    (tmp_path / "weak.json").write_text(json.dumps(weak))
    flags = ("--dynamics", "weak.json", "--trials", 16, "--ladder", "ladder", "--out", "out/report.html", "--json")
    result = pace("transfer", DEMO_POLICY, *flags).json
    with opened(width=390, plot=None) as page:
        assert page.inner_text("h1") == "It would not work on this robot."
        assert page.inner_text("#terms .flagged td") == "friction"
        assert f"{result['fitted']['velocity_error']:.2f}" in page.inner_text("#scores")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_staircase_page_draws_the_rates_and_keeps_names_as_text(pace, tmp_path, opened):
    (tmp_path / "t.csv").write_text(sheet().replace(",A,", ",<b>A</b></script>,"))
    assert pace("staircase", "report", "t.csv", "--simulated", "t.csv", "--out", "out/report.html").status == 0
    with opened(plot="#rates") as page:
        assert page.inner_text("h1") == "The hardest informative level is 4. There <b>A</b></script> is the best."
        assert page.evaluate("document.getElementById('rates').data[2].y") == pytest.approx([68, 54, 24, 200 / 30])
        assert page.locator("#rates .legendtext").first.text_content() == "<b>A</b></script>"


def test_drift_page_marks_what_moved(pace, tmp_path, opened):
    worn = json.loads(DEMO_DYNAMICS.read_text())
    worn["parameters"]["friction"]["value"][2] *= 1.3
    (tmp_path / "worn.json").write_text(json.dumps(worn))
    assert pace("compare", DEMO_DYNAMICS, "worn.json", "--out", "out/report.html").status == 0
    with opened(plot="#terms") as page:
        colors = page.evaluate("boxes.flatMap((box) => box.data[1].marker.color)")
        assert [at for at, color in enumerate(colors) if color == "#b3261e"] == [26] and "FL_knee" in page.inner_text(
            "#drifted"
        )
