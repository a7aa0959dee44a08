"""The file that `export --format tunableop` writes, in the real PyTorch."""

import pytest
import torch
from conftest import ctl, json_lines, needs_cuda
from rig import (  # noqa: F401
    DEEP,
    DEEP_LINEAR,
    LINEAR,
    OPERANDS,
    SHAPE,
    TORCH,
    gpu,
    tune_for_export,
)

pytestmark = [
    needs_cuda,
    pytest.mark.skipif(torch.__version__ < "2.14", reason="it takes algorithms from 2.14 on"),
]

UNDER_1_MIB = ["--max-workspace", "1MiB"]
# It computes nothing where an entry fails.
SILENT = TORCH.startswith("2.14")


def reading(path):
    return {
        "PYTORCH_TUNABLEOP_ENABLED": "1",
        "PYTORCH_TUNABLEOP_TUNING": "0",
        "PYTORCH_TUNABLEOP_FILENAME": str(path).replace("0.csv", ".csv"),
    }


def export(gpu, *flags):
    path = gpu.folder / "results0.csv"
    said = gpu.daemon.ctl("export", "--format", "tunableop", "--torch", TORCH, *flags, path).stderr
    return path, said


def test_an_exported_file_serves_pytorch_with_no_help(gpu):
    answer = tune_for_export(gpu, SHAPE)
    path, said = export(gpu, "--alignment", 16)
    assert said.strip().endswith(": 1")
    assert gpu.alone(LINEAR, env=reading(path)).with_(answer) == [True]


def test_pytorchs_own_files_give_the_problems_that_it_ran(gpu):
    code = (
        OPERANDS
        + """
F.linear(x, w), F.linear(x, w, b), x.t() @ x, x[:, :64] @ w[:64, :32]
new(3, 8, 16, dtype=torch.float) @ new(3, 16, 24, dtype=torch.float)
"""
    )
    gpu.run(code, "--no-queue", "--record", "met.jsonl")
    gpu.alone(code, env=reading("none.csv") | {"PYTORCH_TUNABLEOP_RECORD_UNTUNED": "1"})
    met, untuned = (
        {
            line.get("key")
            for line in json_lines(ctl("--json", "problems", gpu.folder / name).stdout)
        }
        for name in ("met.jsonl", "tunableop_untuned0.csv")
    )
    assert len(untuned) == 5
    assert untuned == met - {None}


def test_an_entry_that_needs_a_workspace_never_leaves_a_result_uncomputed(gpu):
    answer = gpu.tune(DEEP, *UNDER_1_MIB)
    assert int(answer["algorithm"]["workspace_size"]) > 0
    code = DEEP_LINEAR + "torch.backends.cuda.cublaslt_workspace_size(0)\n" + DEEP_LINEAR
    path, _ = export(gpu, "--alignment", 16)
    assert gpu.alone(code, env=reading(path)).with_(answer) == [not SILENT, False]


def test_every_call_that_shares_a_key_is_computed(gpu):
    answer = gpu.tune(SHAPE, *UNDER_1_MIB)
    code = f"""{LINEAR}
F.linear(new(8 * 768 + 1)[1:].view(8, 768), w), new(8, 768).addmm_(x, w.t(), beta=0.5)
"""
    ran = gpu.alone(code, env=reading(export(gpu)[0]))
    assert len(ran.launches) == 3
    # 2.14 gets no entry that needs more alignment than was promised.
    assert not (SILENT and any(ran.with_(answer)))


def test_no_entry_uses_tf32(gpu):
    gpu.tune("matmul --m 128 --n 128 --k 128 --trans-b --tf32", *UNDER_1_MIB)
    assert "uses TF32" in export(gpu, "--alignment", 16)[1]


def test_an_answer_that_a_run_or_a_file_serves_counts_as_used(gpu):
    def uses():
        return int(gpu.daemon.ask_one("list").get("uses", 0))

    tune_for_export(gpu, SHAPE)
    gpu.run(DEEP_LINEAR, "--no-queue")
    before = uses()
    gpu.run(LINEAR, "--no-queue")
    export(gpu, "--alignment", 16)
    assert uses() == before + 2


def test_the_validators_are_pytorchs_own(gpu):
    gpu.tune(SHAPE)
    path, _ = export(gpu, "--alignment", 16)
    own = gpu.alone(
        "for pair in torch.cuda.tunable.get_validators(): print('Validator', *pair, sep=',')"
    )
    assert set(own.stdout.splitlines()) == set(path.read_text().splitlines()[:3])
