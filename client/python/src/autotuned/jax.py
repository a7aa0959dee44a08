"""Gives JAX programs the daemon's algorithms, and shares what XLA tunes itself."""

import functools
import importlib.metadata
import itertools
import logging
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import jax

from autotuned import _jax_hook
from autotuned._connection import message_of
from autotuned._jax_hook import Declined
from autotuned.client import Answer, Client, Error, answer_of

__all__ = ["Compiled", "Declined", "compile", "described_gpus", "enable", "jit"]

OnMiss = Literal["tune", "queue", "heuristic", "skip"]
# A call that does not wait for a tuning fails after this long.
_PATIENCE_S = 30

_LOG = logging.getLogger("autotuned")
_fresh = itertools.count(1)


def jit(
    fun: Callable[..., Any] | None = None,
    /,
    *,
    client: Client | None = None,
    on_miss: OnMiss = "tune",
    strict: bool = False,
    triton: bool = True,
    **options: Any,
) -> Any:
    """jax.jit, with the daemon's algorithms in each compilation. `options` are those of jax.jit.

    On a CPU, or if anything else keeps the answers from XLA, it warns once and is plain jax.jit.
    With `strict` it raises autotuned.Error or Declined instead. `triton=False` has XLA run its
    matmuls through cuBLASLt, where the daemon answers them all, and never as Triton fusions.
    """
    if fun is None:
        return functools.partial(
            jit, client=client, on_miss=on_miss, strict=strict, triton=triton, **options
        )
    settings = _settings(client, on_miss, strict, triton)
    if not _jax_hook.install(settings):
        return jax.jit(fun, **options)
    # Inlining would erase the name by which the function is known under another jit. XLA inlines it
    # later all the same.
    options.pop("inline", None)
    return jax.jit(_renamed(fun, _register(fun, settings)), **options)


def enable(
    *,
    client: Client | None = None,
    on_miss: OnMiss = "queue",
    strict: bool = False,
    triton: bool = True,
) -> None:
    """Serves every later compilation of this process that has a convolution or a matmul."""
    settings = _settings(client, on_miss, strict, triton)
    if _jax_hook.install(settings):
        _jax_hook.everywhere.append(settings)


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
    on_miss: OnMiss = "tune",
    compiler_options: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> Compiled:
    """Compiles `function`, which may be jitted already, ahead of time for arguments like these.

    It warns as `jit` does, but raises autotuned.Unavailable if no daemon answers, unless `on_miss`
    is "skip".
    """
    settings = _settings(client, on_miss, strict=False, triton=True)
    settings.raises = () if on_miss == "skip" else (Error,)
    jitted: Any = function if hasattr(function, "lower") else jax.jit(function)
    lowered = jitted.lower(*args, **kwargs)
    fresh = {_jax_hook.FRESH: next(_fresh)} if _jax_hook.install(settings) else {}
    token = _jax_hook.forced.set(settings)
    try:
        executable = lowered.compile({**(compiler_options or {}), **fresh})
    finally:
        _jax_hook.forced.reset(token)
    answers = settings.last.answers if settings.last else []
    return Compiled(executable, [answer_of(message_of("Answer", answer)) for answer in answers])


def described_gpus(description: str | Path | None = None, count: int = 1) -> list[Any]:
    """Devices to compile for on a host with no GPU: H100s, or as `autotunectl describe` wrote.

    They have the versions of cuDNN and CUDA that are installed beside JAX.
    """
    from jax.experimental import topologies

    source = Path(description) if description else resources.files("autotuned") / "h100.txtpb"
    config = source.read_text(encoding="utf-8-sig")
    if cudnn := _installed("nvidia-cudnn"):
        config = re.sub(r'dnn_version: ".*?"', 'dnn_version: "{}.{}.{}"'.format(*cudnn), config)
    if cuda := _installed("nvidia-cuda-runtime"):
        runtime = "runtime_version {{ major: {} minor: {} }}".format(*cuda)
        config = re.sub(r"runtime_version \{.*?\}", runtime, config)
    topology = topologies.get_topology_desc(
        platform="cuda", topology=f"1x1x{count}", target_config=config
    )
    return list(topology.devices)


def _installed(wheel: str) -> list[str]:
    for name in (f"{wheel}-cu13", wheel, f"{wheel}-cu12"):
        for found in importlib.metadata.distributions(name=name):
            return found.version.split(".")
    return []


@functools.cache
def _usual_client() -> Client:
    return Client()


@dataclass(frozen=True)
class _Calls:
    client: Client | None

    def __call__(self, method: str, request: dict[str, Any]) -> dict[str, Any]:
        timeout = None if request.get("tune") else _PATIENCE_S
        return (self.client or _usual_client()).call_xla(method, request, timeout)


def _settings(
    client: Client | None, on_miss: str, strict: bool, triton: bool
) -> _jax_hook.Settings:
    if on_miss not in ("tune", "queue", "heuristic", "skip"):
        raise ValueError(f"on_miss={on_miss!r} is not tune, queue, heuristic or skip")
    raises = (Exception,) if strict else ()
    has_build_id = bool(client and client.build_id)
    return _jax_hook.Settings(_Calls(client), _tell, _warn, on_miss, raises, triton, has_build_id)


def _tell(name: str, outcome: object) -> None:
    # The line is to be seen by a program that has not set logging up.
    if _LOG.level == logging.NOTSET:
        _LOG.setLevel(logging.INFO)
    if not _LOG.hasHandlers():
        _LOG.addHandler(logging.StreamHandler())
    _LOG.info("autotuned: %s: %s", name, outcome)


def _warn(text: str) -> None:
    warnings.warn(f"autotuned: {text}", stacklevel=2)


def _register(fun: Callable[..., Any], settings: _jax_hook.Settings) -> str:
    """A function's name is all that every transformation of it keeps."""
    plain = re.sub(r"\W", "", getattr(fun, "__name__", ""), flags=re.ASCII)
    base = (plain or "fun") + _jax_hook.SUFFIX
    names = (f"{base}{number or ''}" for number in itertools.count())
    return next(name for name in names if _jax_hook.by_name.setdefault(name, settings) == settings)


def _renamed(fun: Callable[..., Any], name: str) -> Callable[..., Any]:
    @functools.wraps(fun)
    def renamed(*args: Any, **kwargs: Any) -> Any:
        return fun(*args, **kwargs)

    renamed.__name__ = renamed.__qualname__ = name
    return renamed


if __name__ == "__main__":
    # The flags of `autotunectl xla pull` for this JAX.
    print("--jax", jax.__version__, end="")
    for _flag, _wheel, _parts in (
        ("--cuda ", "nvidia-cuda-runtime", 2),
        ("--library cublaslt=", "nvidia-cublas", 3),
    ):
        if _version := _installed(_wheel):
            print(f" {_flag}{'.'.join(_version[:_parts])}", end="")
    print()
