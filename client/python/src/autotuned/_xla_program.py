"""One compilation by XLA, with the daemon's results.

XLA rewrites a program before it tunes it, so only a compilation shows which keys it has. The first
host makes one without measuring, and keeps the list in the daemon, as an XlaProgram under the
program's digest. Later hosts compile once.

`autotunectl run` puts this file into programs that lack the package, so it needs only JAX.
"""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax

from . import _xla

Json = dict[str, Any]
# Takes "LookupXla" or "PushXla", and the request. Both are in their JSON forms.
Call = Callable[[str, Json], Json]
_OURS = ("SOURCE_MEASURED", "SOURCE_STORED", "SOURCE_PINNED", "SOURCE_HEURISTIC")
# The daemon takes 16 MiB, and 10,000 keys.
_MOST_BYTES = 8 << 20
_KEYS_PER_CALL = 1000


@dataclass
class Outcome:
    """What came of one compilation."""

    # The FLOPs in its convolutions and matmuls, by who chose their kernels.
    ours: float = 0
    shared: float = 0
    left: float = 0
    why_left: list[str] = field(default_factory=list)
    # How many of XLA's own results went to the daemon.
    sent: int = 0
    # One for each library call, in its JSON form.
    answers: list[Json] = field(default_factory=list)
    # The names of the calls that XLA gave another algorithm than the daemon's.
    ignored: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        whole = self.ours + self.shared + self.left or 1
        reasons = f" ({'; '.join(self.why_left)})" if self.left and self.why_left else ""
        return (
            f"{self.ours / whole:.0%} of the FLOPs answered, {self.shared / whole:.0%} shared from "
            f"XLA's earlier tunings, {self.left / whole:.0%} left to XLA{reasons}"
            + (f"; {self.sent} of its results sent to the daemon" if self.sent else "")
        )


class Program:
    def __init__(self, call: Call, target: _xla.Target, scratch: Path, on_miss: str) -> None:
        self.call, self.target, self.scratch, self.on_miss = call, target, scratch, on_miss
        self.cache, self.dump = scratch / "cache", scratch / "dump"
        self.cache.mkdir()
        self.digest = ""
        self.libraries = _xla.loaded_libraries(target.cuda)
        # XlaKeys without their device, and whether a compilation that measured has given them.
        self.keys: list[Json] = []
        self.measured = self.listed = False
        self.entries: list[Json] = []
        self.given: dict[str, bytes] = {}

    def recall(self, module_text: str, options: Any) -> bool:
        """Returns whether the daemon has its keys."""
        build = options.executable_build_options
        own = [x for x in options.env_option_overrides if x[0] not in _xla.COMPLETENESS_CHECKS]
        settings = [jax.__version__, _xla.flags(), own]
        facts = repr([*settings, build.num_partitions, build.num_replicas])
        self.digest = hashlib.sha256((facts + module_text).encode()).hexdigest()
        stored = self._lookup(program_digest=self.digest).get("program")
        if stored is not None:
            self.keys, self.measured = stored.get("keys", []), stored.get("measured", False)
            self.listed = True
        return self.listed

    def survey_options(self) -> Json:
        """For a compilation that measures nothing, after which read_keys is due."""
        return {
            **_xla.dump_in(self.scratch / "survey"),
            **_xla.cache_in(self.cache),
            "xla_dump_hlo_module_re": "",
            **dict.fromkeys(_xla.COMPLETENESS_CHECKS, False),
        }

    def read_keys(self, measured: bool) -> None:
        tuned = _xla.tuned_in(self.dump if measured else self.scratch / "survey")
        # Only a measurement says that a fused matmul is better off as a call.
        modules = [each.call for each in tuned if each.call and (measured or not each.fusion)]
        reply = (
            self._lookup(module="\n".join(modules), only_keys=True) if modules else {"entries": []}
        )
        calls = iter(reply["entries"])
        self.keys = []
        for each in tuned:
            hlo = (
                next(calls)["key"].get("hlo") if each.call and (measured or not each.fusion) else ""
            )
            key = {"hlo": each.fusion or hlo} | (
                {"library_call": hlo} if each.fusion and hlo else {}
            )
            self.keys += [key] if key["hlo"] else []
        self.measured, self.listed = measured, False

    def _lookup(self, **fields: Any) -> Json:
        stamp = {"device": self.target.device, "version": _xla.KEY_VERSION}
        fields["keys"] = [key | stamp for key in fields.get("keys", [])]
        terms = {"module_key": stamp, "format": self.target.format, "trust_reports": True}
        reply = self.call("LookupXla", terms | fields | {"target": {"libraries": self.libraries}})
        return {"entries": [], **reply}

    def _lookup_keys(self, keys: list[Json], **fields: Any) -> list[Json]:
        parts = (keys[i : i + _KEYS_PER_CALL] for i in range(0, len(keys), _KEYS_PER_CALL))
        return [entry for part in parts for entry in self._lookup(keys=part, **fields)["entries"]]

    def fetch(self) -> str:
        """Fills the cache folder. Returns a digest of the daemon's own answers in it."""
        miss = {} if self.on_miss == "skip" else {self.on_miss: True}
        self.entries = self._lookup_keys(self.keys, **miss)
        for entry in self.entries:
            content = base64.b64decode(entry.get("cache_entry", ""))
            if content := content or entry.get("result_text", "").encode():
                if not re.fullmatch(r"(\w+/)?[\w-]+\.\w+", entry["cache_file"]):
                    raise ValueError(f"the daemon names a file {entry['cache_file']!r}")
                (self.cache / entry["cache_file"]).parent.mkdir(exist_ok=True)
                (self.cache / entry["cache_file"]).write_bytes(content)
                self.given[entry["cache_file"]] = content
        ours = {
            (entry["cache_file"], json.dumps(entry["answer"]["algorithm"], sort_keys=True))
            for entry in self.entries
            if _is_ours(entry)
        }
        return hashlib.sha256(repr(sorted(ours)).encode()).hexdigest()[:16] if ours else ""

    def conclude(self, module_text: str) -> Outcome:
        """For the optimised module. It queues the calls that XLA has made of fused matmuls."""
        ours = {
            entry["key"].get("library_call", entry["key"]["hlo"])
            for entry in self.entries
            if _is_ours(entry)
        }
        outcome = Outcome()
        if len(module_text) > _MOST_BYTES:
            final = {"entries": [], "fused_flops": sum(e.get("flops", 0) for e in self.entries)}
            outcome.why_left.append("the module is too large to check")
        else:
            final = self._lookup(module=module_text, heuristic=self.on_miss == "heuristic")
        rest = final.get("fused_flops", 0)
        for entry in final["entries"]:
            outcome.answers.append(entry["answer"])
            if _is_ours(entry) and entry.get("applied"):
                outcome.ours += entry.get("flops", 0)
                continue
            rest += entry.get("flops", 0)
            if entry["key"].get("hlo") in ours and _is_ours(entry):
                outcome.ignored.append(entry["answer"]["name"])

        # The others' keys do not say how often each runs.
        others = [entry for entry in self.entries if not _is_ours(entry) and entry.get("flops")]
        shared = sum(entry["flops"] for entry in others if entry["cache_file"] in self.given)
        outcome.shared = rest * shared / (sum(entry["flops"] for entry in others) or 1)
        outcome.left = rest - outcome.shared
        reasons = (_why_left(entry) for entry in others if entry["cache_file"] not in self.given)
        outcome.why_left += list(dict.fromkeys(reasons))[:3]
        return outcome

    def share(self) -> int:
        """Sends what XLA has measured, and the keys. Returns how many results the daemon took."""
        if self.measured and not self.listed and self.on_miss in ("tune", "queue"):
            self._lookup_keys([key for key in self.keys if "library_call" in key], queue=True)
        try:
            return self._push()
        except Exception as error:
            # A caller that may not push is still served.
            if getattr(error, "code", "") == "PERMISSION_DENIED":
                return 0
            raise

    def _push(self) -> int:
        files = {str(p.relative_to(self.cache)): p.read_bytes() for p in self.cache.rglob("*.*")}
        fresh = {name: data for name, data in files.items() if self.given.get(name) != data}
        if _xla.ENTRIES:
            kind, results = (
                "cache_entries",
                [base64.b64encode(data).decode() for data in fresh.values()],
            )
        else:
            kind, results = "reports", self._reports(fresh)
        terms = {"libraries": self.libraries, "cache_version": _xla.KEY_VERSION}
        sent = 0
        for first in range(0, len(results), _KEYS_PER_CALL):
            reply = self.call("PushXla", terms | {kind: results[first : first + _KEYS_PER_CALL]})
            sent += sum("error" not in answer for answer in reply.get("answers", []))
        if not self.listed and len(json.dumps(self.keys)) <= _MOST_BYTES:
            names = {"device": self.target.device, "digest": self.digest}
            program = names | {"measured": self.measured, "keys": self.keys}
            self.call("PushXla", {"program": program})
        return sent

    def _reports(self, files: Mapping[str, bytes]) -> list[Any]:
        """In the older format a file's name is a digest, which only its key's lookup gives."""
        return [
            {"key": entry["key"], "result": {"text": files[entry["cache_file"]].decode()}}
            for entry in (self._lookup_keys(self.keys) if files else [])
            if entry.get("cache_file") in files
        ]


def _is_ours(entry: Json) -> bool:
    return entry["answer"].get("source") in _OURS


def _why_left(entry: Json) -> str:
    if "{\n" in entry["key"]["hlo"] and "library_call" not in entry["key"]:
        return "fused matmuls, which it tunes itself"
    answer = entry["answer"]
    return str(
        answer.get("error", "queued for tuning" if answer.get("queued") else "not tuned yet")
    )
