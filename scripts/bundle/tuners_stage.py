"""Two hosts' runs of one program, of which the second must take what the first has tuned."""

import importlib.util
import json
import subprocess
import sys
import tempfile
from typing import Any

from harness import HERE, Stage, Word

_NEIGHBOUR = """
import torch
x = torch.ones(4096, 4096, device="cuda")
print((x @ x)[0, 0].item(), flush=True)
while True:
    x @ x
"""


def tuners(stage: Stage) -> None:
    if not all(map(importlib.util.find_spec, ("torch", "triton"))):
        return stage.skip("the other tuners", "this host lacks PyTorch or Triton")
    names = ["triton", "inductor", "maxautotune", "helion"]
    with stage.daemon("tuners", "--device", "none") as ctl:
        first, second = (_run_host(stage, host, ctl, names) for host in ("first", "second"))
    if "helion" not in first:
        stage.skip(names.pop(), "it did not run on this host")
    for name in names:
        stage.expect(f"the first host tunes with {name}", first[name]["timed"])
        stage.expect(f"the second host times nothing with {name}", not second[name]["timed"])
        stage.expect(
            f"both hosts pick alike with {name}", first[name]["pick"] == second[name]["pick"]
        )
        stage.expect(
            f"the second host compiles one kernel with {name}", second[name]["compiled"] == 1
        )
    stage.finding("What does a second host save?", stage.text("second.txt.err").splitlines()[-1])
    if not stage.small:
        _beside_a_neighbour(stage)


def _run_host(stage: Stage, host: str, ctl: list[Word], names: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as caches:
        empty = [f"{cache}_CACHE_DIR={caches}/{cache}" for cache in ("TORCHINDUCTOR", "TRITON")]
        program: list[Word] = [sys.executable, HERE / "tuners_program.py", *names]
        stage.step(f"{host}.txt", "env", *empty, *ctl, "run", "--", *program)
    lines = [line for line in stage.text(f"{host}.txt").splitlines() if line.startswith('{"tuner"')]
    return {facts["tuner"]: facts for facts in map(json.loads, lines)}


def _beside_a_neighbour(stage: Stage) -> None:
    with (
        stage.daemon("busy", "--device", "none") as ctl,
        subprocess.Popen([sys.executable, "-c", _NEIGHBOUR], stdout=subprocess.PIPE) as neighbour,
    ):
        try:
            assert neighbour.stdout is not None
            neighbour.stdout.readline()
            _run_host(stage, "busy", ctl, ["triton"])
        finally:
            neighbour.kill()
    stage.expect(
        "a busy GPU's config is not shared", "tuned and not shared" in stage.text("busy.txt.err")
    )
