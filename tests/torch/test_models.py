"""Three public models, from their configs to what reaches the card."""

import json
import re
import subprocess
import sys
from collections import Counter

import pytest
import torch
from conftest import ROOT, ctl, json_lines, needs_cuda
from frameworks import is_of, with_frameworks
from rig import gpu  # noqa: F401
from test_bundle import bundle, run_stage  # noqa: F401

pytestmark = needs_cuda

# The layers have their real widths. The host computes each check, so the inputs are small.
MODELS = {
    "microsoft/resnet-50": (["resnet-50", "--batch", 2, "--size", 32], 0.5),
    "google-bert/bert-base-uncased": (["bert", "--batch", 1, "--size", 8], 5),
    "openai-community/gpt2": (["gpt2", "--batch", 1, "--size", 8], 5),
}
DIRECTIONS = ["FORWARD", "BACKWARD_INPUT", "BACKWARD_FILTER"]


def program(name, *words):
    return [sys.executable, ROOT / "bench/torch_models.py", *words, "--config", name, "--steps", 0]


def counts(*words):
    lines = json_lines(ctl("--json", "problems", *words).stdout)
    return Counter({line["key"]: int(line["count"]) for line in lines if "key" in line})


def shape_of(problem):
    """As the card logs it."""
    if matmul := problem.get("matmul"):
        sizes = [int(matmul[name]) for name in ("m", "n", "k", "batch")]
        return (
            *sizes,
            matmul["a"]["transpose"],
            matmul["b"]["transpose"],
            matmul["epilogue"] != "NONE",
        )
    conv = problem["convolution"]
    n, c, k = (int(conv[name]) for name in ("batch", "input_channels", "output_channels"))
    size, window, stride = (
        [int(dim[name]) for dim in conv["spatial"]] for name in ("size", "window", "stride")
    )
    return DIRECTIONS.index(conv["direction"]), n, c, *size, k, c, *window, stride[0]


@pytest.mark.parametrize(
    ("name", "words", "flags"),
    [
        (
            "microsoft/resnet-50",
            ["resnet-50"],
            ["--train", "--autocast", "bf16", "--channels-last"],
        ),
        ("google-bert/bert-base-uncased", ["bert"], ["--dtype", "bf16"]),
        ("openai-community/gpt2", ["gpt2"], ["--dtype", "bf16"]),
    ],
)
def test_the_listed_problems_are_the_ones_that_a_run_meets(gpu, name, words, flags):
    run = ["autotunectl", "run", "--no-queue", "--record", "met.jsonl", "--"]
    ran = gpu.start(*run, *program(name, *words, "--batch", 2))
    listed = counts("model", f"hf:{name}", "--python", sys.executable, "--batch", 2, *flags)
    assert listed == counts(gpu.folder / "met.jsonl")
    assert listed.total() == len(ran.launches)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_nearly_all_flops_reach_the_library_with_the_stored_algorithm(gpu, name):
    words, budget = MODELS[name]
    recording = gpu.folder / "met.jsonl"
    run = ["autotunectl", "run", "--no-queue"]
    before = gpu.start(*run, "--record", recording, "--", *program(name, *words))
    problems = [
        line for line in json_lines(ctl("--json", "problems", recording).stdout) if "key" in line
    ]
    gpu.daemon.ctl("tune", "--alone", "--budget", budget, "model", recording)
    # As `run` limits them: PyTorch's calls allow reduced precision in matmuls.
    limits = {"matmul": ["--allow", "reduced-precision"], "convolution": []}
    stored = {}
    for kind, flags in limits.items():
        own = [problem for problem in problems if kind in problem]
        answers = (
            gpu.daemon.ask("lookup", *flags, "-", input="\n".join(map(json.dumps, own)))
            if own
            else []
        )
        stored |= zip(map(shape_of, own), answers, strict=True)

    def share(ran):
        ours = [each for each in ran.launches if is_of(each, stored[tuple(each["shape"])])]
        return sum(each["flops"] for each in ours) / sum(each["flops"] for each in ran.launches)

    after = gpu.start(*run, "--", *program(name, *words))
    print(f"{name}: {share(before):.1%} by default, {share(after):.1%} under run; {after.notes}")
    assert share(before) < 0.9
    assert share(after) >= 0.95


@pytest.mark.parametrize(
    ("stage", "part", "tuner"),
    [
        ("gpu", "resnet-50", "cudnn.benchmark"),
        pytest.param("peers", "gpt2", "TunableOp", marks=pytest.mark.slow),
    ],
)
def test_the_bundle_compares_the_three_ways(bundle, card, tmp_path, stage, part, tuner):
    words = [stage, "--only", part, "--small"]
    verdict, files = run_stage(bundle, tmp_path, *words, env=with_frameworks(card))
    assert verdict == "PASSED"
    summary = files["summary.txt"]
    assert re.search(rf"a whole step\? [\d.]+x with ours, and [\d.]+x with {tuner}", summary)
    assert f"passed: {part} gets answers" in summary


def test_the_loss_and_the_gradients_are_compared_where_they_can_be_computed(tmp_path):
    def errors(*flags):
        words = ["resnet-50", "--small", "--steps", "0", "--device", "cpu", *flags]
        command = [sys.executable, ROOT / "bench/torch_models.py", *words]
        return json.loads(subprocess.check_output(command)).get("errors")

    exact = tmp_path / "exact.pt"
    errors("--save-exact", exact)
    results = torch.load(exact)
    torch.save(results | {"loss": results["loss"] / 2}, exact)
    found = errors("--reference", exact)
    assert found["loss"] == pytest.approx(1, abs=0.05)
    assert 0 < found["gradients"] < 0.5
