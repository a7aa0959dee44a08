"""A program that knows nothing of autotuned, and has one kernel for each of the other tuners.

    python tuners_program.py triton inductor maxautotune helion

For each tuner that it is given, it prints a line of JSON: the pick, whether anything was timed, and
how many kernels were compiled. Give it empty caches, through TORCHINDUCTOR_CACHE_DIR and
TRITON_CACHE_DIR. Helion is left out if it is missing, or needs a newer PyTorch.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import triton
import triton.language as tl

if "helion" in sys.argv:
    try:
        import helion
        import helion.language as hl
    except ImportError:
        sys.argv.remove("helion")

Outcome = tuple[str, bool]
timed: list[bool] = []


def count_and_time(call: Callable[[], None], quantiles: Any) -> Any:
    timed.append(True)
    return triton.testing.do_bench(call, warmup=2, rep=10, quantiles=quantiles)


@triton.autotune(  # type: ignore[misc]
    [triton.Config({"BLOCK": 128 << i}, num_warps=w) for i in range(3) for w in (2, 4)],
    key=["size"],
    do_bench=count_and_time,
)
@triton.jit  # type: ignore[misc]
def double(source: tl.tensor, target: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, 2 * tl.load(source + at, at < size), at < size)


def with_triton() -> Outcome:
    x = torch.ones(1 << 20, device="cuda")
    double[lambda meta: (x.numel() // meta["BLOCK"],)](x, torch.empty_like(x), x.numel())
    return str(double.best_config), bool(timed)


def compiled(function: Any, *sizes: tuple[int, int], **options: Any) -> tuple[list[Any], bool]:
    """Runs the function under Inductor. Returns the kernels that ran, and whether any was timed."""
    from torch._inductor.codecache import PyCodeCache

    known = len(PyCodeCache.modules)
    inputs = [torch.ones(size, device="cuda", dtype=torch.float16) for size in sizes]
    read_time = torch.cuda.Event.elapsed_time
    with mock.patch.object(
        torch.cuda.Event, "elapsed_time", autospec=True, side_effect=read_time
    ) as timer:
        torch.compile(function, options=options)(*inputs)
    graph = next(module for module in PyCodeCache.modules[known:] if hasattr(module, "call"))
    kernels = [each for each in vars(graph).values() if getattr(each, "launchers", None)]
    return kernels, timer.called


def with_inductor() -> Outcome:
    kernels, was_timed = compiled(lambda x: x.sin() + 1, (1024, 1024))
    return str(kernels[0].launchers[0].config), was_timed


def with_max_autotune() -> Outcome:
    options = {"max_autotune_gemm": True, "max_autotune_gemm_backends": "TRITON"}
    options |= {"test_configs.max_mm_configs": 3, "shape_padding": False}
    kernels, was_timed = compiled(torch.mm, (256, 128), (128, 512), **options)
    return str(kernels[0].inductor_meta["config_args"]), was_timed


def halve(x: torch.Tensor) -> torch.Tensor:
    result = torch.empty_like(x)
    for tile in hl.tile(x.size(0)):
        result[tile] = x[tile] / 2
    return result


def with_helion() -> Outcome:
    # The search is cut short, and the rehearsal card computes nothing that could be checked.
    kernel = helion.kernel(
        halve,
        autotune_effort="quick",
        autotune_accuracy_check=False,
        autotune_precompile=None,
        autotune_baseline_fn=lambda x: x / 2,
        autotune_benchmark_subprocess=False,
    )
    inputs = (torch.ones(1 << 20, device="cuda"),)
    config = kernel.autotune(inputs, force=False, initial_population=3, copies=1, max_generations=0)
    kernel(*inputs)
    return json.dumps(dict(config), sort_keys=True), not helion._utils.counters["autotune"][
        "cache_hit"
    ]


def count_binaries() -> int:
    folders = {os.environ["TORCHINDUCTOR_CACHE_DIR"], os.environ["TRITON_CACHE_DIR"]}
    return len({path.parent.name for folder in folders for path in Path(folder).rglob("*.cubin")})


def main() -> None:
    tuners = {
        "triton": with_triton,
        "inductor": with_inductor,
        "maxautotune": with_max_autotune,
        "helion": with_helion,
    }
    for name in sys.argv[1:]:
        before, start = count_binaries(), time.monotonic()
        pick, was_timed = tuners[name]()
        facts = {"pick": pick, "timed": was_timed, "compiled": count_binaries() - before}
        print(json.dumps({"tuner": name, **facts, "seconds": time.monotonic() - start}), flush=True)


if __name__ == "__main__":
    main()
