"""Assertions about a recording that PACE has read."""

import numpy as np


def assert_same(recording, run, atol=0.0):
    """The same samples of the same joints, in whichever column order."""
    assert sorted(recording.joints) == sorted(run["joints"])
    columns = [recording.joints.index(joint) for joint in run["joints"]]
    np.testing.assert_allclose(recording.time - recording.time[0], run["time"] - run["time"][0], atol=1e-6, rtol=0)
    np.testing.assert_allclose(recording.position[:, columns], run["position"], atol=atol, rtol=0)
    np.testing.assert_allclose(recording.target[:, columns], run["target"], atol=atol, rtol=0)


def said(recording, code):
    """The messages of its notices with this code, as one text."""
    return " ".join(notice.message for notice in recording.notices if notice.code == code)


def warnings(recording):
    return {notice.code for notice in recording.notices if not notice.informs}
