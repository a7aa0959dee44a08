"""How soon a private daemon serves: python3 bench/startup.py [BIN_FOLDER]

From cold, the first answer should come within 1 s. Once the daemon is up, `run -- true` should take
at most 50 ms more than `true`. Each figure is the median of 15 runs, on the CPU.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROUNDS = 15


def time_ms(*command: object) -> float:
    start = time.monotonic()
    subprocess.run([str(word) for word in command], check=True, capture_output=True)
    return 1e3 * (time.monotonic() - start)


def show(what: str, measure: Callable[[int], float]) -> None:
    print(f"{what}: {statistics.median(map(measure, range(1, ROUNDS + 1))):.1f} ms")


def main(ctl: Path) -> None:
    def from_cold(command: str, m: int) -> float:
        time_ms(ctl, "stop")
        return time_ms(ctl, command, "matmul", "--m", m, "--n", 64, "--k", 64)

    os.environ.pop("AUTOTUNED_SERVER", None)
    with tempfile.TemporaryDirectory() as state:
        os.environ |= {"XDG_STATE_HOME": state, "CUDA_VISIBLE_DEVICES": ""}
        try:
            show("a new problem is tuned, from cold", lambda m: from_cold("tune", m))
            show("a stored answer is looked up, from cold", lambda m: from_cold("lookup", m))
            show("run adds to true", lambda _: time_ms(ctl, "run", "--", "true") - time_ms("true"))
        finally:
            time_ms(ctl, "stop")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "build/bin"
    main(folder / "autotunectl")
