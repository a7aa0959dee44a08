"""Which of a model's linear layers are quantized, and how."""

import enum
import fnmatch
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from autotuned import _trace
from autotuned._checkpoint import Checkpoint, sections

# Each holds the settings of the method that is named, if config.json does not.
_SIDE_FILES = {
    "hf_quant_config.json": "modelopt",
    "quantize_config.json": "gptq",
    "quant_config.json": "awq",
    "quantization_config.json": "",
}
_KEYS = ("quantization_config", "compression_config", "quantization")
# The methods' names for the list of layers that they leave as they are.
_SKIP_KEYS = (
    "ignore",
    "ignored_layers",
    "exclude",
    "exclude_modules",
    "modules_to_not_convert",
    "llm_int8_skip_modules",
    "skip_modules",
)
# These leave the output layer alone without saying so.
_SPARE_THE_HEAD = {"fp8", "fbgemm_fp8", "awq", "gptq", "bitsandbytes"}
_PACKED_WEIGHTS = (".qweight", ".weight_packed", ".weight_scale", ".weight_scale_inv")


class Scheme(enum.Enum):
    PLAIN = enum.auto()
    # The weights and the inputs are fp8, with one scale for each tensor.
    FP8_PER_TENSOR = enum.auto()
    # The same, with a scale for each token or for each output.
    FP8_PER_ROW = enum.auto()
    OTHER = enum.auto()


def linear_sizes(layer: Any) -> tuple[int, int] | None:
    """The inputs and outputs of a linear layer, or None for any other module."""
    if isinstance(layer, torch.nn.Linear):
        return layer.in_features, layer.out_features
    # GPT-2 has a class of its own, which stores its weights transposed.
    return tuple(layer.weight.shape) if type(layer).__name__ == "Conv1D" else None


def _spellings(path: str) -> set[str]:
    """Checkpoints of multimodal models name their layers as Transformers 4 did."""
    return {
        path,
        path.removeprefix("model."),
        path.replace("model.language_model.", "model."),
        path.replace("model.language_model.", "language_model.model."),
        f"language_model.{path}" if path == "lm_head" else path,
    }


def _matches(path: str, patterns: Iterable[str]) -> bool:
    """A pattern is "re:" and an expression, or else whole parts of a path, with wildcards."""
    return any(
        re.match(pattern[3:], name)
        if pattern.startswith("re:")
        else fnmatch.fnmatchcase(f".{name}.", f"*.{pattern.strip('.')}.*")
        for pattern in patterns
        for name in _spellings(path)
    )


def _names(settings: Mapping[str, Any], key: str) -> list[str]:
    value = settings.get(key) or []
    if not isinstance(value, list):
        raise ValueError(f"the model is quantized, and its {key} is not a list")
    return [str(x) for each in value for x in (each if isinstance(each, list) else [each])]


def _scheme_of_group(group: Mapping[str, Any]) -> Scheme:
    """Of one of the config_groups of compressed-tensors."""
    both = [group.get(name) or {} for name in ("weights", "input_activations")]
    if not any(both):
        return Scheme.PLAIN
    if any((each.get("type"), each.get("num_bits")) != ("float", 8) for each in both):
        return Scheme.OTHER
    strategies = {each.get("strategy") for each in both}
    if strategies == {"tensor"} and not both[1].get("dynamic"):
        return Scheme.FP8_PER_TENSOR
    return Scheme.FP8_PER_ROW if strategies <= {"tensor", "channel", "token"} else Scheme.OTHER


@dataclass(frozen=True)
class Quantization:
    # It is empty for a model that is not quantized.
    method: str
    settings: Mapping[str, Any]

    def __bool__(self) -> bool:
        return bool(self.method)

    @property
    def layers(self) -> str:
        """In words, for what is not covered."""
        return f"the layers quantized with {self.method}"

    def scheme(self, path: str, is_head: bool = False) -> Scheme:
        """Of the linear layer at `path`. OTHER also stands for one that may be quantized."""
        settings = self.settings
        skipped = [name for key in _SKIP_KEYS for name in _names(settings, key)]
        # Only a model's experts are ever in mxfp4.
        if self.method in ("", "mxfp4") or _matches(path, skipped):
            return Scheme.PLAIN
        if is_head and self.method in _SPARE_THE_HEAD:
            # A list of its own replaces the one that bitsandbytes has by default.
            listed = settings.get("lm_head") or settings.get("llm_int8_skip_modules")
            return Scheme.OTHER if listed else Scheme.PLAIN
        match self.method:
            case "fp8" if not settings.get("weight_block_size"):
                static = settings.get("activation_scheme") == "static"
                return Scheme.FP8_PER_TENSOR if static else Scheme.FP8_PER_ROW
            case "fbgemm_fp8":
                return Scheme.FP8_PER_ROW
            case "modelopt":
                return self._modelopt(path)
            case "compressed-tensors":
                return self._compressed_tensors(path, is_head)
            case "gptq":
                return self._gptq(path)
        return Scheme.OTHER

    def _modelopt(self, path: str) -> Scheme:
        if "quant_algo" not in self.settings:
            return Scheme.OTHER
        # With no algorithm, only the cache of keys and values is quantized.
        algorithm = str(self.settings["quant_algo"] or "").upper()
        if not algorithm or "vision_tower" in path or "vision_model" in path:
            return Scheme.PLAIN
        schemes = {"FP8": Scheme.FP8_PER_TENSOR, "FP8_PER_CHANNEL_PER_TOKEN": Scheme.FP8_PER_ROW}
        return schemes.get(algorithm, Scheme.OTHER)

    def _compressed_tensors(self, path: str, is_head: bool) -> Scheme:
        groups = list((self.settings.get("config_groups") or {}).values())
        sparse = (self.settings.get("sparsity_config") or {}).get("format", "dense") != "dense"
        known = groups or self.settings.get("kv_cache_scheme")
        if sparse or not known or not all(isinstance(each, dict) for each in groups):
            return Scheme.OTHER
        # A group that names the layer goes before one that names its class.
        for group in groups:
            if _matches(path, _names(group, "targets")):
                return _scheme_of_group(group)
        for group in groups:
            if "Linear" in _names(group, "targets"):
                return Scheme.OTHER if is_head else _scheme_of_group(group)
        return Scheme.PLAIN

    def _gptq(self, path: str) -> Scheme:
        rules = self.settings.get("dynamic") or {}
        only = _names(self.settings, "modules_in_block_to_quantize")
        left_out = _matches(path, (f"re:{rule[2:]}" for rule in rules if rule.startswith("-:")))
        return Scheme.PLAIN if left_out or (only and not _matches(path, only)) else Scheme.OTHER


def quantization_of(checkpoint: Checkpoint) -> Quantization:
    """From the config, from a file beside it, or else from the types of the weights."""
    parts = list(sections(checkpoint.config))
    settings: Any = next((part[key] for part in parts for key in _KEYS if part.get(key)), {})
    if not isinstance(settings, dict):
        settings = {"quant_method": settings}
    method = str(settings.get("quant_method") or "").lower()
    for name, its_method in _SIDE_FILES.items():
        if method in ("", its_method) and (beside := checkpoint.read(name)):
            settings = beside | settings
            method = str(settings.get("quant_method") or its_method).lower()
    if isinstance(settings.get("quantization"), dict):
        settings = settings["quantization"] | settings
    if method.startswith("modelopt") or (not method and "quant_algo" in settings):
        method = "modelopt"
    if not method and (settings.get("load_in_4bit") or settings.get("load_in_8bit")):
        method = "bitsandbytes"
    if not method and (settings or _has_quantized_weights(checkpoint)):
        method = "an unknown method"
    return Quantization(method.replace("compressed_tensors", "compressed-tensors"), settings)


def _has_quantized_weights(checkpoint: Checkpoint) -> bool:
    declared = (x.get("dtype") or x.get("torch_dtype") for x in sections(checkpoint.config))
    return any(str(name).startswith(("float8", "int", "uint")) for name in declared) or any(
        name.endswith(_PACKED_WEIGHTS)
        or (name.endswith(".weight") and stored.startswith(("F8", "F4", "I8", "U8")))
        for name, (stored, _) in checkpoint.tensors.items()
    )


def pass_over_quantized(module: Any, quantization: Quantization) -> None:
    """Makes a trace of `module` count its quantized layers as not covered.

    Transformers and Diffusers choose those layers' kernels by what is installed and by how the
    model is loaded, which its files do not tell.
    """
    if not quantization:
        return
    head = module.get_output_embeddings() if hasattr(module, "get_output_embeddings") else None
    for path, layer in module.named_modules():
        sizes = linear_sizes(layer)
        if sizes and quantization.scheme(path, layer is head) is not Scheme.PLAIN:
            layer.forward = partial(_trace.uncovered_linear, quantization.layers, sizes[1])
