"""Walks a pickle without building it, to refuse one that would exhaust the memory or the stack."""

import pickletools
from typing import BinaryIO

from pace.errors import InputError

MAX_OPERATIONS = 10_000_000  # with each reuse of an object counted in full
MAX_NESTING = 50
_ADVICE = "save a plain dict of tensors or arrays"
_FILLS = ("APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS", "BUILD")  # these put things into an object


def check_pickle(stream: BinaryIO) -> None:
    """Read past the next pickle. One that is damaged raises whatever it happens to."""
    stack: list[tuple[int, int]] = []  # how deep each object is, and how many it is made of
    marks: list[int] = []
    memo: dict[int, tuple[int, int]] = {}
    for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
        name, size = opcode.name, 0
        if name == "MARK":
            marks.append(len(stack))
        elif name.endswith("PUT") or name == "MEMOIZE":
            key = len(memo) if name == "MEMOIZE" else int(argument or 0)
            if key > count:
                raise ValueError("its pickle has a wild index")
            memo[key] = stack[-1]
        elif name.endswith("GET") or name == "DUP":
            stack.append(stack[-1] if name == "DUP" else memo[int(argument or 0)])
        elif not opcode.stack_before:
            stack += [(0, 1)] * len(opcode.stack_after)
        else:
            marked = pickletools.markobject in opcode.stack_before
            first = marks.pop() - (name in _FILLS) if marked else len(stack) - len(opcode.stack_before)
            parts, stack[first:] = stack[first:], []
            depths = [depth + (at > 0 or name not in _FILLS) for at, (depth, _) in enumerate(parts)]
            size = 1 + sum(count for _, count in parts)
            stack += [(max(depths, default=0), size)] * len(opcode.stack_after)
            if max(depths, default=0) > MAX_NESTING:
                raise InputError(f"its objects nest past the limit of {MAX_NESTING} deep; {_ADVICE}")
        if max(count, size) > MAX_OPERATIONS:
            raise InputError(f"it holds more Python objects than the limit of {MAX_OPERATIONS:,}; {_ADVICE}")
