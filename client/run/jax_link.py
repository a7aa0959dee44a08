"""Links the hook for JAX to `autotunectl run`.

Once it is installed, this is the package that holds _jax_hook.py of the Python client.
"""

import importlib
from collections.abc import Callable
from typing import Any


class RelayError(Exception):
    def __init__(self, error: str, code: str) -> None:
        super().__init__(error)
        self.code = code


def start(ask: Callable[[dict[str, Any]], Any], note: Callable[[str], None]) -> None:
    hook = importlib.import_module("._jax_hook", __name__)

    def call(method: str, request: dict[str, Any]) -> Any:
        reply = ask({"xla": method, "request": request})
        if reply is None:
            raise RelayError("`autotunectl run` does not answer", "UNAVAILABLE")
        if "error" in reply:
            raise RelayError(**reply)
        return reply["reply"]

    def tell(name: str, outcome: Any) -> None:
        note(f"{name}: {outcome}")
        call("Count", {"ours": outcome.ours, "shared": outcome.shared, "left": outcome.left})

    def warn(text: str) -> None:
        note(f"JAX compiles without the daemon: {text}")

    settings = hook.Settings(call, tell, warn, "queue", **call("Terms", {}))
    if hook.install(settings):
        hook.everywhere.append(settings)
