"""Shares the picks of `triton.autotune`.

Triton prunes a kernel's configs, and then times each with `_bench`, unless its own cache has the
times. This adapter answers those calls, so Triton still makes the pick and calls the kernel's hooks.

Triton's cache manager cannot do this job. It is asked only under TRITON_CACHE_AUTOTUNING, which
makes a kernel with a dtype in its key raise TypeError and skips `reset_to_zero`. Nor does a manager
see the kernel's list of configs.
"""

from __future__ import annotations

import functools
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from . import device
from .exchange import (
    Config,
    Tuning,
    UnshareableError,
    digest_of,
    is_one_of_several_ranks,
    plain_part,
    require_version,
    stepping_aside,
    times_ms,
    times_us,
)

# These two attributes of an Autotuner hold the configs to be timed, and the times not yet given.
_CONFIGS, _TIMES = "_autotuned_configs", "_autotuned_times"


def install(module: Any) -> None:
    prune, bench = module.Autotuner.prune_configs, module.Autotuner._bench

    @functools.wraps(prune)
    def prune_configs(self: Any, *args: Any, **kwargs: Any) -> Any:
        configs = prune(self, *args, **kwargs)
        vars(self).update({_CONFIGS: configs, _TIMES: {}})
        return configs

    @functools.wraps(bench)
    def shared_bench(self: Any, *args: Any, config: Any, **meta: Any) -> Any:
        configs = vars(self).pop(_CONFIGS, None)
        # A subclass may need to see each config as it is timed.
        if type(configs) is list and configs[:1] == [config] and type(self)._bench is shared_bench:
            times = _untraced(_times, "torch._dynamo" in sys.modules)(
                self, configs, args, meta, lambda each: bench(self, *args, config=each, **meta)
            )
            vars(self)[_TIMES] = dict(zip(map(id, configs), times, strict=False))
        known = vars(self).get(_TIMES, {}).pop(id(config), None)
        return bench(self, *args, config=config, **meta) if known is None else known

    try:
        _require_known_version()
    except UnshareableError:
        # Many programs import Triton and never tune, so the user is told only once one does.
        module.Autotuner._bench = _with_notice(bench)
        return
    module.Autotuner.prune_configs, module.Autotuner._bench = prune_configs, shared_bench


@functools.cache
def _untraced(function: Any, has_dynamo: bool) -> Any:
    """After a graph break, torch.compile would trace this package's code too."""
    return sys.modules["torch"].compiler.disable(function) if has_dynamo else function


def _require_known_version() -> None:
    require_version("Triton", sys.modules["triton"].__version__, "3.6", "3.9")


def _with_notice(bench: Any) -> Any:
    @functools.wraps(bench)
    def unchanged(*args: Any, **kwargs: Any) -> Any:
        with stepping_aside("triton"):
            _require_known_version()
        return bench(*args, **kwargs)

    return unchanged


def _times(
    tuner: Any, configs: list[Any], args: Any, meta: dict[str, Any], bench: Callable[[Any], Any]
) -> list[Any]:
    """Returns what `_bench` is to give for each config, or nothing if Triton is to time them."""
    tuning = None
    with stepping_aside("triton"):
        tuning = _tuning_of(tuner, configs, meta)
    if tuning is None:
        return []

    def accept(shared: Config) -> list[Any]:
        times = times_ms(shared, len(configs))
        pick = configs[shared["position"]]
        if plain_part(pick.all_kwargs()) != shared["settings"]:
            raise UnshareableError("a shared config is not in the kernel's own list")
        _build(tuner, pick, args, meta)
        # Triton keeps one time for equal configs.
        best = times[shared["position"]]
        return [[best if c == pick else each] * 3 for c, each in zip(configs, times, strict=True)]

    own: list[Any] = []
    costs_s: list[float] = []

    def own_config() -> Config:
        position = own.index(min(own))
        medians = [float(each[0] if isinstance(each, (list, tuple)) else each) for each in own]
        return {
            "settings": plain_part(configs[position].all_kwargs()),
            "times_us": times_us(medians),
            "position": position,
            # Whoever takes the pick still has to compile that one.
            "tuning_time_s": sum(costs_s) - costs_s[position],
        }

    with tuning:
        if times := tuning.take(accept):
            return times
        for config in configs:
            start = time.monotonic()
            own.append(bench(config))
            costs_s.append(time.monotonic() - start)
        last = dict(zip(configs, own, strict=True))
        own[:] = [last[config] for config in configs]
        return tuning.give(own_config, accept) or own


def _tuning_of(tuner: Any, configs: list[Any], meta: dict[str, Any]) -> Tuning | None:
    triton = sys.modules["triton"]
    knobs = triton.knobs
    if len(configs) < 2 or knobs.runtime.interpret:
        return None
    if knobs.cache.manager_class is not None:
        raise UnshareableError("the program has its own cache manager")
    if "TRITON_CACHE_AUTOTUNING" in os.environ and not knobs.autotuning.cache:
        raise UnshareableError("TRITON_CACHE_AUTOTUNING turns its cache off")
    target = triton.runtime.driver.active.get_current_target()
    if target.backend != "cuda" or "torch" not in sys.modules:
        raise UnshareableError("the kernel does not run on an NVIDIA GPU under PyTorch")
    if tuner._do_bench is not None and is_one_of_several_ranks():
        raise UnshareableError("the kernel's own timer may need every rank to take part")
    kernel = tuner.fn
    while not isinstance(kernel, triton.JITFunction):
        kernel = kernel.fn
    given = tuner.nargs | meta
    # Triton leaves the constants out of its key, though a config may fit only some of their values.
    named = [*tuner.keys, *(each.name for each in kernel.params if each.is_constexpr)]
    digest = digest_of(
        _build_of(target),
        triton.runtime.autotuner.get_cache_invalidating_env_vars(),
        kernel.cache_key,
        {name: given[name] for name in named if name in given},
        {name: str(value.dtype) for name, value in given.items() if hasattr(value, "dtype")},
        [config.all_kwargs() for config in configs],
    )
    return Tuning("triton", triton.__version__, kernel.__name__, device.current_gpu(), digest)


@functools.cache
def _build_of(target: Any) -> str:
    """Returns a digest of Triton's own files, and of the ptxas that it runs."""
    triton = sys.modules["triton"]
    return digest_of(triton.runtime.cache.triton_key(), triton.compiler.make_backend(target).hash())


def _build(tuner: Any, config: Any, args: Any, meta: dict[str, Any]) -> None:
    """Compiles and loads the kernel, so that a config that does not fit fails here."""
    settings = meta | config.all_kwargs()
    if config.pre_hook is not None:
        config.pre_hook(tuner.nargs | settings)
    compiled = tuner.fn.run(*args, **settings | {"warmup": True})
    compiled._init_handles()
