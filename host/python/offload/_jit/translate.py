"""Writes a script as instructions for script.c, which run in less time than its Python."""

import ast
import builtins
import operator
import sys
from enum import IntEnum
from typing import Any

from .._native import Script

MAX_REGISTERS = 256
OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}

Code = IntEnum(
    "Code",
    "ITEM ATTRIBUTE MEMBER CONTENTS CODE CALL TUPLE DICT "
    "IS HAS_TYPE HAS_LENGTH IS_TRUE IS_FALSE RUN",
    start=0,
)
ATTRIBUTES = {"cell_contents": Code.CONTENTS, "__code__": Code.CODE}


class UntranslatableError(Exception):
    pass


class Translator:
    """Until the end, a register is a number from 0 for a value, and from -1 down for a constant."""

    def __init__(self, objects: dict[str, Any]) -> None:
        self.objects = objects
        self.constants: list[Any] = []
        self.registers = {"args": 0, "kwargs": 1}
        self.value_count = self.first_result = 2
        self.listing: list[tuple[Code, tuple[int, ...], Any]] = []
        self.on_error: Any = None

    def constant(self, value: Any) -> int:
        if not any(value is known for known in self.constants):
            self.constants.append(value)
        return -1 - [value is known for known in self.constants].index(True)

    def add(self, code: Code, *operands: int) -> int:
        self.listing.append((code, operands, self.on_error))
        self.value_count += code <= Code.DICT
        if max(self.value_count + len(self.constants), len(operands)) >= MAX_REGISTERS:
            raise UntranslatableError
        return self.value_count - 1

    def call(self, function: Any, *arguments: ast.expr) -> int:
        return self.add(Code.CALL, self.constant(function), *map(self.value, arguments))

    def value(self, node: ast.expr | None) -> int:
        match node:
            case ast.Constant(value):
                return self.constant(sys.intern(value) if isinstance(value, str) else value)
            case ast.Name(name) if name in self.registers:
                return self.registers[name]
            case ast.Name(name) if name != "results":
                return self.constant(
                    (self.objects if name in self.objects else vars(builtins))[name]
                )
            case ast.Subscript(ast.Name("results"), ast.Constant(int(number))):
                return self.first_result + number
            case ast.Subscript(whole, key):
                return self.add(Code.ITEM, self.value(whole), self.value(key))
            case ast.Attribute(owner, name):
                code = ATTRIBUTES.get(name, Code.ATTRIBUTE if name[0] == "_" else Code.MEMBER)
                return self.add(code, self.value(owner), self.constant(sys.intern(name)))
            case ast.Call(function, arguments, []):
                return self.add(Code.CALL, *map(self.value, [function, *arguments]))
            case ast.Tuple(items):
                return self.add(Code.TUPLE, *map(self.value, items))
            case ast.List(items):
                return self.call(list, ast.Tuple(items))
            case ast.Dict(keys, items):
                pairs = zip(keys, items, strict=True)
                return self.add(Code.DICT, *(self.value(x) for pair in pairs for x in pair))
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return self.call(OPERATORS[type(op)], operand)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                if type(op) in OPERATORS:
                    return self.call(OPERATORS[type(op)], left, right)
        raise UntranslatableError

    def require(self, condition: ast.expr) -> None:
        match condition:
            case ast.Compare(ast.Call(ast.Name("type"), [value]), [ast.Is()], [kind]):
                self.add(Code.HAS_TYPE, self.value(value), self.value(kind))
            case ast.Compare(
                ast.Call(ast.Name("len"), [value]), [ast.Eq()], [ast.Constant(int(n))]
            ):
                self.add(Code.HAS_LENGTH, self.value(value), self.constant(n))
            case ast.Compare(left, [ast.Is()], [right]):
                self.add(Code.IS, self.value(left), self.value(right))
            case ast.Compare(item, [ast.NotIn()], [whole]):
                self.add(Code.IS_FALSE, self.call(operator.contains, whole, item))
            case ast.Compare(low, [first, second], [ast.Name() as middle, high]):
                self.require(ast.Compare(low, [first], [middle]))
                self.require(ast.Compare(middle, [second], [high]))
            case ast.UnaryOp(ast.Not(), operand):
                self.add(Code.IS_FALSE, self.value(operand))
            case _:
                self.add(Code.IS_TRUE, self.value(condition))

    def guarded(self, statements: list[ast.stmt], on_error: Any) -> None:
        self.on_error = on_error
        for statement in statements:
            self.statement(statement)
        self.on_error = None

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Name("results")], ast.Call(ast.Name(name), [ast.Tuple(inputs)])):
                program = self.objects[name]
                self.add(Code.RUN, self.constant(program), *map(self.value, inputs))
                self.first_result = self.value_count
                self.value_count += program.result_count
            case ast.Assign([ast.Name(name)], value):
                self.registers[name] = self.value(value)
            case ast.Assign([ast.Subscript(whole, key)], value):
                self.call(operator.setitem, whole, key, value)
            case ast.Expr(value):
                self.value(value)
            case ast.If(ast.UnaryOp(ast.Not(), condition), [ast.Return(ast.Name("MISS"))], []):
                self.require(condition)
            case ast.If(ast.Compare(ast.Name("results"), [ast.Is()], [ast.Constant(None)])):
                pass  # RUN has done that
            case ast.Try(body, [handler], [], []):
                self.guarded(body, self.reaction(handler))
            case _:
                raise UntranslatableError

    def reaction(self, handler: ast.ExceptHandler) -> Any:
        match handler.type, handler.body:
            case ast.Name("Exception"), [ast.Return(ast.Name("MISS"))]:
                return self.objects["MISS"]
            case ast.Name("ValueError"), [ast.Raise(ast.Call(ast.Name(convert), [ast.Name()], []))]:
                return self.objects[convert]
        raise UntranslatableError

    def script(self, result: int) -> Script:
        def placed(register: int) -> int:
            return -1 - register if register < 0 else len(self.constants) + register

        if self.value_count + len(self.constants) > MAX_REGISTERS:
            raise UntranslatableError
        listing = tuple(
            (code, bytes(map(placed, operands)), on_error)
            for code, operands, on_error in self.listing
        )
        return Script(self.objects["MISS"], tuple(self.constants), listing, placed(result))


def translate(source: str, objects: dict[str, Any]) -> Script | None:
    """None if the function is too long, or has a rare kind of statement."""
    match ast.parse(source).body:
        case [ast.FunctionDef(body=[*statements, ast.Return(value)])]:
            translator = Translator(objects)
            try:
                translator.guarded(statements, None)
                return translator.script(translator.value(value))
            except UntranslatableError:
                pass
    return None
