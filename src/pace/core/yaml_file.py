"""YAML as plain data. No tag in it runs code."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pace.core.files import read_text
from pace.errors import InputError

MAX_YAML_BYTES = 2**20


@dataclass(frozen=True)
class YamlSlice:
    """A slice, as Python's trainers dump one."""

    start: int | None
    stop: int | None
    step: int | None


class _Loader(yaml.SafeLoader):
    """Refuses a key that stands twice, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.YAMLError(f"'{key.value}' stands twice, again on line {key.start_mark.line + 1}")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _python_object(loader: _Loader, kind: str, node: yaml.Node) -> object:
    """Of any object but a tuple and a slice, only its tag is kept, so that no key can take it for a number."""
    if isinstance(node, yaml.SequenceNode) and kind == "tuple":
        return loader.construct_sequence(node, deep=True)
    if isinstance(node, yaml.SequenceNode) and kind == "object/apply:builtins.slice":
        ends = loader.construct_sequence(node, deep=True)
        if len(ends) == 3 and all(isinstance(end, int | None) for end in ends):
            return YamlSlice(*ends)
    return f"!!python/{kind}"


def _as_written(loader: _Loader, node: yaml.ScalarNode) -> object:
    """A number that would not read back the same, such as 1.10 or 020, stays text. So does a date.

    A schema then takes it for a decimal number where it needs one, and as it stands where it needs text.
    """
    if node.tag.endswith("timestamp"):
        return node.value
    number = yaml.SafeLoader.yaml_constructors[node.tag](loader, node)
    return number if str(number) == node.value or not math.isfinite(number) else node.value


for _kind in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _as_written)
_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _python_object)


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, MAX_YAML_BYTES), path)


def parse_yaml(text: str, path: Path) -> Any:
    """`path` is where it came from."""
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
