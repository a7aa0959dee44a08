"""The recipes of docs/pytorch.md, as they stand there."""

import re

import pytest
from conftest import needs_cuda
from frameworks import code_blocks
from rig import PRELUDE, TORCH, gpu, tune_for_export  # noqa: F401

pytestmark = needs_cuda

SHAPE = "matmul --m 8 --n 768 --k 768 --trans-b --dtype bf16"
TRAIN = PRELUDE + "F.linear(new(8, 768), new(768, 768))\n"


def test_two_runs_and_their_report(gpu):
    (gpu.folder / "train.py").write_text(TRAIN)
    _, recipe, printed = code_blocks("pytorch.md", "Run a program")
    first = gpu.start("sh", "-ec", recipe).notes[-1]
    gpu.tune(SHAPE)
    second = gpu.start("sh", "-ec", recipe).notes[-1]
    for note, shown in zip((first, second), printed.splitlines(), strict=True):
        numbers = r"[\d.]+( [um]s)?|s\b"
        assert re.sub(numbers, "", f"autotuned: {note}") == re.sub(numbers, "", shown)
    (recipe,) = code_blocks("pytorch.md", "See the gain")
    assert "train" in gpu.start("sh", "-ec", recipe).stdout


@pytest.mark.slow
def test_a_model_beforehand(gpu):
    recipe, code = code_blocks("pytorch.md", "Tune a model beforehand")
    # The card's host would take minutes to check that many matmuls.
    listing = recipe.splitlines()[1].replace("tune model", "problems model")
    assert len(gpu.start("sh", "-ec", listing).stdout.splitlines()) > 51
    net = (
        "import autotuned.torch\nnet, images = torch.nn.Conv2d(8, 8, 1), torch.empty(1, 8, 4, 4)\n"
    )
    gpu.alone(net + code)
    assert gpu.daemon.ask("list")


def test_without_run(gpu):
    (gpu.folder / "train.py").write_text(TRAIN)
    answer = tune_for_export(gpu, SHAPE)
    (recipe,) = code_blocks("pytorch.md", "Matmuls without `run`")
    recipe = recipe.replace("2.16.0", f"{TORCH} --alignment 16")
    assert gpu.start("sh", "-ec", recipe).with_(answer) == [True]
