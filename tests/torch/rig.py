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


def tune_for_export(gpu, shape):
    """PyTorch 2.14 gets only entries with no workspace, so the search must get to a fast one."""
    return gpu.tune(shape, "--max-workspace", 0, budget=6)


@pytest.fixture
def gpu(card, start, tmp_path):
    # PyTorch gets an entry only where it beats PyTorch's own call.
    card.defaults["cliff"] = 0.3
    card.set()
    return Gpu(card, start, tmp_path, PRELUDE)
