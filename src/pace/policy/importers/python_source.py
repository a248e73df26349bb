"""`PythonSource`: what an environment's code computes, read from its syntax. None of it runs."""

import ast
import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pace.core.files import read_text
from pace.errors import InputError

MAX_BYTES = 2**20
MAX_NODES = 2000  # of one expression with its variables written out
HANDED_ON = ("data", "state")  # each holds a whole simulation, and keeps its name through every change


class PythonSource:
    """The definitions in these files. Of two with one name, that of the earlier file holds."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._path, modules = paths[0], [_parse(path) for path in reversed(paths)]
        nodes = [node for module in modules for node in ast.walk(module)]
        self._functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
        self.constants = {name: value for module in modules for name, value in _assignments(module.body)}
        self.attributes = {name: value for name, value in _assignments(nodes) if name.startswith("self.")}

    def function(self, name: str) -> ast.FunctionDef:
        if name not in self._functions:
            raise InputError(f"{self._path} has no function {name}; give the joystick.py of a Playground environment")
        return self._functions[name]

    def has(self, function: str) -> bool:
        return function in self._functions

    def assigned(self, function: str) -> Iterator[tuple[str, ast.expr]]:
        """Each target in the function and its value, in order, with the local variables written out in it."""
        known: dict[str, ast.expr] = {}
        for statement in self._taken(self.function(function).body):
            if isinstance(statement, ast.AugAssign):
                statement = ast.Assign([statement.target], ast.BinOp(statement.target, statement.op, statement.value))
            written = [(name, _WrittenOut(known).visit(copy.deepcopy(own))) for name, own in _assignments([statement])]
            for node in ast.walk(statement):  # whatever a loop or a branch assigns is unknown from here on
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id not in HANDED_ON:
                    known[node.id] = ast.Name(f"{node.id}_of_line_{node.lineno}")
            for name, value in written:
                if name.isidentifier() and name not in HANDED_ON and len([*ast.walk(value)]) < MAX_NODES:
                    known[name] = value
                yield name, value

    def value(self, node: ast.expr | None, config: Mapping[str, Any] | None = None, seen: Sequence[str] = ()) -> Any:
        """Of literals, constants, sums, pi and the entries of a `config`. None for anything else."""
        text = ast.unparse(node) if node else ""
        match node:
            case ast.Attribute() if text.startswith("self._config."):
                return (config or {}).get(text.removeprefix("self._config."))
            case ast.Attribute(attr="pi"):
                return math.pi
            case ast.Name(name) | ast.Attribute(attr=name) if name in self.constants and name not in seen:
                return self.value(self.constants[name], config, (*seen, name))
            case ast.List(items) | ast.Tuple(items):
                return [self.value(item, config, seen) for item in items]
            case ast.BinOp(left, ast.Add(), right):
                with suppress(TypeError):
                    return self.value(left, config, seen) + self.value(right, config, seen)
            case ast.Call(keywords=keywords) if text.startswith("config_dict.create("):
                return {keyword.arg: self.value(keyword.value, config, seen) for keyword in keywords}
            case ast.expr():
                with suppress(ValueError, TypeError):
                    return ast.literal_eval(node)
        return None

    def _taken(self, statements: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
        """With each branch on a module's flag decided."""
        for statement in statements:
            if isinstance(statement, ast.If) and isinstance(flag := self.value(statement.test), bool):
                yield from self._taken(statement.body if flag else statement.orelse)
            else:
                yield statement


class _WrittenOut(ast.NodeTransformer):
    """It leaves out what only imitates a real robot: noise, a random delay, and the play of the gears."""

    def __init__(self, known: Mapping[str, ast.expr]) -> None:
        self._known = known

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Name):
            return self._known.get(node.id, node)
        match node := self.generic_visit(node):
            case ast.BinOp(signal, ast.Add(), added) if _is_random(added) or "backlash" in ast.unparse(added):
                return signal
            case ast.Call(ast.Attribute(attr="_apply_noise"), [_, signal, _]):
                return signal
            case ast.Subscript(ast.Call(ast.Attribute(ast.Call(ast.Attribute(attr="set"), [newest]), "reshape")), age):
                return newest if _is_random(age) else node
        return node


def _is_random(node: ast.expr) -> bool:
    return "jax.random." in ast.unparse(node)


def _assignments(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    for node in nodes:
        if isinstance(node, ast.Assign):
            yield from ((ast.unparse(target), node.value) for target in node.targets)
        elif isinstance(node, ast.AnnAssign) and node.value:
            yield ast.unparse(node.target), node.value


def _parse(path: Path) -> ast.Module:
    text = read_text(path, MAX_BYTES)
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{path} is not valid Python ({error}); give the file as it was in training") from error
