"""Problems, as the JSON form of autotune.v1.Problem. The daemon validates them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

Problem = Mapping[str, Any]
DataType = Literal["f16", "bf16", "f32", "f64", "s8", "f8e4m3", "f8e5m2", "c64", "c128"]


def matmul(
    m: int, n: int, k: int, *, dtype: DataType = "f32", name: str = "", **fields: Any
) -> Problem:
    """Row-major D[m,n] = A[m,k] x B[k,n]. `fields` are RowMajorMatmul's, such as transpose_b."""
    return {
        "name": name,
        "row_major_matmul": {"m": m, "n": n, "k": k, "type": dtype.upper(), **fields},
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
    dtype: DataType = "f32",
    channels_last: bool = True,
    direction: Literal["forward", "backward_input", "backward_filter"] = "forward",
    name: str = "",
    **fields: Any,
) -> Problem:
    """`size` is the input's, such as (56, 56). `fields` are Convolution's, such as groups."""
    columns = {
        "size": size,
        "window": window,
        "stride": stride,
        "dilation": dilation,
        "pad_low": padding,
        "pad_high": padding,
    }
    rows = zip(
        *(c if isinstance(c, Sequence) else [c] * len(size) for c in columns.values()), strict=True
    )
    spatial = list(range(len(size) + 1, 1, -1))
    layout = [1, *spatial, 0] if channels_last else [*spatial, 1, 0]
    form = {
        "direction": direction.upper(),
        "batch": batch,
        "input_channels": input_channels,
        "output_channels": output_channels,
        "spatial": [dict(zip(columns, row, strict=True)) for row in rows],
        "input": {"type": dtype.upper(), "minor_to_major": layout},
    }
    return {"name": name, "convolution": form | fields}
