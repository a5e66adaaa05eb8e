"""Between the values that the function passes to NumPy, and nodes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .number import Number, example_of, fixed_operand
from .script import NUMBER_TYPES, PYTHON_NUMBERS
from .trace import Node, Operand, Origin, Rejected, StandIn, Trace, is_supported
from .traced import Kind, Traced
from .views import Index, View


def is_sequence(value: object) -> bool:
    return issubclass(type(value), tuple | list)


def leaves(value: Any) -> Iterator[Any]:
    """All that lies in nested tuples, lists, dicts and slices."""
    if is_sequence(value):
        for item in value:
            yield from leaves(item)
    elif type(value) is dict:
        yield from leaves(list(value.values()))
    elif type(value) is slice:
        yield from (value.start, value.stop, value.step)
    else:
        yield value


def replaced(value: Any, change: Callable[[Any], Any]) -> Any:
    """With each of its leaves changed."""
    if is_sequence(value):
        items = [replaced(item, change) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if type(value) is dict:
        return {key: replaced(item, change) for key, item in value.items()}
    if type(value) is slice:
        return slice(*map(change, leaves(value)))
    return change(value)


def is_data(value: object) -> bool:
    return isinstance(value, Traced) and value.ref.read().origin is Origin.DATA


def is_python_number(value: object) -> bool:
    if isinstance(value, Traced):
        return value.kind is Kind.NUMBER
    return type(example_of(value)) in PYTHON_NUMBERS


def dummy(value: Any) -> Any:
    """Something of the same form, for NumPy to tell types, shapes and errors by."""
    if not isinstance(value, Traced):
        return example_of(value)
    zero = value.dtype.type(0)
    if value.kind is Kind.ARRAY:
        return np.broadcast_to(zero, [abs(size) for size in value.ref.shape])
    return zero.item() if value.kind is Kind.NUMBER else zero


def pinned(value: Any) -> Any:
    return replaced(value, lambda leaf: leaf.pin() if isinstance(leaf, Number) else leaf)


def settled(value: Any) -> Any:
    """A size, an axis or the like, with plain numbers for stand-ins. The trace depends on them."""

    def settle(leaf: Any) -> Any:
        if isinstance(leaf, Number):
            leaf = leaf.pin()
        elif isinstance(leaf, Traced):
            leaf = leaf.tolist() if leaf.ndim and not is_data(leaf) else leaf
            leaf = replaced(leaf, lambda x: x.__index__() if isinstance(x, Traced) else x)
        return int(leaf) if isinstance(leaf, np.integer) else leaf

    return replaced(value, settle)


def operand(trace: Trace, value: Any) -> Operand:
    """As NumPy reads an operand: only Python's own numbers stay weak."""
    if isinstance(value, Traced):
        if value.ref.trace is not trace:
            value.ref.trace.check_open()
            raise Rejected("it has a value from another call that is being traced")
        return value.ref.read()
    if isinstance(value, Number):
        return value.operand()
    if type(value) in NUMBER_TYPES:
        return fixed_operand(trace, value)
    if is_sequence(value) and any(isinstance(leaf, StandIn) for leaf in leaves(value)):
        dtypes = {np.asarray(dummy(leaf)).dtype for leaf in leaves(value)}
        return stacked(trace, value, np.result_type(*dtypes))
    if isinstance(value, StandIn):
        raise Rejected(f"a {value.__class__.__name__} is no array; pass np.asarray of it")
    if isinstance(value, int | float):  # such as an IntEnum
        return int(value) if isinstance(value, int) else float(value)
    array = np.array(value)
    if not is_supported(array.dtype) or isinstance(value, np.ndarray) != (
        type(value) is np.ndarray
    ):
        raise Rejected(f"a {type(value).__name__} of dtype {array.dtype} is not supported")
    return trace.constant(array)


def stacked(trace: Trace, value: Any, dtype: np.dtype[Any]) -> Node:
    if not is_sequence(value):
        return trace.convert(operand(trace, value), dtype)
    if not any(isinstance(leaf, StandIn) for leaf in leaves(value)):
        return trace.constant(np.array(value, dtype))
    return join(trace, "stack", [stacked(trace, item, dtype) for item in value], 0)


def join(trace: Trace, name: str, nodes: list[Node], axis: int) -> Node:
    node: Node = trace.derive(
        lambda *values: trace.tape.join(name, values, axis, trace.place()),
        lambda *arrays: getattr(np, name)(arrays, axis),
        nodes,
    )
    return node


def as_node(trace: Trace, value: Any) -> Node:
    """As np.asarray reads it."""
    found = operand(trace, value)
    if is_python_number(value) or not isinstance(found, Node):
        return trace.convert(found, np.asarray(dummy(value)).dtype)
    return found


def as_view(trace: Trace, value: Any) -> View:
    view: View = as_array(trace, value).ref
    return view


def as_array(trace: Trace, value: Any) -> Any:
    """np.asarray, also of a node."""
    if isinstance(value, Traced) and value.kind is Kind.ARRAY:
        operand(trace, value)
        return value
    return Traced(View(value if isinstance(value, Node) else as_node(trace, value)))


def result(node: Node, sources: Any = (), kind: Kind | None = None) -> Traced:
    """A new array, or a scalar if it has no axes. NumPy lays it out like its sources."""
    in_c_order = len(node.shape) < 2 or all(
        source.ref.in_c_order for source in leaves(sources) if isinstance(source, Traced)
    )
    return Traced(View(node, in_c_order), kind or (Kind.ARRAY if node.shape else Kind.SCALAR))


def store(target: Traced, new: Operand) -> None:
    """target[...] = new"""
    view = target.ref
    trace, shape = view.trace, view.shape
    if isinstance(new, Node) and new.shape == shape:
        view.write(trace.convert(new, view.dtype))
    else:
        view.write(Index((...,)).write(view.read(), new))


def store_result(out: Any, node: Node, casting: Any = "same_kind") -> Traced:
    """What a function does with its `out`."""
    trace = node.trace
    if not isinstance(out, Traced) or out.kind is not Kind.ARRAY:
        raise Rejected("out must be an array that is an argument, or that NumPy's functions made")
    if not np.can_cast(node.dtype, out.dtype, casting):
        cause = f"cannot cast the result from {node.dtype} to {out.dtype} by the rule {casting!r}"
        raise TypeError(trace.located(cause))
    if len(node.shape) > out.ndim:
        cause = f"a result of shape {node.shape} does not fit an array of shape {out.ref.shape}"
        raise ValueError(trace.located(cause))
    store(out, node)
    return out
