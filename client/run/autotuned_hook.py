"""Starts each framework's hook, once the program imports that framework.

This lives in the user's program, in any Python. So it needs only the standard library, and imports
little until then. No exception may leave it.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.realpath(__file__))
_SOCKET = os.path.join(os.environ.get("AUTOTUNED_RUN", "/nonexistent"), "socket")
# Maps each module to the folder beside this file whose `start` is called after its import.
_HOOKS = {
    "jax": "xla",
    "triton.runtime.autotuner": "tuners",
    "torch._inductor.runtime.triton_heuristics": "tuners",
    "torch._inductor.compile_worker.subproc_pool": "tuners",
    "torch._inductor.select_algorithm": "tuners",
    "helion.autotuner": "tuners",
}


def install() -> None:
    """For a process that has imported none of the frameworks yet."""
    sys.meta_path.insert(0, _ImportWatcher())


def _start(imported: str) -> None:
    from importlib import util

    folder = _HOOKS[imported]
    try:
        name = f"autotuned_{folder}"
        if name not in sys.modules:
            path = os.path.join(_HERE, folder, "__init__.py")
            spec: Any = util.spec_from_file_location(name, path)
            sys.modules[name] = util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        sys.modules[name].start(imported)
    except Exception as error:
        note(f"{imported.partition('.')[0]} goes on without the daemon: {error!r}")


class _ImportWatcher:
    def __init__(self) -> None:
        self.awaited = set(_HOOKS)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.awaited:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        # A loader with a path serves this module alone.
        if not hasattr(getattr(spec, "loader", None), "path"):
            return spec
        execute = spec.loader.exec_module

        def execute_and_start(module: Any) -> None:
            execute(module)
            if name in self.awaited:
                self.awaited.remove(name)
                _start(name)

        spec.loader.exec_module = execute_and_start
        return spec


def ask(request: dict[str, Any], wait: bool = True) -> Any:
    """Sends a RunRequest of run.proto. Returns its RunReply, or None if the run has ended."""
    import json
    import socket

    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(30)
            connection.connect(_SOCKET)
            # Once the run has ended, anyone can make a folder of its name.
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            if int.from_bytes(peer[4:8], sys.byteorder) != os.geteuid():
                return None
            connection.sendall(json.dumps(request).encode(), socket.MSG_NOSIGNAL)
            connection.shutdown(socket.SHUT_WR)
            if not wait:
                return None
            with connection.makefile("rb") as reply:
                return json.loads(reply.read())
    except Exception:
        return None


def note(text: str) -> None:
    """It is printed once, however many processes send it."""
    ask({"note": text})
