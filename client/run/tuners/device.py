"""Describes the devices that a program tunes on, and tells whether others are using one.

A device goes by PyTorch's name for it, such as "cuda:0" or "cpu".
"""

from __future__ import annotations

import functools
import os
import re
import sys
import time
from collections.abc import Callable
from typing import Any

# A GPU gives each busy process turns of about 2 ms, and an idle one answers within 0.02 ms.
_PROBE_S = 0.008
_LONG_WAIT_S = 0.0005
_BUSY_SHARE = 0.3


def current_gpu() -> str:
    return f"cuda:{sys.modules['torch'].cuda.current_device()}"


def gpus() -> dict[str, Any]:
    """Returns each NVIDIA GPU as a Device of result.proto, or none if CUDA has not been started.

    Starting it here would break a program that forks later, and Inductor's compile workers.
    """
    torch = sys.modules.get("torch")
    if torch is None or torch.version.cuda is None or not torch.cuda.is_initialized():
        return {}
    found = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return {
        f"cuda:{index}": {
            "name": gpu.name,
            "compute_capability": 10 * gpu.major + gpu.minor,
            "core_count": gpu.multi_processor_count,
            "l2_bytes": gpu.L2_cache_size,
            "memory_bytes": gpu.total_memory,
        }
        for index, gpu in enumerate(found)
    }


def cpu() -> dict[str, Any]:
    with open("/proc/cpuinfo") as info:
        first = info.read(4096)
    name, family, model = (
        re.findall(rf"(?m)^{field}\s*: (.*)", first)[0]
        for field in ("model name", "cpu family", "model")
    )
    threads = sys.modules["torch"].get_num_threads()
    return {"cpu": {"name": f"{name} ({family}/{model})", "core_count": threads}}


def is_capturing(device: str) -> bool:
    return device != "cpu" and bool(sys.modules["torch"].cuda.is_current_stream_capturing())


def is_busy(device: str) -> bool:
    """Returns whether another process is using the device. One sign of that may be chance."""
    probe = _cpu_is_busy if device == "cpu" else lambda: _gpu_is_busy(device)
    return probe() and probe()


def _gpu_is_busy(device: str) -> bool:
    """Launches tiny kernels, and measures how much of the time they wait for their turn."""
    torch = sys.modules["torch"]
    with torch.cuda.device(device):
        cell, done = torch.empty(1, device=device), torch.cuda.Event()
        cell.fill_(1)
        torch.cuda.synchronize()
        now = _clock()
        waited_s, start = 0.0, now()
        while (launched := now()) - start < _PROBE_S:
            cell.fill_(1)
            done.record()
            while not done.query():
                pass
            if (took_s := now() - launched) > _LONG_WAIT_S:
                waited_s += took_s
    return waited_s > _BUSY_SHARE * (launched - start)


@functools.cache
def _clock() -> Callable[[], float]:
    """The probe spins while it waits, so its thread's own clock leaves out a busy host's delays.

    Under gVisor that clock moves in steps that are too long for it.
    """
    return time.thread_time if len({time.thread_time() for _ in range(20)}) > 10 else time.monotonic


def _cpu_is_busy() -> bool:
    """Returns whether too few of the process's cores are idle for PyTorch's threads."""
    cores = os.sched_getaffinity(0)

    def idle_s() -> float:
        with open("/proc/stat") as stat:
            rows = re.findall(r"(?m)^cpu(\d+) \d+ \d+ \d+ (\d+) (\d+)", stat.read())
        ticks = sum(int(idle) + int(io) for core, idle, io in rows if int(core) in cores)
        return ticks / os.sysconf("SC_CLK_TCK")

    pause_s = 0.1
    # The program's own threads may still be spinning, which takes nothing from it.
    before = idle_s() + time.process_time()
    time.sleep(pause_s)
    free_cores = (idle_s() + time.process_time() - before) / pause_s
    return bool(free_cores < 0.7 * min(sys.modules["torch"].get_num_threads(), len(cores)))
