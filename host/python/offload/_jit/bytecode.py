"""What little the tracer needs to know of Python's instructions."""

import dis
import functools
import sys
from collections.abc import Iterator
from types import CodeType

CALLS = {"CALL", "PRECALL", "CALL_KW", "CALL_METHOD", "CALL_FUNCTION", "CALL_FUNCTION_KW"}
ASSIGNMENTS = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_DEREF", "DELETE_DEREF"}
# An argument with `if`, `and` or `or` in it leaves nothing on the stack for a moment.
NEUTRAL = ("JUMP", "POP_", "EXTENDED_ARG", "NOP", "NOT_TAKEN")


@functools.lru_cache(256)
def instructions(code: CodeType) -> list[dis.Instruction]:
    return [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]


@functools.lru_cache(4096)
def is_called(code: CodeType, offset: int) -> bool:
    """Whether what the instruction loads is called at once, as `float` is in `float(x)`.

    In doubt it is not, and the function gets the real class, which refuses a traced value.
    """
    load, *rest = [x for x in instructions(code) if x.offset >= offset]
    if not load.opname.startswith("LOAD_") or rest[0].opname in ("LOAD_ATTR", "LOAD_METHOD"):
        return False
    if sys.version_info >= (3, 13) and rest[0].opname == "PUSH_NULL":
        del rest[0]
    above = resume = 0  # values on the stack above it, and where a jump leads
    previous = ""
    for x in rest:
        if x.offset < resume:
            continue
        if x.opname in CALLS and previous != "PRECALL":
            taken = (x.arg or 0) + x.opname.endswith("_KW")
            if taken >= above:
                return taken == above
        above += dis.stack_effect(x.opcode, x.arg, jump=False)
        if above < 0 or (above == 0 and not x.opname.startswith(NEUTRAL)):
            return False
        resume = x.argval if x.opname == "JUMP_FORWARD" else resume
        previous = x.opname
    return False


def assignments(code: CodeType, name: str) -> Iterator[int]:
    """The lines that assign or delete a global or a variable of a closure."""
    lines = {offset: line for offset, line in dis.findlinestarts(code) if line}
    line = code.co_firstlineno
    for x in dis.get_instructions(code):
        line = lines.get(x.offset, line)
        if x.opname in ASSIGNMENTS and x.argval == name:
            yield line
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from assignments(inner, name)
