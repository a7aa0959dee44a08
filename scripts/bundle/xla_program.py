"""Compiles and runs a small model with JAX.

It writes the compiled module to OUT.hlo, samples of the outputs to OUT.npz, and its figures to
OUT.json.
"""

import argparse
import ctypes
import json
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy

OPTIONS: dict[str, Any] = {
    "xla_gpu_enable_triton_gemm": False,
    # XLA's own kernels are then the same in every run, so a gain is the library calls' alone.
    "xla_gpu_experimental_enable_fusion_autotuner": False,
}
# The older cache logs its keys, and takes a file of results. `autotunectl run` needs the newer one.
OLDER_CACHE = {"xla_gpu_use_new_autotune_cache_format": False}
BATCHES = 20
STEPS_IN_BATCH = 20

Arrays = dict[str, Any]


def make_inputs(small: bool) -> Arrays:
    batch, side, length, tokens, width = (2, 8, 32, 32, 256) if small else (32, 56, 512, 512, 4096)
    shapes = {
        "x": (batch, side, side, 256),
        "reduce": (1, 1, 256, 64),
        "middle": (3, 3, 64, 64),
        "expand": (1, 1, 64, 256),
        "bias": (64,),
        "line": (batch, length, 64),
        "taps": (5, 64, 64),
        "a": (tokens, width),
        "b": (width, width),
    }
    random = numpy.random.default_rng(0)
    return {
        name: jax.device_put((random.standard_normal(shape) / 16).astype(numpy.float16))
        for name, shape in shapes.items()
    }


def conv(x: Any, w: Any) -> Any:
    space = "HW"[: x.ndim - 2]
    labels = (f"N{space}C", f"{space}IO", f"N{space}C")
    return jax.lax.conv_general_dilated(x, w, (1,) * len(space), "SAME", dimension_numbers=labels)


def block(v: Arrays) -> Any:
    y = conv(jnp.tanh(conv(jnp.tanh(conv(v["x"], v["reduce"])), v["middle"])), v["expand"])
    return jnp.square(v["x"] + y).astype(jnp.float32).sum() / 1024


def matmul(v: Arrays) -> Arrays:
    return {"product": v["a"] @ v["b"]}


def model(v: Arrays) -> Arrays:
    """A ResNet block's gradients, a fused convolution, a 1-D one, and a matmul."""
    return {
        **jax.grad(block)({name: v[name] for name in ("x", "reduce", "middle", "expand")}),
        "fused": jax.nn.relu(conv(v["x"][..., :64], v["middle"]) + v["bias"]),
        "line": conv(v["line"], v["taps"]),
        **matmul(v),
    }


def time_step_us(step: Callable[[], Arrays]) -> float:
    """Steps are queued one behind another, as in training, so that dispatch hides behind them."""
    times = []
    for _ in range(BATCHES):
        start = time.perf_counter()
        for _ in range(STEPS_IN_BATCH):
            outputs = step()
        jax.block_until_ready(outputs)
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times) / STEPS_IN_BATCH


def largest_error(samples: Arrays, reference: Arrays) -> float:
    """As a share of each output's largest value. It is NaN if either side holds one."""
    errors = [
        numpy.abs(ours - reference[name]).max() / numpy.abs(reference[name]).max()
        for name, ours in samples.items()
    ]
    return float(numpy.max(errors))


def loaded_cublaslt() -> str:
    paths = re.findall(r"/.*/libcublasLt\.so\S*", Path("/proc/self/maps").read_text())
    version = ctypes.CDLL(paths[0]).cublasLtGetVersion() if paths else 0
    return f"{version // 10000}.{version // 100 % 100}.{version % 100}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--small", action="store_true", help="cut the shapes down")
    parser.add_argument("--matmul", action="store_true", help="leave the convolutions out")
    parser.add_argument("--time", action="store_true", help="run many steps, and not just one")
    parser.add_argument("--own-cache", action="store_true", help="leave XLA's cache as it is")
    parser.add_argument("--results", help="autotuning results for XLA to load")
    parser.add_argument("--reference", type=Path, help="another run's OUT.npz, to compare with")
    arguments = parser.parse_args()
    out: Path = arguments.out

    inputs = make_inputs(arguments.small)
    lowered = jax.jit(matmul if arguments.matmul else model).lower(inputs)
    results = {"xla_gpu_load_autotune_results_from": arguments.results} if arguments.results else {}
    cache = OLDER_CACHE if jax.__version_info__ >= (0, 11) and not arguments.own_cache else {}
    start = time.perf_counter()
    compiled = lowered.compile(OPTIONS | cache | results)
    figures: dict[str, Any] = {"compile_s": time.perf_counter() - start}
    out.with_suffix(".hlo").write_text(compiled.as_text())

    samples = {
        name: numpy.asarray(output).ravel()[:: output.size // 20_000 | 1].astype(numpy.float32)
        for name, output in compiled(inputs).items()
    }
    numpy.savez(out.with_suffix(".npz"), **samples)
    figures["usable"] = all(numpy.isfinite(x).all() and x.any() for x in samples.values())
    if arguments.reference:
        figures["error"] = largest_error(samples, numpy.load(arguments.reference))
    if arguments.time:
        figures["step_us"] = time_step_us(lambda: compiled(inputs))
    figures["cublaslt"] = loaded_cublaslt()
    out.with_suffix(".json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
