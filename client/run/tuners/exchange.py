"""Takes one kernel's config from the daemon, or else shares the one that this process tunes.

    with Tuning("triton", version, name, "cuda:0", digest) as tuning:
        pick = tuning.take(accept)
        if pick is None:
            own = tune()
            pick = tuning.give(lambda: as_config(own), accept) or own

A config is a KernelConfig of config.proto, as a dict whose settings are parsed. `accept` turns one
into the tuner's own form, or raises an exception if it does not fit the kernel. No method of Tuning
raises one: it says what went wrong, and from then on leaves the kernel to its tuner.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import hashlib
import json
import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from autotuned_hook import ask, note

from . import device as devices
from .prefetch import Prefetcher

Config = dict[str, Any]
Pick = TypeVar("Pick")

_NAME = re.compile(r"[A-Za-z0-9_]{0,64}")
_CODE_SETTINGS = ("pre_hook", "ir_override", "advanced_controls_file")
_MAX_LIST_DEPTH = 3
_said: set[str] = set()
# Holds the id of the process that has described its GPUs, since a fork inherits this module.
_described: set[int] = set()
_prefetchers: dict[tuple[str, str], Prefetcher] = collections.defaultdict(Prefetcher)
_has_waited_in_vain = False


class UnshareableError(Exception):
    """Its text tells the user why a kernel is left to its tuner."""


def say(text: str) -> None:
    if text not in _said:
        _said.add(text)
        note(text)


@contextlib.contextmanager
def stepping_aside(tuner: str) -> Iterator[None]:
    """Turns an exception of an adapter's own code into a line for the user."""
    try:
        yield
    except Exception as error:
        why = str(error) if isinstance(error, UnshareableError) else repr(error)
        say(f"{tuner} tunes without the daemon, since {why[:300]}")


def require_version(name: str, version: str, first: str, last: str) -> None:
    """Raises UnshareableError unless the version's first two numbers are in that range."""

    def numbers(text: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", text)[:2]]

    if not numbers(first) <= numbers(version) <= numbers(last):
        known = first if first == last else f"{first} to {last}"
        raise UnshareableError(f"only {name} {known} is known, and this is {version}")


def is_plain(value: Any, depth: int = 0) -> bool:
    """Holds a value to the daemon's rule, which is in config.proto."""
    if type(value) in (list, tuple):
        return depth < _MAX_LIST_DEPTH and all(is_plain(each, depth + 1) for each in value)
    if type(value) is str:
        return _NAME.fullmatch(value) is not None
    return value is None or (type(value) in (bool, int, float) and math.isfinite(value))


def plain_part(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings that may travel, as they come out of JSON."""
    return {
        name: json.loads(json.dumps(value)) if type(value) in (list, tuple) else value
        for name, value in settings.items()
        if name and is_plain(name) and is_plain(value) and not (name in _CODE_SETTINGS and value)
    }


def times_us(times_ms: list[float]) -> list[float]:
    return [max(1e3 * each, 1e-3) if math.isfinite(each) else 0 for each in times_ms]


def times_ms(config: Config, count: int) -> list[float]:
    """Returns the times of a list of `count` entries, among which the pick's alone is the least."""
    times = [each / 1e3 if each > 0 else math.inf for each in config.get("times_us", [])]
    position = config.get("position", -1)
    if len(times) != count or not 0 <= position < count or math.isinf(times[position]):
        raise UnshareableError("a shared config is not in the kernel's own list")
    times[position] = math.nextafter(min(times), 0)
    return times


def stable_text(value: Any) -> str:
    """Returns a text for the value that is the same in every process."""
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    if isinstance(value, dict):
        return "{" + ",".join(sorted(map(stable_text, value.items()))) + "}"
    if isinstance(value, (set, frozenset)):
        return "{" + ",".join(sorted(map(stable_text, value))) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(stable_text, value)) + "]"
    if isinstance(value, enum.Enum):
        return str(value)
    if hasattr(value, "data_ptr") or " at 0x" in (text := repr(value)):
        raise UnshareableError(f"a kernel is keyed by an object of type {type(value).__name__}")
    return text


def digest_of(*facts: Any) -> str:
    return hashlib.sha256(stable_text(facts).encode(errors="replace")).hexdigest()


def is_one_of_several_ranks() -> bool:
    distributed = sys.modules.get("torch.distributed")
    return bool(distributed and distributed.is_available() and distributed.is_initialized())


def describe_gpus() -> None:
    if os.getpid() not in _described and (gpus := devices.gpus()):
        ask({"devices": {"by_name": gpus}})
        _described.add(os.getpid())


class Tuning:
    def __init__(
        self, tuner: str, version: str, kernel: str, device: str, digest: str, wait_s: float = 120
    ) -> None:
        self._tuner, self._kernel, self._device, self._wait_s = tuner, kernel, device, wait_s
        self._key = {"tuner": tuner, "version": version, "digest": digest}
        # The process is tuning the kernel, and the launcher has yet to hear how that ends.
        self._is_tuning = False
        self._started = 0.0

    def __enter__(self) -> Tuning:
        return self

    def __exit__(self, *exception: object) -> None:
        self._keep()

    def look_up(self, accept: Callable[[Config], Pick]) -> Pick | None:
        """Returns the shared pick if there is one now. It does not touch the device."""
        with stepping_aside(self._tuner):
            return self._accepted(self._find(), accept)
        return None

    def take(self, accept: Callable[[Config], Pick]) -> Pick | None:
        """Returns the shared pick, and may wait for it. Without one, the caller must tune."""
        with stepping_aside(self._tuner):
            outcome = self._find()
            if outcome is None or "config" in outcome or devices.is_capturing(self._device):
                return self._accepted(outcome, accept)
            outcome = self._wait(self._call("CLAIM"))
            if outcome is None or "config" in outcome:
                return self._accepted(outcome, accept)
            self._is_tuning, may_share = True, False
            try:
                may_share = outcome.get("may_push") and self._is_quiet()
            finally:
                if not may_share:
                    self._keep()
            self._started = time.monotonic()
        return None

    def give(self, own: Callable[[], Config], accept: Callable[[Config], Pick]) -> Pick | None:
        """Shares the caller's config. Returns the pick of an earlier one that stands, if any."""
        if not self._is_tuning:
            return None
        with stepping_aside(self._tuner):
            config = {"tuning_time_s": time.monotonic() - self._started, **own()}
            if plain_part(config["settings"]).keys() != config["settings"].keys():
                raise UnshareableError("a config holds more than plain settings")
            if not self._is_quiet():
                return None
            self._is_tuning = False
            kernel = re.sub(r"[^ -~]", "?", self._kernel)[:200]
            sent = config | {"kernel": kernel, "settings": json.dumps(config["settings"])}
            outcome = self._call("PUSH", sent)
            standing = (outcome or {}).get("config", sent)
            if any(standing.get(part) != sent.get(part) for part in ("settings", "position")):
                return self._accepted(outcome, accept)
        return None

    def _find(self) -> Any:
        prefetcher = _prefetchers[self._tuner, self._device]
        if config := prefetcher.get(self._key["digest"]):
            self._call("TAKEN", {"tuning_time_s": config.get("tuning_time_s", 0)})
            return {"config": config}
        outcome = self._call("LOOK_UP")
        if outcome and "config" in outcome:
            prefetcher.count_hit(
                lambda limit: (self._call("PREFETCH", limit=limit) or {}).get("prefetched", [])
            )
        return outcome

    def _call(self, step: str, config: Config | None = None, **more: int) -> Any:
        """Returns a ConfigOutcome of run.proto, or None after an error, which `run` reports."""
        if self._device != "cpu":
            describe_gpus()
        elif step == "LOOK_UP":
            ask({"devices": {"by_name": devices.cpu()}})
        call = {
            "step": step,
            "device": self._device,
            "config": {"key": self._key, **(config or {})},
        }
        return (ask({"config_call": call | more}, wait=step != "TAKEN") or {}).get("config_call")

    def _accepted(self, outcome: Any, accept: Callable[[Config], Pick]) -> Pick | None:
        if outcome is None or "config" not in outcome:
            return None
        try:
            settings = json.loads(outcome["config"]["settings"])
            if plain_part(settings) != settings:
                raise UnshareableError("a shared config holds more than plain settings")
            return accept(outcome["config"] | {"settings": settings})
        except Exception:
            self._call("REJECT")
            raise

    def _wait(self, outcome: Any) -> Any:
        """Waits for the one process that holds the claim. If that gives up, all go on at once."""
        global _has_waited_in_vain
        holder = (outcome or {}).get("other_holder")
        start = time.monotonic()
        while holder and outcome and outcome.get("other_holder") == holder:
            waited_s = time.monotonic() - start
            # The other may be stuck, or may need this process to run its kernel too.
            if _has_waited_in_vain or waited_s >= outcome.get("max_wait_s", self._wait_s):
                _has_waited_in_vain = True
                say("another rank takes too long to tune a kernel, so this one waits no more")
                break
            time.sleep(min(0.01 + waited_s / 20, 0.5))
            outcome = self._call("WAIT")
        return outcome

    def _is_quiet(self) -> bool:
        busy = devices.is_busy(self._device)
        if busy:
            say("another process is using the device, so what is tuned meanwhile is not shared")
        return not busy

    def _keep(self) -> None:
        if self._is_tuning:
            self._is_tuning = False
            self._call("KEEP")
