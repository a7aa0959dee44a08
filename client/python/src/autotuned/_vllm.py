"""The matmuls that vLLM makes of a model, by the rules in its source at 0.35."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from autotuned import _calls, _trace
from autotuned._listing import Model, flops_of
from autotuned._quantization import Quantization, Scheme, linear_sizes
from autotuned.problems import Problem

# By the names that Transformers gives them. Each rank has a part of the outputs of these.
_FUSED = {
    **dict.fromkeys(("q_proj", "k_proj", "v_proj"), "qkv_proj"),
    **dict.fromkeys(("gate_proj", "up_proj"), "gate_up_proj"),
}
_WHOLE_QKV = {"qkv_proj", "c_attn", "query_key_value"}
_COLUMN_PARALLEL = {*_FUSED, *_WHOLE_QKV, "gate_up_proj", "c_fc", "fc1", "fc_in", "dense_h_to_4h"}
# And a part of the inputs of these.
_ROW_PARALLEL = {
    "o_proj",
    "out_proj",
    "down_proj",
    "c_proj",
    "fc2",
    "fc_out",
    "dense",
    "dense_4h_to_h",
}
_ATTENTION_OUTPUTS = {"o_proj", "out_proj"}
_VOCABULARY_PADDING = 64
# The towers and the projectors have names of their own, so only these families' are listed.
_FAMILIES = {"llava", "llava_next", "gemma3", "qwen2_vl", "qwen2_5_vl"}
_QWEN3_FAMILIES = ("qwen3_vl", "qwen3_5")
_TOWER_COLUMN_PARALLEL = {"qkv", "linear_fc1", "linear_1", "0"}
_TOWER_ROW_PARALLEL = {"proj", "linear_fc2", "linear_2", "2"}
_EXPERTS_PER_TOKEN = ("num_experts_per_tok", "top_k_experts", "moe_topk", "moe_k")
_FP8_NOTE = (
    "The model is quantized. vLLM gives its fp8 layers to cuBLASLt only if it is started with"
    " --linear-backend torch."
)


def graph_sizes(first: int, last: int) -> list[int]:
    """vLLM pads a step's tokens to the next of the sizes that it has captured a CUDA graph for."""
    sizes = [1, 2, 4, *range(8, 256, 8), *range(256, max(last, 256) + 16, 16)]
    end = next(size for size in sizes if size >= last)
    return [size for size in sizes if first <= size <= end]


def knows_tower(config: Any) -> bool:
    if config.model_type.startswith("llava"):
        known = config.vision_config.model_type in ("clip_vision_model", "siglip_vision_model")
        return known and config.model_type in _FAMILIES
    return config.model_type in _FAMILIES or config.model_type.startswith(_QWEN3_FAMILIES)


def trim_tower(config: Any) -> None:
    """vLLM builds LLaVA's tower only up to the last layer that the projector reads."""
    if config.model_type.startswith("llava") and knows_tower(config):
        tower, read = config.vision_config, config.vision_feature_layer
        layers = [read] if isinstance(read, int) else read
        layers = [each % (tower.num_hidden_layers + 1) for each in layers]
        config.vision_feature_layer = layers[0] if isinstance(read, int) else layers
        tower.num_hidden_layers, tower.vision_use_head = max(layers), False


@dataclass(frozen=True)
class _Layer:
    """A linear layer, as one rank has it."""

    name: str
    inputs: int
    outputs: int
    bias: bool
    scheme: Scheme
    # The ranks' results are summed, so only the first adds the bias.
    summed: bool = False


def _share(size: int, ranks: int, what: str) -> int:
    if size % ranks:
        raise ValueError(f"--tp {ranks} does not divide the {size} {what}")
    return size // ranks


def _fp8(rows: int, layer: _Layer, dtype: str, bias: bool) -> Problem:
    """Scales for each row are applied after the matmul, to a result in f32, and so is the bias."""
    fused = layer.scheme is Scheme.FP8_PER_TENSOR
    form: Any = _calls.linear(rows, layer.inputs, layer.outputs, "F8E4M3", False)
    for operand in ("a", "b"):
        form["matmul"][operand] |= {"type": "F8E4M3", "scaled": True}
    epilogue = "BIAS" if bias and fused else "NONE"
    return {
        "matmul": form["matmul"] | {"d": {"type": dtype if fused else "F32"}, "epilogue": epilogue}
    }


def _config_of(block: Any, config: Any) -> Any:
    """Some models' layers differ in their heads."""
    index = getattr(block, "layer_idx", None)
    differ = getattr(config, "is_heterogeneous", False)
    return config.per_layer_config[index] if differ and index is not None else config


@dataclass(frozen=True)
class Server:
    """vLLM with one model on some ranks. The counts are those of all ranks together."""

    # The model as Transformers builds it. Listing a tower replaces its layers' methods.
    module: Any
    dtype: str
    ranks: int
    quantization: Quantization

    def add_steps(self, model: Model, tokens: Sequence[int]) -> None:
        """Adds one step of the language model for each number of tokens."""
        decoder, config = self.module.get_decoder(), self.module.config.get_text_config()
        head = self.module.get_output_embeddings()
        prefix = next(path for path, each in self.module.named_modules() if each is decoder)
        layers: list[_Layer] = []
        # What is not covered, with its FLOPs for one token.
        others: list[tuple[str, int | None]] = []
        for path, block in decoder.named_modules(prefix=prefix):
            parts = path.split(".")
            if parts[-1] == "experts" or type(block).__name__.endswith("Experts"):
                what = "the experts, which vLLM runs with its own kernels"
                others.append((what, _expert_flops(block, config)))
            elif "experts" not in parts:
                children = {name: x for name, x in block.named_children() if x is not head}
                if parts[-1] == "encoder_attn":
                    # Whisper's keys and values come from the sound, and not from the tokens.
                    children = {name: children[name] for name in ("q_proj", "out_proj")}
                layers += self._layers(path, block, children, _config_of(block, config), others)
        widths = [x.inputs * self.ranks for x in layers if x.name in _ATTENTION_OUTPUTS]
        layers.append(self._head())
        for size in tokens:
            for layer in layers:
                self._add(model, layer, size)
            for what, flops in others:
                model.pass_over(what, self.ranks, flops and flops * size)
            width = sum(widths) or config.hidden_size * config.num_hidden_layers
            calls = config.num_hidden_layers * self.ranks
            model.pass_over("attention, with each step as one prompt", calls, 4 * size**2 * width)

    def tower(self, inputs: Mapping[str, Any]) -> Model:
        """What the vision tower and the projector do with one image."""
        return self._encode(self.module.get_image_features, inputs)

    def speech_encoder(self, inputs: Mapping[str, Any]) -> Model:
        """What Whisper does once for a piece of sound."""
        model = self._encode(self.module.get_encoder(), inputs)
        config = self.module.config
        for index, _ in enumerate(self.module.get_decoder().layers):
            scheme = self.quantization.scheme(f"model.decoder.layers.{index}.encoder_attn.k_proj")
            outputs = 2 * config.d_model // self.ranks
            layer = _Layer("kv_proj", config.d_model, outputs, True, scheme)
            self._add(model, layer, config.max_source_positions)
        return model

    def _encode(self, function: Any, inputs: Mapping[str, Any]) -> Model:
        """Follows `function` to learn how many rows each linear layer gets."""
        model, rest = Model(""), Model("")
        rows: dict[Any, int] = {}

        def linear(layer: Any, outputs: int, x: Any) -> Any:
            rows[layer] = math.prod(x.shape[:-1])
            return x.new_empty(*x.shape[:-1], outputs)

        def patches(layer: Any, x: Any) -> Any:
            # Qwen hands its Conv3d one patch as each sample, which vLLM runs as a matmul.
            size, has_bias = layer.weight[0].numel(), layer.bias is not None
            form = _calls.linear(len(x), size, layer.out_channels, self.dtype, has_bias)
            rest.add(f"patch_embed {len(x)}", form)
            return x.new_empty(len(x), layer.out_channels, 1, 1, 1)

        for layer in self.module.modules():
            if sizes := linear_sizes(layer):
                layer.forward = partial(linear, layer, sizes[1])
            elif isinstance(layer, torch.nn.Conv3d):
                layer.forward = partial(patches, layer)
        calling = _trace.Calling(
            lambda **given: function(**given), dict(self.module.named_children())
        )
        _trace.trace(rest, calling, (), inputs, False, None, False, keep_values=True)
        for path, block in self.module.named_modules():
            if ran := {name: x for name, x in block.named_children() if x in rows}:
                others: list[tuple[str, int | None]] = []
                size = rows[next(iter(ran.values()))]
                for layer in self._layers(path, block, ran, None, others):
                    self._add(model, layer, size)
                for what, flops in others:
                    model.pass_over(what, self.ranks, flops and flops * size)
        # Every rank has the same calls besides, but the ranks divide the attention among them.
        for problem in rest:
            kind = "matmul" if "matmul" in problem else "convolution"
            count = problem["count"] * self.ranks
            if kind == "matmul" or self.module.config.model_type == "whisper":
                model.add(problem["name"], {kind: problem[kind]}, count)
            else:
                what = "the patch embedding, whose kernel depends on how vLLM is started"
                model.pass_over(what, count, flops_of(problem) * count)
        attention = rest.flops - sum(flops_of(each) * each["count"] for each in rest)
        model.pass_over("the encoder's attention", self.ranks, attention)
        return model

    def _layers(
        self,
        path: str,
        block: Any,
        children: Mapping[str, Any],
        config: Any,
        others: list[tuple[str, int | None]],
    ) -> Iterator[_Layer]:
        """Yields the layers among a block's children, and appends the unknown ones to `others`.

        `config` is the language model's, or None for a block of a tower.
        """
        parts: dict[str, list[_Layer]] = {}
        for name, child in children.items():
            sizes, weight = linear_sizes(child), getattr(child, "weight", None)
            if layer := sizes and self._shard(f"{path}.{name}", block, child, *sizes, config):
                parts.setdefault(_FUSED.get(name, name), []).append(layer)
                if name == "k_proj" and "v_proj" not in children:
                    # Where the values are the keys, vLLM loads the same weights for both.
                    parts["qkv_proj"].append(layer)
            elif getattr(weight, "ndim", 0) == 2 and "Embedding" not in type(child).__name__:
                what = f"the layers named {name}, which a recording of a run would list"
                others.append((what, 2 * child.weight.numel()))
        for name, (first, *more) in parts.items():
            schemes = {each.scheme for each in (first, *more)}
            yield replace(
                first,
                name=name if more else first.name,
                outputs=sum(each.outputs for each in (first, *more)),
                bias=any(each.bias for each in (first, *more)),
                scheme=first.scheme if len(schemes) == 1 else Scheme.OTHER,
            )

    def _shard(
        self, path: str, block: Any, child: Any, inputs: int, outputs: int, config: Any
    ) -> _Layer | None:
        name, in_tower = path.rpartition(".")[2], config is None
        layer = _Layer(
            name, inputs, outputs, child.bias is not None, self.quantization.scheme(path)
        )
        if name in _ROW_PARALLEL or (in_tower and name in _TOWER_ROW_PARALLEL):
            inputs = _share(inputs, self.ranks, f"inputs of {name}")
            return replace(layer, inputs=inputs, summed=True)
        if name not in _COLUMN_PARALLEL and not (in_tower and name in _TOWER_COLUMN_PARALLEL):
            return None
        if in_tower and hasattr(block, "num_heads"):
            _share(block.num_heads, self.ranks, "attention heads of the tower")
        if not in_tower and name in ("q_proj", "k_proj", "v_proj", *_WHOLE_QKV):
            heads, kv_heads, own_kv_heads = self._heads(config)
            if name in ("k_proj", "v_proj"):
                return replace(layer, outputs=outputs // kv_heads * own_kv_heads)
            if name in _WHOLE_QKV and outputs % (heads + 2 * kv_heads) == 0:
                own = heads // self.ranks + 2 * own_kv_heads
                return replace(layer, outputs=outputs // (heads + 2 * kv_heads) * own)
        return replace(layer, outputs=_share(outputs, self.ranks, f"outputs of {name}"))

    def _heads(self, config: Any) -> tuple[int, int, int]:
        """The heads, the key-value heads, and the key-value heads of one rank."""
        heads, ranks = config.num_attention_heads, self.ranks
        kv_heads = getattr(config, "num_key_value_heads", None) or heads
        _share(heads, ranks, "attention heads")
        _share(
            max(kv_heads, ranks), min(kv_heads, ranks), f"ranks among {kv_heads} key-value heads"
        )
        # With fewer of them than ranks, each rank has a copy of one.
        return heads, kv_heads, max(kv_heads // ranks, 1)

    def _head(self) -> _Layer:
        head = self.module.get_output_embeddings()
        path = next(path for path, each in self.module.named_modules() if each is head)
        words = -(-head.out_features // _VOCABULARY_PADDING) * _VOCABULARY_PADDING
        words = _share(words, self.ranks, "words of the padded vocabulary")
        scheme = self.quantization.scheme(path, is_head=True)
        return _Layer("lm_head", head.in_features, words, head.bias is not None, scheme)

    def _add(self, model: Model, layer: _Layer, rows: int) -> None:
        is_fp8 = layer.scheme in (Scheme.FP8_PER_TENSOR, Scheme.FP8_PER_ROW)
        # PyTorch takes fp8 only in multiples of 16.
        if layer.scheme is Scheme.OTHER or (is_fp8 and (layer.inputs % 16 or layer.outputs % 16)):
            flops = 2 * rows * layer.inputs * layer.outputs * self.ranks
            return model.pass_over(self.quantization.layers, self.ranks, flops)
        with_bias = (1 if layer.summed else self.ranks) if layer.bias else 0
        for bias, count in ((True, with_bias), (False, self.ranks - with_bias)):
            if not count:
                continue
            if is_fp8:
                model.note(_FP8_NOTE)
                form = _fp8(rows, layer, self.dtype, bias)
            else:
                form = _calls.linear(rows, layer.inputs, layer.outputs, self.dtype, bias)
            model.add(f"{layer.name} {rows}", form, count)


def _expert_flops(experts: Any, config: Any) -> int | None:
    """For one token."""
    chosen = next(filter(None, (getattr(config, name, None) for name in _EXPERTS_PER_TOKEN)), None)
    if not isinstance(chosen, int):
        return None
    if isinstance(experts, torch.nn.ModuleList):
        return int(2 * chosen * sum(x.numel() for x in experts[0].parameters() if x.dim() == 2))
    return int(2 * chosen * sum(x[0].numel() for x in experts.parameters() if x.dim() == 3)) or None
