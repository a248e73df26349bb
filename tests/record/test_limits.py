"""Past each stated limit a file is refused, before the memory or the time is spent."""

import io
import struct
import zipfile

import numpy as np
import pytest
import zstandard

from support import bags, torch_files
from support.tables import cells, text

GB = 2**30


@pytest.mark.parametrize(("name", "size", "limit"), [("run.csv", GB, "512 MB"), ("run.npz", 3 * GB, "2048 MB")])
def test_file_that_is_too_large(pace, tmp_path, name, size, limit):
    with (tmp_path / name).open("wb") as file:
        file.truncate(size)
    pace("inspect", name).refused(f"limit of {limit}")


def test_archive_that_unpacks_to_too_much(pace, tmp_path):
    with zipfile.ZipFile(tmp_path / "run.npz", "w") as archive:
        archive.writestr("time.npy", b"")
        archive.infolist()[0].file_size = 3 * GB
    pace("inspect", "run.npz").refused("limit of 2 GB")


def test_array_whose_header_claims_more_than_the_file_holds(pace, tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(tmp_path / "run.npz", "w") as archive:
        archive.writestr("time.npy", header.getvalue() + bytes(80))
    pace("inspect", "run.npz").refused("damaged")


def test_too_many_joints(pace, tmp_path):
    wide = np.zeros((20, 501))
    np.savez(tmp_path / "run.npz", time=np.arange(20) / 100, target=wide, position=wide)
    pace("inspect", "run.npz").refused("501 joints", "500")
    messages = [
        bags.Message(bags.EPOCH + row, "/joint_states", bags.joint_state(0, [f"j{row}"], [0])) for row in range(501)
    ]
    pace("inspect", bags.write_mcap(tmp_path / "run.mcap", messages)).refused("limit of 500")


def test_tensor_that_repeats_one_number_too_often(pace, tmp_path, run):
    huge = torch_files.Tensor(np.zeros(1), shape=(10**6, 10**6))
    torch_files.save(tmp_path / "run.pt", run | {"position": huge})
    pace("inspect", "run.pt").refused("limit of 50,000,000")


def test_list_that_repeats_one_row_too_often(pace, tmp_path, run):
    torch_files.save(tmp_path / "run.pt", run | {"position": [np.zeros(10**4)] * 10**4})
    pace("inspect", "run.pt").refused("limit of 50,000,000")


@pytest.mark.parametrize(
    ("key", "words"),
    [(b")" + b"\x85" * 10**6, "limit of 50 deep"), (b")" + b"2\x86" * 45, "limit of 10,000,000")],
    ids=["nested", "doubled"],
)
def test_pickle_with_too_deep_or_large_a_key(pace, tmp_path, key, words):
    (tmp_path / "run.pt").write_bytes(b"\x80\x02}" + key + b"Ns.")
    pace("inspect", "run.pt").refused(words)


def test_table_with_too_long_a_title_or_too_many_columns(pace, tmp_path, run):
    (tmp_path / "titled.csv").write_text("a title\n" * 200 + text(cells(run)))
    pace("inspect", "titled.csv").refused("first 200 lines")
    (tmp_path / "wide.csv").write_text(text([cells(run)[0] + ["x"] * 5000]))
    pace("inspect", "wide.csv").refused("5000 columns")


def test_bag_record_that_is_too_large(pace, tmp_path):
    (tmp_path / "run.mcap").write_bytes(b"\x89MCAP0\r\n" + struct.pack("<BQ", 6, 300 * 2**20) + b"\1" * 100)
    pace("inspect", "run.mcap").refused("limit of 256 MB")


def test_database_that_would_unpack_to_more_than_the_disk_holds(pace, tmp_path):
    header = b"SQLite format 3\0\0\1".ljust(28, b"\1") + b"\xff" * 72
    (tmp_path / "run.db3.zstd").write_bytes(zstandard.compress(header))
    pace("inspect", "run.db3.zstd").refused("TMPDIR")


def nested(depth, field):
    parts = [f"{'=' * 80}\nMSG: acme/T{level}\n{field.format(f'T{level + 1}')}\n" for level in range(depth)]
    return "T0 top\n" + "".join(parts) + f"{'=' * 80}\nMSG: acme/T{depth}\nfloat64 q\n"


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        (nested(30, "{} inner"), "limit of 20 deep"),
        ("acme/State itself", "limit of 20 deep"),
        (nested(4, "{}[1000] inner"), "limit of 20,000"),
        ("# a comment\n" * 30_000, "limit of 256 kB"),
    ],
    ids=["deep", "circular", "wide", "long"],
)
def test_message_type_that_is_too_deep_or_large(pace, tmp_path, definition, words):
    foreign = [("/state", "acme/msg/State", definition, "cdr", b"\0\1\0\0")]
    pace("inspect", bags.write_mcap(tmp_path / "run.mcap", [], foreign=foreign), "--position", "/state.q").refused(
        words
    )


def test_replay_that_is_too_long(pace, leg):
    slow = leg.variant("slow.npz", time=leg.arrays["time"] * 40)
    pace("validate", slow, "--robot", leg.model, "--servo-rate", 40_000).refused("limit of 5,000,000", "--start")
