"""What the running XLA files its results under, and which cuBLASLt it has.

XLA tells its device string and key version only in a log that must be turned on before it loads.
So this module, run as a program, compiles one small convolution with that log on, and no GPU.
"""

import ctypes
import functools
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import topologies

# Later releases default to a format whose files nothing else can write.
OLD_CACHE_FORMAT: dict[str, Any] = (
    {"xla_gpu_use_new_autotune_cache_format": False} if jax.__version_info__ >= (0, 11) else {}
)


def _array_on(device: Any, *shape: int) -> Any:
    sharding = jax.sharding.NamedSharding(
        jax.sharding.Mesh([device], "x"), jax.sharding.PartitionSpec()
    )
    return jax.ShapeDtypeStruct(shape, jnp.float16, sharding=sharding)


def _target_config(device: Any) -> str:
    # No persistent cache has this program, so XLA does compile it and write the dump.
    unique = jax.jit(lambda x: x * random.SystemRandom().random() + jnp.int32(os.getpid()))
    with tempfile.TemporaryDirectory() as folder:
        unique.lower(_array_on(device, 2)).compile({"xla_dump_to": folder})
        for path in Path(folder).rglob("*gpu_target_config.pbtxt"):
            return path.read_text()
    raise RuntimeError(f"XLA gave no GPU target config for {device}; is it an NVIDIA GPU?")


@functools.cache
def key_of(device: Any) -> dict[str, Any]:
    """An XlaKey in its JSON form, without the HLO."""
    logging = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "autotuner_cache=2"}
    no_accelerator = {
        "JAX_PLATFORMS": "cpu",
        "TPU_SKIP_MDS_QUERY": "1",
        "JAX_ENABLE_COMPILATION_CACHE": "0",
        "XLA_FLAGS": "",
    }
    probe = subprocess.run(
        [sys.executable, "-m", __name__],
        input=_target_config(device),
        env=os.environ | logging | no_accelerator,
        capture_output=True,
        text=True,
    )
    found = re.search(r"<key model='(.*?)', hlo='.*?', version=(\d+)>", probe.stderr, re.DOTALL)
    if found is None:
        raise RuntimeError(
            f"JAX {jax.__version__} did not log its autotuning key:\n{probe.stderr[-2000:]}"
        )
    return {"device": found[1], "version": int(found[2])}


def cublaslt_version() -> dict[str, str]:
    """Of the one that this process has loaded; empty if there is none."""
    loaded = re.search(r"/.*/libcublasLt\.so\S*", Path("/proc/self/maps").read_text())
    if loaded is None:
        return {}
    parts = [ctypes.c_int() for _ in range(3)]
    for index, part in enumerate(parts):
        ctypes.CDLL(loaded[0]).cublasLtGetProperty(index, ctypes.byref(part))
    return {"cublaslt": ".".join(str(part.value) for part in parts)}


def _compile_a_convolution(target_config: str) -> None:
    topology = topologies.get_topology_desc(
        platform="cuda", topology="1x1x1", target_config=target_config
    )
    x = _array_on(topology.devices[0], 8, 8, 8, 8)
    jax.jit(lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID")).lower(x, x).compile(OLD_CACHE_FORMAT)


if __name__ == "__main__":
    _compile_a_convolution(sys.stdin.read())
