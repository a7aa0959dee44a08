"""Shares Helion's picks, as the backend of its remote cache.

The cache takes the place of Helion's default one in this process. Naming it in the environment
would break a child process that cannot import it.
"""

from __future__ import annotations

import copy
import importlib.metadata
import inspect
import json
import os
import re
import sys
from typing import Any

from . import device
from .exchange import (
    Config,
    Tuning,
    UnshareableError,
    digest_of,
    is_one_of_several_ranks,
    require_version,
    stepping_aside,
)

# A search takes about ten minutes. A rank that waits in vain falls behind by as long as it has
# waited, and NCCL ends a job in which one is ten minutes late.
_WAIT_S, _RANKS_WAIT_S = 1200, 300
_SETTINGS_IN_KEY = (
    "autotune_effort",
    "autotune_config_overrides",
    "autotune_accuracy_check",
    "autotune_max_generations",
    "autotune_budget_seconds",
    "autotune_baseline_atol",
    "autotune_baseline_rtol",
    "autotune_force_persistent",
    "dot_precision",
    "index_dtype",
    "persistent_reserved_sms",
    "fast_math",
)


def install(module: Any) -> None:
    default = module.cache_classes["LocalAutotuneCache"]
    if not hasattr(module, "RemoteCacheBackend"):
        raise UnshareableError("this version has no remote cache")

    class Backend(module.RemoteCacheBackend):  # type: ignore[misc]
        """Serves the one key of its cache."""

        def __init__(self, cache: Any, tuning: Tuning) -> None:
            self.cache, self.tuning = cache, tuning
            # Another process's config, if that one came first.
            self.standing: Any = None

        def get(self, key: str) -> str | None:
            if default.get(self.cache) is not None:
                return None
            config = self.tuning.take(self.accept)
            return config and json.dumps({"config": config.to_json()})

        def put(self, key: str, data: str) -> None:
            settings = json.loads(json.loads(data)["config"])
            self.standing = self.tuning.give(lambda: {"settings": settings}, self.accept)

        def accept(self, shared: Config) -> Any:
            config = sys.modules["helion"].Config.from_dict(shared["settings"])
            self.cache.kernel.config_spec.normalize(copy.deepcopy(config))
            self.cache.kernel.compile_config(copy.deepcopy(config), allow_print=False)
            return config

    class SharedCache(module.RemoteAutotuneCache):  # type: ignore[misc]
        def __new__(cls, autotuner: Any, **options: Any) -> Any:
            local = default(autotuner, **options)
            with stepping_aside("helion"):
                tuning = _tuning_of(local)
                cache: Any = object.__new__(cls)
                vars(cache).update(vars(local), _backend=Backend(cache, tuning))
                return cache
            return local

        def __init__(self, *args: Any, **options: Any) -> None:
            """`__new__` has done it all, without the variable that names a backend."""

        def autotune(self, **options: Any) -> Any:
            if options.get("skip_cache"):
                with stepping_aside("helion"):
                    raise UnshareableError("the program forces a new search")
            with self._backend.tuning:
                own = super().autotune(**options)
            if self._backend.standing is None:
                return own
            default.put(self, self._backend.standing)
            return self._backend.standing

    module.cache_classes["LocalAutotuneCache"] = SharedCache


def _tuning_of(cache: Any) -> Tuning:
    version = importlib.metadata.version("helion")
    require_version("Helion", version, "1.6", "1.6")
    if os.environ.get("HELION_AUTOTUNE_CACHE") or os.environ.get("HELION_REMOTE_CACHE_BACKEND"):
        raise UnshareableError("the program chooses its own cache")
    settings, env = cache.autotuner.settings, cache.kernel.env
    if env.device.type != "cuda" or env.backend.name != "triton":
        raise UnshareableError("the kernel is not compiled by Triton for an NVIDIA GPU")
    if env.process_group_name is not None:
        raise UnshareableError("the ranks tune a kernel together")
    if settings.autotune_config_filter is not None or settings.autotune_benchmark_fn is not None:
        raise UnshareableError("the program filters or times the configs itself")
    if " at 0x" in repr(cache.key):
        raise UnshareableError("a kernel takes a function as an argument")
    checks = (settings.autotune_baseline_fn, settings.autotune_baseline_accuracy_check_fn)
    code = cache.kernel.to_code(cache.kernel.config_spec.default_config())
    # Helion's own key leaves out the kernel's helpers, its constants and most settings.
    digest = digest_of(
        cache.key.stable_hash(),
        re.sub(r"#.*|cuda:\d+", "", code),
        [str(sys.modules[name].__version__) for name in ("torch", "triton")],
        type(cache.autotuner).__name__,
        [getattr(settings, name) for name in _SETTINGS_IN_KEY],
        [inspect.getsource(each) if inspect.isfunction(each) else each for each in checks],
    )
    wait_s = _RANKS_WAIT_S if is_one_of_several_ranks() else _WAIT_S
    gpu = device.current_gpu() if env.device.index is None else str(env.device)
    return Tuning("helion", version, cache.kernel.kernel.name, gpu, digest, wait_s)
