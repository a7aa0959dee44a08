"""Unchanged programs, alone and in their first run under `autotunectl run --tune`."""

import importlib.util
import json
import math
import runpy
import sys

from harness import BIN, HERE, Stage, Word

_PROGRAMS = HERE / "bench/programs.py"
# About what one program takes to start twice, and to be tuned.
_EACH_S = 25
_MATMULS = ["gemm_ex", "dlsym", "sgemm", "gemm_ex,batch=3", "lt", "lt,capture=1", "lt,epilogue=256"]


def programs(stage: Stage) -> None:
    with stage.daemon("programs", "--device", "cuda:0") as ctl:
        run: list[Word] = [*ctl, "run", "--tune", "--budget", stage.budget(1), "--total-budget"]
        calls = [f"{call},workspace=33554432" for call in _MATMULS]
        plain, ours = _both_ways(stage, "matmuls", [*run, "20"], [BIN / "matmuls", *calls])
        stage.expect("the C++ program's results are equal, bit for bit", plain == ours)
        for name, (_, packages) in runpy.run_path(str(_PROGRAMS))["PROGRAMS"].items():
            if missing := [each for each in packages if not importlib.util.find_spec(each)]:
                stage.skip(name, f"this host lacks {missing[0]}")
            elif stage.seconds_left() < _EACH_S:
                stage.skip(name, "the time is up; `--only programs` has more")
            else:
                outputs = _both_ways(stage, name, [*run, "8"], [sys.executable, _PROGRAMS, name])
                _compare(stage, name, *(json.loads(each.splitlines()[-1]) for each in outputs))
        stage.capture("programs-cancelled.json", *ctl, "cancel", "--background")


def _both_ways(stage: Stage, name: str, run: list[Word], program: list[Word]) -> tuple[str, str]:
    stage.step(f"{name}-plain.txt", *program)
    stage.step(f"{name}-ours.txt", *run, "--", *program)
    last_line = stage.text(f"{name}-ours.txt.err").splitlines()[-1]
    stage.finding(f"What does {name} get in its first run?", last_line)
    stage.expect(f"the calls of {name} are tuned", "held for" in last_line)
    return stage.text(f"{name}-plain.txt"), stage.text(f"{name}-ours.txt")


def _compare(stage: Stage, name: str, plain: list[float], ours: list[float]) -> None:
    """Other kernels round differently, and 16-bit types keep two or three digits."""
    if stage.small:
        return stage.skip(f"the results of {name}", "the rehearsal card does not run its kernels")
    error = math.dist(plain, ours) / math.hypot(*plain)
    stage.expect(f"the results of {name} differ from a plain run's by {error:.2g}", error < 0.1)
