"""The recipes of docs/run.md and docs/pytorch.md, as they stand there."""

import re

import pytest
from conftest import needs_cuda
from frameworks import code_blocks
from rig import LINEAR, PRELUDE, SHAPE, TORCH, gpu, tune_for_export  # noqa: F401

pytestmark = needs_cuda

TRAIN = PRELUDE + LINEAR


def wording(lines):
    """Without the figures, the plurals and the problems' names, and with no line twice."""
    varying = r", (matmul|conv) .*(?= \()|, \d+ where the default was best|[\d.]+( [um]s|[ms])?|s\b"
    return list(dict.fromkeys(re.sub(varying, "", line) for line in lines))


def check_recipe(gpu, recipe, shown):
    (gpu.folder / "train.py").write_text(TRAIN)
    notes = gpu.start("sh", "-ec", recipe.replace(" run ", " run --budget 2 ")).notes
    assert wording(f"autotuned: {note}" for note in notes) == wording(shown.splitlines())


def test_a_gain_in_the_first_run_and_its_report(gpu):
    recipe, shown = code_blocks("run.md", "Gain in the first run")
    check_recipe(gpu, recipe, shown)
    (recipe,) = code_blocks("run.md", "See the gain")
    assert "train" in gpu.start("sh", "-ec", recipe).stdout


def test_tuning_in_the_background(gpu):
    check_recipe(gpu, *code_blocks("run.md", "Tune in the background"))


def test_from_inside_a_program(gpu):
    (code,) = code_blocks("pytorch.md", "From inside a program")
    ran = gpu.alone(code.replace('"--tune"', '"--tune", "--budget", "2"') + LINEAR)
    assert ran.notes[-1].startswith("1 call seen, 1 answered")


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
