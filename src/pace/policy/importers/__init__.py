"""Policies from other trainers. Each format is one file, whose `Config` says what it holds as a `Description`."""

from collections.abc import Mapping
from pathlib import Path

from pace.core.yaml_file import read_yaml
from pace.errors import InputError
from pace.policy.importers.booster_gym import BoosterDeployment, BoosterTask
from pace.policy.importers.description import Config, Described, files_beside
from pace.policy.importers.isaac_lab import IsaacLab
from pace.policy.importers.mjlab import Mjlab
from pace.policy.importers.playground import Playground
from pace.policy.importers.rl_sar import RlSar
from pace.policy.importers.unitree import Unitree

FORMATS = (Described, Unitree, RlSar, IsaacLab, BoosterTask, BoosterDeployment)
BESIDE_A_NETWORK = ("config.yaml", "deploy.yaml", "params/deploy.yaml", "../params/deploy.yaml")
ENVIRONMENT_FILES = ("params/env.yaml", "../params/env.yaml")
_KINDS = (
    "Isaac Lab's env.yaml, MuJoCo Playground's joystick.py, a YAML of rl_sar, Unitree or booster_gym, "
    "or a description as in docs/import.md"
)


def find_config(network: Path, entries: Mapping[str, str]) -> Config:
    """The one that lies where a network's trainer puts it, or else the one in its metadata, which is `entries`."""
    for path in files_beside(network, BESIDE_A_NETWORK):
        return read_config(path, entries)
    if Mjlab.recognises(entries):
        return Mjlab(network, entries)
    for path in files_beside(network, [*ENVIRONMENT_FILES, f"../configs/{network.stem}.yaml", "../config.yaml"]):
        return read_config(path, entries)
    raise InputError(f"nothing beside {network} says what it observes; give {_KINDS} with `config`")


def read_config(path: Path, entries: Mapping[str, str], network: Path | None = None) -> Config:
    """`entries` are the metadata of the `network` that it describes."""
    if path.suffix == ".py" or (path.suffix == ".xml" and path.absolute().parent.name == "xmls"):
        return Playground(path, network)
    content = read_yaml(path)
    for kind in FORMATS:
        if isinstance(content, dict) and kind.recognises(content):
            return kind(path, content, entries)
    raise InputError(f"{path} does not describe a policy; give {_KINDS}")
