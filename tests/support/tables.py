"""CSV files, written as plain text, and other containers, written by their own libraries."""

import json

import h5py
import numpy as np
import scipy.io


def cells(run, target="{}_target", position="{}_position", time="time"):
    """The headings, then a row of text for each sample."""
    headings = [time, *(form.format(joint) for form in (target, position) for joint in run["joints"])]
    rows = zip(run["time"].tolist(), run["target"].tolist(), run["position"].tolist(), strict=True)
    return [headings, *([repr(value) for value in (at, *goal, *reading)] for at, goal, reading in rows)]


def text(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def write_csv(file, run, **headings):
    file.write_text(text(cells(run, **headings)))
    return file


def save_hdf5(path, content, group=""):
    with h5py.File(path, "w") as file:
        for key, value in content.items():
            file[group + key] = value


SAVERS = {
    "mat": scipy.io.savemat,
    "struct.mat": lambda path, content: scipy.io.savemat(path, {"log": content}),
    "h5": save_hdf5,
    "group.h5": lambda path, content: save_hdf5(path, content, "robot/run 1/"),
    "json": lambda path, content: path.write_text(json.dumps({k: np.array(v).tolist() for k, v in content.items()})),
}
