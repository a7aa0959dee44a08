"""The problems of a model of Transformers. Only its small files are read, or downloaded."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from autotuned import _examples, _trace, _vllm
from autotuned._checkpoint import Checkpoint, keep_in_f32, sections
from autotuned._examples import Inputs, Size
from autotuned._listing import Model
from autotuned._quantization import pass_over_quantized, quantization_of
from autotuned._vllm import graph_sizes

__all__ = ["graph_sizes", "problems", "vllm_problems"]

# By the end of an architecture's name, the kinds of model that it may stand for.
_HEADS = {
    "LMHeadModel": ["CausalLM"],
    "ForCausalLM": ["CausalLM", "ImageTextToText"],
    "ForConditionalGeneration": ["ImageTextToText", "SpeechSeq2Seq", "Seq2SeqLM", "CausalLM"],
}
_NOTHING_RANDOM = {
    "layerdrop": 0.0,
    "encoder_layerdrop": 0.0,
    "decoder_layerdrop": 0.0,
    "apply_spec_augment": False,
}
_SERVED = ("ImageTextToText", "CausalLM")


def problems(
    source: str,
    *,
    tokens: Sequence[int] = (128,),
    batch: Sequence[int] = (1,),
    image_sizes: Sequence[Size] = (),
    seconds: Sequence[int] = (),
    dtype: Any = None,
    train: bool = False,
    autocast: Any = None,
    channels_last: bool = False,
) -> Model:
    """One step under Transformers for each batch size and each size of its inputs.

    `source` is a model's name, its folder or its config.json. An image's size is its height and
    width, and `tokens` include those that stand for images. The rest is as in autotuned.torch.
    """
    checkpoint = Checkpoint.at(source)
    model, config = Model(checkpoint.name), _config(checkpoint)
    quantization = quantization_of(checkpoint)
    if quantization and train:
        raise ValueError("the model is quantized; record a run of its training")
    dtype = dtype or checkpoint.dtype() or torch.float32
    module = _build(_architecture(model, config), config, dtype)
    keep_in_f32(module, dtype)
    pass_over_quantized(module, quantization)
    _check_sizes(module, image_sizes, seconds)
    for size in batch:
        steps = _steps(model, module, checkpoint, size, tokens, image_sizes, seconds)
        for inputs in steps:
            _trace.trace(model, module, (), inputs, train, autocast, channels_last)
        if _examples.has_vision_tower(module):
            tower = _tower(module, size, image_sizes, train, autocast, channels_last)
            model.include(tower, len(steps))
    _pass_over_sound(model, module)
    return model


def vllm_problems(
    source: str,
    *,
    tokens: Sequence[int] = (),
    tp: int = 1,
    image_sizes: Sequence[Size] = (),
    dtype: Any = None,
) -> Model:
    """One step under vLLM for each number of tokens, by default for each of its graphs' sizes.

    Each step also has one image of each of `image_sizes`, or for Whisper one piece of sound.
    """
    checkpoint = Checkpoint.at(source)
    model, config = Model(checkpoint.name), _config(checkpoint)
    is_whisper = config.model_type == "whisper"
    architecture = _first_kind(config, ["SpeechSeq2Seq"] if is_whisper else _SERVED)
    if not architecture or (config.is_encoder_decoder and not is_whisper):
        raise ValueError(
            f"{config.model_type} is no causal language model; use --engine transformers"
        )
    if not dtype and checkpoint.dtype() not in (torch.float16, torch.bfloat16):
        model.note("vLLM serves this model in bf16 by default; --dtype gives another type.")
    dtype = dtype or (torch.float16 if checkpoint.dtype() == torch.float16 else torch.bfloat16)
    _vllm.trim_tower(config)
    module = _build(architecture, config, dtype)
    _check_sizes(module, image_sizes, ())
    tokens = tokens or graph_sizes(1, 512)
    server = _vllm.Server(module, _trace.TYPES[dtype], tp, quantization_of(checkpoint))
    server.add_steps(model, tokens)
    if is_whisper:
        (sound,) = _examples.sound_inputs(model, module, checkpoint, 1, ())
        model.include(server.speech_encoder(sound), len(tokens))
    elif image_sizes and _vllm.knows_tower(config):
        for size in image_sizes:
            model.include(server.tower(_examples.tower_inputs(module, 1, size)), len(tokens))
    elif _examples.has_part(config, "vision", "visual", "vq_"):
        tower = _tower(module, 1, image_sizes)
        advice = "--image-size" if _vllm.knows_tower(config) else "a recording of a run"
        flops = tower.flops * len(tokens) or None
        model.pass_over(f"the vision tower, which {advice} would list", len(tokens), flops)
    _pass_over_sound(model, module)
    return model


def _config(checkpoint: Checkpoint) -> Any:
    if not checkpoint.config:
        raise ValueError(f"found no config.json for {checkpoint.place}")
    kind = checkpoint.config.get("model_type")
    if not isinstance(kind, str) or kind not in transformers.CONFIG_MAPPING:
        raise ValueError(
            f"Transformers {transformers.__version__} does not know the model_type {kind!r}, and"
            " a model's own code is never run; record a run of it"
        )
    fields = copy.deepcopy(checkpoint.config)
    for section in sections(fields):
        # Transformers refuses some of these, and they are read without it.
        for name in ("dtype", "torch_dtype", "quantization_config"):
            section.pop(name, None)
    config = transformers.CONFIG_MAPPING[kind].from_dict(fields)
    # Training would otherwise skip layers and mask frames at random.
    for name, value in _NOTHING_RANDOM.items():
        if hasattr(config, name):
            setattr(config, name, value)
    return config


def _first_kind(config: Any, kinds: Sequence[str]) -> Any:
    """The class for `config` of the first of `kinds`, such as CausalLM, that has one."""
    for kind in kinds:
        auto = getattr(transformers, f"AutoModelFor{kind}", None)
        if auto and type(config) in auto._model_mapping:
            return auto._model_mapping[type(config)]
    return None


def _architecture(model: Model, config: Any) -> Any:
    """The class that the config names, or else the one with the same kind of head."""
    names = config.architectures or []
    for name in names:
        named = getattr(transformers, name, None)
        if getattr(named, "config_class", None) is type(config):
            return named
    for name in names:
        kinds = next((kinds for end, kinds in _HEADS.items() if name.endswith(end)), None)
        if found := _first_kind(config, kinds or [name.rpartition("For")[2]]):
            return found
    if type(config) not in transformers.MODEL_MAPPING:
        if found := _first_kind(config, _HEADS["ForConditionalGeneration"]):
            return found
        raise ValueError("config.json names no architecture that Transformers knows")
    model.pass_over("any head, as config.json names no architecture that Transformers knows")
    found = transformers.MODEL_MAPPING[type(config)]
    return found[0] if isinstance(found, tuple) else found


def _build(architecture: Any, config: Any, dtype: Any) -> Any:
    with torch.device("meta"):
        return architecture._from_config(config, dtype=dtype)


def _check_sizes(module: Any, image_sizes: Sequence[Size], seconds: Sequence[int]) -> None:
    if image_sizes and not (_examples.reads_images(module) or _examples.has_vision_tower(module)):
        raise ValueError("--image-size is not for a model that reads no images")
    if seconds and not _examples.reads_sound(module):
        raise ValueError("--seconds is only for a speech model")


def _steps(
    model: Model,
    module: Any,
    checkpoint: Checkpoint,
    batch: int,
    tokens: Sequence[int],
    image_sizes: Sequence[Size],
    seconds: Sequence[int],
) -> list[Inputs]:
    """The inputs of each step with one batch size."""
    if _examples.reads_images(module):
        sizes = image_sizes or [_examples.image_size(model, module, checkpoint)]
        media = [_examples.image_inputs(module, batch, size) for size in sizes]
    elif _examples.reads_sound(module):
        media = _examples.sound_inputs(model, module, checkpoint, batch, seconds)
    elif module.main_input_name == "input_ids":
        media = [{}]
    else:
        raise ValueError(
            f"the model takes {module.main_input_name}; give autotuned.torch.problems an example,"
            " or record a run"
        )
    words = [_examples.word_inputs(module, batch, length) for length in tokens]
    return [each | text for each in media for text in (words if words[0] else [{}])]


def _tower(
    module: Any,
    batch: int,
    sizes: Sequence[Size],
    train: bool = False,
    autocast: Any = None,
    channels_last: bool = False,
) -> Model:
    """What a vision tower and its projector do with `batch` images of each size."""
    tower, own = Model(""), _examples.tower_size(module)
    if not hasattr(module, "get_image_features"):
        tower.pass_over("the vision tower, which a recording of a run would list")
        return tower
    if not (sizes := sizes or ([own] if own else [])):
        tower.pass_over("the vision tower, which --image-size would list")
        return tower
    calling = _trace.Calling(module.get_image_features, dict(module.named_children()))
    for size in sizes:
        inputs = _examples.tower_inputs(module, batch, size)
        try:
            _trace.trace(
                tower, calling, (), inputs, train, autocast, channels_last, keep_values=True
            )
        except Exception as error:
            # Towers take their images in many forms, and the language model is still worth listing.
            failed = Model("")
            reason = str(error).partition("\n")[0]
            failed.note(f"The vision tower cannot be followed: {reason}")
            failed.pass_over("the vision tower, which a recording of a run would list")
            return failed
    return tower


def _pass_over_sound(model: Model, module: Any) -> None:
    if not _examples.reads_sound(module) and _examples.has_part(module.config, "audio", "speech"):
        model.pass_over("the audio tower, which a recording of a run would list")
