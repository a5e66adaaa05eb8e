"""Follows what a torch.nn.Module really computes, by running a copy of it on a probe batch.

The batch is a tensor subclass, so PyTorch shows it every function that it meets, with the weights
as hooks and parametrizations have made them. It is imported only for a module.
"""

import copy
import importlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ._inputs import Array, is_instance
from ._models import Source, Step

torch: Any = importlib.import_module("torch")

ROWS = 7
REMEDY = (
    "a network is a chain of Linear layers, with no more than batch norms, dropout, ReLU, leaky "
    "ReLU, tanh, sigmoid, GELU and a final softmax"
)


class UnsupportedError(Exception):
    """Its text continues a sentence whose subject is a layer."""


def numbers(constant: Any) -> Array:
    if isinstance(constant, Traced):
        raise UnsupportedError("joins two branches, as a residual connection or a gate does")
    if isinstance(constant, torch.Tensor):
        constant = constant.detach()
        constant = constant.float() if constant.dtype == torch.bfloat16 else constant
    array = np.array(constant.numpy() if isinstance(constant, torch.Tensor) else constant)
    if array.dtype.kind not in "biuf":
        raise UnsupportedError("takes numbers that are not real")
    return array if array.dtype == np.float32 else array.astype(np.float64)


def for_each_number(x: Any, constant: Any) -> Array:
    """A constant that is broadcast against x, as the same row for every sample."""
    values = numbers(constant) if not isinstance(constant, np.ndarray) else constant
    if values.size == 1:
        return values.reshape(1)
    shape = tuple(x.plain.shape)
    if shape[0] == ROWS:
        with suppress(ValueError):
            return np.broadcast_to(values, (1, *shape[1:])).reshape(-1)
    raise UnsupportedError(
        "has a constant whose shape does not fit one row of inputs (export a module that needs "
        "samples with several axes with torch.onnx.export)"
    )


def require_whole_samples(x: Any, axis: int) -> None:
    shape = x.plain.shape
    if shape[axis] * ROWS != shape.numel() or shape[axis:].numel() != shape[axis]:
        raise UnsupportedError("does not take each sample whole")


# Each rule takes a function's arguments, with the samples first, and yields operations with their
# values. An argument that it does not know makes the call unsupported.
Operations = Iterator[tuple[str, Array | None]]


def linear(x: Any, weight: Any, bias: Any = None) -> Operations:
    require_whole_samples(x, -1)
    yield "dense", numbers(weight)
    if bias is not None:
        yield "add", numbers(bias).reshape(-1)


def matmul(x: Any, other: Any) -> Operations:
    if numbers(other).ndim > 2:
        raise UnsupportedError("multiplies by more than one matrix")
    return linear(x, numbers(other).T)


def batch_norm(
    x: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Operations:
    if training:
        raise UnsupportedError("takes each batch's own statistics, and not running ones")

    def spread(channels: Any) -> Array:
        shape = (-1,) + (1,) * (x.plain.ndim - 2)
        return for_each_number(x, numbers(channels).astype(np.float64).reshape(shape))

    yield "add", -spread(running_mean)
    yield "divide", np.sqrt(spread(running_var) + eps)
    if weight is not None:
        yield "multiply", spread(weight)
    if bias is not None:
        yield "add", spread(bias)


def dropout(_: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Operations:
    if training and p:
        raise UnsupportedError(
            "drops numbers even after eval(), for want of training=self.training"
        )
    yield from ()


def leaky_relu(_: Any, negative_slope: float = 0.01, inplace: bool = False) -> Operations:
    yield f"leaky_relu({float(negative_slope)!r})", None


def prelu(x: Any, weight: Any) -> Operations:
    slopes = np.unique(numbers(weight))
    if len(slopes) != 1:
        raise UnsupportedError("has several slopes, where it can have only one")
    return leaky_relu(x, slopes[0])


def gelu(_: Any, approximate: str = "none") -> Operations:
    if approximate != "none":
        raise UnsupportedError("is the tanh approximation, and only the exact GELU is computed")
    yield "gelu", None


def activation(name: str) -> Callable[..., Operations]:
    def rule(_: Any, inplace: bool = False) -> Operations:
        yield name, None

    return rule


def softmax(name: str) -> Callable[..., Operations]:
    def rule(x: Any, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Operations:
        require_whole_samples(x, int(x.plain.ndim not in (0, 1, 3)) if dim is None else dim)
        yield name, None

    return rule


def arithmetic(operation: str, sign: int = 1) -> Callable[..., Operations]:
    def rule(x: Any, other: Any) -> Operations:
        yield operation, sign * for_each_number(x, other)

    return rule


def negate(_: Any) -> Operations:
    yield "multiply", np.array([-1.0])


def subtract_from(x: Any, other: Any) -> Operations:
    yield from negate(x)
    yield "add", for_each_number(x, other)


def keep(*_: Any, **__: Any) -> Operations:
    """Elements stay in C order, so each sample's stay side by side."""
    yield from ()


# By their names without underscores around them, which mark operators and changes in place.
RULE_GROUPS: dict[str, Callable[..., Operations]] = {
    "linear": linear,
    "matmul mm": matmul,
    "batch_norm": batch_norm,
    "dropout dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout": dropout,
    "relu": activation("relu"),
    "tanh": activation("tanh"),
    "sigmoid": activation("sigmoid"),
    "leaky_relu": leaky_relu,
    "prelu": prelu,
    "gelu": gelu,
    "softmax": softmax("softmax"),
    "log_softmax": softmax("log_softmax"),
    "add radd iadd": arithmetic("add"),
    "sub isub subtract": arithmetic("add", -1),
    "mul rmul imul multiply": arithmetic("multiply"),
    "div idiv truediv itruediv divide true_divide": arithmetic("divide"),
    "rsub": subtract_from,
    "neg": negate,
    "view reshape flatten unflatten squeeze unsqueeze contiguous clone detach data": keep,
    "float double to type type_as cpu requires_grad": keep,
}
RULES = {name: rule for names, rule in RULE_GROUPS.items() for name in names.split()}
# For a call whose samples come second.
REFLECTED = {"add": "add", "radd": "add", "mul": "mul", "rmul": "mul", "sub": "rsub"}
# These tell nothing about the values.
QUESTIONS = {
    *("shape", "size", "dim", "ndim", "ndimension", "numel", "len", "dtype", "device", "layout"),
    *("is_cuda", "is_nested", "is_sparse", "is_floating_point", "is_contiguous", "hash", "repr"),
}


class Trace:
    def __init__(self) -> None:
        self.modules: list[tuple[str, str]] = []  # the paths and types of those that are running

    def layer(self) -> str:
        return self.modules[-1][0] if self.modules else ""

    def refusal(self, function: str, why: object) -> ValueError:
        path, kind = self.modules[-1] if self.modules else ("", "a hook")
        layer = f'the layer "{path}"' if path else "the module"
        return ValueError(f"{function} in {layer} ({kind}) {why}; {REMEDY}")

    def watch(self, path: str, module: Any) -> None:
        def leave(*_: Any) -> None:
            self.modules.pop()

        module.register_forward_pre_hook(
            lambda *_: self.modules.append((path, type(module).__name__))
        )
        module.register_forward_hook(leave)


class Traced(torch.Tensor):  # type: ignore[misc]
    """`steps` lead from the probe to `plain`. For a value that no steps give, they are the error
    to raise if the output depends on it."""

    plain: Any
    trace: Trace
    steps: list[Step] | ValueError
    changes: int  # PyTorch's count of those made in place, through any view

    @staticmethod
    def of(plain: Any, trace: Trace, steps: list[Step] | ValueError) -> Any:
        traced = plain.as_subclass(Traced)
        traced.plain, traced.trace = plain, trace
        traced.steps, traced.changes = steps, plain._version
        return traced

    def history(self) -> list[Step] | ValueError:
        if self.changes == self.plain._version or isinstance(self.steps, ValueError):
            return self.steps
        return self.trace.refusal("a value", "was changed in place under another name")

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "a function")
        name = (function.__self__.__name__ if name == "__get__" else name).strip("_")
        found: list[Traced] = []
        plain_args, plain_kwargs = unwrap(args, found), unwrap(kwargs or {}, found)
        if name in QUESTIONS or (name == "requires_grad" and function.__name__ == "__get__"):
            return function(*plain_args, **plain_kwargs)
        if name in ("to", "type_as") and not isinstance(args[0], Traced):  # mean.type_as(x)
            return function(*plain_args, **plain_kwargs)
        x = found[0]
        steps = follow(name, found, args, kwargs or {})
        try:
            result = x.plain.detach() if name == "data" else function(*plain_args, **plain_kwargs)
        except Exception:
            if isinstance(steps, ValueError):
                raise RefusedError(steps) from None
            raise
        if not isinstance(result, torch.Tensor):
            raise RefusedError(x.trace.refusal(name, "is not supported"))
        is_wide = result.dtype in (torch.float32, torch.float64)
        if isinstance(steps, list) and not is_wide:
            steps = x.trace.refusal(name, "rounds its numbers")
        if result is not x.plain:
            return Traced.of(result, x.trace, steps)
        x.steps, x.changes = steps, result._version
        return x


class RefusedError(BaseException):
    """Carries an error through the module's own code, which must not catch it."""


def unwrap(value: Any, found: list[Traced]) -> Any:
    if isinstance(value, Traced):
        found.append(value)
        return value.plain
    if isinstance(value, dict):
        return {key: unwrap(item, found) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(unwrap(item, found) for item in value)
    return value


def follow(name: str, found: list[Traced], args: Any, kwargs: Any) -> list[Step] | ValueError:
    """The steps that lead to a call's result."""
    x, rule = found[0], RULES.get(name)
    histories = [value.history() for value in found]
    if error := next((steps for steps in histories if isinstance(steps, ValueError)), None):
        return error
    if "input" in kwargs:
        args, kwargs = (kwargs["input"], *args), {k: v for k, v in kwargs.items() if k != "input"}
    if len(args) == 2 and args[1] is x and args[0] is not x:
        rule, args = RULES.get(REFLECTED.get(name, "")), args[::-1]
    try:
        if not rule or args[0] is not x:
            raise UnsupportedError("is not supported")
        layer = x.trace.layer() or name
        added = [Step(operation, layer, values) for operation, values in rule(*args, **kwargs)]
    except UnsupportedError as why:
        return x.trace.refusal(name, why)
    except (TypeError, IndexError):
        return x.trace.refusal(name, "has arguments that are not supported")
    return [*x.steps, *added] if isinstance(x.steps, list) else x.steps


def without_wrappers(module: Any) -> Any:
    """Those of torch.compile and for several devices, which change no result."""
    parallel = torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel
    inner = module.module if type(module) in parallel else getattr(module, "_orig_mod", None)
    has_hooks = vars(module).get("_forward_hooks") or vars(module).get("_forward_pre_hooks")
    return module if inner is None or has_hooks else without_wrappers(inner)


def inference_copy(module: Any) -> Any:
    if any(is_instance(part, "torch.jit", "ScriptModule") for part in module.modules()):
        raise ValueError(
            "the module is compiled with TorchScript, which hides its steps; pass the original, or "
            "export it with torch.onnx.export"
        )
    if any(torch.nn.parameter.is_lazy(x) or x.is_meta for x in module.parameters()):
        raise ValueError("the module has parameters with no values yet; train or load it first")
    # The weights that the old weight_norm computes cannot be copied as they are.
    held = (x for part in module.modules() for x in vars(part).values())
    memo = {id(x): x.detach().clone() for x in held if isinstance(x, torch.Tensor) and x.grad_fn}
    try:
        copied = copy.deepcopy(module, memo)
    except Exception as error:
        raise ValueError(
            f"the module cannot be copied ({error}); export it with torch.onnx.export"
        ) from error
    copied.cpu().eval()
    return copied


def are_close(found: Any, wanted: Any) -> bool:
    tolerance = 1e-3 * float(wanted.nan_to_num().abs().max())
    return bool(torch.allclose(found, wanted, rtol=0, atol=tolerance, equal_nan=True))


def run_probe(module: Any, trace: Trace, probe: Any) -> tuple[list[Step], Any]:
    """The steps, and the outputs."""
    trace.modules.clear()
    output = module(Traced.of(probe.clone(), trace, []))
    steps = output.history() if isinstance(output, Traced) else None
    if isinstance(steps, ValueError):
        raise RefusedError(steps)
    if steps is None:
        why = f"gives a {type(output).__name__} that is not made from its input by PyTorch alone"
        raise RefusedError(ValueError(f"the module {why}; it must return one tensor"))
    # Random numbers, a state or the size of the batch would have passed for constants.
    outputs = output.plain.reshape(ROWS, -1)[:3]
    try:
        again = module(probe[:3].clone()).reshape(3, -1)
    except RuntimeError as error:
        raise RefusedError(ValueError(f"the module fails on a batch of 3: {error}")) from error
    if not are_close(again, outputs):
        why = "gives other outputs for the same samples in another call"
        raise RefusedError(ValueError(f"the module {why}; {REMEDY}"))
    return steps, output.plain


def flattens_samples(module: Any, trace: Trace, probe: Any, outputs: Any) -> bool:
    """Not if it is seen to do something else with them, as it may after `if x.dim() == 4`."""
    for axes in ((1,), (1, 1)):
        try:
            with suppress(Exception):  # it takes no such shape
                found = run_probe(module, trace, probe.reshape(ROWS, *axes, -1))[1]
                if not are_close(found.reshape(outputs.shape), outputs):
                    return False
        except RefusedError:
            return False
    return True


def source_of(module: Any, trace: Trace, probe: Any) -> Source:
    steps, outputs = run_probe(module, trace, probe)
    flattens = flattens_samples(module, trace, probe, outputs)
    return Source("the module", steps, gives_vector=outputs.ndim == 1, flattens=flattens)


def trace_module(module: Any) -> Source:
    with torch.inference_mode(False), torch.no_grad():
        module = inference_copy(without_wrappers(module))
        tensors = [x for x in (*module.parameters(), *module.buffers()) if x.is_floating_point()]
        is_double = any(x.dtype == torch.float64 for x in module.parameters())
        if any(x.element_size() < 4 for x in tensors):
            module.float()
        trace = Trace()
        for path, part in module.named_modules():
            trace.watch(path, part)
        # Only running it tells which matrix takes the input.
        matrices = [x.shape for x in tensors if x.ndim == 2]
        widths = [shape[axis] for axis in (1, 0) for shape in matrices] or [1]
        failures = []
        for width in dict.fromkeys(widths):
            samples = np.random.default_rng(0).standard_normal((ROWS, width))
            try:
                probe = torch.from_numpy(samples)
                return source_of(module, trace, probe if is_double else probe.float())
            except RefusedError as refused:
                raise refused.args[0] from None
            except Exception as error:
                failures.append((width, error))
    width, failure = failures[0]
    raise ValueError(
        f"the module fails on one tensor of shape (rows, {width}): {failure}; export it with "
        "torch.onnx.export if it needs another shape"
    ) from failure
