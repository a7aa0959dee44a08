"""Lets the tuners of Triton, Inductor and Helion share their picks through `autotunectl run`.

Each tuner has one adapter in this package, and exchange.py holds what they have in common. All of
it lives in the user's program, so a fault here must leave the tuner to work by itself.
"""

from __future__ import annotations

import importlib
import sys

# Maps a module of a tuner to its adapter, and to the function there that takes the module.
_ADAPTERS = {
    "triton.runtime.autotuner": ("triton", "install"),
    "torch._inductor.runtime.triton_heuristics": ("inductor", "install"),
    "torch._inductor.compile_worker.subproc_pool": ("inductor", "install_in_workers"),
    "torch._inductor.select_algorithm": ("max_autotune", "install"),
    "helion.autotuner": ("helion", "install"),
}


def start(imported: str) -> None:
    adapter, function = _ADAPTERS[imported]
    getattr(importlib.import_module(f".{adapter}", __name__), function)(sys.modules[imported])
