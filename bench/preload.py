"""What `autotunectl run` adds to each call on the host: python3 bench/preload.py FOLDER [ANSWERS]

It runs preload_bench on the rehearsal card, with the launches stubbed out: alone, under `run` with
nothing tuned, and under `run` with answers. The store has ANSWERS others, a million by default, and
FOLDER keeps them between runs. The target is 1,000 ns more than alone.
"""

# Each figure is the best of 50 rounds of 2,000 calls whose shape has been seen, less the same
# without `run`.
#
#   Call, as PyTorch makes it                                 Without an answer  With one
#   cublasGemmEx, after setting the stream and the workspace  252 ns             256 ns
#   cublasLtMatmul, after asking the heuristic                602 ns             614 ns
#   cudnnBackendExecute                                       221 ns             233 ns
#
# So serving an answer costs under 0.1 us more than a miss, and an answer must gain more than that.
# A whole run that makes one call takes 0.16 s and 218 MiB. With 2 answers in the store it takes
# 0.15 s and the same memory.

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from serving import BIN, daemon, filled

CARD = BIN.parent / "tests/rehearsal"


def times_ns(*command: object) -> dict[str, int]:
    preloaded = f"{BIN.parent}/bench/libno_launch.so {CARD}/librehearsal.so"
    words = [str(word) for word in (*command, BIN / "preload_bench")]
    output = subprocess.check_output(words, env=os.environ | {"LD_PRELOAD": preloaded}, text=True)
    return {name: int(value) for name, value in map(str.split, output.splitlines())}


def first_call(*run: object) -> dict[str, float]:
    """The time and the peak memory of a whole run that makes one call."""
    words = [str(word) for word in (*run, BIN.parent / "tests/bin/matmuls", "sgemm")]
    start = time.monotonic()
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    return {"run_s": round(time.monotonic() - start, 2), "peak_mib": usage.ru_maxrss >> 10}


def main(folder: Path, answers: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "card.json").write_text('{"cliff": 0.3}')
    os.environ |= {
        "LD_PRELOAD": str(CARD / "librehearsal.so"),
        "LD_LIBRARY_PATH": f"{CARD}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":"),
        "CUDA_REHEARSAL": str(folder / "card.json"),
    }
    alone = times_ns()
    for count in (2, answers):
        store = Path(shutil.copy(filled(folder, count), folder / "preload.db"))
        os.sync()
        with daemon(store, "--ignore-load", device="cuda") as server:
            run = [BIN / "autotunectl", "--server", server.address, "run"]
            for case, flags in (("miss", ["--no-queue"]), ("hit", ["--tune", "--budget", 2])):
                under_run = times_ns(*run, *flags, "--")
                added = {name: under_run[name] - alone[name] for name in alone}
                print(json.dumps({"answers": count, "case": case, "added_ns": added}))
            print(json.dumps({"answers": count} | first_call(*run, "--no-queue", "--")))
        store.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
