#!/usr/bin/env python3
"""Times PyTorch, with cudnn.benchmark on, as the daemon times its candidates.

It reads the output of `autotunectl --json problems`, and prints trials for report.py. It takes
the forms in the GPU benchmark's files: plain 2-D convolutions and packed matmuls.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

DTYPES = {"F16": torch.float16, "BF16": torch.bfloat16, "F32": torch.float32}
SAMPLES = 200
# About a millisecond, in which the host queues the work.
HOLD_CYCLES = 2_000_000


def noise(shape: list[int], dtype: str, device: str) -> Any:
    return torch.empty(shape, device=device, dtype=DTYPES[dtype]).uniform_(-1, 1)


def convolution(conv: dict[str, Any], device: str) -> Callable[[], Any]:
    def each(field: str) -> list[int]:
        return [int(dimension[field]) for dimension in conv["spatial"]]

    def tensor(role: str, shape: list[int]) -> Any:
        last = conv[role]["minor_to_major"][-1] == 0 and conv[role]["minor_to_major"][1] != 2
        layout = torch.channels_last if last else torch.contiguous_format
        return noise(shape, conv[role]["type"], device).contiguous(memory_format=layout)

    n, c, k, groups = (
        int(conv[field]) for field in ("batch", "input_channels", "output_channels", "groups")
    )
    x = tensor("input", [n, c, *each("size")])
    w = tensor("filter", [k, c // groups, *each("window")])
    window = (each("stride"), each("pad_low"), each("dilation"))
    if conv["direction"] == "FORWARD":
        return lambda: torch.nn.functional.conv2d(x, w, None, *window, groups)
    sizes = [
        (size + 2 * pad - dilation * (taps - 1) - 1) // stride + 1
        for size, taps, stride, pad, dilation in zip(
            each("size"), each("window"), *window, strict=True
        )
    ]
    dy = tensor("output", [n, k, *sizes])
    wanted = [conv["direction"] == name for name in ("BACKWARD_INPUT", "BACKWARD_FILTER", "")]
    return lambda: torch.ops.aten.convolution_backward(
        dy, x, w, None, *window, False, [0, 0], groups, wanted
    )


def matmul(problem: dict[str, Any], device: str) -> Callable[[], Any]:
    # The canonical form is column-major, with the operands swapped.
    def operand(matrix: dict[str, Any], rows: int, columns: int) -> Any:
        if matrix["transpose"]:
            return noise([columns, rows], matrix["type"], device).t()
        return noise([rows, columns], matrix["type"], device)

    m, n, k = (int(problem[field]) for field in "nmk")
    a = operand(problem["b"], m, k)
    b = operand(problem["a"], k, n)
    return lambda: torch.mm(a, b)


def time_cold_us(run: Callable[[], Any]) -> float:
    l2_bytes = torch.cuda.get_device_properties(0).L2_cache_size
    flush = torch.empty(l2_bytes, dtype=torch.uint8, device="cuda")
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    samples = []
    for _ in range(SAMPLES):
        torch.cuda._sleep(HOLD_CYCLES)
        flush.zero_()
        start.record()
        run()
        stop.record()
        stop.synchronize()
        samples.append(1e3 * start.elapsed_time(stop))
    return float(statistics.median(samples))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help="the device model, as live_bench prints it")
    parser.add_argument("problems", type=Path)
    arguments = parser.parse_args()
    # The daemon's default numerics.
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    for line in arguments.problems.read_text(encoding="utf-8").splitlines():
        problem = json.loads(line)
        if "convolution" in problem:
            run = convolution(problem["convolution"], "cuda")
        else:
            run = matmul(problem["matmul"], "cuda")
        torch.cuda.synchronize()
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        trial = {"suite": arguments.suite, "problem": problem["name"], "rule": "PyTorch"}
        trial |= {"search_s": time.perf_counter() - start, "time_us": time_cold_us(run)}
        print(json.dumps(trial), flush=True)


if __name__ == "__main__":
    main()
