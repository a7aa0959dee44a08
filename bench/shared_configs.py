"""What a shared config costs a Triton kernel: python3 bench/shared_configs.py FOLDER [KERNELS]

It needs PyTorch and Triton, and a GPU or the rehearsal card. FOLDER keeps the compiled kernels. A
hit should add at most 1 ms to a kernel's first launch, and a warm start with 1,000 kernels should
take at most 1.1 times one from Triton's own cache. Each figure is the median of 5 runs.

`run` fetches up to 4,096 configs of a tuner in one call. Past that, or under --build, it asks for
each kernel's alone, and then misses both targets: a hit adds 1.05 ms, and a start takes 1.23 times.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "scripts"))
from local_daemon import LocalDaemon  # noqa: E402

BIN = ROOT / "build/bin"
ROUNDS = 5
# The first config always wins, so a run with that one alone launches the same binaries.
HEAD = """
import os, time, torch, triton, triton.language as tl
configs = [triton.Config({"BLOCK": 128 << i}) for i in range(int(os.environ["CONFIGS"]))]
def equal_times(call, quantiles):
    assert "MAY_TUNE" in os.environ
    return [1.0] * 3
kernels = []
"""
KERNEL = """
@triton.autotune(configs, key=["size"], do_bench=equal_times)
@triton.jit
def add_{0}(source, target, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at, at < size) + {0}, at < size)
kernels.append(add_{0})
"""
TAIL = """
x = torch.ones(128, device="cuda")
kernels[0][(1,)](x, x, 128)
start = time.perf_counter()
for kernel in kernels[1:]:
    kernel[(1,)](x, x, 128)
print((time.perf_counter() - start) / (len(kernels) - 1))
"""


def main(folder: Path, count: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / "kernels.py"
    program.write_text(HEAD + "".join(map(KERNEL.format, range(count))) + TAIL)
    os.environ |= {"TRITON_CACHE_DIR": str(folder / "triton"), "CONFIGS": "2"}

    def measure(words: list[object], **variables: str) -> tuple[float, float]:
        """Returns the milliseconds of one first launch, and the seconds of the whole process."""
        start = time.monotonic()
        command = [str(word) for word in [*words, sys.executable, program]]
        launch_s = float(subprocess.check_output(command, env=os.environ | variables))
        return 1e3 * launch_s, time.monotonic() - start

    flags = ["--db", folder / "store.db", "--device", "none"]
    with LocalDaemon(BIN / "autotuned", folder / "daemon.log", flags) as daemon:
        run: list[object] = [BIN / "autotunectl", "--server", daemon.address, "run", "--"]
        ways: dict[str, tuple[list[object], dict[str, str]]] = {
            "with one config, so no tuning": ([], {"CONFIGS": "1"}),
            "from Triton's own cache": ([], {"TRITON_CACHE_AUTOTUNING": "1"}),
            "from the daemon": (run, {}),
        }
        for words, variables in ways.values():
            measure(words, **variables, MAY_TUNE="1")
        rounds = [[measure(words, **more) for words, more in ways.values()] for _ in range(ROUNDS)]
    untuned, local, shared = (
        [statistics.median(figures) for figures in zip(*way, strict=True)]
        for way in zip(*rounds, strict=True)
    )
    for way, (launch_ms, whole_s) in zip(ways, (untuned, local, shared), strict=True):
        print(f"{way}: {launch_ms:.2f} ms for a first launch, {whole_s:.2f} s in all")
    print(f"a hit adds {shared[0] - untuned[0]:.2f} ms to a first launch")
    print(
        f"against Triton's own cache, a start takes {shared[1] / local[1]:.2f} times as long, ",
        end="",
    )
    print(f"and its first launches {shared[0] / local[0]:.2f} times")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1000)
