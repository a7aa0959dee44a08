"""What the installed XLA takes and tells: its options, its GPU, and the keys that it tunes.

`autotunectl run` puts this file into programs that lack the package, so it needs only JAX.
"""

import copy
import ctypes
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax

VERSION = tuple(jax.__version_info__[:3])
ENTRIES = VERSION >= (0, 11)
# The older format's keys have a version. The newer has none, so JAX's own tells its reports apart.
KEY_VERSION = (
    10_000 * VERSION[0] + 100 * VERSION[1] + VERSION[2]
    if ENTRIES
    else {(0, 10, 2): 45}.get(VERSION)
)
_NEWEST = VERSION >= (0, 12)
_DUMP_EACH = (
    "xla_dump_isolated_hlos_pre_and_post_config_assignment"
    if _NEWEST
    else "xla_gpu_dump_autotuned_instructions"
)
# With one of these, a key that XLA has no result for is an error.
COMPLETENESS_CHECKS = ["xla_gpu_require_complete_aot_autotune_results"] + (
    ["xla_fail_on_autotune_cache_miss"] if _NEWEST else []
)
_LIBRARY_CALL = re.compile(r'custom_call_target="(__cudnn\$conv|__cublas\$lt\$)')


def flags() -> str:
    """XLA_FLAGS holds either the flags or the name of a file that does."""
    text = os.environ.get("XLA_FLAGS", "").strip()
    return Path(text).read_text() if text and not text.startswith("-") else text


def setting(options: Any, name: str) -> str:
    """As a compile's options or XLA_FLAGS have it, in lower case; empty if neither does."""
    for key, value in options.env_option_overrides:
        if key == name:
            return str(value).lower()
    words = (flag.partition("=") for flag in flags().split())
    return (
        {key: value or "true" for key, _, value in words}.get(f"--{name}", "").strip("'\"").lower()
    )


def changed(options: Any, changes: Mapping[str, Any]) -> Any:
    """A copy. None removes an option."""
    options = copy.deepcopy(options)
    merged = {**dict(options.env_option_overrides), **changes}
    options.env_option_overrides = [(k, v) for k, v in merged.items() if v is not None]
    return options


def cache_in(folder: Path) -> dict[str, Any]:
    name = "xla_autotune_cache_dir" if _NEWEST else "xla_gpu_per_fusion_autotune_cache_dir"
    return {name: str(folder)} | (
        {"xla_gpu_use_new_autotune_cache_format": True} if ENTRIES else {}
    )


def dump_in(folder: Path) -> dict[str, Any]:
    """Each instruction that XLA tunes, before and after."""
    return {"xla_dump_to": str(folder), _DUMP_EACH: True}


@dataclass(frozen=True)
class Target:
    """A GPU as XLA sees it."""

    # A GpuTargetConfigProto as text. With it, XLA compiles without measuring.
    config: str
    device: str
    cuda: str

    @staticmethod
    def in_dump(folder: Path) -> "Target":
        config = next(folder.rglob("*gpu_target_config.pbtxt")).read_text()

        def field(pattern: str) -> str:
            found = re.search(pattern, config)
            return found[1] if found else "0"

        def number(name: str) -> float:
            return float(field(rf"\b{name}: (\S+)"))

        capability = r"cuda_compute_capability \{[^}]*%s: (\d+)"
        device = (
            f"CUDA: {field(capability % 'major')}.{field(capability % 'minor')}, "
            f"Cores: {number('core_count'):g}, GPU clock: {number('clock_rate_ghz'):g} GHz, "
            f"Memory bandwidth: {round(number('memory_bandwidth') / 1e9)} GB/s, "
            f"L2 cache: {number('l2_cache_size') / 2**20:g} MB, DNN version: "
        )
        return Target(
            config, device + field(r'dnn_version: "(.*)"'), field(r'runtime_version: "(.*)"')
        )

    @property
    def format(self) -> dict[str, Any]:
        """An XlaFormat in its JSON form."""
        return {"entries": ENTRIES, "cuda_version": self.cuda, "any_matmul_algorithm": _NEWEST}


@dataclass(frozen=True)
class Tuned:
    """One instruction that XLA tunes."""

    # The key of a fusion; empty for a library call, whose key the daemon works out.
    fusion: str
    # A module that holds the library call: its own, or the one that XLA has made of the fusion.
    call: str


def tuned_in(dump: Path) -> list[Tuned]:
    found = []
    for path in sorted(dump.rglob("*.autotuner_*.before.txt")):
        before = _without_metadata(path.read_text())
        if _LIBRARY_CALL.search(before):
            found.append(Tuned("", before))
        elif fusion := _fusion_key(before):
            after = Path(str(path).removesuffix("before.txt") + "after.txt").read_text()
            # An fp8 call has choices beside its algorithm.
            is_call = len(_LIBRARY_CALL.findall(after)) == 1 and "$f8" not in after
            found.append(Tuned(fusion, _without_metadata(after) if is_call else ""))
    return found


def _without_metadata(hlo: str) -> str:
    return re.sub(r', metadata=\{(?:[^"{}]|"(?:[^"\\]|\\.)*")*\}', "", hlo)


def _hlo() -> Any:
    from jax._src.lib import _jax

    return _jax if hasattr(_jax, "HloPrintOptions") else __import__("jaxlib._hlo")._hlo


def _fusion_key(module: str) -> str:
    """As XLA prints it: the fused computation or, for the newer format, the whole instruction."""
    style = _hlo().HloPrintOptions.fingerprint()
    style.print_operand_shape = style.print_backend_config = True
    text = _hlo().hlo_module_from_text(module).to_string(style)
    fusion = r"^ENTRY .*?^  ROOT \S+ = ([^\n]* fusion\([^\n]*)\n  (\{\n.*?^  \})([^\n]*)"
    found = re.search(fusion, text, re.DOTALL | re.MULTILINE)
    if found is None:
        return ""
    head, body = re.sub(r" tmp_\d+", "", found[1]), found[2].replace("\n  ", "\n")
    if ENTRIES:
        return f"{head}\n{body}{found[3]}"
    return re.sub(r", \w+=\n( +)\{\n.*?\n\1\}", "", body, flags=re.DOTALL)


def text_of(executable: Any) -> str:
    """Its optimised HLO, with only what says which calls it makes."""
    style = _hlo().HloPrintOptions()
    style.print_metadata = False
    return "\n".join(module.to_string(style) for module in executable.hlo_modules())


def loaded_libraries(cuda: str) -> list[dict[str, str]]:
    """The cuBLASLt for that CUDA, if it is loaded, as a Library. A process may have loaded two."""
    name = rf"/.*/libcublasLt\.so\.{cuda.partition('.')[0]}\S*"
    loaded = re.search(name, Path("/proc/self/maps").read_text())
    if loaded is None:
        return []
    parts = [ctypes.c_int() for _ in range(3)]
    for index, part in enumerate(parts):
        ctypes.CDLL(loaded[0]).cublasLtGetProperty(index, ctypes.byref(part))
    return [{"name": "cublaslt", "version": ".".join(str(part.value) for part in parts)}]
