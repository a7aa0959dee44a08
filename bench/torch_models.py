#!/usr/bin/env python3
"""Runs steps of ResNet-50, BERT or GPT-2 on a GPU, and prints their times as a line of JSON.

The weights are random, so it needs no network. It knows nothing of autotuned: to time it with tuned
kernels, start it with `autotunectl run`.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

# The defaults of these configs are those of microsoft/resnet-50, google-bert/bert-base-uncased and
# openai-community/gpt2.
MODELS = {
    "resnet-50": ("ResNetForImageClassification", "ResNetConfig", {"num_labels": 1000}),
    "bert": ("BertForMaskedLM", "BertConfig", {}),
    "gpt2": ("GPT2LMHeadModel", "GPT2Config", {}),
}
# For the rehearsal card, whose host computes each result that is checked.
SMALL: dict[str, dict[str, Any]] = {
    "resnet-50": {"depths": [1], "hidden_sizes": [64], "num_labels": 8},
    "bert": {"hidden_size": 96, "intermediate_size": 192, "vocab_size": 256},
    "gpt2": {"n_embd": 96, "vocab_size": 256},
}
# PyTorch's operations that call the two libraries.
OPERATIONS = (
    "aten::cudnn_convolution",
    "aten::convolution_backward",
    "aten::mm",
    "aten::addmm",
    "aten::bmm",
)


Results = dict[str, torch.Tensor]


def make_step(given: argparse.Namespace) -> Callable[[], Results]:
    """ResNet-50 trains, under autocast and with channels last. The others infer, in bf16.

    Every run has the same weights and inputs. One that saves exact results computes in f32.
    """
    torch.manual_seed(0)
    name, batch, device = given.model, given.batch, given.device
    size = given.size or (224 if name == "resnet-50" else 128)
    architecture, default_config, fields = MODELS[name]
    config = (
        transformers.AutoConfig.from_pretrained(given.config)
        if given.config
        else getattr(transformers, default_config)(**fields | (SMALL[name] if given.small else {}))
    )
    trains = name == "resnet-50"
    model = getattr(transformers, architecture)(config).train(trains)
    if not trains:
        model.to(device, torch.float32 if given.save_exact else torch.bfloat16)
        model.requires_grad_(False)
        words = torch.randint(config.vocab_size, (batch, size)).to(device)
        return lambda: {"logits": model(words).logits[0]}

    model.to(device, memory_format=torch.channels_last)
    images = torch.rand(batch, 3, size, size).to(device, memory_format=torch.channels_last)
    labels = torch.randint(config.num_labels, (batch,)).to(device)

    def train() -> Results:
        model.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=not given.save_exact):
            loss = model(images, labels=labels).loss
        loss.backward()
        return {"loss": loss.detach()} | {
            f"gradients {key}": weight.grad for key, weight in model.named_parameters()
        }

    return train


def errors_of(results: Results, exact: Results) -> dict[str, float]:
    """Returns the mean relative error of each kind of tensor. It is NaN if one holds a NaN.

    Each tensor counts alike, so that a wrong small gradient is not lost among large ones.
    """
    errors = defaultdict(list)
    for key, wanted in exact.items():
        off = (results[key].cpu().float() - wanted).norm() / wanted.norm().clamp_min(1e-12)
        errors[key.split()[0]].append(float(off))
    return {kind: statistics.fmean(values) for kind, values in errors.items()}


def timed(step: Callable[[], Results], device: str) -> tuple[float, Results]:
    """Returns the seconds that a step takes, and its results."""
    wait = torch.get_device_module(device).synchronize
    wait()
    start = time.perf_counter()
    results = step()
    wait()
    return time.perf_counter() - start, results


def kernel_time_us(step: Callable[[], Results], steps: int) -> float:
    """Of one step's convolutions and matmuls, as PyTorch's profiler has it."""
    with torch.profiler.profile() as profile:
        for _ in range(steps):
            timed(step, "cuda")
    events: Any = profile.key_averages()
    return float(sum(e.self_device_time_total for e in events if e.key in OPERATIONS)) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=list(MODELS))
    parser.add_argument("--config", help="a model's name or folder, in place of the default config")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--size", type=int, help="an image's side, or tokens; default 224 or 128")
    parser.add_argument("--steps", type=int, default=30, help="to time, after the first")
    parser.add_argument(
        "--tuners",
        action="store_true",
        help="turn on cudnn.benchmark for ResNet-50, else TunableOp",
    )
    parser.add_argument("--profile", action="store_true", help="also time the kernels alone")
    parser.add_argument("--small", action="store_true", help="narrow layers, and small inputs")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--save-exact", type=Path, help="compute in f32, and save the results here")
    parser.add_argument("--reference", type=Path, help="such a file, to give the errors against")
    given = parser.parse_args()
    if given.small:
        given.batch, given.size = 2, 16
    if given.save_exact:
        # The reference owes nothing to the library whose algorithms it judges.
        torch.backends.cudnn.enabled = False
    with tempfile.TemporaryDirectory() as scratch:
        if given.tuners and given.model == "resnet-50":
            torch.backends.cudnn.benchmark = True
        elif given.tuners:
            torch.cuda.tunable.set_filename(str(Path(scratch) / "tunableop.csv"))
            torch.cuda.tunable.enable()
        step = make_step(given)
        first_step_s, results = timed(step, given.device)
        figures = {"model": given.model, "torch": torch.__version__, "first_step_s": first_step_s}
        if given.save_exact:
            torch.save({key: tensor.cpu() for key, tensor in results.items()}, given.save_exact)
        if given.reference:
            figures["errors"] = errors_of(results, torch.load(given.reference))
        if given.steps:
            figures["step_us"] = 1e6 * statistics.median(
                timed(step, given.device)[0] for _ in range(given.steps)
            )
        if given.profile:
            figures["kernels_us"] = kernel_time_us(step, given.steps)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
