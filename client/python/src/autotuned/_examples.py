"""Example inputs for the models of Transformers: words, images and sound."""

import inspect
import sys
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from autotuned._checkpoint import Checkpoint
from autotuned._listing import Model

# An image's height and width.
Size = tuple[int, int]
Inputs = dict[str, Any]

_USUAL_IMAGE_SIZE = 224
_USUAL_SECONDS = 10
_USUAL_SAMPLING_RATE = 16_000
_SOUND = ("input_features", "input_values")
# A tower that takes one of these follows the size of each image.
_SIZE_ARGUMENTS = {"image_grid_thw", "image_sizes", "spatial_shapes", "image_position_ids"}


def parameters(function: Any) -> set[str]:
    return set(inspect.signature(function).parameters)


def _blank(*shape: int, dtype: Any) -> Any:
    return torch.empty(shape, dtype=dtype, device="meta")


def _as_size(value: Any) -> Size | None:
    if isinstance(value, dict):
        value = value.get("height"), value.get("width")
    sides = value if isinstance(value, list | tuple) else (value, value)
    valid = len(sides) == 2 and all(isinstance(side, int) for side in sides)
    return (sides[0], sides[1]) if valid else None


def _encoder_config(config: Any) -> Any:
    """The part of a config that describes what reads the images or the sound."""
    names = ("vision_config", "encoder", "encoder_config")
    parts = (getattr(config, name, None) for name in names if name in config.sub_configs)
    return next((part for part in parts if part is not None), config)


def _main_input(module: Any) -> str:
    name = module.main_input_name
    return str(module.get_encoder().main_input_name if name == "inputs" else name)


def has_part(config: Any, *words: str) -> bool:
    """Whether a part of the config has one of `words` in its name."""
    named = [name for name in config.sub_configs if getattr(config, name, None) is not None]
    return any(word in name for name in named for word in words) or any(
        has_part(getattr(config, name), *words) for name in named
    )


def has_vision_tower(module: Any) -> bool:
    """Whether it is a language model that may also be given images."""
    optional = module.can_generate() or hasattr(module.base_model, "language_model")
    return bool(
        optional
        and module.main_input_name == "input_ids"
        and has_part(module.config, "vision", "visual", "vq_")
    )


def reads_images(module: Any) -> bool:
    """Whether every step needs images."""
    takes = "pixel_values" in parameters(module.forward) and has_part(module.config, "vision")
    return _main_input(module) == "pixel_values" or (takes and not has_vision_tower(module))


def reads_sound(module: Any) -> bool:
    return _main_input(module) in _SOUND


def word_inputs(module: Any, batch: int, length: int) -> Inputs:
    names = parameters(module.forward) & {"input_ids", "decoder_input_ids"}
    return dict.fromkeys(names, _blank(batch, length, dtype=torch.int64))


def image_size(model: Model, module: Any, checkpoint: Checkpoint) -> Size:
    """The size that the model's image processor gives, or else the one in its config."""
    processor = checkpoint.read("preprocessor_config.json")
    crop = processor.get("crop_size") if processor.get("do_center_crop", True) else None
    size = processor.get("size")
    configs = (_encoder_config(module.config), getattr(module.config, "backbone_config", None))
    for each in (crop, size, *(getattr(config, "image_size", None) for config in configs)):
        if found := _as_size(each):
            return found
    side = (size.get("shortest_edge") if isinstance(size, dict) else 0) or _USUAL_IMAGE_SIZE
    model.note(f"The model's files fix no image size, so it is {side}; --image-size gives others.")
    return side, side


def image_inputs(module: Any, batch: int, size: Size) -> Inputs:
    config = _encoder_config(module.config)
    frames = [config.num_frames] if hasattr(config, "num_frames") else []
    channels = getattr(config, "num_channels", 3)
    return {"pixel_values": _blank(batch, *frames, channels, *size, dtype=module.dtype)}


def tower_size(module: Any) -> Size | None:
    """The size that every image or tile is brought to, for a tower that takes only one."""
    if not hasattr(module, "get_image_features"):
        return None
    config = _encoder_config(module.config)
    follows = parameters(module.get_image_features) & _SIZE_ARGUMENTS
    if follows or config.model_type == "pixtral":
        return None
    return _as_size(getattr(config, "image_size", None))


def tower_inputs(module: Any, batch: int, size: Size) -> Inputs:
    """For `get_image_features`. They have values, which a tower may size its work by."""
    config, names = _encoder_config(module.config), parameters(module.get_image_features)
    channels: Any = getattr(config, "num_channels", None) or getattr(config, "in_channels", 3)

    def pixels(*shape: int) -> Any:
        # An image of zeros would be taken for padding.
        return torch.ones(shape, dtype=module.dtype)

    if "image_grid_thw" in names:
        patch = config.patch_size
        unit = patch * config.spatial_merge_size
        if size[0] % unit or size[1] % unit:
            raise ValueError(f"the sides of this model's images are multiples of {unit}")
        rows, columns = (side // patch for side in size)
        width = channels * getattr(config, "temporal_patch_size", 1) * patch * patch
        grid = torch.tensor([[1, rows, columns]] * batch)
        return {"pixel_values": pixels(batch * rows * columns, width), "image_grid_thw": grid}
    sizes = {"image_sizes": torch.tensor([size] * batch)}
    if layouts := getattr(module.config, "image_grid_pinpoints", None):
        count = sys.modules[type(module).__module__].image_size_to_num_patches
        tile = config.image_size
        tiles = count(size, layouts, tile)
        return {"pixel_values": pixels(batch, tiles, channels, tile, tile), **sizes}
    if config.model_type == "pixtral":
        return {"pixel_values": pixels(batch, channels, *size), **sizes}
    if (own := tower_size(module)) and size != own:
        raise ValueError(f"this model brings every image to {own[1]}x{own[0]}")
    one_tile = [1] if "pixel_attention_mask" in names else []
    return {"pixel_values": pixels(batch, *one_tile, channels, *size)}


def sound_inputs(
    model: Model, module: Any, checkpoint: Checkpoint, batch: int, seconds: Sequence[int]
) -> list[Inputs]:
    """One for each length, or only one for a model that pads all sound to the same length."""
    config, kind = _encoder_config(module.config), _main_input(module)
    name = module.main_input_name
    if hasattr(config, "num_mel_bins") and hasattr(config, "max_source_positions"):
        # Whisper's convolutions halve the frames.
        shape = config.num_mel_bins, 2 * config.max_source_positions
        return [{name: _blank(batch, *shape, dtype=module.dtype)}]
    if config.model_type == "audio-spectrogram-transformer":
        return [{name: _blank(batch, config.max_length, config.num_mel_bins, dtype=module.dtype)}]
    if not seconds:
        model.note(f"The sound lasts {_USUAL_SECONDS} s; --seconds gives other lengths.")
    processor = checkpoint.read("preprocessor_config.json")
    rate = processor.get("sampling_rate", _USUAL_SAMPLING_RATE)
    shapes = [(rate * each,) for each in seconds or [_USUAL_SECONDS]]
    if kind == "input_features":
        extractor = getattr(transformers, str(processor.get("feature_extractor_type")), None)
        if extractor is None:
            raise ValueError("the size of its input_features takes a preprocessor_config.json")
        extract = extractor.from_dict(processor)
        sounds = (torch.linspace(-1, 1, samples).numpy() for (samples,) in shapes)
        features = (extract(each, sampling_rate=rate, return_tensors="pt") for each in sounds)
        shapes = [each[kind].shape[1:] for each in features]
    return [{name: _blank(batch, *shape, dtype=module.dtype)} for shape in shapes]
