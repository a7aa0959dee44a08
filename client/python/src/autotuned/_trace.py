"""Runs a PyTorch module on tensors that have shapes and no data, and lists its library calls."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from typing import Any
from unittest import mock

import torch
from torch._prims_common import suggest_memory_format
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, unset_fake_temporarily
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.module_tracker import ModuleTracker

from autotuned import _calls
from autotuned._listing import Model

TYPES = {
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.float32: "F32",
    torch.float64: "F64",
    torch.float8_e4m3fn: "F8E4M3",
    torch.float8_e5m2: "F8E5M2",
}
_ATTENTION = "fused attention"
# By words in the names of PyTorch's operations.
_NOT_COVERED = {
    "attention": _ATTENTION,
    "_transformer_encoder": "PyTorch's fused encoder layers",
    "grouped_mm": "grouped matmuls",
    "rnn": "recurrent layers",
    "_mm": "quantized matmuls",
    "mv": "matrix-vector products",
}

# A new tensor that is larger gets no values, even where values are kept.
_MOST_VALUES = 1 << 24
# The model that the running trace adds to.
_MODEL: ContextVar[Model] = ContextVar("model")


def _flops(name: str, args: Sequence[Any], result: Any) -> int | None:
    """Of one of PyTorch's operations, if it is a convolution or a product of matrices."""
    tensors = [x for x in args if isinstance(x, torch.Tensor)]
    if name == "convolution":
        return int(2 * (args[0] if args[6] else result).numel() * math.prod(args[1].shape[1:]))
    if not name.endswith(("mm", "mv", "addmm_activation")):
        return None
    left, right = tensors[1:3] if "add" in name else tensors[:2]
    if "grouped" in name and left.dim() == right.dim() == 2:
        # The groups divide the inner dimension among them.
        return int(2 * left.numel() * right.shape[1])
    return int(2 * result.numel() * left.shape[-1])


def _strided(tensor: Any) -> _calls.Strided:
    return _calls.Strided(tuple(tensor.shape), tensor.stride())


def _heads_inside(like: Any, width: int) -> Any:
    """Fused attention lays its tensors out by position first, and then by head."""
    *outer, heads, length, _ = like.shape if like.dim() > 2 else (1, *like.shape)
    made = like.new_empty(*outer, length, heads, width).transpose(-2, -3)
    return made if like.dim() > 2 else made[0]


class _Attention(torch.autograd.Function):  # type: ignore[misc]
    """On a GPU it is one kernel. On a CPU it may become matmuls that a GPU never sees."""

    @staticmethod
    def forward(context: Any, model: Model, *operands: Any) -> Any:
        query, key, value = operands
        scores = math.prod(query.shape[:-1]) * key.shape[-2]
        context.model, context.flops = model, 2 * scores * (query.shape[-1] + value.shape[-1])
        model.pass_over(_ATTENTION, flops=context.flops)
        context.save_for_backward(*operands)
        return _heads_inside(operands[0], operands[2].shape[-1])

    @staticmethod
    def backward(context: Any, _: Any) -> Any:
        context.model.pass_over(_ATTENTION, 0, 2 * context.flops)
        return None, *(_heads_inside(each, each.shape[-1]) for each in context.saved_tensors)


class _Values(TorchDispatchMode):  # type: ignore[misc]
    """Computes what depends on no weight, so that a module can branch on it or size by it."""

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if any(isinstance(x, FakeTensor) for x in tensors):
            return operation(*args, **kwargs)
        if not tensors:
            made = operation(*args, **kwargs)
            if not isinstance(made, torch.Tensor) or made.numel() > _MOST_VALUES:
                return made
        with unset_fake_temporarily():
            return operation(*args, **kwargs)


def _with_real_strides(operation: Any, args: Sequence[Any], image: Any) -> Any:
    """A fake batch of one can get another stride than a real one, and so another memory format."""
    first, strides = args[0] if args else None, image.stride()
    if not isinstance(first, torch.Tensor):
        return image
    if operation is torch.ops.aten.view.default:
        with unset_fake_temporarily():
            real = torch.empty_strided(first.shape, first.stride(), device="meta")
            strides = real.view(image.shape).stride()
    elif torch.Tag.pointwise in operation.tags and first.stride()[1:] == strides[1:]:
        strides = first.stride() if first.shape == image.shape else strides
    return image if strides == image.stride() else image.as_strided(image.shape, strides)


class _Lister(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, model: Model, tracker: Any) -> None:
        super().__init__()
        self.model, self.tracker = model, tracker

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        if isinstance(result, FakeTensor) and result.dim() >= 4 and result.shape[0] == 1:
            result = _with_real_strides(operation, args, result)
        name = operation.overloadpacket.__name__
        method = getattr(self, f"on_{name.strip('_')}", None)
        if method is None:
            if what := next((what for word, what in _NOT_COVERED.items() if word in name), None):
                self.model.pass_over(what, flops=_flops(name, args, result))
        elif args[1].dtype not in TYPES:
            self.model.pass_over(f"calls in {args[1].dtype}", flops=_flops(name, args, result))
        elif args[0].numel() and args[1].numel():
            names = (argument.name for argument in operation._schema.arguments)
            given = dict(zip(names, args, strict=False)) | (kwargs or {})
            method(given, result)
        return result

    def attention(self, query: Any, key: Any, value: Any, *_: Any, **__: Any) -> Any:
        if torch.is_autocast_enabled("cpu"):
            query, key, value = (x.to(torch.get_autocast_dtype("cpu")) for x in (query, key, value))
        return _Attention.apply(self.model, query, key, value)

    def add(self, form: Any, suffix: str = "") -> None:
        # The first part is the class of the whole model.
        layer = max(self.tracker.parents - {"Global"}, key=len, default="").partition(".")[2]
        suffix = suffix or "backward" * self.tracker.is_bw
        self.model.add(f"{layer} {suffix}".strip() if layer else "", form)

    def add_matmul(
        self, make: Callable[..., Any], *operands: Any, result: Any, **fields: Any
    ) -> None:
        first = operands[-1]
        if result.dtype != first.dtype:
            flops = 2 * result.numel() * first.shape[-2]
            return self.model.pass_over("matmuls with an out_dtype", flops=flops)
        if first.dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32":
            fields["allow_tf32"] = True
        self.add(make(*map(_strided, operands), TYPES[first.dtype], **fields))

    def on_mm(self, given: Mapping[str, Any], result: Any) -> None:
        self.add_matmul(_calls.mm, given["self"], given["mat2"], result=result)

    def on_addmm(self, given: Mapping[str, Any], result: Any, activation: str = "") -> None:
        operands = given["self"], given["mat1"], given["mat2"]
        beta = given.get("beta", 1)
        self.add_matmul(_calls.addmm, *operands, result=result, beta=beta, activation=activation)

    def on_addmm_activation(self, given: Mapping[str, Any], result: Any) -> None:
        self.on_addmm(given, result, "GELU" if given.get("use_gelu") else "RELU")

    def on_bmm(self, given: Mapping[str, Any], result: Any) -> None:
        if given["self"].shape[2] == 1:
            return self.model.pass_over("batched outer products", flops=2 * result.numel())
        self.add_matmul(_calls.bmm, given["self"], given["mat2"], result=result)

    def on_baddbmm(self, given: Mapping[str, Any], result: Any) -> None:
        adds = given.get("beta", 1) != 0
        self.add_matmul(
            _calls.bmm, given["batch1"], given["batch2"], result=result, accumulate=adds
        )

    def on_scaled_mm(self, given: Mapping[str, Any], result: Any) -> None:
        left, right, scale = given["self"], given["mat2"], given["scale_a"]
        if scale.dtype != torch.float32 or scale.numel() not in (1, left.shape[0]):
            flops = 2 * result.numel() * left.shape[1]
            return self.model.pass_over("matmuls with block scales", flops=flops)
        form: Any = _calls.mm(
            _strided(left),
            _strided(right),
            TYPES[right.dtype],
            d={"type": TYPES[result.dtype]},
            epilogue="NONE" if given.get("bias") is None else "BIAS",
            fast_accumulation=given.get("use_fast_accum", False),
            row_wise_scales=given["scale_b"].numel() > 1,
        )
        form["matmul"]["a"]["scaled"] = True
        form["matmul"]["b"] |= {"type": TYPES[left.dtype], "scaled": True}
        self.add(form)

    def on_convolution(self, given: Mapping[str, Any], result: Any) -> None:
        self.add_convolution(given, result, "BACKWARD_INPUT" if given["transposed"] else "FORWARD")

    def on_convolution_backward(self, given: Mapping[str, Any], _: Any) -> None:
        to_input = "FORWARD" if given["transposed"] else "BACKWARD_INPUT"
        for wanted, direction, suffix in zip(
            given["output_mask"], (to_input, "BACKWARD_FILTER"), ("dgrad", "wgrad"), strict=False
        ):
            if wanted:
                self.add_convolution(given, given["grad_output"], direction, suffix)

    def add_convolution(
        self, given: Mapping[str, Any], output: Any, direction: str, suffix: str = ""
    ) -> None:
        x, weight, groups = given["input"], given["weight"], given["groups"]
        channels_last = x.dtype != torch.float64 and any(
            suggest_memory_format(each) != torch.contiguous_format for each in (x, weight)
        )
        if groups == x.shape[1] > 1 and not (channels_last or given["transposed"]):
            flops = 2 * output.numel() * math.prod(weight.shape[1:])
            return self.model.pass_over("depthwise convolutions without channels_last", flops=flops)
        stride, pad, dilation = (
            list(given[name]) * ((x.dim() - 2) // len(given[name]))
            for name in ("stride", "padding", "dilation")
        )
        form = _calls.convolution(
            direction,
            (output if given["transposed"] else x).shape,
            weight.shape,
            _calls.Window(stride, pad, pad, dilation, groups),
            TYPES[x.dtype],
            channels_last,
            torch.backends.cudnn.conv.fp32_precision == "tf32",
        )
        self.add(form, suffix)


def trace(
    model: Model,
    module: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    train: bool,
    autocast: Any,
    channels_last: bool,
    keep_values: bool = False,
) -> None:
    """Adds the calls of one step to `model`.

    With `keep_values`, the arguments that are not on the meta device keep their values, and so does
    all that is computed from them alone.
    """

    mode = FakeTensorMode(allow_non_fake_inputs=True)
    blank = mode.from_tensor(torch.empty(0, device="cpu"))

    def fake(tensor: Any) -> Any:
        # The meta device would lose channels_last.
        made = blank.new_empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)
        if channels_last and made.dim() in (4, 5) and made.is_floating_point():
            layout = torch.channels_last if made.dim() == 4 else torch.channels_last_3d
            made = made.to(memory_format=layout)
        # Even with no backward pass, this decides whether matmul folds a batch into its rows.
        return made.requires_grad_(tensor.requires_grad)

    def argument(tensor: Any) -> Any:
        return tensor if keep_values and not tensor.is_meta else fake(tensor)

    modes = {each: each.training for each in module.modules()}
    tracker = ModuleTracker()
    lister = _Lister(model, tracker)
    token = _MODEL.set(model)
    try:
        module.train(train)
        with (
            mode,
            mock.patch("torch.nn.functional.scaled_dot_product_attention", lister.attention),
            torch.set_grad_enabled(train),
            tracker,
            _Values() if keep_values else nullcontext(),
            lister,
        ):
            state = {
                name: fake(x) for name, x in (*module.named_parameters(), *module.named_buffers())
            }
            args, kwargs = tree_map_only(torch.Tensor, argument, (tuple(args), dict(kwargs)))
            with torch.autocast("cpu", autocast) if autocast else nullcontext():
                outputs = torch.func.functional_call(module, state, args, kwargs)
            if train:
                _backward(outputs)
    finally:
        _MODEL.reset(token)
        for each, was_training in modes.items():
            each.training = was_training


def uncovered_linear(what: str, outputs: int, x: Any) -> Any:
    """Stands for a linear layer that calls neither library. It works only within `trace`."""
    _MODEL.get().pass_over(what, flops=2 * x.numel() * outputs)
    return x.new_empty(*x.shape[:-1], outputs)


class Calling(torch.nn.Module):  # type: ignore[misc]
    """Lets `trace` follow any function of some modules. Their layers keep their names."""

    def __init__(self, function: Callable[..., Any], parts: Mapping[str, Any]) -> None:
        super().__init__()
        self.forward = function
        for name, part in parts.items():
            self.add_module(name, part)


def _backward(outputs: Any) -> None:
    """From the loss if the module returns one, or else from all that it returns."""
    tensors = [x for x in tree_leaves(outputs) if getattr(x, "requires_grad", False)]
    if not tensors:
        raise ValueError("nothing that the module returns needs a gradient")
    roots = [x for x in tensors if x.dim() == 0] or tensors
    torch.autograd.backward(roots, [torch.empty_like(x) for x in roots])
