"""Prints the problems of a Hugging Face or an ONNX model, for `autotunectl tune model`."""

import argparse
import contextlib
import re
import sys
from collections.abc import Callable
from typing import Any

from autotuned._listing import Model

_MOST_SIZES = 1000
_TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32"}


def sizes(text: str, within: Callable[[int, int], list[int]] | None = None) -> list[int]:
    """From text such as "1,2,8..64:8". `within` picks the sizes of a range that has no step."""
    found: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,7})(?:\s*\.\.\s*(\d{1,7})(?::(\d{1,7}))?)?\s*", part)
        first, last, step = (int(n) if n else None for n in match.groups()) if match else (0, 0, 0)
        if not first or step == 0 or (last is not None and last < first):
            raise ValueError(f"{text!r} is not like 128, 1,8,64, 1..512 or 8..512:8")
        if last and within and not step:
            found += within(first, last)
        else:
            found += range(first, (last or first) + 1, step or 1)
        if len(found) > _MOST_SIZES:
            raise ValueError(f"{text!r} is more than the limit of {_MOST_SIZES} sizes")
    return sorted(set(found))


def _type(text: str) -> str:
    for short, long in _TYPES.items():
        if text.lower() in (short, long, short.replace("f", "fp", 1)):
            return short
    raise argparse.ArgumentTypeError(f"{text!r} is not f16, bf16 or f32")


def _refuse(given: Any, what: str, *names: str) -> None:
    if unused := [name for name in names if getattr(given, name)]:
        raise ValueError(f"--{unused[0].replace('_', '-')} is not for {what}")


def _one(text: str) -> int:
    first, *more = sizes(text)
    if more:
        raise ValueError(f"{text!r} must be one size here")
    return first


def _from_onnx(given: Any) -> Model:
    _refuse(given, "an ONNX file", "tp", "engine", "train", "autocast")
    from autotuned import onnx

    return onnx.problems(
        given.source,
        dims={name: _one(size) for name, _, size in (dim.rpartition("=") for dim in given.dim)},
        batch=_one(given.batch or "1"),
        tokens=_one(given.tokens) if given.tokens else None,
        dtype=given.dtype or "",
        channels_last=given.channels_last,
    )


def _from_hugging_face(given: Any) -> Model:
    _refuse(given, "a Hugging Face model", "dim")
    import torch

    from autotuned import huggingface

    source = given.source.removeprefix("hf:")
    dtype, autocast = (x and getattr(torch, _TYPES[x]) for x in (given.dtype, given.autocast))
    if given.engine == "vllm" or (not given.engine and (given.tp or ".." in given.tokens)):
        _refuse(given, "vLLM", "batch", "train", "autocast", "channels_last")
        tokens = sizes(given.tokens or "1..512", huggingface.graph_sizes)
        print(f"Listing the matmuls of vLLM, for {len(tokens)} sizes of a step.", file=sys.stderr)
        return huggingface.vllm_problems(
            source, tokens=tokens, tp=_one(given.tp or "1"), dtype=dtype
        )
    _refuse(given, "Transformers", "tp")
    return huggingface.problems(
        source,
        tokens=sizes(given.tokens or "128"),
        batch=sizes(given.batch or "1"),
        dtype=dtype,
        train=given.train,
        autocast=autocast,
        channels_last=given.channels_last,
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="autotunectl tune model", description=__doc__)
    parser.add_argument("source")
    for name in ("--tokens", "--batch", "--tp"):
        parser.add_argument(name, default="")
    parser.add_argument("--engine", choices=["transformers", "vllm"])
    parser.add_argument("--dtype", type=_type)
    parser.add_argument("--autocast", type=_type, choices=["f16", "bf16"])
    parser.add_argument("--dim", action="append", default=[])
    parser.add_argument("--train", action="store_true")
    parser.add_argument("--channels-last", action="store_true")
    given = parser.parse_args()
    is_onnx = given.source.lower().endswith(".onnx")
    try:
        with contextlib.redirect_stdout(sys.stderr):
            model = _from_onnx(given) if is_onnx else _from_hugging_face(given)
        if not model:
            raise ValueError(
                "; ".join(["it has no convolution or matmul to tune", *model.not_covered])
            )
    except ModuleNotFoundError as error:
        extra = "onnx" if is_onnx else "huggingface"
        print(f"{sys.executable} lacks {error.name}: install autotuned[{extra}]", file=sys.stderr)
        return 2
    except (OSError, ValueError) as error:
        # It may quote a name from the model's file.
        shown = (c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(error))
        print("".join(shown), file=sys.stderr)
        return 2
    print(*model.lines(), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
