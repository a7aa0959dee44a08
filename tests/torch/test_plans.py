"""The plans of the models that people serve, against recordings of them and against known values."""

import csv
import json
import re
import struct
import sys

import pytest
import tiny_models
from autotuned import diffusers, huggingface, model
from conftest import ROOT, needs_cuda
from rig import gpu  # noqa: F401
from test_listing import counts, listed
from tiny_models import TOKENS, write, write_pipeline

SAMPLES = ROOT / "tests/data/models"
SIZES = {
    "qwen2_5_vl": {"image_sizes": [(32, 48)]},
    "qwen3_vl": {"image_sizes": [(32, 48)]},
    "wav2vec2": {"seconds": [1]},
}
RESOLUTIONS = [(16, 16), (16, 32)]


def planned(*plans):
    return counts("\n".join(line for plan in plans for line in plan.lines()))


def recorded(gpu, *folders):
    run = ["autotunectl", "run", "--no-queue", "--record", "met.jsonl", "--", sys.executable]
    gpu.start(*run, tiny_models.__file__, *folders)
    return counts((gpu.folder / "met.jsonl").read_text())


@needs_cuda
def test_vision_and_speech_models_are_planned_as_they_run(gpu):
    folders = {name: write(gpu.folder, name) for name in tiny_models.MEDIA}
    plans = [
        huggingface.problems(folder, tokens=[TOKENS], **SIZES.get(name, {}))
        for name, folder in folders.items()
    ]
    assert planned(*plans) == recorded(gpu, *folders.values())


@needs_cuda
def test_pipelines_are_planned_as_they_run(gpu):
    folders = [write_pipeline(gpu.folder, name) for name in ("sd", "sdxl", "sd3")]
    plans = [diffusers.problems(folder, resolutions=RESOLUTIONS, steps=3) for folder in folders]
    assert planned(*plans) == recorded(gpu, *folders)


@pytest.fixture
def main(monkeypatch, capsys):
    """Runs what `tune model` runs, without waiting for PyTorch to load again."""

    def run(source, *flags, status=0):
        monkeypatch.setattr(sys, "argv", ["model", f"hf:{source}", *map(str, flags)])
        assert model.main() == status
        return capsys.readouterr()

    return run


def sizes_and_type(key):
    """In the form of the samples' expected values, which give a convolution's n, c, h, w and k."""
    kind = re.search(r" [ax]=(\w+)", key)[1]
    if key.startswith("matmul"):
        return ";".join(key.split()[1:5]), kind
    n, c, k, h, w = re.search(r"n=(\d+) c=(\d+) k=(\d+) g=1 in=(\d+)x(\d+)", key).groups()
    return f"n={n};c={c};h={h};w={w};k={k}", kind


@pytest.mark.parametrize("name", [each.parent.name for each in sorted(SAMPLES.glob("[!s]*/ARGS"))])
def test_a_sample_gives_its_problems_and_no_others(main, name):
    printed = main(SAMPLES / name, *(SAMPLES / name / "ARGS").read_text().split()).out
    expected = (SAMPLES / f"{name}.expected.csv").read_text()
    rows = csv.DictReader(expected.splitlines())
    assert set(map(sizes_and_type, counts(printed))) == {
        (row["dims"].partition(";r=")[0], row["dtype"]) for row in rows
    }
    assert all(word in printed for word in re.findall(r"says <(\w+)>", expected))


def test_a_file_beside_the_config_makes_layers_fp8(main):
    printed = main(SAMPLES / "s_hf_quant_config", "--tp", 2, "--tokens", 8)
    assert dict(map(sizes_and_type, counts(printed.out))) == {
        "m=384;n=8;k=512;batch=1": "f8e4m3",
        "m=512;n=8;k=256;batch=1": "f8e4m3",
        "m=1536;n=8;k=512;batch=1": "f8e4m3",
        "m=512;n=8;k=768;batch=1": "f8e4m3",
        "m=2048;n=8;k=512;batch=1": "bf16",
    }
    assert "quantized" in printed.err


def safetensors(folder, tensors):
    header = json.dumps({k: {"dtype": v, "shape": [8, 8]} for k, v in tensors.items()}).encode()
    (folder / "llama/model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header)


def types_of(plan):
    return {each["name"].split()[0]: each["matmul"]["a"]["type"] for each in plan}


FP8 = {"type": "float", "num_bits": 8, "strategy": "tensor"}
GROUP = {"targets": ["Linear"], "weights": FP8, "input_activations": FP8}
LAYERS = dict.fromkeys(("qkv_proj", "o_proj", "gate_up_proj", "down_proj"), "F8E4M3")
HEAD = {"lm_head": "BF16"}


@pytest.mark.parametrize(
    ("settings", "types"),
    [
        ({"quant_method": "fp8", "activation_scheme": "static"}, LAYERS | HEAD),
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, HEAD),
        (
            {"quant_method": "awq", "modules_to_not_convert": ["down_proj"]},
            HEAD | {"down_proj": "BF16"},
        ),
        (
            {
                "quant_method": "compressed-tensors",
                "config_groups": {"group_0": GROUP},
                "ignore": ["lm_head", "re:.*o_proj"],
            },
            LAYERS | HEAD | {"o_proj": "BF16"},
        ),
        ({"quant_method": "something new"}, {}),
    ],
)
def test_a_quantized_layer_is_listed_only_if_its_kernel_is_known(tmp_path, settings, types):
    folder = write(tmp_path, "llama", quantization_config=settings)
    plan = huggingface.vllm_problems(folder, tokens=[8])
    assert types_of(plan) == types
    assert any("quantized" in each for each in plan.not_covered) == (len(types) < 5)
    # Transformers chooses the kernels of quantized layers only when it loads them.
    assert "F8E4M3" not in types_of(huggingface.problems(folder)).values()


def test_the_weights_tell_what_the_config_leaves_out(main, tmp_path):
    folder = write(tmp_path, "llama", dtype=None)
    safetensors(tmp_path, {"lm_head.weight": "F16"})
    assert set(types_of(huggingface.problems(folder)).values()) == {"F16"}
    safetensors(tmp_path, {"lm_head.weight": "F16", "model.layers.0.mlp.up_proj.qweight": "I32"})
    assert "quantized with an unknown method" in main(folder, status=2).err


def test_what_is_not_covered_is_a_share_of_the_flops(tmp_path):
    plan = huggingface.problems(write(tmp_path, "llama"), tokens=[TOKENS])
    weights = 2 * (2 * 64 * 64 + 2 * 64 * 32 + 3 * 64 * 96) + 64 * 128
    attention = 2 * 4 * TOKENS**2 * 64
    share = attention / (attention + 2 * TOKENS * weights)
    assert [each.partition("(")[2] for each in plan.not_covered] == [
        f"x2, {share:.1%} of the FLOPs)"
    ]


def test_vllm_shards_a_tower_at_its_own_sizes(tmp_path):
    def rows_and_widths(name, **sizes):
        plan = huggingface.vllm_problems(write(tmp_path, name), tokens=[8], tp=2, **sizes)
        matmuls = (each["matmul"] for each in plan if "matmul" in each)
        return {(each["n"], each["m"], each["k"]) for each in matmuls if each["n"] != 8}

    assert rows_and_widths("gemma3") == set()
    # An image has 16 patches. Each rank has half of the heads and of the hidden layer.
    assert rows_and_widths("gemma3", image_sizes=[(32, 32)]) >= {
        (16, 48, 32),
        (16, 32, 16),
        (16, 24, 32),
        (16, 32, 24),
    }
    assert rows_and_widths("whisper") == {
        (24, 96, 64),
        (24, 64, 32),
        (24, 48, 64),
        (24, 64, 48),
        (24, 64, 64),
    }


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "nobody's"}, "does not know the model_type"),
        ({"dtype": "float7"}, "unknown type 'float7'"),
        ({"hidden_size": "wide"}, "hidden_size"),
    ],
)
def test_a_bad_config_names_its_cause(main, tmp_path, changes, cause):
    assert cause in main(write(tmp_path, "llama", **changes), status=2).err


def test_the_command_passes_a_pipelines_flags_on(tmp_path):
    done = listed(f"hf:{write_pipeline(tmp_path, 'sd')}", "--resolution", "16,32x16", "--steps", 2)
    assert {"in=16x16", "in=16x32"} <= set(done.stdout.split())
