"""The problems of a pipeline of Diffusers. Only its configs are read, or downloaded."""

from collections.abc import Callable, Sequence
from typing import Any

import diffusers
import torch
import transformers
from torch.utils._pytree import tree_leaves

from autotuned import _trace
from autotuned._checkpoint import Checkpoint, keep_in_f32
from autotuned._examples import Size, parameters
from autotuned._listing import Model
from autotuned._quantization import pass_over_quantized, quantization_of

__all__ = ["problems"]

_DENOISERS = ("unet", "transformer")
# These read real images, so a pipeline is built without them.
_LEFT_OUT = ("safety_checker", "image_encoder", "feature_extractor", "watermarker")
# For a U-Net or a VAE without its pipeline, as in Stable Diffusion.
_PROMPT_TOKENS, _USUAL_SCALE, _USUAL_STEPS = 77, 8, 50


def problems(
    source: str,
    *,
    resolutions: Sequence[Size] = (),
    batch: Sequence[int] = (1,),
    steps: int | None = None,
    guidance: float | None = None,
    dtype: Any = None,
    autocast: Any = None,
    channels_last: bool = False,
) -> Model:
    """One call of the pipeline for each resolution, a height and a width, and each batch size.

    `source` is a pipeline's name or folder, or that of a U-Net or a VAE. What is not given is as
    the pipeline has it. The rest is as in autotuned.torch.
    """
    checkpoint = Checkpoint.at(source)
    model, index = Model(checkpoint.name), checkpoint.read("model_index.json")
    if not dtype:
        places = [checkpoint.part(name) for name in _DENOISERS if name in index] or [checkpoint]
        dtype = places[0].dtype() or torch.float32
        model.note(f"The type is {_trace.TYPES[dtype].lower()}; --dtype gives another.")
    parts = _parts(model, checkpoint, index, dtype) if index else _lone_part(checkpoint, dtype)
    modules = {name: part for name, part in parts.items() if isinstance(part, torch.nn.Module)}
    for name in modules.keys() & _DENOISERS:
        modules[name].forward = _traced_once(model, modules[name].forward)
    for module in modules.values():
        module.to = _cast_in_place(module)
    kind = getattr(diffusers, str(index.get("_class_name")), None)
    if kind and _is_complete(kind, index, parts):
        call = _pipeline_call(kind, index, parts, steps, guidance)
    else:
        call = _direct_call(model, modules, steps, guidance)
    calling = _trace.Calling(call, modules)
    sizes: Sequence[Size | None] = resolutions or [None]
    for size in sizes:
        for images in batch:
            _trace.trace(
                model, calling, (images, size), {}, False, autocast, channels_last, keep_values=True
            )
    return model


class _Tokenizer:
    """Stands for any tokenizer. Pipelines pad their prompts, so the words make no difference."""

    def __init__(self, longest: int) -> None:
        self.model_max_length = longest

    def __call__(self, text: Any, padding: Any = False, max_length: int = 0, **_: Any) -> Any:
        length = (max_length or self.model_max_length) if padding == "max_length" else 1
        ones = torch.ones(1 if isinstance(text, str) else len(text), length, dtype=torch.int64)
        return transformers.BatchEncoding({"input_ids": ones, "attention_mask": ones})

    def tokenize(self, text: str) -> list[str]:
        return [text]

    @property
    def added_tokens_encoder(self) -> dict[str, int]:
        return {}


def _module(kind: Any, checkpoint: Checkpoint, dtype: Any) -> Any:
    unread = ("dtype", "torch_dtype", "quantization_config")
    config = {name: value for name, value in checkpoint.config.items() if name not in unread}
    with torch.device("meta"):
        if issubclass(kind, transformers.PreTrainedModel):
            module = kind._from_config(kind.config_class.from_dict(config), dtype=dtype)
            keep_in_f32(module, dtype)
        else:
            module = torch.nn.Module.to(kind.from_config(config), dtype)
            for path, layer in module.named_modules():
                if path.rpartition(".")[2] in (kind._keep_in_fp32_modules or ()):
                    layer.float()
    pass_over_quantized(module, quantization_of(checkpoint))
    return module


def _lone_part(checkpoint: Checkpoint, dtype: Any) -> dict[str, Any]:
    name = str(checkpoint.config.get("_class_name"))
    if not hasattr(diffusers, name):
        raise ValueError(f"Diffusers {diffusers.__version__} has no {name}; record a run of it")
    module = _module(getattr(diffusers, name), checkpoint, dtype)
    return {"vae" if hasattr(module, "decode") else "unet": module}


def _listed_parts(index: dict[str, Any]) -> dict[str, list[str]]:
    """The library and the class of each part that a pipeline has."""
    return {k: v for k, v in index.items() if isinstance(v, list) and len(v) == 2 and all(v)}


def _parts(model: Model, whole: Checkpoint, index: dict[str, Any], dtype: Any) -> dict[str, Any]:
    """Those that can be built. Only the classes of the two libraries are ever used."""
    parts: dict[str, Any] = {}
    for name, (library, class_name) in _listed_parts(index).items():
        checkpoint = whole.part(name)
        if name.startswith("tokenizer"):
            settings = checkpoint.read("tokenizer_config.json")
            parts[name] = _Tokenizer(settings.get("model_max_length", _PROMPT_TOKENS))
            continue
        libraries = {"diffusers": diffusers, "transformers": transformers}
        kind = None if name in _LEFT_OUT else getattr(libraries.get(library), class_name, None)
        if kind and name == "scheduler":
            parts[name] = kind.from_config(checkpoint.read("scheduler_config.json"))
        elif kind and issubclass(kind, torch.nn.Module) and checkpoint.config:
            parts[name] = _module(kind, checkpoint, dtype)
        elif name not in ("feature_extractor", "scheduler"):
            model.pass_over(f"the {name}, which a recording of a run would list")
    return parts


def _is_complete(kind: Any, index: dict[str, Any], parts: dict[str, Any]) -> bool:
    """Whether the pipeline has all that it needs to run."""
    wanted = parameters(kind.__init__)
    encoders = {name for name in wanted if name.startswith("text_encoder")}
    return (
        (_listed_parts(index).keys() - _LEFT_OUT) <= parts.keys()
        and "scheduler" in parts
        and (not encoders or bool(encoders & parts.keys()))
    )


def _traced_once(model: Model, forward: Callable[..., Any]) -> Callable[..., Any]:
    """A denoiser's steps are alike, so each repeats the calls of the first with the same sizes."""
    seen: dict[Any, tuple[Model, Any]] = {}

    def once(*args: Any, **kwargs: Any) -> Any:
        tensors = (x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor))
        key = tuple((x.shape, x.stride(), x.dtype) for x in tensors)
        if key in seen:
            model.include(seen[key][0])
        else:
            with model.copied() as calls:
                seen[key] = calls, forward(*args, **kwargs)
        return seen[key][1]

    return once


def _cast_in_place(module: Any) -> Callable[..., Any]:
    """Module.to cannot change traced weights, and pipelines call it to run a VAE in f32."""

    def to(*args: Any, **kwargs: Any) -> Any:
        for dtype in (x for x in (*args, *kwargs.values()) if isinstance(x, torch.dtype)):
            for layer in module.modules():
                for name, weight in layer._parameters.items():
                    if weight is not None:
                        layer._parameters[name] = weight.detach().to(dtype).requires_grad_()
        return module

    return to


def _pipeline_call(
    kind: Any,
    index: dict[str, Any],
    parts: dict[str, Any],
    steps: int | None,
    guidance: float | None,
) -> Callable[[int, Size | None], Any]:
    """Runs the pipeline's own code, which knows what its parts are given and how often."""
    wanted, takes = parameters(kind.__init__), parameters(kind.__call__)
    given = {k: None if isinstance(v, list) else v for k, v in index.items()} | parts
    given |= dict.fromkeys(_LEFT_OUT) | {"requires_safety_checker": False, "add_watermarker": False}
    pipeline = kind(**{name: value for name, value in given.items() if name in wanted})
    pipeline.set_progress_bar_config(disable=True)
    if guidance is not None and "guidance_scale" not in takes:
        raise ValueError(f"--guidance is not for {kind.__name__}")

    def call(images: int, size: Size | None) -> Any:
        height, width = size or (None, None)
        arguments = {
            "prompt": ["an image"] * images,
            "class_labels": [0] * images,
            "batch_size": images,
            "height": height,
            "width": width,
            "num_inference_steps": steps,
            "guidance_scale": guidance,
            "output_type": "pt",
        }
        if "image" in takes:
            if not size:
                raise ValueError(f"{kind.__name__} starts from an image; give --resolution")
            arguments["image"] = torch.ones(images, 3, *size)
            arguments["mask_image"] = torch.ones(images, 1, *size)
        elif size and "height" not in takes:
            raise ValueError(f"{kind.__name__} has only one resolution")
        return pipeline(**{k: v for k, v in arguments.items() if k in takes and v is not None})

    return call


def _direct_call(
    model: Model, modules: dict[str, Any], steps: int | None, guidance: float | None
) -> Callable[[int, Size | None], Any]:
    """Calls a U-Net and a VAE's decoder as Stable Diffusion does, where no pipeline can run."""
    unet, vae = modules.get("unet"), modules.get("vae")
    is_guided = isinstance(unet, diffusers.UNet2DConditionModel)
    is_unet = is_guided or isinstance(unet, diffusers.UNet2DModel)
    if "transformer" in modules or (unet and not is_unet) or not (unet or vae):
        raise ValueError("its inputs are not known without a whole pipeline that Diffusers has")
    for name in sorted(modules.keys() - {"unet", "vae"}):
        model.pass_over(f"the {name}, which a recording of a run would list")
    scale = 2 ** (len(vae.config.block_out_channels) - 1) if vae else _USUAL_SCALE**is_guided

    def call(images: int, size: Size | None) -> None:
        own = unet.config.sample_size if unet else vae and vae.config.sample_size // scale
        if not size and not own:
            raise ValueError("its config has no sample_size; give --resolution")
        if size and (size[0] % scale or size[1] % scale):
            raise ValueError(f"the sides of its images are multiples of {scale}")
        sides = (
            [side // scale for side in size] if size else [own] * 2 if isinstance(own, int) else own
        )
        if unet:
            # Guidance runs each image with its prompt and without it.
            rows = images * (2 if is_guided and (guidance is None or guidance > 1) else 1)
            sample = torch.zeros(rows, unet.config.in_channels, *sides, dtype=unet.dtype)
            conditions = _conditions(unet, rows) if is_guided else {}
            for _ in range(steps or _USUAL_STEPS):
                unet(sample, torch.tensor(0), **conditions)
        if vae:
            vae.decode(torch.zeros(images, vae.config.latent_channels, *sides, dtype=vae.dtype))

    return call


def _conditions(unet: Any, rows: int) -> dict[str, Any]:
    """What a U-Net takes besides its sample and the time."""
    config = unet.config

    def zeros(*shape: int) -> Any:
        return torch.zeros(rows, *shape, dtype=unet.dtype)

    width = config.encoder_hid_dim or config.cross_attention_dim
    conditions = {"encoder_hidden_states": zeros(_PROMPT_TOKENS, width)}
    if config.addition_embed_type == "text_time":
        # Six sizes are embedded beside the pooled prompt, and only the sum of the widths matters.
        pooled = config.projection_class_embeddings_input_dim - 6 * config.addition_time_embed_dim
        conditions["added_cond_kwargs"] = {"text_embeds": zeros(pooled), "time_ids": zeros(6)}
    if config.time_cond_proj_dim:
        conditions["timestep_cond"] = zeros(config.time_cond_proj_dim)
    return conditions
