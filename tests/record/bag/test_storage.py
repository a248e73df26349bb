"""Every way to store a bag gives the same recording, and a cut one gives all that is whole."""

import shutil
import sqlite3
from contextlib import closing

import lz4.frame
import numpy as np
import pytest
import yaml
import zstandard

from pace.record import read_recording
from support import bags, messes
from support.recordings import assert_same, said, warnings


@pytest.fixture(scope="module")
def messages(run):
    return bags.in_order(bags.commands(run) + bags.states(run))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("compress", [None, "file", "message"])
@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_rosbag2_reads_as_a_folder_a_file_or_without_metadata(tmp_path, run, messages, storage, compress):
    folder = bags.write_ros2(tmp_path / "bag", messages, storage, compress)
    folder = folder.rename(tmp_path / "run #1? 50%")
    before = contents(folder)
    for path in (folder, bags.data_file(folder), folder / "metadata.yaml"):
        recording = read_recording(path)
        assert_same(recording, run)
        assert not warnings(recording)
    assert contents(folder) == before
    (folder / "metadata.yaml").unlink()
    assert_same(read_recording(folder), run)


@pytest.mark.parametrize("options", [{"compression": name} for name in ("none", "lz4", "zstd")] + [{"use_chunking": 0}])
def test_mcap_reads_with_any_chunking(tmp_path, run, messages, options):
    assert_same(read_recording(bags.write_mcap(tmp_path / "run.mcap", messages, **options)), run)


@pytest.mark.parametrize("compression", [None, "bz2", "lz4"])
def test_ros1_bag_reads(tmp_path, run, messages, compression):
    recording = read_recording(bags.write_ros1(tmp_path / "run.bag", messages, compression))
    assert_same(recording, run)
    assert not warnings(recording)


def test_format_is_told_from_content_and_not_from_the_name(tmp_path, run, messages):
    assert_same(read_recording(bags.write_mcap(tmp_path / "download.dat", messages)), run)


def split(tmp_path, messages, storage, parts=12):
    folder, size = tmp_path / "split", -(-len(messages) // parts)
    folder.mkdir()
    for index in range(parts):
        file = bags.data_file(bags.write_ros2(tmp_path / str(index), messages[index * size :][:size], storage))
        file.rename(folder / f"split_{index}{file.suffix}")
    about = {"message_count": len(messages), "relative_file_paths": sorted(contents(folder))}
    (folder / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": about}))
    return folder


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_split_bag_reads_whole_and_names_a_missing_file(tmp_path, run, messages, storage):
    folder = split(tmp_path, messages, storage)
    assert_same(read_recording(folder), run)
    next(folder.glob("split_5.*")).unlink()
    recording = read_recording(folder)
    assert "split_5" in said(recording, "lost_data") and "34 of the 400" in said(recording, "lost_data")
    assert len(recording.time) == 200 - 17 and recording.restarts == (85,)


def test_split_bag_whose_last_file_is_empty_keeps_the_others(tmp_path, run, messages):
    folder = split(tmp_path, messages, "mcap", parts=4)
    (folder / "split_3.mcap").write_bytes(b"")
    recording = read_recording(folder)
    assert_same(recording, messes.rows(run, slice(150)))
    assert "split_3.mcap is empty" in said(recording, "lost_data")


@pytest.mark.parametrize("text", ["", "{", "- 1", "rosbag2_bagfile_information: {message_count: .inf}", "[" * 5000])
def test_damaged_metadata_does_no_harm(tmp_path, run, messages, text):
    folder = bags.write_ros2(tmp_path / "bag", messages)
    (folder / "metadata.yaml").write_text(text)
    assert_same(read_recording(folder), run)


UNPACKED = {
    "mcap": lambda path, messages: bags.write_mcap(path, messages, "none"),
    "one chunk": lambda path, messages: bags.write_mcap(path, messages, "none", chunk_size=2**20, enable_crcs=False),
    "one chunk with a checksum": lambda path, messages: bags.write_mcap(path, messages, "none", chunk_size=2**20),
    "no chunks": lambda path, messages: bags.write_mcap(path, messages, use_chunking=False),
    "ros1": bags.write_ros1,
}


@pytest.mark.parametrize("zero_filled", [False, True])
@pytest.mark.parametrize("write", UNPACKED.values(), ids=UNPACKED)
def test_power_loss_keeps_every_whole_message_and_no_other(tmp_path, run, messages, write, zero_filled):
    file = write(tmp_path / "run", messages)
    content = file.read_bytes()
    cut = content.index(run["position"][150].tobytes()) + 10
    file.write_bytes(content[:cut].ljust(len(content) if zero_filled else 0, b"\0"))
    recording = read_recording(file)
    assert_same(recording, messes.rows(run, slice(150)))
    assert "is cut off: kept its 301 whole messages up to 0.375 s" in said(recording, "lost_data")


@pytest.mark.parametrize(
    "write",
    [
        lambda path, messages: bags.write_mcap(path, messages, "zstd"),
        lambda path, messages: bags.write_mcap(path, messages, "lz4"),
        lambda path, messages: bags.write_ros1(path, messages, "bz2"),
        lambda path, messages: bags.write_ros1(path, messages, "lz4"),
    ],
)
def test_power_loss_keeps_the_whole_compressed_chunks(tmp_path, run, messages, write):
    file = write(tmp_path / "run", messages)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    recording = read_recording(file)
    assert 60 < len(recording.time) < 200 and "is cut off" in said(recording, "lost_data")
    assert_same(recording, messes.rows(run, slice(len(recording.time))))


@pytest.mark.parametrize("zero_filled", [False, True])
def test_cut_database_keeps_every_row_on_a_whole_page(tmp_path, run, messages, zero_filled):
    file = bags.data_file(bags.write_ros2(tmp_path / "bag", messages, "sqlite3"))
    content = file.read_bytes()
    cut = content.rindex(run["position"][150].tobytes()) // 4096 * 4096
    whole = sum(row.tobytes() in content[:cut] for row in run["position"])
    file.write_bytes(content[:cut].ljust(len(content), b"\0") if zero_filled else content[: cut + 4000])
    recording = read_recording(file.parent)
    assert 130 < whole - 1 <= len(recording.time) <= whole and "lost" in said(recording, "lost_data")
    assert_same(recording, messes.rows(run, slice(len(recording.time))))


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_cut_zstd_file_keeps_what_unpacks(tmp_path, leg, storage):
    run = leg.arrays
    file = bags.data_file(bags.write_ros2(tmp_path / "bag", bags.commands(run) + bags.states(run), storage))
    packed = zstandard.compress(file.read_bytes())
    (tmp_path / "cut.zstd").write_bytes(packed[: len(packed) * 6 // 10])
    recording = read_recording(tmp_path / "cut.zstd")
    assert len(recording.time) > 600 and "is cut off" in said(recording, "lost_data")
    assert_same(recording, messes.rows(run, slice(len(recording.time))))


def test_messages_still_in_the_write_ahead_log_are_read_and_the_bag_is_unchanged(tmp_path, run, messages):
    folder = bags.write_ros2(tmp_path / "open", messages[:100], "sqlite3")
    with closing(sqlite3.connect(bags.data_file(folder))) as database:
        database.execute("PRAGMA journal_mode = WAL")
        ids = dict(database.execute("SELECT name, id FROM topics"))
        for arrival, topic, content in messages[100:]:
            row = ids[topic], arrival, bytes(bags.store().serialize_cdr(content, content.__msgtype__))
            database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (?, ?, ?)", row)
        database.commit()
        crashed = shutil.copytree(folder, tmp_path / "crashed")
    before = contents(crashed)
    assert_same(read_recording(crashed), run)
    assert contents(crashed) == before


@pytest.mark.parametrize("compression", [None, "lz4"])
def test_ros1_chunk_that_was_still_open_is_read(tmp_path, run, messages, compression):
    """rosbag writes a chunk's sizes as zero, and fills them in when it closes the chunk."""
    content = bytearray(bags.write_ros1(tmp_path / "whole.bag", messages, compression).read_bytes())
    field = content.rindex(b"size=", 0, content.rindex(b"compression=") + 60) + 5
    start = content.rindex(b"op=\x05") - 8
    length = start + 4 + int.from_bytes(content[start : start + 4], "little")
    end = length + 4 + int.from_bytes(content[length : length + 4], "little")
    assert (lz4.frame.decompress(content[length + 4 : end]) if compression else content[length:end]).count(b"knee")
    content[field : field + 4] = content[length : length + 4] = bytes(4)
    (tmp_path / "run.bag.active").write_bytes(content[:end])
    recording = read_recording(tmp_path / "run.bag.active")
    assert_same(recording, run)
    assert "is cut off" in said(recording, "lost_data")


@pytest.mark.parametrize(
    ("write", "magic"),
    [
        (lambda path, messages: bags.write_mcap(path, messages, "zstd"), b"\x28\xb5\x2f\xfd"),
        (lambda path, messages: bags.write_ros1(path, messages, "bz2"), b"BZh"),
    ],
)
def test_damaged_chunk_loses_only_itself_and_says_so(tmp_path, run, messages, write, magic):
    file = write(tmp_path / "run", messages)
    parts = file.read_bytes().split(magic)
    parts[3] = bytes(40) + parts[3][40:]
    file.write_bytes(magic.join(parts))
    recording = read_recording(file)
    assert "1 damaged chunks" in said(recording, "lost_data") and 150 < len(recording.time) < 200
    np.testing.assert_array_equal(recording.position, run["position"][np.round(recording.time * 400).astype(int)])
    assert recording.duration == pytest.approx(run["time"][-1], abs=1e-6)


def test_folder_of_bags_lists_them(pace, tmp_path, messages):
    for name in ("monday", "tuesday"):
        bags.write_ros2(tmp_path / name, messages[:4])
    pace("inspect", tmp_path).refused("monday, tuesday")


def test_database_that_is_no_bag_is_refused(pace, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db3")) as database:
        database.execute("CREATE TABLE readings (value)")
    pace("inspect", "other.db3").refused("no bag")
