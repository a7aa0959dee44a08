"""The recipes of docs/jax.md, as they stand there."""

import os
import re
import subprocess
import sys
import sysconfig

import jax
import pytest
from conftest import ROOT, needs_cuda
from frameworks import Gpu, code_blocks

pytestmark = needs_cuda

TRAIN = """
import jax, numpy
x, w = (jax.device_put(numpy.ones(s, "float16")) for s in [(1, 8, 4, 4), (8, 8, 1, 1)])
jax.jit(lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID"))(x, w).block_until_ready()
"""


@pytest.fixture
def gpu(card, start, tmp_path):
    (tmp_path / "train.py").write_text(TRAIN)
    return Gpu(card, start, tmp_path, "")


def test_a_program_unchanged(gpu):
    (recipe,) = code_blocks("jax.md", "Run a program unchanged")
    assert "queued for the next run" in gpu.start("sh", "-ec", recipe).notes[-1]


def test_in_place_of_jax_jit(gpu):
    recipe, printed = code_blocks("jax.md", "Use it in place of jax.jit")
    first, second = (gpu.alone(recipe).notes[0] for _ in range(2))
    shown = [line.removeprefix("autotuned: ") for line in printed.splitlines()]
    assert first.partition(";")[0] == shown[0].partition(";")[0]
    # On the card, chance decides between Triton and cuBLASLt.
    assert second.endswith(" 0% left to XLA")


def test_on_a_host_with_no_gpu(start):
    daemon = start("--target", "h100", "--libraries", sysconfig.get_path("purelib"), device=None)
    env = {"AUTOTUNED_SERVER": daemon.address, "JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
    (recipe,) = code_blocks("jax.md", "Compile on a host with no GPU")
    done = subprocess.run(
        [sys.executable, "-c", recipe], env=os.environ | env, capture_output=True, text=True
    )
    assert done.stdout == "HEURISTIC\n", done.stderr
    assert "100% of the FLOPs answered" in done.stderr


@pytest.mark.skipif(jax.__version_info__ < (0, 11), reason="test_chain.py has the older format")
def test_with_files(gpu):
    (recipe,) = code_blocks("jax.md", "With files, for any XLA program")
    if jax.__version_info__ < (0, 12):
        table = re.findall(r"^\| 0\.1.*", (ROOT / "docs/jax.md").read_text(), re.MULTILINE)
        for newer, older in zip(*(re.findall(r"--\w+", row) for row in table), strict=True):
            recipe = recipe.replace(newer, older)
    ran = gpu.start("sh", "-ec", recipe.replace("--tune", "--tune --budget 1"))
    (module,) = gpu.folder.glob("dump/*lambda*after_optimizations.txt")
    assert ran.with_(gpu.daemon.ask_one("lookup", module))[-1]
    # One is the convolution's, and the others are those of XLA's own transposes.
    assert len(list(gpu.folder.glob("cache/*/*.pb"))) > 1
