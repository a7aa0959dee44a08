"""xla_program.py OUT [OPTION VALUE]: compiles and runs a small model with JAX.

It writes OUT.hlo and OUT.npz, and prints its times. Where OUT's folder has the outputs of XLA's own
tuning, it also prints how far these are from those.
"""

import ctypes
import json
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy

OPTIONS: dict[str, Any] = {
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_use_new_autotune_cache_format": False,
}
SHAPES = [
    (32, 56, 56, 256),
    (1, 1, 256, 64),
    (3, 3, 64, 64),
    (1, 1, 64, 256),
    (64,),
    (32, 512, 64),
    (5, 64, 64),
    (512, 4096),
    (4096, 4096),
]


def conv(x: Any, w: Any) -> Any:
    space = "HW"[: x.ndim - 2]
    labels = (f"N{space}C", f"{space}IO", f"N{space}C")
    return jax.lax.conv_general_dilated(x, w, (1,) * len(space), "SAME", dimension_numbers=labels)


def block(x: Any, reduce: Any, middle: Any, expand: Any) -> Any:
    y = conv(jnp.tanh(conv(jnp.tanh(conv(x, reduce)), middle)), expand)
    return jnp.square(x + y).astype(jnp.float32).sum() / 1024


def step(
    x: Any, reduce: Any, middle: Any, expand: Any, bias: Any, line: Any, taps: Any, a: Any, b: Any
) -> list[Any]:
    """A ResNet block's gradients, a fused convolution, a 1-D one, and a matmul."""
    gradients = jax.grad(block, (0, 1, 2, 3))(x, reduce, middle, expand)
    return [*gradients, jax.nn.relu(conv(x[..., :64], middle) + bias), conv(line, taps), a @ b]


def loaded_cublaslt() -> str:
    paths = re.findall(r"/.*/libcublasLt\.so\S*", Path("/proc/self/maps").read_text())
    version = ctypes.CDLL(paths[0]).cublasLtGetVersion() if paths else 0
    return f"cublaslt={version // 10000}.{version // 100 % 100}.{version % 100}"


def main(out: Path, option: list[str]) -> None:
    random = numpy.random.default_rng(0)
    arguments = [jnp.asarray(random.standard_normal(shape) / 16, jnp.float16) for shape in SHAPES]
    lowered = jax.jit(step).lower(*arguments)
    start = time.perf_counter()
    compiled = lowered.compile(OPTIONS | dict(zip(option[::2], option[1::2], strict=True)))
    figures = {"compile_s": time.perf_counter() - start}
    out.with_suffix(".hlo").write_text(compiled.as_text())

    times = []
    for _ in range(100):
        start = time.perf_counter()
        outputs = jax.block_until_ready(compiled(*arguments))
        times.append(time.perf_counter() - start)
    figures["step_us"] = 1e6 * statistics.median(times)

    samples = [
        numpy.asarray(output, numpy.float32).ravel()[:: output.size // 20_000 | 1]
        for output in outputs
    ]
    numpy.savez(out.with_suffix(".npz"), *samples)
    reference = numpy.load(out.with_name("own.npz")).values()
    errors = [
        numpy.abs(ours - theirs).max() / numpy.abs(theirs).max()
        for ours, theirs in zip(samples, reference, strict=True)
    ]
    figures["error"] = float(numpy.max(errors))
    print(json.dumps(figures))
    out.with_suffix(".cublaslt").write_text(loaded_cublaslt())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
