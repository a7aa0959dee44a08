"""Shares the config that Inductor tunes for each Triton kernel that it generates.

A kernel is looked up as its CachingAutotuner is made, so that only the pick is compiled. That may
happen in a compile worker. After a miss it is looked up again at its first launch, where Inductor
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
    init, tune, descend = (
        tuner.__init__,
        tuner.autotune_to_one_config,
        tuner.coordinate_descent_tuning,
    )

    @functools.wraps(init)
    def init_and_look_up(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        with stepping_aside("inductor"):
            _look_up(self)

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

    tuner.__init__ = init_and_look_up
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


def _look_up(kernel: Any) -> None:
    require_known_version()
    meta, info = kernel.inductor_meta, kernel.autotune_cache_info or {}
    has_choice = len(kernel.configs) > 1 or _descends(kernel)
    # Inductor may add a config for a reduction once it has compiled the first.
    may_get_choice = kernel.heuristic_type.name == "REDUCTION"
    if info.get("autotune_cache_state") == "hit" or not (has_choice or may_get_choice):
        return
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
    digest = exchange.digest_of(kernel.fn.src, kernel.size_hints, signature, meta, listed, tag)
    vars(kernel)[_PENDING] = (digest, list(kernel.configs))
    if not has_choice:
        return
    pick = _tuning_of(kernel, digest).look_up(
        lambda shared: _config(kernel, kernel.configs, shared)
    )
    if pick is not None:
        kernel.configs = [pick]
        kernel.autotune_cache_info = info | {"autotune_cache_state": "hit"}


def _tuning_of(kernel: Any, digest: str) -> Tuning:
    name = kernel.inductor_meta.get("kernel_name") or kernel.fn.__name__
    device = f"cuda:{kernel.device_props.index or 0}"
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
    kernel.launchers = [launcher]
    # Inductor's own cache must not keep a pick that has lost, nor tune again on its next start.
    if kernel.save_cache_hook:
        kernel.save_cache_hook(launcher.config, 0, found_by_coordesc=_descends(kernel))
