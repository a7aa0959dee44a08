"""With this folder on PYTHONPATH, JAX and PyTorch take the preloaded rehearsal card for a GPU.

Only Python gets the lenient layer. A daemon or a worker that it starts has the strict card alone.
"""

import os
import sys

CARD, LAYER = "librehearsal.so", "librehearsal_frameworks.so"

preloaded = os.environ["LD_PRELOAD"].split()
if not any(path.endswith(LAYER) for path in preloaded):
    card = next(path for path in preloaded if path.endswith(CARD))
    # What comes before the card stands for a library that is preloaded on a real GPU.
    preloaded.insert(preloaded.index(card), card.removesuffix(CARD) + LAYER)
    os.environ["LD_PRELOAD"] = " ".join(preloaded)
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
os.environ["LD_PRELOAD"] = " ".join(path for path in preloaded if not path.endswith(LAYER))

# The card captures only the libraries' launches, and only on its own streams.
os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_gpu_enable_command_buffer="
# Its cuDNN has no attention, so PyTorch takes its own kernels.
os.environ["TORCH_CUDNN_SDPA_DEPRIORITIZED"] = "1"
# CUPTI tells its version only to a process that has a driver.
os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"

# JAX looks for the driver's device file before it asks the driver.
_exists = os.path.exists
os.path.exists = lambda path: path == "/dev/nvidiactl" or _exists(path)
