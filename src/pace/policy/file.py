"""Finds and opens a `policy.onnx`, with no check of its metadata."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final

from pace.core.files import refuse_newer_format, require_file
from pace.errors import InputError
from pace.policy.layout import Layout
from pace.policy.network import Network

FORMAT_VERSION: Final = 3
MAX_BYTES = 256 * 2**20
INPUT, OUTPUT = "observation", "action"
BUNDLED_POLICIES = {name: Path(__file__).parent / "bundled" / f"{name}.onnx" for name in ("demo", "agile")}
_ADVICE = "give the policy.onnx of a `pace train`; one from another trainer goes through `pace import` first"


def policy_file(path: str | Path) -> Path:
    """A file or a training of the user's own goes before a bundled policy of that name."""
    file = Path(path) / "policy.onnx" if Path(path).is_dir() else Path(path)
    return file if Path(path).exists() else BUNDLED_POLICIES.get(str(path), file)


def read_policy(path: Path) -> bytes:
    require_file(path, MAX_BYTES)
    return path.read_bytes()


def open_network(data: bytes, path: Path) -> Network:
    try:
        return Network(data)
    except ImportError:
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged, or is not ONNX; {_ADVICE}") from error


def read_entries(network: Network, names: Iterable[str], path: Path) -> dict[str, Any]:
    """Those of these entries that the file has."""
    try:
        content = {name: json.loads(network.entries[name]) for name in names if name in network.entries}
    except (json.JSONDecodeError, RecursionError) as error:
        raise lacks_metadata(network, path, "an entry is not JSON") from error
    refuse_newer_format(path, content, FORMAT_VERSION)
    return content


def lacks_metadata(network: Network, path: Path, cause: str) -> InputError:
    cause = f" ({cause})" if "observation" in network.entries else ""
    return InputError(f"{path} lacks PACE's metadata{cause}; {_ADVICE}")


def require_matching(network: Network, layout: Layout, path: Path) -> None:
    shapes = network.inputs | network.outputs
    sizes = [shapes.get(name, [])[1:] for name in (INPUT, OUTPUT)]
    if sizes != [[layout.inputs], [len(layout.acting)]] or len(network.inputs) != len(network.outputs):
        raise InputError(f"the network in {path} does not match its metadata; {_ADVICE}")
