"""The programs of bench/programs.py, unchanged. scripts/test-programs.sh runs them all."""

import importlib.util
import re
import runpy
import sys

import pytest
from conftest import ROOT, needs_cuda
from rig import gpu  # noqa: F401

pytestmark = needs_cuda

SCRIPT = ROOT / "bench/programs.py"
PROGRAMS = runpy.run_path(str(SCRIPT))["PROGRAMS"]
QUICK = ("trainer", "graph")


def flops_of(key):
    """From the sizes in a problem's key, counted as the card counts them."""
    size = dict(re.findall(r"(\w+)=([\dx/]+) ", key))
    if key.startswith("matmul"):
        return 2 * int(size["m"]) * int(size["n"]) * int(size["k"]) * int(size["batch"])
    flops = 2 * int(size["n"]) * int(size["c"]) * int(size["k"]) // int(size["g"])
    lists = [size["in"], size["win"], size["stride"], size["dil"], *size["pad"].split("/")]
    for side, window, stride, dilation, low, high in zip(
        *(map(int, each.split("x")) for each in lists), strict=True
    ):
        flops *= window * ((side + low + high - (window - 1) * dilation - 1) // stride + 1)
    return flops


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in PROGRAMS],
)
def test_a_program_gains_in_its_first_run(gpu, name):
    for package in PROGRAMS[name][1]:
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")
    program = [sys.executable, SCRIPT, name]
    plain = gpu.start(*program)
    ours = gpu.start(
        "autotunectl", "run", "--tune", "--budget", 0.4, "--name", name, "--", *program
    )
    assert "card refuses" not in gpu.stderr
    assert [each["shape"] for each in ours.launches] == [each["shape"] for each in plain.launches]
    assert ours.algorithms != plain.algorithms
    assert ours.notes[-1].startswith(f"{len(plain.launches)} calls seen")

    calls = gpu.daemon.ask_one("report", name)["calls"]
    reached = sum(flops_of(call["key"]) * int(call["count"]) for call in calls if "time_us" in call)
    share = reached / sum(each["flops"] for each in plain.launches)
    print(f"\n{name}: {share:.1%} of the FLOPs tuned; {ours.notes[-1]}")
    assert share >= 0.95
