"""Files cut and corrupted at random give a right answer or a clear error. Any other exception fails the test."""

import numpy as np
import pytest
import zstandard

from pace.errors import InputError
from pace.record import read_recording
from support import bags, messes, torch_files
from support.recordings import warnings
from support.tables import write_csv
from support.torch_files import Tensor

TRIALS = 20


def as_bag(write, *settings, **options):
    return lambda path, run: write(path, bags.commands(run) + bags.states(run), *settings, **options)


def as_rosbag2(*settings):
    return lambda path, run: bags.data_file(as_bag(bags.write_ros2, *settings)(path, run))


def as_zstd(path, run):
    file = as_bag(bags.write_mcap, "none")(path, run)
    file.write_bytes(zstandard.compress(file.read_bytes()))
    return file


def as_npz(save):
    def write(path, run):
        save(path.with_suffix(".npz"), **run)
        return path.with_suffix(".npz")

    return write


def as_pt(legacy):
    def write(path, run):
        tensors = {key: Tensor(run[key]) for key in messes.BY_SAMPLE}
        return torch_files.save(path.with_suffix(".pt"), run | tensors, legacy)

    return write


# How to write each format, and whether a checksum covers its numbers. None: compressed without one, so damage spreads.
FORMATS = {
    "mcap": (as_bag(bags.write_mcap, "none"), True),
    "mcap zstd": (as_bag(bags.write_mcap, "zstd"), True),
    "mcap lz4": (as_bag(bags.write_mcap, "lz4"), True),
    "mcap unchunked": (as_bag(bags.write_mcap, use_chunking=False), False),
    "mcap.zstd": (as_zstd, True),
    "sqlite3": (as_rosbag2("sqlite3"), False),
    "sqlite3 zstd messages": (as_rosbag2("sqlite3", "message"), False),
    "db3.zstd": (as_rosbag2("sqlite3", "file"), None),
    "ros1": (as_bag(bags.write_ros1), False),
    "ros1 bz2": (as_bag(bags.write_ros1, "bz2"), True),
    "ros1 lz4": (as_bag(bags.write_ros1, "lz4"), None),
    "npz": (as_npz(np.savez), True),
    "npz compressed": (as_npz(np.savez_compressed), True),
    "pt": (as_pt(legacy=False), True),
    "pt legacy": (as_pt(legacy=True), False),
    "csv": (lambda path, run: write_csv(path.with_suffix(".csv"), run), False),
}


def cut(content, random):
    return content[: random.integers(len(content))]


def overwritten(content, random):
    # Half of the damage goes to the start, where the headers and definitions are.
    at = random.integers(len(content) if random.random() < 0.5 else min(len(content), 1500))
    size = random.choice([1, 4, 24])
    return content[:at] + random.choice([random.bytes(size), b"\xff" * size]) + content[at + size :]


def outcomes(tmp_path, run, write, damage):
    """The recordings that come out of damaged copies."""
    file, random = write(tmp_path / "run", run), np.random.default_rng(0)
    content = file.read_bytes()
    for _ in range(TRIALS):
        file.write_bytes(damage(content, random))
        try:
            yield read_recording(file)
        except InputError as error:
            assert str(file) in str(error) and len(str(error)) < 3000


def wrong_rows(recording, run):
    """How many samples hold a position that the run never had."""
    return int((~np.isin(recording.position, run["position"])).any(axis=1).sum())


@pytest.mark.parametrize("name", FORMATS)
def test_cut_file_gives_its_beginning_or_an_error(tmp_path, run, name):
    for recording in outcomes(tmp_path, run, FORMATS[name][0], cut):
        rows = slice(len(recording.time))
        np.testing.assert_array_equal(recording.position, run["position"][rows])
        np.testing.assert_allclose(recording.time, run["time"][rows], atol=1e-6)
        np.testing.assert_array_equal(recording.target, run["target"][rows])
        # A table cut at the end of a line is a whole table.
        assert "lost_data" in warnings(recording) or name == "csv" or len(recording.time) == 200


@pytest.mark.parametrize("name", FORMATS)
def test_corrupt_file_gives_an_error_or_loses_no_more_than_was_damaged(tmp_path, run, name):
    write, checksummed = FORMATS[name]
    for recording in outcomes(tmp_path, run, write, overwritten):
        assert np.isfinite(recording.position).all() and (np.diff(recording.time) > 0).all()
        assert len(recording.time) >= 198 or warnings(recording)
        if checksummed is not None:
            assert wrong_rows(recording, run) <= (0 if checksummed else 2)
