#!/usr/bin/env python3
"""Small programs of the kinds that people run on a GPU: python3 bench/programs.py NAME

None knows of autotuned. The weights are random and seeded, so none needs a network. Each prints the
first values of its result, as a line of JSON.
"""

import contextlib
import json
import sys
import tempfile
from collections.abc import Callable
from typing import Any


def diffusion() -> Any:
    """One step of a U-Net with cross-attention, and a VAE's decoder, in f16."""
    import diffusers
    import torch

    torch.manual_seed(0)
    widths = {"block_out_channels": (32, 64), "layers_per_block": 1}
    unet: Any = diffusers.UNet2DConditionModel(
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=32,
        **widths,
    )
    vae: Any = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        **widths,
    )
    latents, prompt = (torch.randn(size).half().cuda() for size in ((1, 4, 8, 8), (1, 8, 32)))
    with torch.no_grad():
        noise = unet.half().cuda()(latents, 10, prompt).sample
        return vae.half().cuda().decode(noise).sample


def resnet() -> Any:
    """A training step of ResNet-50, under autocast and with channels last."""
    import torch
    import transformers

    torch.manual_seed(0)
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=16))
    model.to("cuda", memory_format=torch.channels_last)
    images = torch.rand(2, 3, 32, 32).to("cuda", memory_format=torch.channels_last)
    with torch.autocast("cuda", torch.bfloat16):
        logits = model(images).logits
    logits.sum().backward()
    return logits


def llama() -> Any:
    import torch
    import transformers

    torch.manual_seed(0)
    widths = {"hidden_size": 128, "intermediate_size": 384, "vocab_size": 512}
    config = transformers.LlamaConfig(num_hidden_layers=2, num_attention_heads=4, **widths)
    return transformers.LlamaForCausalLM(config)


def trainer() -> Any:
    """Two steps of Transformers' trainer, with TF32."""
    import torch
    import transformers

    model = llama()
    words = torch.randint(512, (4, 16))
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder, max_steps=2, per_device_train_batch_size=2, tf32=True, save_strategy="no"
        )
        rows = [{"input_ids": row, "labels": row} for row in words]
        transformers.Trainer(model, arguments, train_dataset=rows).train()
    return model.lm_head.weight


def generate() -> Any:
    """Four tokens from generate(), in bf16."""
    import torch

    model = llama().to("cuda", torch.bfloat16)
    prompt = torch.randint(512, (1, 12)).cuda()
    scores = []

    # generate() computes on the GPU when to stop, which a stand-in for a GPU does not.
    def keep(_tokens: Any, step: Any) -> Any:
        scores.append(step)
        if len(scores) == 4:
            raise EOFError
        return step

    with contextlib.suppress(EOFError):
        options = {"min_new_tokens": 8, "max_new_tokens": 8, "do_sample": False}
        model.generate(prompt, logits_processor=[keep], **options)
    return scores[0].nan_to_num(neginf=0)


def small_net() -> tuple[Any, Any]:
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = [nn.Conv2d(16, 32, 3), nn.ReLU(), nn.Flatten(), nn.Linear(1152, 256), nn.GELU()]
    net = nn.Sequential(*layers, nn.Linear(256, 64, bias=False)).to("cuda", torch.bfloat16)
    return net.requires_grad_(False), torch.rand(8, 16, 8, 8).to("cuda", torch.bfloat16)


def compiled() -> Any:
    """A small network under torch.compile."""
    import torch

    net, images = small_net()
    return torch.compile(net)(images)


def graph() -> Any:
    """The same network, warmed up, captured in a CUDA graph, and replayed."""
    import torch

    net, images = small_net()
    net(images)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        result = net(images)
    captured.replay()
    return result


def run_onnx(nodes: list[Any], weights: dict[str, tuple[int, ...]], size: tuple[int, ...]) -> Any:
    import numpy
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    random = numpy.random.default_rng(0)
    values = {
        name: random.normal(0, 0.1, shape).astype(numpy.float32)
        for name, shape in (weights | {"x": size}).items()
    }
    whole = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, size)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(values[name], name) for name in weights],
    )
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CUDAExecutionProvider"], enable_fallback=0
    )
    return session.run(None, {"x": values["x"]})[0]


def onnx_cnn() -> Any:
    """Three convolutions and a classifier, in ONNX Runtime."""
    from onnx.helper import make_node

    nodes = [
        make_node("Conv", ["x", "w1", "b1"], ["c1"], pads=[1] * 4),
        make_node("Relu", ["c1"], ["r1"]),
        make_node("Conv", ["r1", "w2", "b2"], ["c2"], strides=[2, 2]),
        make_node("Relu", ["c2"], ["r2"]),
        make_node("Conv", ["r2", "w3"], ["c3"]),
        make_node("Flatten", ["c3"], ["f"]),
        make_node("Gemm", ["f", "w4", "b4"], ["y"], transB=1),
    ]
    filters = {"w1": (32, 8, 3, 3), "w2": (64, 32, 3, 3), "w3": (32, 64, 1, 1), "w4": (16, 1568)}
    return run_onnx(nodes, {**filters, "b1": (32,), "b2": (64,), "b4": (16,)}, (2, 8, 16, 16))


def onnx_transformer() -> Any:
    """A block of attention and its feed-forward layers, in ONNX Runtime."""
    from onnx.helper import make_node

    nodes = [make_node("MatMul", ["x", f"w{name}"], [name]) for name in "qkv"]
    nodes += [
        make_node("Transpose", ["k"], ["kt"], perm=[0, 2, 1]),
        make_node("MatMul", ["q", "kt"], ["scores"]),
        make_node("Softmax", ["scores"], ["attention"]),
        make_node("MatMul", ["attention", "v"], ["mixed"]),
        make_node("Add", ["mixed", "x"], ["sum"]),
        make_node("LayerNormalization", ["sum", "gain"], ["normed"]),
        make_node("MatMul", ["normed", "up"], ["wide"]),
        make_node("Relu", ["wide"], ["active"]),
        make_node("MatMul", ["active", "down"], ["y"]),
    ]
    weights = {f"w{name}": (128, 128) for name in "qkv"} | {"up": (128, 512), "down": (512, 128)}
    return run_onnx(nodes, {**weights, "gain": (128,)}, (2, 16, 128))


# Each with the packages that it needs.
PROGRAMS: dict[str, tuple[Callable[[], Any], list[str]]] = {
    "diffusion": (diffusion, ["torch", "diffusers"]),
    "resnet": (resnet, ["torch", "transformers"]),
    "trainer": (trainer, ["torch", "transformers", "accelerate"]),
    "generate": (generate, ["torch", "transformers"]),
    "compiled": (compiled, ["torch", "triton"]),
    "graph": (graph, ["torch"]),
    "onnx-cnn": (onnx_cnn, ["onnx", "onnxruntime"]),
    "onnx-transformer": (onnx_transformer, ["onnx", "onnxruntime"]),
}

if __name__ == "__main__":
    print(json.dumps(PROGRAMS[sys.argv[1]][0]().flatten()[:256].tolist()))
