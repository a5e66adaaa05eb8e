"""Operators, ufuncs, conversions of single numbers, and subscripts."""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .number import ARITHMETIC, MATH, OPERATORS, Number
from .operands import (
    as_node,
    as_view,
    is_data,
    is_python_number,
    is_sequence,
    operand,
    result,
    settled,
    store,
    store_result,
)
from .trace import Node, Origin, Rejected, Trace
from .traced import Kind, Traced
from .views import Index, View

IN_PLACE = {
    getattr(operator, f"__i{name}__"): getattr(operator, f"__{name}__")
    for name in [*ARITHMETIC, "matmul"]
}


class Places(tuple[Traced, ...]):
    """What np.nonzero gives. As a whole, it indexes as its mask does."""

    mask: Traced


def holes(count: int) -> str:
    return ", ".join(f"{{{i}}}" for i in range(count))


def apply_operator(trace: Trace, function: Callable[..., Any], *values: Any) -> Traced:
    if function in IN_PLACE:
        operands = [operand(trace, value) for value in values]
        return store_result(values[0], trace.apply(OPERATORS[IN_PLACE[function]], *operands))
    node = trace.apply(OPERATORS[function], *(operand(trace, value) for value in values))
    return result(node, values, Kind.NUMBER if all(map(is_python_number, values)) else None)


def ufunc_name(ufunc: np.ufunc) -> str:
    name = ufunc.__name__
    if not any(
        getattr(sys.modules.get(x), name, None) is ufunc for x in ("numpy", "scipy.special")
    ):
        raise Rejected(f"{name} is a ufunc of neither NumPy nor SciPy; write it with theirs")
    return name


def apply_ufunc(trace: Trace, ufunc: np.ufunc, *args: Any, **options: Any) -> Any:
    if not ufunc.nin <= len(args) <= ufunc.nargs:
        raise Rejected(f"{ufunc.__name__} has the wrong number of arguments")
    inputs, out = args[: ufunc.nin], options.pop("out", args[ufunc.nin :])
    outs = [*(out if is_sequence(out) else [out]), *[None] * ufunc.nout]
    where, dtype = options.pop("where", True), options.pop("dtype", None)
    casting = options.pop("casting", "same_kind")
    if unknown := options.keys() - {"subok"}:
        raise Rejected(f"the argument {min(unknown)} of a ufunc is not supported; leave it out")

    operands = [operand(trace, value) for value in inputs]
    if dtype is not None:
        given = (*[None] * ufunc.nin, *[np.dtype(dtype)] * ufunc.nout)
        types = [weak_type(value) or as_node(trace, value).dtype for value in inputs]
        loop = ufunc.resolve_dtypes(
            (*types, *[None] * ufunc.nout), signature=given, casting=casting
        )
        operands = [trace.convert(x, to) for x, to in zip(operands, loop, strict=False)]
    nodes = trace.apply(f"{ufunc_name(ufunc)}({holes(len(operands))})", *operands)

    results = []
    for node, target in zip(nodes if isinstance(nodes, tuple) else [nodes], outs, strict=False):
        if dtype is not None or all(map(is_python_number, inputs)):
            node = trace.convert(node, node.dtype if dtype is None else np.dtype(dtype))
        if target is not None and where is not True:
            kept = as_node(trace, target)
            if np.can_cast(node.dtype, kept.dtype, casting):
                node = trace.convert(node, kept.dtype)
            node = trace.apply("where({0}, {1}, {2})", operand(trace, where), node, kept)
        elif where is not True:  # NumPy leaves the other elements undefined
            node = trace.apply("where({0}, {1}, {1})", operand(trace, where), node)
        results.append(
            result(node, inputs) if target is None else store_result(target, node, casting)
        )
    return tuple(results) if len(results) > 1 else results[0]


def weak_type(value: Any) -> type | None:
    is_weak = is_python_number(value) and not isinstance(value, bool)
    return value.__class__ if is_weak else None


def apply_outer(trace: Trace, ufunc: np.ufunc, a: Any, b: Any, **options: Any) -> Any:
    first, second = as_node(trace, a), as_node(trace, b)
    column = Index((..., *[None] * len(second.shape))).read(first)
    return apply_ufunc(trace, ufunc, result(column, a), result(second, b), **options)


def add_at(trace: Trace, array: Any, indices: Any, values: Any) -> None:
    """np.add.at, at the flat places that the indices pick."""
    target = as_node(trace, array)
    size = math.prod(target.shape)
    places = result(trace.apply(f"arange({size}).reshape({target.shape})"), kind=Kind.ARRAY)
    chosen = as_node(trace, get_item(trace, places, indices))
    where = "{1}" if chosen.shape else "{1}[None]"
    template = "{out} = {0}.flatten(); add.at({out}, " + where + ", {2})"
    sums = trace.apply(template, target, chosen, operand(trace, values))
    store_result(array, trace.apply(f"reshape({{0}}, {target.shape})", sums))


def single(trace: Trace, value: Any) -> Node:
    node = as_node(trace, value)
    if any(size != 1 for size in node.shape):
        raise Rejected("only an array of one element can be converted to a Python number")
    return Index((0,) * len(node.shape)).read(node) if node.shape else node


def convert_number(trace: Trace, kind: type, *values: Any) -> Traced:
    """float(x) and its kin, whose results stay on the device."""
    nodes = [single(trace, value) for value in values]
    node = trace.apply(f"{kind.__name__}({holes(len(nodes))})", *nodes)
    return result(node, kind=Kind.NUMBER)


def apply_math(trace: Trace, function: Callable[..., Any], *values: Any) -> Traced:
    kind = "complex" if function.__module__ == "cmath" else "float"
    nodes = [trace.apply(f"{kind}({{0}})", single(trace, value)) for value in values]
    has_base = MATH[function] == "log" and len(nodes) == 2
    template = "log({0}) / log({1})" if has_base else f"{MATH[function]}({holes(len(nodes))})"
    return result(trace.apply(template, *nodes), kind=Kind.NUMBER)


def index_item(trace: Trace, item: Any) -> Any:
    if item is None or item is ...:
        return item
    if type(item) is slice:
        bounds = settled([item.start, item.stop, item.step])
        return slice(*(None if x is None else operator.index(x) for x in bounds))
    if isinstance(item, Number):
        item = item.pin()
    if isinstance(item, Traced):
        if not item.ndim and item.dtype.kind in "iu" and item.ref.read().origin is Origin.FIXED:
            return item.__index__()
    elif isinstance(item, int | np.integer) and not isinstance(item, bool):
        return int(item)
    elif is_sequence(item) and not len(item):
        item = np.zeros(0, int)
    return as_node(trace, item)


def index_of(trace: Trace, index: Any) -> Index:
    if isinstance(index, Places):
        index = index.mask
    items: list[Any] = []
    for given in index if isinstance(index, tuple) else (index,):
        item = index_item(trace, given)
        is_mask = isinstance(item, Node) and item.shape and item.dtype == bool
        if is_mask and (item.variable or item.origin is not Origin.DATA):
            trace.has_known_mask = True
            if trace.expands_masks:
                items += map(trace.constant, np.nonzero(trace.evaluate(item)))
                continue
        items.append(item)
    return Index(tuple(items))


def is_view(index: Index) -> bool:
    return all(not node.shape and node.dtype.kind in "iu" for node in index.nodes)


def is_all_of_file(view: View, index: Index) -> bool:
    """x[:] then needs no statement, and so a loop over it need not store it."""
    colons = sum(type(item) is slice and item == slice(None) for item in index.items)
    dots = sum(item is ... for item in index.items)
    is_all = colons + dots == len(index.items) and dots <= 1 and colons <= len(view.shape)
    return is_all and bool(view.shape) and view.read().is_file


def get_item(trace: Trace, array: Any, subscript: Any) -> Traced:
    view, index = as_view(trace, array), index_of(trace, subscript)
    if view.slice_copies:
        view = View(view.read())
    if is_all_of_file(view, index):
        return Traced(view)
    if not is_view(index):
        copy = result(index.read(view.read()), (array, subscript))
        if not isinstance(index.items[0], Node):
            copy.ref.forget_order()
        return copy
    part = view.step(index)
    if part.shape or any(item is ... for item in index.items):
        return Traced(part)
    return result(part.read())


def set_item(trace: Trace, array: Traced, subscript: Any, value: Any) -> None:
    if array.kind is not Kind.ARRAY:
        raise TypeError(trace.located("a scalar does not support item assignment"))
    view, index = array.ref, index_of(trace, subscript)
    if isinstance(value, Traced) and value.ref.parent == (view, index):
        return  # the end of x[i] += y
    new = operand(trace, value)
    if all(item is ... or item == slice(None) for item in index.items):
        index.read(view.read())  # which checks the count
        store(array, new)
    else:
        view.write(index.write(view.read(), new))


def extreme(trace: Trace, function: Callable[..., Any], values: Sequence[Any]) -> Any:
    """Python's max or min of single numbers, of which the first wins a tie or a NaN."""
    best = operand(trace, values[0])
    for value in values[1:]:
        sign = ">" if function is max else "<"
        best = trace.apply(f"where({{1}} {sign} {{0}}, {{1}}, {{0}})", best, operand(trace, value))
    assert isinstance(best, Node)
    if best.shape:
        raise Rejected("Python's max and min take single numbers; use np.maximum or np.minimum")
    is_number = all(is_python_number(value) for value in values if is_data(value))
    return result(best, kind=Kind.NUMBER if is_number else None)
