"""The stages of the GPU bundle. Each takes under 9 minutes, and writes OUTDIR/STAGE.tar.gz.

Run gpu first, then peers, then checks: 25 minutes in all. The stage host needs no GPU.
"""

# --only PART gives one part the time of its whole stage. These are the parts:
#
#   doctor        It checks the GPU and the libraries.
#   workloads     It tunes ResNet-50 and Llama 3 8B, and finds the answers again after a restart.
#   resnet-50     It times a training step in the host's PyTorch by default, with PyTorch's own
#                 tuners, and under `run`. It compares the loss and the gradients.
#   programs      It runs a C++ program, and those of bench/programs.py whose packages the host
#                 has, alone and under `run --tune`. It compares their results.
#   capabilities  It records what each cuBLASLt id can do, in the form that the card reads.
#   xla           It times a model in the host's JAX with XLA's answers and with ours, and checks
#                 our assumptions about XLA.
#   tuners        It runs Triton, Inductor and Helion as two hosts would, and once beside a busy
#                 process.
#   gpt2          It does for GPT-2 what resnet-50 does.
#   trials        It runs live_bench, and times PyTorch with cudnn.benchmark and TunableOp on. Both
#                 take two of the problems of bench/gpu_*.csv.
#   sweeps        It records every timing of a full sweep.
#   tests         It runs the GPU tests.
#   check-all     It checks every candidate of three problems.
#   forms         It tunes each type, layout and fusion briefly.
#   listings      It records the listings.

import argparse
import shutil
import signal
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import checks
import questions
import trials
import xla_stage
from harness import Part, Stage
from models_stage import model
from programs_stage import programs
from sweeps_stage import sweeps
from tuners_stage import tuners
from workloads_stage import workloads

# The most telling parts come first.
STAGES = {
    "gpu": [
        Part("doctor", 50, questions.doctor),
        Part("workloads", 160, workloads),
        Part("resnet-50", 160, partial(model, "resnet-50")),
        Part("programs", 90, programs),
        Part("capabilities", 30, questions.cublaslt_space),
    ],
    "peers": [
        Part("xla", xla_stage.SECONDS, xla_stage.xla),
        Part("tuners", 50, tuners),
        Part("gpt2", 80, partial(model, "gpt2")),
        Part("trials", 100, trials.against_peers),
    ],
    "checks": [
        Part("sweeps", 150, sweeps),
        Part("tests", 120, checks.gpu_tests),
        Part("check-all", 75, checks.check_three),
        Part("forms", 100, checks.forms),
        Part("listings", 45, questions.listings),
    ],
    "host": [
        Part("host-tests", 200, checks.host_tests),
        Part("host-daemons", 200, checks.host_daemons),
    ],
}


def run(name: str, parts: list[Part], stage: Stage) -> str:
    """Returns the verdict."""
    try:
        if name != "host":
            with stage.daemon("probe", "--device", "cuda:0"):
                pass
    except RuntimeError as error:
        reason = str(error).splitlines()[-1]
        if not Path("/dev/nvidiactl").exists() or "(CUDA error 100)" in reason:
            return f"SKIPPED {name}, since no GPU works: {reason}"
        stage.note(reason, "failed")
    try:
        stage.run(parts)
    except (Exception, KeyboardInterrupt) as error:
        stage.note(repr(error), "failed")
    counts = Counter(outcome for outcome, _ in stage.results)
    totals = ", ".join(f"{counts[word]} {word}" for word in ("passed", "failed", "skipped"))
    verdict = "FAILED" if counts["failed"] else "PASSED" if counts["passed"] else "SKIPPED"
    return f"{verdict} {name}: {totals}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="run.sh", description=__doc__)
    parser.add_argument("outdir", type=Path)
    parser.add_argument("stage", nargs="?", default="gpu", choices=list(STAGES))
    parser.add_argument(
        "--only", metavar="PART", action="append", help="run only this part, with the stage's time"
    )
    parser.add_argument(
        "--small", action="store_true", help="for the rehearsal card: small shapes and budgets"
    )
    arguments = parser.parse_args()
    name: str = arguments.stage
    known = [part.name for part in STAGES[name]]
    if not set(arguments.only or []) <= set(known):
        parser.error(f"the parts of {name} are {', '.join(known)}")
    parts = [part for part in STAGES[name] if part.name in (arguments.only or known)]
    arguments.outdir.mkdir(parents=True, exist_ok=True)
    # A stage that is stopped keeps what it had.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch:
        stage = Stage(Path(scratch) / name, arguments.small)
        stage.folder.mkdir()
        try:
            if stage.small:
                stage.finding("Do these times hold for a GPU?", "No: this is a rehearsal.")
            verdict = run(name, parts, stage)
            stage.write("verdict.txt", verdict + "\n")
        finally:
            shutil.make_archive(str(arguments.outdir.resolve() / name), "gztar", scratch, name)
    print(verdict)
    return int(verdict.startswith("FAILED"))


if __name__ == "__main__":
    sys.exit(main())
