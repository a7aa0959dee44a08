"""Shares the config that Inductor tunes for each Triton kernel that it generates.

A kernel is looked up before its configs are compiled, so that only the pick is. That may happen
in a compile worker. After a miss it is looked up again at its first launch, where Inductor
would tune it.

Inductor's remote cache cannot do this job. It needs redis-py, its key differs between the ranks of
one host, and turning it on changes the source of every kernel.
"""

from __future__ import annotations

import copy
import functools
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from . import device as devices
from . import exchange
from .exchange import Config, Tuning, UnshareableError, plain_part, stepping_aside

# This attribute of a CachingAutotuner holds its digest and its own configs until it is tuned.
# Inductor pickles it into its caches, so it holds nothing of this package.
_PENDING = "_autotuned_pending"


def require_known_version() -> str:
    version = str(sys.modules["torch"].__version__)
    exchange.require_version("PyTorch", version, "2.11", "2.16")
    return version


def require_default_caches(local: bool, remote: bool | None, disabled: bool) -> None:
    if disabled or not local:
        raise UnshareableError("the program turns its caches off")
    if remote is not None:
        raise UnshareableError("the program sets autotune_remote_cache")


def install(module: Any) -> None:
    tuner = module.CachingAutotuner
    tune, descend = tuner.autotune_to_one_config, tuner.coordinate_descent_tuning
    precompile = tuner._precompile_worker

    @functools.wraps(precompile)
    def precompile_pick(self: Any) -> Any:
        with stepping_aside("inductor"):
            if not self.compile_results and _compiles_shared(self, lambda: precompile(self)):
                return None
        return precompile(self)

    @functools.wraps(tune)
    def autotune_to_one_config(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _PENDING not in vars(self):
            return tune(self, *args, **kwargs)

        def tune_fully() -> None:
            tune(self, *args, **kwargs)
            if _descends(self):
                self.launchers = [descend(self, self.launchers[0], *args, **kwargs)]

        return _share(self, tune_fully)

    @functools.wraps(descend)
    def coordinate_descent_tuning(self: Any, launcher: Any, *args: Any, **kwargs: Any) -> Any:
        if _PENDING not in vars(self) or not _descends(self):
            return descend(self, launcher, *args, **kwargs)
        _share(self, lambda: setattr(self, "launchers", [descend(self, launcher, *args, **kwargs)]))
        return self.launchers[0]

    tuner._precompile_worker = precompile_pick
    tuner.autotune_to_one_config = autotune_to_one_config
    tuner.coordinate_descent_tuning = coordinate_descent_tuning


def install_in_workers(module: Any) -> None:
    """Inductor gives its workers a path of its own, which would leave this package out."""
    try:
        require_known_version()
    except UnshareableError:
        return
    environment, submit = module.python_subprocess_env, module.SubprocPool.submit
    hooks = os.path.dirname(os.path.dirname(__file__))

    def with_hooks() -> Any:
        variables = environment()
        return variables | {"PYTHONPATH": hooks + os.pathsep + variables["PYTHONPATH"]}

    @functools.wraps(submit)
    def describe_and_submit(*args: Any, **kwargs: Any) -> Any:
        with stepping_aside("inductor"):
            exchange.describe_gpus()
        return submit(*args, **kwargs)

    module.python_subprocess_env, module.SubprocPool.submit = with_hooks, describe_and_submit


def _descends(kernel: Any) -> bool:
    """Returns whether Inductor goes on from the best of its list by coordinate descent."""
    kind = kernel.heuristic_type.name
    return (
        bool(kernel.inductor_meta.get("coordinate_descent_tuning"))
        and kind not in ("TEMPLATE", "USER_AUTOTUNE", "FIXED")
        and (kind == "POINTWISE" or not kernel.deterministic_mode)
        and getattr(kernel, "_should_coordesc_tune", True)
    )


def _compiles_shared(kernel: Any, precompile: Callable[[], None]) -> bool:
    """Compiles the shared config alone, if there is one, and returns whether it did."""
    require_known_version()
    meta, info = kernel.inductor_meta, kernel.autotune_cache_info or {}
    has_choice = len(kernel.configs) > 1 or _descends(kernel)
    # Inductor may add a config for a reduction once it has compiled the first.
    may_get_choice = kernel.heuristic_type.name == "REDUCTION"
    if info.get("autotune_cache_state") == "hit" or not (has_choice or may_get_choice):
        return False
    require_default_caches(
        meta.get("autotune_local_cache", True),
        meta.get("autotune_remote_cache"),
        meta.get("force_disable_caches", False),
    )
    if kernel.device_props.type != "cuda":
        raise UnshareableError("the kernel does not run on an NVIDIA GPU")
    listed = [_settings(config) for config in kernel.configs]
    if "combo_tuning_groups" in meta or any(
        getattr(c, "extra_options", None) for c in kernel.configs
    ):
        raise UnshareableError("a kernel is tuned in further steps, or has a backend's own options")
    # The device's index is in triton_meta, and would keep the ranks of a host apart.
    signature = {name: value for name, value in kernel.triton_meta.items() if name != "device"}
    tag = sys.modules["torch"].compiler.config.cache_key_tag
    digest = exchange.digest_of(
        kernel.fn.cache_key, kernel.size_hints, signature, meta, listed, tag
    )
    configs = kernel.configs
    vars(kernel)[_PENDING] = (digest, list(configs))

    def accept(shared: Config) -> bool:
        kernel.configs = [_config(kernel, configs, shared)]
        try:
            precompile()
        except BaseException:
            kernel.configs = configs
            raise
        kernel.autotune_cache_info = info | {"autotune_cache_state": "hit"}
        return True

    knows_gpu = kernel.device_props.index is not None or sys.modules["torch"].cuda.is_initialized()
    return has_choice and knows_gpu and bool(_tuning_of(kernel, digest).look_up(accept))


def _tuning_of(kernel: Any, digest: str) -> Tuning:
    name = kernel.inductor_meta.get("kernel_name") or kernel.fn.__name__
    # Without an index, the kernel runs on the GPU of whichever rank launches it.
    index = kernel.device_props.index
    device = devices.current_gpu() if index is None else f"cuda:{index}"
    return Tuning("inductor", require_known_version(), name, device, digest)


def _settings(config: Any) -> dict[str, Any]:
    settings = plain_part(config.all_kwargs())
    if settings.keys() != config.all_kwargs().keys():
        raise UnshareableError("a config holds more than plain settings")
    return settings


def _config(kernel: Any, listed: list[Any], shared: Config) -> Any:
    """Returns the shared config, if Inductor itself could have arrived at it."""
    settings = shared["settings"]
    exact_first = sorted(listed, key=lambda config: _settings(config) != settings)
    for start in exact_first:
        own = _settings(start)
        changes = {name: value for name, value in settings.items() if own.get(name) != value}
        if own.keys() != settings.keys() or not all(
            _may_change(kernel, name, own[name], value) for name, value in changes.items()
        ):
            continue
        config = copy.deepcopy(start)
        for name, value in changes.items():
            (config.kwargs if name in config.kwargs else vars(config))[name] = value
        if changes and not kernel.coordesc_tuner.is_valid_config(config):
            continue
        if _descends(kernel):
            config.found_by_coordesc = True
        return config
    raise UnshareableError("a shared config is not one that it could have picked")


def _may_change(kernel: Any, name: str, listed: Any, value: Any) -> bool:
    if type(value) is not int or value < 1:
        return False
    if _descends(kernel):
        search = kernel.coordesc_tuner
        return (
            name in search.tunable_fields
            and (value <= 16 if name.lower() == "num_stages" else value & (value - 1) == 0)
            and (value <= listed or not search.value_too_large(name, value))
            and not search.value_too_small(name, value)
        )
    # Inductor also tries half of a reduction's block, where that saves registers.
    return (
        re.fullmatch(r"R\d*_?BLOCK", name) is not None
        and listed % value == 0
        and kernel.heuristic_type.name == "REDUCTION"
        and getattr(kernel, "_could_rblock_scale", True)
        and value >= kernel.inductor_meta.get("min_rblock", 1)
        and kernel.inductor_meta.get("dynamic_scale_rblock", True)
        and not kernel.deterministic_mode
    )


def _share(kernel: Any, tune: Callable[[], None]) -> None:
    """Leaves the kernel with one launcher: that of the shared config, or else what `tune` leaves."""
    digest, listed = vars(kernel).pop(_PENDING)

    def accept(shared: Config) -> Any:
        config = _config(kernel, listed, shared)
        for launcher in kernel.launchers:
            if _settings(launcher.config) == shared["settings"]:
                vars(launcher.config).update(vars(config))
                return launcher
        if kernel.fn.fn is None:
            kernel.fn = kernel._reload_kernel().fn
        with kernel.lock:
            compiled = kernel._precompile_config(config)
            launcher = compiled.make_launcher()
        kernel.compile_results.append(compiled)
        return launcher

    def own_config() -> Config:
        return {"settings": _settings(kernel.launchers[0].config)}

    with _tuning_of(kernel, digest) as tuning:
        launcher = tuning.take(accept)
        if launcher is None:
            tune()
            launcher = tuning.give(own_config, accept)
    if launcher is None:
        return
    # From PyTorch 2.14 on, a kernel that keeps its other binaries would tune them again.
    if hasattr(kernel, "_prune_compile_results_to_launcher"):
        kernel._prune_compile_results_to_launcher(launcher)
    kernel.launchers = [launcher]
    # Inductor's own cache must not keep a pick that has lost, nor tune again on its next start.
    if kernel.save_cache_hook:
        kernel.save_cache_hook(launcher.config, 0, found_by_coordesc=_descends(kernel))
