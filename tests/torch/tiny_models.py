"""Tiny models of the families that people serve. As a program, it runs them on the GPU.

A model runs as its users run it, with nothing of autotuned, so a recording can judge a plan.
"""

import json
import re
import sys
from contextlib import nullcontext
from pathlib import Path

import torch
import transformers
from torch.utils._pytree import tree_map_only

TOKENS, IMAGE_TOKEN = 40, 7
WIDTHS = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4}
TEXT = WIDTHS | {"num_hidden_layers": 2, "num_key_value_heads": 2, "vocab_size": 128}
ROPE = {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 3, 3]}}
VIT = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2, "num_hidden_layers": 2}
QWEN_VIT = {"depth": 2, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2}
SOUND = {"d_model": 64, "vocab_size": 128, "pad_token_id": 0, "decoder_start_token_id": 1} | {
    f"{side}_{name}": value
    for side in ("encoder", "decoder")
    for name, value in {"layers": 1, "attention_heads": 4, "ffn_dim": 96}.items()
}


def config(kind, architecture, **fields):
    return {"model_type": kind, "architectures": [architecture], "dtype": "bfloat16", **fields}


CONFIGS = {
    "llama": config("llama", "LlamaForCausalLM", **TEXT),
    "llava": config(
        "llava",
        "LlavaForConditionalGeneration",
        image_token_index=IMAGE_TOKEN,
        text_config=TEXT | {"model_type": "llama"},
        vision_config=VIT | {"model_type": "clip_vision_model", "image_size": 32, "patch_size": 8},
    ),
    "gemma3": config(
        "gemma3",
        "Gemma3ForConditionalGeneration",
        image_token_index=IMAGE_TOKEN,
        mm_tokens_per_image=4,
        text_config=TEXT | {"head_dim": 16},
        vision_config=VIT | {"image_size": 32, "patch_size": 8, "vision_use_head": False},
    ),
    "qwen2_5_vl": config(
        "qwen2_5_vl",
        "Qwen2_5_VLForConditionalGeneration",
        image_token_id=IMAGE_TOKEN,
        text_config=TEXT | ROPE,
        vision_config=QWEN_VIT
        | {"out_hidden_size": 64, "patch_size": 8, "window_size": 32, "fullatt_block_indexes": [1]},
    ),
    "qwen3_vl": config(
        "qwen3_vl",
        "Qwen3VLForConditionalGeneration",
        image_token_id=IMAGE_TOKEN,
        text_config=TEXT | ROPE | {"head_dim": 16},
        vision_config=QWEN_VIT
        | {"out_hidden_size": 64, "patch_size": 8, "deepstack_visual_indexes": [0]},
    ),
    "whisper": config(
        "whisper",
        "WhisperForConditionalGeneration",
        num_mel_bins=16,
        max_source_positions=24,
        **SOUND,
    ),
    "wav2vec2": config(
        "wav2vec2",
        "Wav2Vec2ForCTC",
        conv_dim=[16, 16],
        conv_stride=[40, 8],
        conv_kernel=[40, 8],
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
        num_hidden_layers=1,
        **WIDTHS,
    ),
    "clip": config(
        "clip",
        "CLIPModel",
        projection_dim=16,
        text_config=VIT | {"vocab_size": 128},
        vision_config=VIT | {"image_size": 32, "patch_size": 8},
    ),
}
# What a processor makes of one image or one second of sound, and the tokens that stand for it.
# Qwen's image is 48 wide and 32 high.
GRID = {"pixel_values": (24, 384), "image_grid_thw": [[1, 4, 6]]}
MEDIA = {
    "llava": ({"pixel_values": (1, 3, 32, 32)}, 16),
    "gemma3": ({"pixel_values": (1, 3, 32, 32)}, 4),
    "qwen2_5_vl": (GRID, 6),
    "qwen3_vl": (GRID, 6),
    "whisper": ({"input_features": (1, 16, 48)}, 0),
    "wav2vec2": ({"input_values": (1, 16000)}, 0),
    "clip": ({"pixel_values": (1, 3, 32, 32)}, 0),
}


def write(folder, name, files=None, **changes):
    """Returns the folder of a model, which has `files` beside its config."""
    folder = Path(folder, name)
    folder.mkdir(exist_ok=True)
    for file, content in {"config.json": CONFIGS[name] | changes, **(files or {})}.items():
        (folder / file).write_text(json.dumps(content))
    return str(folder)


def write_pipeline(folder, name):
    """Saves Stable Diffusion ("sd"), its XL or its third version, with f16 weights."""
    import diffusers

    words = {"<|startoftext|>": 0, "<|endoftext|>": 1}
    tokenizer = transformers.CLIPTokenizer(vocab=words, merges=[], model_max_length=16)
    text = transformers.CLIPTextConfig(
        **VIT, vocab_size=8, projection_dim=32, bos_token_id=0, eos_token_id=1
    )
    parts = {
        "tokenizer": tokenizer,
        "text_encoder": transformers.CLIPTextModel(text),
        "scheduler": diffusers.EulerDiscreteScheduler(steps_offset=1),
        "vae": diffusers.AutoencoderKL(
            block_out_channels=[16, 32],
            down_block_types=["DownEncoderBlock2D"] * 2,
            up_block_types=["UpDecoderBlock2D"] * 2,
            norm_num_groups=8,
            shift_factor=0.0,
        ),
    }
    unet = {
        "sample_size": 8,
        "block_out_channels": [32, 64],
        "layers_per_block": 1,
        "down_block_types": ["DownBlock2D", "CrossAttnDownBlock2D"],
        "up_block_types": ["CrossAttnUpBlock2D", "UpBlock2D"],
        "cross_attention_dim": 32,
    }
    second = {
        "tokenizer_2": tokenizer,
        "text_encoder_2": transformers.CLIPTextModelWithProjection(text),
    }
    if name == "sd":
        pipeline = diffusers.StableDiffusionPipeline(
            **parts,
            unet=diffusers.UNet2DConditionModel(**unet),
            safety_checker=None,
            feature_extractor=None,
            requires_safety_checker=False,
        )
    elif name == "sdxl":
        unet |= {
            "cross_attention_dim": 64,
            "use_linear_projection": True,
            "addition_embed_type": "text_time",
            "addition_time_embed_dim": 8,
            "projection_class_embeddings_input_dim": 80,
        }
        pipeline = diffusers.StableDiffusionXLPipeline(
            **parts, **second, unet=diffusers.UNet2DConditionModel(**unet)
        )
    else:
        parts["text_encoder"] = transformers.CLIPTextModelWithProjection(text)
        parts["scheduler"] = diffusers.FlowMatchEulerDiscreteScheduler()
        transformer = diffusers.SD3Transformer2DModel(
            sample_size=8,
            in_channels=4,
            out_channels=4,
            num_layers=2,
            attention_head_dim=16,
            num_attention_heads=2,
            joint_attention_dim=64,
            caption_projection_dim=32,
            pooled_projection_dim=64,
        )
        pipeline = diffusers.StableDiffusion3Pipeline(
            **parts, **second, transformer=transformer, text_encoder_3=None, tokenizer_3=None
        )
    pipeline.to(torch.float16).save_pretrained(Path(folder, name))
    return str(Path(folder, name))


def run_pipeline(folder):
    import diffusers

    absent = {"text_encoder_3": None, "tokenizer_3": None} if folder.endswith("sd3") else {}
    pipeline = diffusers.DiffusionPipeline.from_pretrained(folder, dtype=torch.float16, **absent)
    pipeline.to("cuda")
    # The rehearsal card runs none of PyTorch's own kernels, so it could not search the timesteps.
    pipeline.scheduler.index_for_timestep = lambda *_: 0
    for height, width in ((16, 16), (16, 32)):
        pipeline("a cat", height=height, width=width, num_inference_steps=3, output_type="pt")


class AlsoOnGpu(torch.overrides.TorchFunctionMode):
    """Repeats each product and convolution of a model on the CPU with operands on the GPU.

    A model that places image tokens reads its own results, which the rehearsal card cannot give.
    """

    def __torch_function__(self, function, _, args=(), kwargs=None):
        if re.fullmatch(r"linear|conv\dd|_*matmul_*|b?mm|einsum", function.__name__):
            function(*tree_map_only(torch.Tensor, on_gpu, args), **(kwargs or {}))
        return function(*args, **(kwargs or {}))


def on_gpu(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cuda")


def run_model(folder):
    name = Path(folder).name
    settings = transformers.AutoConfig.from_pretrained(folder)
    model = getattr(transformers, settings.architectures[0])._from_config(settings).eval()
    media, image_tokens = MEDIA[name]
    inputs = {
        key: torch.ones(x, dtype=model.dtype) if isinstance(x, tuple) else torch.tensor(x)
        for key, x in media.items()
    }
    words = torch.tensor([[IMAGE_TOKEN] * image_tokens + [3] * (TOKENS - image_tokens)])
    if name != "wav2vec2":
        inputs["decoder_input_ids" if name == "whisper" else "input_ids"] = words
    if "image_grid_thw" in media:
        inputs["mm_token_type_ids"] = (words == IMAGE_TOKEN).int()
    device = "cpu" if image_tokens else "cuda"
    with torch.no_grad(), AlsoOnGpu() if image_tokens else nullcontext():
        model.to(device)(**{key: x.to(device) for key, x in inputs.items()})


if __name__ == "__main__":
    for each in sys.argv[1:]:
        (run_pipeline if Path(each, "model_index.json").exists() else run_model)(each)
