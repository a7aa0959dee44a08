"""Shares the times that Inductor's max-autotune takes of the ways to run a matmul or convolution.

Inductor calls each way a choice, and keeps their times in a private file. It asks that file twice:
before it compiles the choices, and then with a function that times them.
"""

from __future__ import annotations

import functools
import inspect
import math
import re
import sys
from typing import Any

from . import device as devices
from .exchange import (
    Config,
    Tuning,
    UnshareableError,
    digest_of,
    plain_part,
    stepping_aside,
    times_ms,
    times_us,
)
from .inductor import require_default_caches, require_known_version

# Holds the choices of the latest first lookups. The second leaves out those that did not compile.
_first_lookups: dict[Any, list[Any]] = {}
_MOST_FIRST_LOOKUPS = 64


def install(module: Any) -> None:
    original = module.AlgorithmSelectorCache.lookup
    signature = inspect.signature(original)

    @functools.wraps(original)
    def lookup(*args: Any, **kwargs: Any) -> Any:
        shared = None
        with stepping_aside("maxautotune"):
            require_known_version()
            if module.use_pipelined_autotuning():
                raise UnshareableError("it times its choices in the background")
            call = signature.bind(*args, **kwargs)
            call.apply_defaults()
            shared = _SharedTimes(**{k: v for k, v in call.arguments.items() if k != "self"})
        if shared is None or len(shared.all_choices) < 2:
            return original(*args, **kwargs)
        if call.arguments["benchmark"] is not None:
            call.arguments["benchmark"] = shared.benchmark
            return original(*call.args, **call.kwargs)
        local = original(*args, **kwargs)
        return local if len(local) == len(shared.all_choices) else shared.look_up() or local

    module.AlgorithmSelectorCache.lookup = lookup


class _SharedTimes:
    def __init__(
        self, choices: list[Any], op: str, inputs: str, benchmark: Any, hint_override: Any
    ) -> None:
        torch = sys.modules["torch"]
        config = torch._inductor.config
        require_default_caches(
            config.autotune_local_cache, config.autotune_remote_cache, config.force_disable_caches
        )
        if benchmark is not None and inspect.getclosurevars(benchmark).nonlocals.get(
            "is_collective"
        ):
            raise UnshareableError("the ranks time a collective operation together")
        self._op, self._benchmark = op, benchmark
        self._facts = (op, inputs, hint_override, torch.compiler.config.cache_key_tag)
        self.all_choices = list(choices)
        if benchmark is None:
            _first_lookups[self._facts] = self.all_choices
            if len(_first_lookups) > _MOST_FIRST_LOOKUPS:
                del _first_lookups[next(iter(_first_lookups))]
            return
        first = _first_lookups.pop(self._facts, [])
        if [id(each) for each in first if not each.failed] == list(map(id, choices)):
            self.all_choices = first

    def look_up(self) -> dict[Any, float] | None:
        tuning = self._tuning()
        return None if tuning is None else tuning.look_up(self._accept)

    def benchmark(self, choices: list[Any]) -> Any:
        tuning = self._tuning()
        if tuning is None:
            return self._benchmark(choices)
        with tuning:
            shared = tuning.take(self._accept)
            if shared is None:
                own = self._benchmark(choices)
                shared = tuning.give(lambda: self._config(own), self._accept)
        return own if shared is None else {choice: shared[choice] for choice in choices}

    def _tuning(self) -> Tuning | None:
        with stepping_aside("maxautotune"):
            torch = sys.modules["torch"]
            place = self.all_choices[0].layout.device
            if place.type not in ("cpu", "cuda"):
                raise UnshareableError("the operation runs on neither an NVIDIA GPU nor the CPU")
            device = devices.current_gpu() if str(place) == "cuda" else str(place)
            matmul = torch.backends.cuda.matmul
            arithmetic = (matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision)
            digest = digest_of(self._facts, arithmetic, list(map(_identity, self.all_choices)))
            sizes = ", ".join(
                "x".join(map(str, each.get_size())) for each in self.all_choices[0].input_nodes
            )
            return Tuning(
                "maxautotune", require_known_version(), f"{self._op} {sizes}", device, digest
            )
        return None

    def _accept(self, shared: Config) -> dict[Any, float]:
        times = times_ms(shared, len(self.all_choices))
        pick = self.all_choices[shared["position"]]
        if pick.failed or _settings(pick) != shared["settings"]:
            raise UnshareableError("a shared config is not in the kernel's own list")
        return dict(zip(self.all_choices, times, strict=True))

    def _config(self, own: dict[Any, float]) -> Config:
        pick = min(own, key=own.__getitem__)
        return {
            "settings": _settings(pick),
            "times_us": times_us([float(own.get(each, math.inf)) for each in self.all_choices]),
            "position": self.all_choices.index(pick),
        }


def _identity(choice: Any) -> str:
    """A template's own hash covers the device's index, which would keep a host's ranks apart."""
    path = getattr(getattr(choice, "bmreq", None), "module_path", None)
    if path is None:
        return str(choice.hash_key())
    with open(path) as source:
        return re.sub(r"(DeviceProperties\(type='cuda', index=)\d+", r"\1", source.read())


def _settings(choice: Any) -> dict[str, Any]:
    """Inductor numbers the templates of a process, so a name's last number is left out."""
    sizes = {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)\b", choice.description)}
    return plain_part({"choice": re.sub(r"_\d+$", "", choice.name), **sizes})
