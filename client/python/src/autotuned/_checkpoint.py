"""The small files of a model, in a folder or on the Hugging Face hub. No weights are read."""

import json
import math
import re
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import huggingface_hub
import torch
from huggingface_hub import errors

_STORED_TYPES = {"F16": torch.float16, "BF16": torch.bfloat16, "F32": torch.float32}
_LONGEST_HEADER_BYTES = 100_000_000


def sections(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A config and those of its parts. The language model's comes first among them."""
    yield config
    words = ("text", "llm", "language", "decoder", "thinker")
    for name in sorted(config, key=lambda name: not name.startswith(words)):
        is_part = name.endswith(("config", "encoder", "decoder"))
        if is_part and isinstance(config[name], dict) and not name.startswith(("quant", "compr")):
            yield from sections(config[name])


def keep_in_f32(module: Any, dtype: Any) -> None:
    """Loading leaves some weights in f32, such as those of T5 that would overflow f16."""
    for pattern, kept in module._get_dtype_plan(dtype).items():
        for name, weight in module.named_parameters():
            if re.search(pattern.replace("*", ".*"), name):
                weight.data = weight.data.to(kept)


@dataclass(frozen=True)
class Checkpoint:
    # A folder, or a name on the hub.
    place: str
    # That of one of a pipeline's parts.
    subfolder: str = ""

    @classmethod
    def at(cls, source: str) -> Self:
        """`source` is a model's name, its folder, or a file in that folder."""
        path = Path(source)
        if path.exists():
            return cls(str(path if path.is_dir() else path.parent))
        try:
            huggingface_hub.utils.validate_repo_id(source)
        except ValueError:
            raise ValueError(f"{source} is neither a folder nor a name like owner/model") from None
        return cls(source)

    def part(self, subfolder: str) -> Self:
        return replace(self, subfolder=subfolder)

    @property
    def is_local(self) -> bool:
        return Path(self.place).is_dir()

    @property
    def name(self) -> str:
        return Path(self.place).resolve().name if self.is_local else self.place

    def read(self, name: str) -> dict[str, Any]:
        """A JSON file. One that is not there is empty."""
        inner = Path(self.subfolder, name)
        path = self.place / inner
        if not self.is_local:
            try:
                path = Path(huggingface_hub.hf_hub_download(self.place, str(inner)))
            except errors.EntryNotFoundError:
                return {}
        if not path.exists():
            return {}
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise ValueError(f"{inner} is not valid JSON: {error}") from None
        if not isinstance(content, dict):
            raise ValueError(f"{inner} holds no JSON object")
        return content

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.read("config.json")

    @cached_property
    def tensors(self) -> dict[str, tuple[str, list[int]]]:
        """The types and shapes in the headers of a folder's safetensors files."""
        files = sorted(Path(self.place, self.subfolder).glob("*.safetensors"))
        # A variant, such as model.fp16.safetensors, is loaded only on request.
        files = [each for each in files if len(each.suffixes) == 1] or files
        return {name: each for path in files for name, each in _header(path).items()}

    def dtype(self) -> Any:
        """The type that the model computes in, or None if its files do not tell."""
        for section in sections(self.config):
            name = section.get("dtype") or section.get("torch_dtype")
            if not name or name == "auto" or str(name).startswith(("float8", "int", "uint")):
                continue
            dtype = getattr(torch, str(name).removeprefix("torch."), None)
            if dtype not in (*_STORED_TYPES.values(), torch.float64):
                raise ValueError(f"config.json has the unknown type {name!r}")
            return dtype
        elements = self._elements()
        stored = max(elements.keys() & _STORED_TYPES, key=elements.__getitem__, default="")
        return _STORED_TYPES.get(stored)

    def _elements(self) -> Counter[str]:
        """How many of the weights have each type."""
        if not self.is_local:
            try:
                found = {} if self.subfolder else _hub_elements(self.place)
            except (OSError, errors.NotASafetensorsRepoError, errors.SafetensorsParsingError):
                found = {}
            return Counter(found)
        elements: Counter[str] = Counter()
        for name, (stored, shape) in self.tensors.items():
            if "scale" not in name.rpartition(".")[2]:
                elements[stored] += math.prod(shape)
        return elements


def _hub_elements(name: str) -> Any:
    return huggingface_hub.get_safetensors_metadata(name).parameter_count


def _header(path: Path) -> dict[str, tuple[str, list[int]]]:
    """It is empty for a file that holds no tensors, such as a pointer of Git LFS."""
    try:
        with path.open("rb") as file:
            (length,) = struct.unpack("<Q", file.read(8))
            header = json.loads(file.read(length)) if length <= _LONGEST_HEADER_BYTES else {}
        return {k: (v["dtype"], v["shape"]) for k, v in header.items() if k != "__metadata__"}
    except (OSError, ValueError, struct.error):
        return {}
