"""A call of a NumPy function becomes the same call in the formula language, which judges it."""

import functools
import inspect
import sys
from typing import Any

import numpy as np

from .number import example_of
from .operands import (
    is_sequence,
    leaves,
    operand,
    result,
    settled,
    store_result,
)
from .trace import Operand, Rejected, Trace
from .traced import Kind, Traced

PREFIXES = {
    "numpy": "",
    "numpy.fft": "fft.",
    "numpy.linalg": "linalg.",
    "numpy.lib.stride_tricks": "",
    "scipy.fft": "fft.",
    "scipy.special": "",
}
# An integer among their arguments may be a value. Elsewhere it is a size or an axis.
TAKE_VALUES = {"where", "clip", "dot", "vdot", "inner", "outer", "append", "isclose", "polyval"}
# In NumPy, their results may be views of an argument.
MAY_SHARE = {
    *("diagonal", "diag", "broadcast_to", "sliding_window_view", "rot90", "real_if_close"),
    *("linalg.diagonal", "linalg.matrix_transpose", "unstack"),
}
# A list of floats among their arguments is an array, which widens float32 as it does in NumPy.
TAKE_ARRAYS = {
    *TAKE_VALUES,
    "convolve",
    "correlate",
    "cross",
    "kron",
    "tensordot",
    "einsum",
    "average",
}
GIVE_BOOLS = {"allclose", "array_equal"}
GIVE_ARRAYS = {"where", "zeros", "ones", "broadcast_to"}
LIST_ITEMS = 64  # a longer list of plain numbers becomes a constant array


def title_of(function: Any) -> str:
    """Its full name, as SciPy's and NumPy's manuals have it."""
    name = getattr(function, "__name__", type(function).__name__)
    owner = getattr(function, "__self__", None)
    if owner is not None and owner is getattr(sys.modules.get("scipy.stats"), "norm", None):
        return f"scipy.stats.norm.{name}"
    if getattr(sys.modules.get("scipy.special"), "__dict__", {}).get(name) is function:
        return f"scipy.special.{name}"
    module = getattr(getattr(function, "__objclass__", function), "__module__", None) or ""
    parts = (module.partition("._")[0], getattr(function, "__qualname__", name))
    return ".".join(filter(None, parts))


def formula_name(function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    for module, prefix in PREFIXES.items():
        if getattr(sys.modules.get(module), "__dict__", {}).get(name) is function:
            return f"{prefix}{name}"
    raise Rejected(unsupported(function))


def unsupported(function: Any) -> str:
    return (
        f"{title_of(function)} is not supported; write it with other functions of NumPy, or call "
        "it outside the function and pass the result"
    )


def forward(trace: Trace, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    operands: list[Operand] = []

    def spell(value: Any) -> str:
        if isinstance(example_of(value), int | np.integer) and not isinstance(value, Traced):
            value = value if name in TAKE_VALUES else settled(value)
        if value is None or type(value) is bool:
            return repr(value)
        if type(value) is str:
            return repr(value).replace("{", "{{").replace("}", "}}")
        if isinstance(value, np.dtype | type):
            return np.dtype(value).name
        is_list = (is_sequence(value) or type(value) is range) and len(value) <= LIST_ITEMS
        if is_list and not (
            name in TAKE_ARRAYS and any(isinstance(x, float) for x in leaves(value))
        ):
            items = "".join(f"{spell(item)}, " for item in value)
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
        if callable(value):
            raise Rejected(f"{name} is not supported with a function as an argument")
        operands.append(operand(trace, value))
        return f"{{{len(operands) - 1}}}"

    options = {key: x for key, x in kwargs.items() if x is not getattr(np, "_NoValue", None)}
    out = options.pop("out", None)
    if options.get("dtype") is not None:
        options["dtype"] = np.dtype(options["dtype"])
    spelled = [*map(spell, args), *(f"{key}={spell(x)}" for key, x in options.items())]
    nodes = trace.apply(f"{name}({', '.join(spelled)})", *operands)
    if out is not None:
        return store_result(out[0] if is_sequence(out) else out, nodes)

    if name in GIVE_BOOLS:
        return result(nodes, kind=Kind.NUMBER)
    kind = Kind.ARRAY if name in GIVE_ARRAYS else None
    arrays = [result(x, args, kind) for x in (nodes if isinstance(nodes, tuple) else [nodes])]
    sources = [x for x in args if isinstance(x, Traced)]
    for i, array in enumerate(arrays):
        if name == "einsum" or name in MAY_SHARE:
            array.ref.forget_order()
        if array.kind is Kind.ARRAY and sources and may_share(name, args, sources):
            array.ref.storage.relate(sources[i % len(sources)].ref.storage)
    return tuple(arrays) if isinstance(nodes, tuple) else arrays[0]


def may_share(name: str, args: Any, sources: list[Traced]) -> bool:
    if name == "einsum" and len(args) == 2:  # a view, unless it sums
        one = np.ones((1,) * sources[0].ndim)
        return bool(np.shares_memory(np.einsum(args[0], one), one))
    return name in MAY_SHARE and not (name == "diag" and sources[0].ndim == 1)


@functools.cache
def place_of_out(function: Any) -> int:
    """Among its positional arguments, or -1."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # it is written in C
        return 2 if function is np.dot else -1
    names = [x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD]
    return names.index("out") if "out" in names else -1


def call_by_name(trace: Trace, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    name, place = formula_name(function), place_of_out(function)
    if 0 <= place < len(args):
        args, kwargs = (*args[:place], None, *args[place + 1 :]), {**kwargs, "out": args[place]}
        args = args[:-1] if place == len(args) - 1 else args
    return forward(trace, name, args, kwargs)
