"""Links the hook for JAX to `autotunectl run`.

Once it is installed, this is the package that holds _jax_hook.py of the Python client.
"""

import importlib
from typing import Any

from autotuned_hook import ask, note


class RelayError(Exception):
    def __init__(self, error: str, code: str) -> None:
        super().__init__(error)
        self.code = code


def start(imported: str) -> None:
    hook = importlib.import_module("._jax_hook", __name__)

    def send(request: dict[str, Any]) -> Any:
        reply = ask(request)
        if reply is None:
            raise RelayError("`autotunectl run` does not answer", "UNAVAILABLE")
        if "error_code" in reply:
            raise RelayError(reply.get("error", ""), reply["error_code"])
        return reply

    def call(method: str, request: dict[str, Any]) -> Any:
        field = {"LookupXla": "lookup_xla", "PushXla": "push_xla"}[method]
        return send({field: request})[field]

    def tell(name: str, outcome: Any) -> None:
        note(f"{name}: {outcome}")
        send(
            {"xla_compiled": {part: getattr(outcome, part) for part in ("ours", "shared", "left")}}
        )

    def warn(text: str) -> None:
        note(f"JAX compiles without the daemon: {text}")

    has_build_id = send({"get_options": True}).get("has_build_id", False)
    settings = hook.Settings(call, tell, warn, "queue", has_build_id=has_build_id)
    if hook.install(settings):
        hook.everywhere.append(settings)
