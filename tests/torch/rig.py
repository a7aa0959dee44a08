"""The real PyTorch and a daemon, both on the rehearsal card."""

import pytest
import torch
from frameworks import Gpu

TORCH = torch.__version__.partition("+")[0]
PRELUDE = """
import atexit, time, torch, torch.nn.functional as F
# PyTorch aborts if Python ends while the thread of a backward pass is still letting go of tensors.
atexit.register(time.sleep, 0.2)
def new(*sizes, dtype=torch.bfloat16):
    return torch.empty(sizes, dtype=dtype, device="cuda")
"""
SHAPE = "matmul --m 8 --n 768 --k 768 --trans-b --dtype bf16"
OPERANDS = "x, w, b = new(8, 768), new(768, 768), new(768)\n"
LINEAR = OPERANDS + "F.linear(x, w)\n"
# Its winner splits K, and so needs a workspace.
DEEP = "matmul --m 8 --n 64 --k 4096 --trans-b --dtype bf16"
DEEP_LINEAR = "F.linear(new(8, 4096), new(64, 4096))\n"


def tune_for_export(gpu, shape):
    """PyTorch 2.14 gets only entries with no workspace, so the search must get to a fast one."""
    return gpu.tune(shape, "--max-workspace", 0, budget=6)


@pytest.fixture
def gpu(card, start, tmp_path):
    # PyTorch gets an answer only where it beats PyTorch's own call. So the heuristics overlook the
    # faster kernels, and do not know that id 21 has become faster. A search then gains with its first
    # few candidates, however slow the host is.
    card.defaults |= {"cliff": 3, "plants": [{"library": "cublaslt", "id": 21, "time_factor": 0.1}]}
    card.set()
    return Gpu(card, start, tmp_path, PRELUDE)
