"""The real cuDNN, for a described H100."""

import pytest
from conftest import CONV, MATMUL, ROOT, needs_cuda

pytestmark = needs_cuda


@pytest.fixture
def h100(start):
    return start("--target", "h100", device=None)


@pytest.mark.parametrize("direction", ["forward", "backward_input", "backward_filter"])
def test_every_workload_has_a_heuristic_pick(h100, direction):
    files = sorted(ROOT.glob("workloads/*_conv.csv"))
    answers = h100.ask("lookup", "--heuristic", "--dtype", "f16", "--direction", direction, *files)
    assert len(answers) == 33
    assert {(a["source"], a["library"]["name"]) for a in answers} == {("SOURCE_HEURISTIC", "cudnn")}


def test_candidates_lists_the_sweep(h100):
    layer = "--n 32 --c 64 --k 64 --h 56 --w 56 --r 3 --s 3 --pad 1 --dtype f16"
    candidates = h100.ask("candidates", "conv", *layer.split())
    assert len(candidates) >= (3312 if candidates[0]["library"]["version"] == "9.19.0" else 1000)


def test_a_described_gpu_measures_nothing(h100):
    assert h100.ask_one("devices")["role"] == "DEVICELESS"
    assert "cannot measure" in h100.ask_one("tune", *CONV, status=1)["error"]
    assert "real GPU" in h100.ask_one("candidates", *MATMUL, status=1)["error"]


def test_runtime_compiled_forms_are_listed_with_the_stub_driver(start, stub_driver, tmp_path):
    header, *rows = (ROOT / "tests/data/conv_forms.csv").read_text().splitlines()
    rows = [row for row in rows if row.startswith("compiled_")]
    (tmp_path / "forms.csv").write_text("\n".join([header, *rows]))
    daemon = start("--target", "h100", device=None, env=stub_driver)
    candidates = daemon.ask("candidates", "--budget", "2", tmp_path / "forms.csv")
    assert len({c["name"] for c in candidates if c["runtime_compiled"]}) == len(rows) == 4


def test_tf32_override_does_not_reach_the_library(start, h100):
    overridden = start(
        "--target", "h100", db="b.db", device=None, env={"NVIDIA_TF32_OVERRIDE": "0"}
    )
    ask = ["candidates", "--effort", "quick", *CONV, "--tf32"]
    assert overridden.ask(*ask) == h100.ask(*ask)
