"""Compiles a JAX function with the daemon's algorithms."""

import hashlib
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import jax

from autotuned import _xla
from autotuned.client import Answer, Client

_FOLDER = "xla_gpu_per_fusion_autotune_cache_dir"


@dataclass(frozen=True)
class Compiled:
    """Call it as the function."""

    #: JAX's own jax.stages.Compiled.
    executable: Any
    #: One for each library call. XLA has tuned the misses itself.
    answers: Sequence[Answer]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.executable(*args, **kwargs)


def compile(
    function: Callable[..., Any],
    *args: Any,
    client: Client | None = None,
    on_miss: Literal["tune", "queue", "heuristic", "skip"] = "tune",
    compiler_options: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> Compiled:
    """Compiles `function`, which may be jitted already, for arguments like these.

    XLA rewrites convolutions before it tunes them, so a first compilation, with tuning off, finds
    the real problems. It warns of each call that the daemon fails, or whose answer XLA passes over.
    Raises autotuned.Unavailable if no daemon answers.

    By default XLA makes most f16 and bf16 dots Triton fusions, which it tunes itself. With the
    compiler option xla_gpu_enable_triton_gemm=False they become cuBLASLt calls, for the daemon.
    """
    if on_miss not in ("tune", "queue", "heuristic", "skip"):
        raise ValueError(f"on_miss={on_miss!r} is not tune, queue, heuristic or skip")
    jitted: Any = function if hasattr(function, "lower") else jax.jit(function)
    lowered = jitted.lower(*args, **kwargs)
    options = {**(compiler_options or {}), **_xla.OLD_CACHE_FORMAT}
    # With JAX's own folder, XLA would load its earlier picks here, and then keep them.
    with tempfile.TemporaryDirectory() as empty:
        survey = lowered.compile(options | {"xla_gpu_autotune_level": 0, _FOLDER: empty})
    device = min(jax.tree.leaves(survey.output_shardings)[0].device_set, key=lambda d: int(d.id))
    key, libraries = _xla.key_of(device), _xla.cublaslt_version()

    with (
        nullcontext(client) if client else Client() as daemon,
        tempfile.TemporaryDirectory() as folder,
    ):
        request = {"module": survey.as_text(), "module_key": key, "reported_fusions": True}
        entries = daemon.lookup_xla(
            request | ({} if on_miss == "skip" else {on_miss: True}), libraries
        )
        files = {e["cache_file"]: e["result_text"] for e in entries if "result_text" in e}
        for name, text in files.items():
            (Path(folder) / Path(name).name).write_text(text)
        executable = lowered.compile(options | _taking(folder, files, options))
        request = {
            "module": executable.as_text(),
            "module_key": key,
            "heuristic": on_miss == "heuristic",
        }
        outcomes = daemon.lookup_xla(request, libraries)

    answers = [Answer.from_fields(e["answer"]) for e in entries if e["answer"].get("name")]
    _warn([f"{a.name}: {a.error}" for a in answers if a.error], "the daemon has no answer for")
    passed_over = [e for e in outcomes if e.get("cache_file") in files and not e.get("applied")]
    _warn([e["answer"]["name"] for e in passed_over], "XLA kept a result that it had already for")
    return Compiled(executable, answers)


def _taking(folder: str, files: Mapping[str, str], options: Mapping[str, Any]) -> dict[str, Any]:
    # JAX's caches leave the folder out of their key, and would return a program compiled with other
    # answers. Disabling a pass that does not exist changes that key, and nothing else.
    marker = "autotuned-" + hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]
    return {
        _FOLDER: folder,
        "xla_disable_hlo_passes": ",".join(
            filter(None, [options.get("xla_disable_hlo_passes"), marker])
        ),
    }


def _warn(calls: Sequence[str], what: str) -> None:
    if calls:
        warnings.warn(f"autotuned: {what} {len(calls)} calls, such as {calls[0]}", stacklevel=3)
