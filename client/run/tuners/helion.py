"""Shares Helion's picks, as the backend of its remote cache.

The cache takes the place of Helion's default one in this process. Naming it in the environment
would break a child process that cannot import it.
"""

from __future__ import annotations

import copy
import importlib.metadata
import json
import os
import sys
from typing import Any

from . import device
from .exchange import Config, Tuning, UnshareableError, digest_of, require_version, stepping_aside

# A search takes about ten minutes.
_WAIT_S = 1200
_SETTINGS_IN_KEY = (
    "autotune_effort",
    "autotune_config_overrides",
    "autotune_accuracy_check",
    "autotune_max_generations",
    "autotune_budget_seconds",
    "dot_precision",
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
    if settings.autotune_config_filter is not None:
        raise UnshareableError("the program filters the configs")
    # Helion's own key leaves these out.
    digest = digest_of(
        cache.key.stable_hash(),
        [str(sys.modules[name].__version__) for name in ("torch", "triton")],
        type(cache.autotuner).__name__,
        [getattr(settings, name) for name in _SETTINGS_IN_KEY],
    )
    gpu = device.current_gpu() if env.device.index is None else str(env.device)
    return Tuning("helion", version, cache.kernel.kernel.name, gpu, digest, _WAIT_S)
