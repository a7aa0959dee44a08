"""PyTorch's matmuls under `run`. tests/test_run_matmuls.py has the rules, with a C++ program."""

import re

from conftest import needs_cuda
from rig import LINEAR, OPERANDS, SHAPE, gpu  # noqa: F401

pytestmark = needs_cuda

BIASED = f"{SHAPE} --epilogue bias"


def served(gpu, code, *flags):
    """For each launch, whether `run` changed its algorithm. Also the last line."""
    ran, alone = gpu.run(code, *flags), gpu.alone(code)
    assert ran.stdout == alone.stdout
    return [a != b for a, b in zip(ran.algorithms, alone.algorithms, strict=True)], ran.notes[-1]


def test_each_form_of_matmul_is_served_with_the_result_of_a_plain_run(gpu):
    for shape in (SHAPE, BIASED, "matmul --m 8 --n 256 --k 768 --batch 3 --dtype f16"):
        gpu.tune(shape)
    gpu.card.set(frameworks_compute=True)
    code = """
def signs(*sizes, dtype=torch.bfloat16):
    return torch.randint(2, sizes).mul(2).sub(1).to(dtype).cuda()
torch.manual_seed(0)
x, w, b, h = signs(8, 768), signs(768, 768), signs(768), torch.half
y = F.linear(x, w)
assert y.cpu().equal(F.linear(x.cpu().float(), w.cpu().float()).bfloat16())
for result in y, F.linear(x, w, b), signs(3, 8, 768, dtype=h) @ signs(3, 768, 256, dtype=h):
    print(result.cpu().tolist())
"""
    changed, last = served(gpu, code)
    assert changed == [True] * 3
    assert re.fullmatch(r"3 calls seen, 3 answered; expected gain [\d.]+x .*", last)


def test_fp8_wide_results_and_f16_sums_reach_the_daemon(gpu):
    code = f"""{OPERANDS}
e, f = torch.float8_e4m3fn, torch.float32
torch._scaled_mm(new(16, 768, dtype=e), new(768, 768, dtype=e).t(), new(dtype=f), new(dtype=f), out_dtype=x.dtype)
torch.mm(x, w.t(), out_dtype=f)
torch.backends.cuda.matmul.allow_fp16_accumulation = True
F.linear(x.half(), w.half())
"""
    assert gpu.run(code, "--no-queue").notes == ["3 calls seen, 0 answered, 3 not tuned yet"]


def test_a_matmul_that_must_have_full_precision_gets_no_tf32(gpu):
    gpu.tune("matmul --m 8 --n 768 --k 768 --trans-b --tf32")
    code = """
torch.backends.cuda.matmul.fp32_precision = "tf32"
x, w = new(8, 768, dtype=torch.float), new(768, 768, dtype=torch.float)
F.linear(x, w)
# As the gradients of PyTorch's linear algebra do.
import ctypes
core, guard = ctypes.CDLL("libtorch_cpu.so"), ctypes.create_string_buffer(8)
core._ZN2at11NoTF32GuardC1Ev(guard)
F.linear(x, w)
"""
    assert served(gpu, code, "--no-queue")[0] == [True, False]


def test_the_switches_for_determinism_and_split_k_hold_while_they_are_on(gpu):
    gpu.tune(SHAPE)
    code = f"""{LINEAR}
for on in True, False:
    torch.use_deterministic_algorithms(on)
    F.linear(x, w)
for torch.backends.cudnn.deterministic in True, False:
    F.linear(x, w)
torch.backends.cuda.preferred_blas_library("cublaslt")
for torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction in (False, False), True:
    F.linear(x, w)
"""
    changed, last = served(gpu, code)
    assert changed == [True, False, True, False, True, False, True]
    assert "2 left alone since the program asks for determinism" in last
    assert "1 left alone since the program forbids split-K" in last


def test_a_failure_of_the_gpu_is_the_error_that_the_program_would_have_had(gpu):
    gpu.tune(BIASED)
    gpu.card.set(
        plants=[{"library": "cublaslt", "id": i, "mischief": "no_memory"} for i in range(99)]
    )
    code = f"""{OPERANDS}
try:
    F.linear(x, w, b)
except RuntimeError as error:
    print(str(error)[:40])
"""
    assert gpu.run(code).stdout == gpu.alone(code).stdout != ""


def test_a_graph_keeps_the_answer_and_a_capture_is_never_held(gpu):
    gpu.tune(SHAPE)
    code = f"""{OPERANDS}
torch.cuda.current_blas_handle()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    F.linear(x, w), F.linear(x[:, :64], w[:, :64]), F.conv2d(new(1, 8, 4, 4), new(8, 8, 1, 1))
graph.replay()
"""
    changed, last = served(gpu, code, "--tune")
    assert changed == [True, False, False]
    assert last.startswith("3 calls seen, 1 answered, 2 not tuned yet")
