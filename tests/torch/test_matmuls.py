"""Matmuls through TunableOp, and each of its traps."""

import re

import pytest
from conftest import ctl, json_lines, needs_cuda
from rig import TORCH, gpu, tune_for_export  # noqa: F401

pytestmark = needs_cuda

SHAPE = "matmul --m 8 --n 768 --k 768 --trans-b --dtype bf16"
BIASED = f"{SHAPE} --epilogue bias"
OPERANDS = "x, w, b = new(8, 768), new(768, 768), new(768)\n"
LINEAR = OPERANDS + "F.linear(x, w)\n"
# Its winner splits K, and so needs a workspace.
DEEP = "matmul --m 8 --n 64 --k 4096 --trans-b --dtype bf16"
DEEP_LINEAR = "F.linear(new(8, 4096), new(64, 4096))\n"
UNDER_1_MIB = ["--max-workspace", "1MiB"]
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


def test_each_form_of_matmul_gets_its_stored_algorithm(gpu):
    forms = {
        SHAPE: "F.linear(x, w)",
        BIASED: "F.linear(x, w, b)",
        "matmul --m 8 --n 256 --k 768 --batch 3 --dtype f16": (
            "new(3, 8, 768, dtype=torch.half) @ new(3, 768, 256, dtype=torch.half)"
        ),
    }
    if not SILENT:
        forms["matmul --m 16 --n 768 --k 768 --trans-b --dtype f8e4m3 --row-wise-scales"] = (
            "e, f = torch.float8_e4m3fn, torch.float32; torch._scaled_mm(new(16, 768, dtype=e), "
            "new(768, 768, dtype=e).t(), new(16, 1, dtype=f), new(1, 768, dtype=f), out_dtype=x.dtype)"
        )
    answers = [gpu.tune(shape, *UNDER_1_MIB) for shape in forms]
    code = OPERANDS + "\n".join(forms.values())
    ran, alone = gpu.run(code), gpu.alone(code)
    for i, answer in enumerate(answers):
        assert ran.with_(answer)[i], answer["key"]
        assert i > 2 or not alone.with_(answer)[i]
    assert re.fullmatch(
        rf"{len(forms)} calls seen, {len(forms)} answered; expected gain 1\.\d\dx .*", *ran.notes
    )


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


def test_trap_1_an_entry_that_fails_never_leaves_a_result_uncomputed(gpu):
    answer = gpu.tune(DEEP, *UNDER_1_MIB)
    assert int(answer["algorithm"]["workspace_size"]) > 0
    # The program takes the workspace away once the entries are loaded.
    code = DEEP_LINEAR + "torch.backends.cuda.cublaslt_workspace_size(0)\n" + DEEP_LINEAR
    path, _ = export(gpu, "--alignment", 16)
    exported = gpu.alone(code, env=reading(path))
    assert exported.with_(answer) == [not SILENT, False]
    ran = gpu.run(code)
    assert ran.with_(answer) == [True, False]
    assert ran.notes[-1].startswith("2 calls seen, 1 answered")


@pytest.mark.parametrize(
    ("code", "env"),
    [
        ("", {"CUBLAS_WORKSPACE_CONFIG": ":0:0"}),
        ("", {"CUBLASLT_WORKSPACE_SIZE": "0", "TORCH_CUBLASLT_UNIFIED_WORKSPACE": "0"}),
        ("torch.backends.cuda.cublas_workspace_size(0)\n", {}),
    ],
)
def test_trap_1_a_program_with_no_workspace_gets_its_result(gpu, code, env):
    gpu.tune(SHAPE, "--max-workspace", "0")
    assert len(gpu.run(code + LINEAR, env=env).launches) == 1


def test_tf32_turned_on_by_the_newer_switch_raises_nothing(gpu):
    answer = gpu.tune(SHAPE, *UNDER_1_MIB)
    code = f"""{LINEAR}
torch.backends.cuda.matmul.fp32_precision = "tf32"
F.linear(x.float(), w.float())
"""
    assert gpu.run(code).with_(answer) == [True, False]
    assert "allow_tf32" not in gpu.stderr


def test_a_matmul_that_must_have_full_precision_gets_no_tf32_entry(gpu):
    answer = gpu.tune("matmul --m 128 --n 128 --k 128 --trans-b --tf32", *UNDER_1_MIB)
    code = """
torch.backends.cuda.matmul.allow_tf32 = True
x, w = new(128, 128, dtype=torch.float), new(128, 128, dtype=torch.float)
F.linear(x, w)
# As the gradients of PyTorch's linear algebra do.
import ctypes
core, guard = ctypes.CDLL("libtorch_cpu.so"), ctypes.create_string_buffer(8)
core._ZN2at11NoTF32GuardC1Ev(guard)
F.linear(x, w)
"""
    assert gpu.run(code).with_(answer) == [True, False]
    assert gpu.run(code, env={"NVIDIA_TF32_OVERRIDE": "0"}).with_(answer) == [False, False]
    assert "uses TF32" in export(gpu, "--alignment", 16)[1]


def test_a_failure_of_the_gpu_is_an_error_that_the_program_can_catch(gpu):
    gpu.tune(SHAPE, *UNDER_1_MIB)
    gpu.card.set(
        plants=[{"library": "cublaslt", "id": i, "mischief": "no_memory"} for i in range(99)]
    )
    code = f"""{OPERANDS}
try:
    F.linear(x, w)
except RuntimeError:
    print("caught")
"""
    assert gpu.run(code).stdout == "caught\n"


def test_trap_2_entries_fit_the_workspace_that_the_program_has(gpu):
    answer = gpu.tune(DEEP, *UNDER_1_MIB)
    assert gpu.run(DEEP_LINEAR, env={"CUBLASLT_WORKSPACE_SIZE": "1"}).with_(answer) == [False]
    assert "card refuses" not in gpu.stderr
    path, _ = export(gpu, "--alignment", 16, "--max-workspace", "1KiB")
    assert (
        len(gpu.alone(DEEP_LINEAR, env=reading(path) | {"CUBLASLT_WORKSPACE_SIZE": "1"}).launches)
        == 1
    )
    ran = gpu.run(DEEP_LINEAR, env={"VLLM_BATCH_INVARIANT": "1"})
    assert ran.with_(answer) == [False]
    assert "must not depend on the batch size" in ran.notes[0]


def test_trap_3_every_call_that_shares_a_key_is_computed(gpu):
    plain, biased = gpu.tune(SHAPE, *UNDER_1_MIB), gpu.tune(BIASED, *UNDER_1_MIB)
    code = (
        OPERANDS
        + """
odd = new(8 * 768 + 1)[1:].view(8, 768)
F.linear(x, w), F.linear(odd, w), new(8, 768).addmm_(x, w.t(), beta=0.5)
F.linear(x, w, b), F.linear(odd, w, b), torch._addmm_activation(b, x, w.t())
"""
    )
    ran = gpu.run(code)
    assert len(ran.launches) == 6
    assert "card refuses" not in gpu.stderr
    assert ran.with_(plain)[:3] == [True, False, True]
    assert ran.with_(biased)[3:5] == [True, False]
    # Without the guard, 2.14 gets no entry that needs more alignment than was promised.
    path, said = export(gpu)
    assert said.splitlines()[0].endswith(": 0") == SILENT
    assert len(gpu.alone(code, env=reading(path)).launches) == 6


def test_trap_3_an_odd_batch_stride_gets_no_entry_that_needs_alignment(gpu):
    answer = gpu.tune("matmul --m 8 --n 256 --k 768 --batch 3 --dtype bf16", *UNDER_1_MIB)
    code = """
w = new(3, 768, 256)
new(3, 8, 768) @ w, new(3, 8 * 768 + 1).as_strided((3, 8, 768), (8 * 768 + 1, 768, 1)) @ w
"""
    assert gpu.run(code).with_(answer) == [True, False]
    assert "card refuses" not in gpu.stderr


@pytest.mark.parametrize(
    ("setting", "value", "default"),
    [
        ("allow_bf16_reduced_precision_reduction", (False, False), True),
        ("allow_fp16_accumulation", True, False),
    ],
)
def test_trap_3_a_switch_that_the_key_leaves_out_is_honoured(gpu, setting, value, default):
    answer = gpu.tune(SHAPE, *UNDER_1_MIB)
    code = f"""{LINEAR}
torch.backends.cuda.preferred_blas_library("cublaslt")
for value in {value}, {default}:
    torch.backends.cuda.matmul.{setting} = value
    F.linear(x, w)
"""
    ran = gpu.run(code)
    assert ran.with_(answer) == [True, False, True]
    assert ran.notes[0].startswith("matmuls are left to PyTorch while")


def test_trap_4_one_run_both_takes_answers_and_queues_its_misses(gpu):
    answer = gpu.tune(SHAPE, *UNDER_1_MIB)
    code = LINEAR + DEEP_LINEAR
    first = gpu.run(code, "--budget", 2)
    assert first.with_(answer) == [True, False]
    assert first.notes[-1].endswith("; 1 problem queued for the next run")
    missed = gpu.tune(DEEP, *UNDER_1_MIB)
    assert gpu.daemon.tunings == 2
    assert gpu.run(code).with_(missed) == [False, True]
    (report,) = gpu.daemon.ask("report")
    assert (report["model"], len(report["calls"])) == ("program.py", 2)


def test_an_answer_that_a_run_or_a_file_serves_counts_as_used(gpu):
    def uses():
        return int(gpu.daemon.ask_one("list").get("uses", 0))

    tune_for_export(gpu, SHAPE)
    gpu.run(DEEP_LINEAR, "--no-queue")
    before = uses()
    gpu.run(LINEAR, "--no-queue")
    export(gpu, "--alignment", 16)
    assert uses() == before + 2


def test_trap_5_the_validators_are_pytorchs_own(gpu):
    gpu.tune(SHAPE)
    path, _ = export(gpu, "--alignment", 16)
    own = gpu.alone(
        "for pair in torch.cuda.tunable.get_validators(): print('Validator', *pair, sep=',')"
    )
    assert set(own.stdout.splitlines()) == set(path.read_text().splitlines()[:3])


def test_a_call_that_tunableop_refuses_still_runs(gpu):
    answer = gpu.tune(SHAPE, *UNDER_1_MIB)
    code = (
        LINEAR
        + """
with torch.inference_mode():
    print(torch.addmm(b, x, w.t(), out_dtype=torch.float).dtype)
"""
    )
    gpu.alone(code, env=reading("none.csv"), status=1)
    ran = gpu.run(code)
    assert (ran.stdout, ran.with_(answer)) == ("torch.float32\n", [True, False])


def test_a_program_with_its_own_tunableop_settings_keeps_them(gpu):
    answer = gpu.tune(SHAPE, *UNDER_1_MIB)
    code = (
        OPERANDS
        + """
tunable = torch.cuda.tunable
tunable.enable(False)
F.linear(x, w)
print(tunable.is_enabled(), tunable.tuning_is_enabled(), tunable.get_filename())
"""
    )
    for env in ({}, reading("own.csv")):
        ran = gpu.run(code, env=env)
        assert ran.stdout == gpu.alone(code, env=env).stdout
        assert ran.with_(answer) == [False]
        assert "its own TunableOp settings" in ran.notes[0]
