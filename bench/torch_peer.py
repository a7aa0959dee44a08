#!/usr/bin/env python3
"""Times PyTorch, with its own tuners on, as the daemon times its candidates.

It reads the output of `autotunectl --json problems`, and prints a trial for report.py as each
problem is done. It takes plain 2-D convolutions and packed matmuls. It names any other problem on
standard error, goes on, and exits with 1.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

DTYPES = {"F16": torch.float16, "BF16": torch.bfloat16, "F32": torch.float32}
# By minor_to_major.
LAYOUTS = {(1, 3, 2, 0): torch.channels_last, (3, 2, 1, 0): torch.contiguous_format}
SAMPLES = 200
# About a millisecond, in which the host queues the work.
HOLD_CYCLES = 2_000_000

Fields = dict[str, Any]
Call = Callable[[], Any]


def refuse_if(features: dict[str, Any]) -> None:
    """Timing a problem without one of its features would flatter PyTorch."""
    if found := [name for name, present in features.items() if present]:
        raise ValueError(f"this benchmark cannot give PyTorch {' or '.join(found)}")


def refuse_numerics(problem: Fields, operands: list[Fields]) -> None:
    types = {operand["type"] for operand in operands}
    refuse_if(
        {
            f"the types {sorted(types)}": len(types) > 1 or not types <= DTYPES.keys(),
            f"sums in {problem['compute_type']}": problem["compute_type"] != "F32",
            "TF32": problem["allow_tf32"],
        }
    )


def noise(shape: list[int], dtype: str) -> Any:
    return torch.empty(shape, device="cuda", dtype=DTYPES[dtype]).uniform_(-1, 1)


def convolution(conv: Fields) -> Call:
    def each(field: str) -> list[int]:
        return [int(dimension[field]) for dimension in conv["spatial"]]

    tensors = [conv[role] for role in ("input", "filter", "output")]
    layout, *others = {tuple(tensor["minor_to_major"]) for tensor in tensors}
    refuse_numerics(conv, tensors)
    refuse_if(
        {
            "a layout other than NHWC or NCHW": others or layout not in LAYOUTS,
            "uneven padding": each("pad_low") != each("pad_high"),
            "a reversed window": conv["window_reversal"],
            "a fusion": "fusion" in conv,
        }
    )

    def tensor(shape: list[int]) -> Any:
        return noise(shape, conv["input"]["type"]).to(memory_format=LAYOUTS[layout])

    n, c, k, groups = (
        int(conv[field]) for field in ("batch", "input_channels", "output_channels", "groups")
    )
    x = tensor([n, c, *each("size")])
    w = tensor([k, c // groups, *each("window")])
    window = (each("stride"), each("pad_low"), each("dilation"))
    if conv["direction"] == "FORWARD":
        return lambda: torch.nn.functional.conv2d(x, w, None, *window, groups)
    sizes = [
        (size + 2 * pad - dilation * (taps - 1) - 1) // stride + 1
        for size, taps, stride, pad, dilation in zip(
            each("size"), each("window"), *window, strict=True
        )
    ]
    dy = tensor([n, k, *sizes])
    wanted = [conv["direction"] == "BACKWARD_INPUT", conv["direction"] == "BACKWARD_FILTER", False]
    return lambda: torch.ops.aten.convolution_backward(
        dy, x, w, None, *window, False, [0, 0], groups, wanted
    )


def matmul(problem: Fields) -> Call:
    a, b, d = (problem[name] for name in "abd")
    m, n, k = (int(problem[field]) for field in "mnk")
    refuse_numerics(problem, [a, b, d])
    packed = [k if a["transpose"] else m, n if b["transpose"] else k, m]
    refuse_if(
        {
            "a batch": int(problem["batch"]) > 1,
            "an epilogue": problem["epilogue"] != "NONE" or problem["accumulate"],
            "a row-major operand": any(x["order"] != "COLUMN_MAJOR" for x in (a, b, d)),
            "padded rows": [int(x["leading_dimension"]) for x in (a, b, d)] != packed,
        }
    )

    def operand(matrix: Fields, rows: int, columns: int) -> Any:
        if matrix["transpose"]:
            return noise([columns, rows], matrix["type"]).t()
        return noise([rows, columns], matrix["type"])

    # The canonical form is column-major, with the operands swapped.
    left, right = operand(b, n, k), operand(a, k, m)
    return lambda: torch.mm(left, right)


def use_the_daemons_numerics() -> None:
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False


def load_libraries() -> None:
    """So that the first problem's search is not charged for it."""
    torch.nn.functional.conv2d(noise([1, 8, 5, 5], "F16"), noise([8, 8, 3, 3], "F16"))
    torch.mm(noise([8, 8], "F16"), noise([8, 8], "F16"))


def turn_tuners_on(scratch: Path) -> None:
    torch.backends.cudnn.benchmark = True
    # A results file from an earlier run would stand in for the search.
    torch.cuda.tunable.set_filename(str(scratch / "tunableop.csv"))
    torch.cuda.tunable.enable()


def time_search_s(run: Call) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    run()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def time_cold_us(run: Call) -> float:
    l2_bytes = torch.cuda.get_device_properties(0).L2_cache_size
    # Reading twice its size evicts all of L2, and leaves no dirty lines to be written back.
    flush = torch.zeros(2 * l2_bytes // 4, dtype=torch.float32, device="cuda")
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    samples = []
    for _ in range(SAMPLES):
        torch.cuda._sleep(HOLD_CYCLES)
        flush.sum()
        start.record()
        run()
        stop.record()
        stop.synchronize()
        samples.append(1e3 * start.elapsed_time(stop))
    return float(statistics.median(samples))


def print_trial(suite: str, problem: Fields) -> bool:
    """Returns whether there was one."""
    try:
        is_conv = "convolution" in problem
        run = convolution(problem["convolution"]) if is_conv else matmul(problem["matmul"])
        figures = {"search_s": time_search_s(run), "time_us": time_cold_us(run)}
    except (ValueError, RuntimeError) as error:
        print(f"{problem['name']}: {error}", file=sys.stderr)
        return False
    trial = {"suite": suite, "problem": problem["name"], "rule": "PyTorch"}
    print(json.dumps(trial | figures), flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help="the device model, as live_bench prints it")
    parser.add_argument("problems", type=Path)
    arguments = parser.parse_args()
    lines = arguments.problems.read_text(encoding="utf-8").splitlines()
    print(f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}", file=sys.stderr)
    use_the_daemons_numerics()
    load_libraries()
    with tempfile.TemporaryDirectory() as scratch:
        turn_tuners_on(Path(scratch))
        timed = [print_trial(arguments.suite, json.loads(line)) for line in lines]
    return int(not all(timed))


if __name__ == "__main__":
    sys.exit(main())
