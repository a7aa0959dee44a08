"""Problems, as the JSON form of autotune.v1.Problem. The daemon validates them.

Further arguments, and the values of all, may be spelt as on the command line or as in the API. A
wrong one raises ValueError.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from autotuned import _spelling

Problem = Mapping[str, Any]
DataType = Literal["f16", "bf16", "f32", "f64", "s8", "f8e4m3", "f8e5m2", "c64", "c128"]


def matmul(m: int, n: int, k: int, *, dtype: Any = "f32", name: str = "", **fields: Any) -> Problem:
    """Row-major D[m,n] = A[m,k] x B[k,n]. `fields` are such as trans_b or epilogue."""
    given = {"m": m, "n": n, "k": k, "dtype": dtype, **fields}
    return {
        "name": name,
        "row_major_matmul": _spelling.message("RowMajorMatmul", "a matmul", given),
    }


def convolution(
    batch: int,
    input_channels: int,
    output_channels: int,
    size: Sequence[int],
    window: int | Sequence[int],
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    dtype: Any = "f32",
    channels_last: bool = True,
    direction: str = "forward",
    name: str = "",
    **fields: Any,
) -> Problem:
    """`size` is the input's, such as (56, 56). `fields` are such as groups, layout or activation."""
    padding = fields.pop("pad", padding)
    if not hasattr(size, "__len__") or isinstance(padding, str):
        raise ValueError("size needs a number for each dimension, and padding one or as many")
    columns = {"size": size, "window": window, "stride": stride, "dilation": dilation}
    for column, values in (columns | {"padding": padding}).items():
        if isinstance(values, Sequence) and len(values) != len(size):
            raise ValueError(f"{column} has {len(values)} values, and size has {len(size)}")
    columns |= {"pad_low": padding, "pad_high": padding}
    rows = zip(
        *(c if isinstance(c, Sequence) else [c] * len(size) for c in columns.values()), strict=True
    )
    form = {
        "direction": direction,
        "batch": batch,
        "input_channels": input_channels,
        "output_channels": output_channels,
        "spatial": [_part("Dimension", dict(zip(columns, row, strict=True))) for row in rows],
    }
    fields = {"dtype": dtype, "layout": "nhwc" if channels_last else "nchw", **fields}
    for tensor, prefix in {"input": "", "filter": "filter_", "output": "output_"}.items():
        own = {"dtype": fields.pop(f"{prefix}dtype")} if f"{prefix}dtype" in fields else {}
        if text := fields.pop(f"{prefix}layout", ""):
            own["minor_to_major"] = _spelling.layout(f"{prefix}layout", text, len(size) + 2)
        form |= {tensor: _part("Tensor", own)} if own else {}
    names = ("activation", "leaky_slope", "result_scale", "side_scale")
    fusion = _part("Fusion", {name: fields.pop(name) for name in names if name in fields})
    plain = {"activation": "NONE", "leaky_slope": 0.01, "result_scale": 1, "side_scale": 0}
    if fields.pop("bias", False) or plain | fusion != plain:
        form["fusion"] = plain | fusion
    whole = _spelling.message("Convolution", "a convolution", form | fields)
    return {"name": name, "convolution": whole}


def _part(kind: str, given: Mapping[str, Any]) -> dict[str, Any]:
    return _spelling.message(f"Convolution.{kind}", "a convolution", given)
