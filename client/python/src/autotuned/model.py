"""Prints the problems of a Hugging Face or an ONNX model, for `autotunectl tune model`."""

import argparse
import contextlib
import re
import sys
from collections.abc import Callable
from typing import Any

from autotuned._listing import Model

_MOST_SIZES = 1000
_LONGEST_REASON = 400
_FOR_PIPELINES = ("resolution", "steps", "guidance")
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


def image_sizes(text: str) -> list[tuple[int, int]]:
    """Heights and widths, from text such as "512,1024x768,256..1024:256". A width comes first."""
    found: list[tuple[int, int]] = []
    for part in text.split(",") if text else []:
        if match := re.fullmatch(r"\s*([1-9]\d{0,4})x([1-9]\d{0,4})\s*", part):
            found.append((int(match[2]), int(match[1])))
        elif re.fullmatch(r"\s*[1-9]\d{0,4}(\.\.\d{1,5}:\d{1,5})?\s*", part):
            found += [(side, side) for side in sizes(part)]
        else:
            raise ValueError(f"{text!r} is not like 512, 512,1024x768 or 512..1024:256")
    return list(dict.fromkeys(found))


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
    _refuse(given, "an ONNX file", "image_size", "seconds", *_FOR_PIPELINES)
    from autotuned import onnx

    return onnx.problems(
        given.source,
        dims={name: _one(size) for name, _, size in (dim.rpartition("=") for dim in given.dim)},
        batch=_one(given.batch or "1"),
        tokens=_one(given.tokens) if given.tokens else None,
        dtype=given.dtype or "",
        channels_last=given.channels_last,
    )


def _from_diffusers(given: Any, source: str, dtype: Any, autocast: Any) -> Model:
    _refuse(given, "a pipeline", "tokens", "tp", "engine", "train", "seconds")
    from autotuned import diffusers

    if given.guidance and not re.fullmatch(r"\d+(\.\d*)?", given.guidance):
        raise ValueError(f"--guidance {given.guidance!r} is not a number like 0 or 7.5")
    return diffusers.problems(
        source,
        resolutions=image_sizes(given.resolution or given.image_size),
        batch=sizes(given.batch or "1"),
        steps=_one(given.steps) if given.steps else None,
        guidance=float(given.guidance) if given.guidance else None,
        dtype=dtype,
        autocast=autocast,
        channels_last=given.channels_last,
    )


def _from_hugging_face(given: Any) -> Model:
    _refuse(given, "a Hugging Face model", "dim")
    import torch

    from autotuned import huggingface
    from autotuned._checkpoint import Checkpoint

    source = given.source.removeprefix("hf:")
    dtype, autocast = (x and getattr(torch, _TYPES[x]) for x in (given.dtype, given.autocast))
    checkpoint = Checkpoint.at(source)
    if "model_type" not in checkpoint.config and (
        "_class_name" in checkpoint.config or checkpoint.read("model_index.json")
    ):
        return _from_diffusers(given, source, dtype, autocast)
    _refuse(given, "a model of Transformers", *_FOR_PIPELINES)
    images = image_sizes(given.image_size)
    if given.engine == "vllm" or (not given.engine and (given.tp or ".." in given.tokens)):
        _refuse(given, "vLLM", "batch", "train", "autocast", "channels_last", "seconds")
        tokens = sizes(given.tokens or "1..512", huggingface.graph_sizes)
        steps = f"{len(tokens)} sizes" if len(tokens) > 1 else "one size"
        print(f"Listing the matmuls of vLLM, for {steps} of a step.", file=sys.stderr)
        return huggingface.vllm_problems(
            source, tokens=tokens, tp=_one(given.tp or "1"), image_sizes=images, dtype=dtype
        )
    _refuse(given, "Transformers", "tp")
    return huggingface.problems(
        source,
        tokens=sizes(given.tokens or "128"),
        batch=sizes(given.batch or "1"),
        image_sizes=images,
        seconds=sizes(given.seconds) if given.seconds else (),
        dtype=dtype,
        train=given.train,
        autocast=autocast,
        channels_last=given.channels_last,
    )


def _say(text: str) -> None:
    """It may quote a name from the model's file, so control characters are escaped."""
    shown = (c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    print("".join(shown), file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(prog="autotunectl tune model", description=__doc__)
    parser.add_argument("source")
    for name in ("tokens", "batch", "tp", "image-size", "seconds", *_FOR_PIPELINES):
        parser.add_argument(f"--{name}", default="")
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
        extra = "onnx" if is_onnx else "diffusers" if error.name == "diffusers" else "huggingface"
        print(f"{sys.executable} lacks {error.name}: install autotuned[{extra}]", file=sys.stderr)
        return 2
    except (OSError, ValueError) as error:
        _say(str(error))
        return 2
    except Exception as error:
        # The frameworks raise errors of every kind for a config or a size that they cannot take.
        reason = " ".join(str(error).split())[:_LONGEST_REASON]
        _say(f"the model cannot be built or followed ({type(error).__name__}: {reason})")
        _say("Check its files and the sizes, or record a run of it.")
        return 2
    for note in model.notes:
        _say(note)
    print(*model.lines(), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
