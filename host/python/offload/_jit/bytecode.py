"""What little the tracer needs to know of Python's instructions."""

import dis
import functools
import itertools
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


@functools.lru_cache(4096)
def is_in_message(code: CodeType, offset: int) -> bool:
    """Whether the instruction is in a `raise` or a bare call, so that its value is not stored."""
    ends = ("POP_TOP", "RAISE_", "STORE_", "RETURN_", "YIELD_")
    later = (x.opname for x in instructions(code) if x.offset > offset)
    return next(x for x in later if x.startswith(ends)) in ("POP_TOP", "RAISE_VARARGS")


def with_lines(code: CodeType) -> Iterator[tuple[int, dis.Instruction]]:
    """Those of its inner functions too."""
    lines = {offset: line for offset, line in dis.findlinestarts(code) if line}
    line = code.co_firstlineno
    for x in dis.get_instructions(code):
        line = lines.get(x.offset, line)
        yield line, x
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from with_lines(inner)


@functools.lru_cache(256)
def identity_tests(code: CodeType) -> list[tuple[int, type]]:
    """The lines with `is` or `id`, each with the type of what follows `is`, or else object."""
    found: list[tuple[int, type]] = []
    for (_, before), (line, x) in itertools.pairwise(with_lines(code)):
        if x.opname == "IS_OP" and before.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            found.append((line, type(before.argval)))
        elif x.opname == "IS_OP" and before.argval in ("nan", "inf", "True_", "False_"):
            found.append((line, float))
        elif x.opname == "IS_OP" or (x.opname, x.argval) == ("LOAD_GLOBAL", "id"):
            found.append((line, object))
    return found


def is_percent(code: CodeType, offset: int) -> bool:
    x = next(x for x in instructions(code) if x.offset >= offset)
    return x.opname == "BINARY_MODULO" or (x.opname, x.argrepr) == ("BINARY_OP", "%")


def assignments(code: CodeType, name: str) -> Iterator[int]:
    """The lines that assign or delete a global or a variable of a closure."""
    return (line for line, x in with_lines(code) if x.opname in ASSIGNMENTS and x.argval == name)
